target triple = "amdgcn-amd-amdhsa"
define half @f(float %a) strictfp {
  %r = call half @llvm.fptrunc.round.f16.f32(float %a, metadata !"round.upward") strictfp
  ret half %r
}
