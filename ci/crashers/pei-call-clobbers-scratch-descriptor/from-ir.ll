target triple = "amdgcn-amd-amdpal"

define amdgpu_kernel void @pei_call_clobbers_scratch_descriptor(i32 %x) nounwind {
  %cell = alloca i32, addrspace(5)
  store volatile i32 %x, ptr addrspace(5) %cell
  call void @callee()
  %v = load volatile i32, ptr addrspace(5) %cell
  ret void
}

define void @callee() nounwind noinline {
  call void asm sideeffect "s_mov_b32 s88, 0", "~{s88}"()
  ret void
}
