; Pixel shaders that need helper lanes, or that lose lanes on the way.
target triple = "amdgcn-amd-amdpal"

define amdgpu_ps <4 x float> @dependent_read(<8 x i32> inreg %image, <4 x i32> inreg %sampler, float %u, float %v) {
  %t = call <4 x float> @llvm.amdgcn.image.sample.2d.v4f32.f32(i32 15, float %u, float %v, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  %x = extractelement <4 x float> %t, i32 0
  %y = extractelement <4 x float> %t, i32 1
  %s = fadd float %x, %u
  %r = call <4 x float> @llvm.amdgcn.image.sample.2d.v4f32.f32(i32 15, float %s, float %y, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  ret <4 x float> %r
}

define amdgpu_ps void @alpha_test(<8 x i32> inreg %image, <4 x i32> inreg %sampler, float %u) {
  %a = call float @llvm.amdgcn.image.sample.1d.f32.f32(i32 1, float %u, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  %keep = fcmp oge float %a, 0.5
  call void @llvm.amdgcn.kill(i1 %keep)
  call void @llvm.amdgcn.exp.f32(i32 0, i32 15, float %a, float %a, float %u, float 1.0, i1 true, i1 true)
  ret void
}

define amdgpu_ps void @kill_without_helpers(i32 %n, float %u) {
  %keep = icmp ult i32 %n, 7
  call void @llvm.amdgcn.kill(i1 %keep)
  call void @llvm.amdgcn.exp.f32(i32 0, i32 1, float %u, float poison, float poison, float poison, i1 true, i1 true)
  ret void
}

define amdgpu_ps float @demote_between_samples(<8 x i32> inreg %image, <4 x i32> inreg %sampler, float %u) {
  %a = call float @llvm.amdgcn.image.sample.1d.f32.f32(i32 1, float %u, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  %keep = fcmp ogt float %a, 0.25
  call void @llvm.amdgcn.wqm.demote(i1 %keep)
  %w = fmul float %a, %u
  %b = call float @llvm.amdgcn.image.sample.1d.f32.f32(i32 1, float %w, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  ret float %b
}

define amdgpu_ps float @store_between_samples(<8 x i32> inreg %image, <4 x i32> inreg %sampler, <4 x i32> inreg %buffer, float %u, i32 %at) {
  %a = call float @llvm.amdgcn.image.sample.1d.f32.f32(i32 1, float %u, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  call void @llvm.amdgcn.raw.buffer.store.f32(float %a, <4 x i32> %buffer, i32 %at, i32 0, i32 0)
  %w = call float @llvm.amdgcn.raw.buffer.load.f32(<4 x i32> %buffer, i32 %at, i32 64, i32 0)
  %b = call float @llvm.amdgcn.image.sample.1d.f32.f32(i32 1, float %w, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  ret float %b
}

define amdgpu_ps float @sample_in_a_branch(<8 x i32> inreg %image, <4 x i32> inreg %sampler, <4 x i32> inreg %buffer, float %u, i32 %n) {
entry:
  %c = icmp eq i32 %n, 0
  br i1 %c, label %then, label %else
then:
  %w = fmul float %u, 3.0
  %a = call float @llvm.amdgcn.image.sample.1d.f32.f32(i32 1, float %w, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  br label %join
else:
  call void @llvm.amdgcn.raw.buffer.store.f32(float %u, <4 x i32> %buffer, i32 %n, i32 0, i32 0)
  br label %join
join:
  %r = phi float [ %a, %then ], [ 0.0, %else ]
  ret float %r
}

define amdgpu_ps float @sample_in_a_loop(<8 x i32> inreg %image, <4 x i32> inreg %sampler, i32 inreg %n, float %u) {
entry:
  br label %loop
loop:
  %i = phi i32 [ 0, %entry ], [ %j, %loop ]
  %x = phi float [ %u, %entry ], [ %y, %loop ]
  %a = call float @llvm.amdgcn.image.sample.1d.f32.f32(i32 1, float %x, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  %y = fadd float %x, %a
  %j = add i32 %i, 1
  %more = icmp slt i32 %j, %n
  br i1 %more, label %loop, label %done
done:
  ret float %y
}

define amdgpu_ps float @loop_after_a_sample(<8 x i32> inreg %image, <4 x i32> inreg %sampler, float %u) {
entry:
  %a = call float @llvm.amdgcn.image.sample.1d.f32.f32(i32 1, float %u, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  br label %loop
loop:
  %x = phi float [ %a, %entry ], [ %y, %loop ]
  %y = fmul float %x, 1.5
  %more = fcmp olt float %y, 100.0
  br i1 %more, label %loop, label %done
done:
  ret float %y
}

define amdgpu_ps float @derivative_by_dpp(i32 %x) {
  %left = call i32 @llvm.amdgcn.mov.dpp.i32(i32 %x, i32 160, i32 15, i32 15, i1 true)
  %right = call i32 @llvm.amdgcn.mov.dpp.i32(i32 %x, i32 245, i32 15, i32 15, i1 true)
  %a = bitcast i32 %left to float
  %b = bitcast i32 %right to float
  %d = fsub float %b, %a
  %r = call float @llvm.amdgcn.wqm.f32(float %d)
  ret float %r
}

define amdgpu_ps float @strict_quads(i32 %x) {
  %other = call i32 @llvm.amdgcn.mov.dpp.i32(i32 %x, i32 177, i32 15, i32 15, i1 true)
  %a = bitcast i32 %other to float
  %r = call float @llvm.amdgcn.strict.wqm.f32(float %a)
  ret float %r
}

define amdgpu_ps float @is_helper(<8 x i32> inreg %image, <4 x i32> inreg %sampler, float %u) {
  %live = call i1 @llvm.amdgcn.live.mask()
  %w = select i1 %live, float %u, float 2.0
  %a = call float @llvm.amdgcn.image.sample.1d.f32.f32(i32 1, float %w, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  ret float %a
}

define amdgpu_ps float @scan_beside_a_sample(<8 x i32> inreg %image, <4 x i32> inreg %sampler, float %u, i32 %x) {
  %all = call i32 @llvm.amdgcn.set.inactive.i32(i32 %x, i32 0)
  %near = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %all, i32 273, i32 15, i32 15, i1 false)
  %sum = add i32 %all, %near
  %n = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %sum)
  %f = sitofp i32 %n to float
  %a = call float @llvm.amdgcn.image.sample.1d.f32.f32(i32 1, float %u, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  %r = fadd float %a, %f
  ret float %r
}

define amdgpu_ps float @load_beside_a_sample(<8 x i32> inreg %image, <4 x i32> inreg %sampler, ptr addrspace(1) %p, float %u) {
  %a = call float @llvm.amdgcn.image.sample.1d.f32.f32(i32 1, float %u, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  %k = load float, ptr addrspace(1) %p
  %w = fmul float %a, 0.75
  %b = call float @llvm.amdgcn.image.sample.1d.f32.f32(i32 1, float %w, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
  %r = fadd float %b, %k
  ret float %r
}
