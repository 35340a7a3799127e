target triple = "amdgcn-amd-amdhsa"

define float @median_formed_from_nan_source(float %a0, float %a1) {
entry:
  %v1 = call float @llvm.minnum.f32(float 0x36A0000000000000, float %a0)
  %v2 = call float @llvm.maxnum.f32(float 0x36A0000000000000, float %a0)
  %v3 = call float @llvm.minnum.f32(float %v2, float %a1)
  %v4 = call float @llvm.maxnum.f32(float %v1, float %v3)
  ret float %v4
}

declare float @llvm.maxnum.f32(float, float)
declare float @llvm.minnum.f32(float, float)
