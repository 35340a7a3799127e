; A pixel shader with a sample, a kill, a buffer, whole-wave code and exports.
target triple = "amdgcn--amdpal"

define amdgpu_ps void @shade(<8 x i32> inreg %image, <4 x i32> inreg %sampler, <4 x i32> inreg %buffer, float %u, i32 %at) {
  %scale = call float @llvm.amdgcn.raw.buffer.load.f32(<4 x i32> %buffer, i32 %at, i32 16, i32 1)
  %v = fmul float %u, %scale
  %texel = call <2 x float> @llvm.amdgcn.image.sample.1d.v2f32.f32(i32 3, float %v, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  %red = extractelement <2 x float> %texel, i32 0
  %alpha = extractelement <2 x float> %texel, i32 1
  %keep = fcmp ogt float %alpha, 0.5
  call void @llvm.amdgcn.kill(i1 %keep)
  %padded = call i32 @llvm.amdgcn.set.inactive.i32(i32 %at, i32 0)
  %shifted = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %padded, i32 273, i32 15, i32 15, i1 false)
  %added = add i32 %shifted, %padded
  %whole = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %added)
  %green = bitcast i32 %whole to float
  call void @llvm.amdgcn.exp.f32(i32 0, i32 15, float %red, float %green, float 0.0, float %alpha, i1 true, i1 true)
  ret void
}
