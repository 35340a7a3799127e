target triple = "amdgcn-amd-amdhsa"

define float @fneg_into_median_of_nan(float %a0) {
entry:
  %v1 = call float @llvm.amdgcn.fmed3.f32(float %a0, float 0xC010000000000000, float 0x0000000000000000)
  %v2 = fneg float %v1
  ret float %v2
}

declare float @llvm.amdgcn.fmed3.f32(float, float, float)
