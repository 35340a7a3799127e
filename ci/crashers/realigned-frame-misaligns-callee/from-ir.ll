target triple = "amdgcn-amd-amdhsa"

define void @realigned_frame_misaligns_callee(ptr inreg %callee, i32 %x) "stackrealign" {
  %cell = alloca i32, align 4, addrspace(5)
  store volatile i32 %x, ptr addrspace(5) %cell
  call void %callee()
  ret void
}
