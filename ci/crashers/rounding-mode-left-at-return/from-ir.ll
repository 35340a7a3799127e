target triple = "amdgcn-amd-amdhsa"

define half @f(float %a) {
  %r = call half @llvm.fptrunc.round.f16.f32(float %a, metadata !"round.upward")
  ret half %r
}
