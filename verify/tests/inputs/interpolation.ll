target triple = "amdgcn-amd-amdpal"
define amdgpu_ps float @interpolated(<8 x i32> inreg %image, <4 x i32> inreg %sampler, i32 inreg %primitive, float %i, float %j) {
  %p = call float @llvm.amdgcn.lds.param.load(i32 0, i32 0, i32 %primitive)
  %h = call float @llvm.amdgcn.interp.inreg.p10(float %p, float %i, float %p)
  %u = call float @llvm.amdgcn.interp.inreg.p2(float %p, float %j, float %h)
  %q = call float @llvm.amdgcn.lds.param.load(i32 1, i32 0, i32 %primitive)
  %g = call float @llvm.amdgcn.interp.inreg.p10(float %q, float %i, float %q)
  %shade = call float @llvm.amdgcn.interp.inreg.p2(float %q, float %j, float %g)
  %a = call float @llvm.amdgcn.image.sample.1d.f32.f32(i32 1, float %u, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  %r = fmul float %a, %shade
  ret float %r
}
