target triple = "amdgcn-amd-amdhsa"

define float @sqrt_scaling_takes_ninf(float %x) {
  %r = call ninf float @llvm.sqrt.f32(float %x)
  ret float %r
}

declare float @llvm.sqrt.f32(float)
