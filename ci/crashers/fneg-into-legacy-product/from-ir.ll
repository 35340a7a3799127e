target triple = "amdgcn-amd-amdhsa"

define float @fneg_into_legacy_product(float %a0, float %a1) {
entry:
  %v2 = call float @llvm.amdgcn.fmul.legacy(float %a0, float %a1)
  %v3 = fneg float %v2
  ret float %v3
}

declare float @llvm.amdgcn.fmul.legacy(float, float)
