target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @preloaded_bits_read_as_bytes(ptr addrspace(1) inreg %out, <3 x i1> inreg %bits) {
  %bit = extractelement <3 x i1> %bits, i32 1
  %r = zext i1 %bit to i32
  store i32 %r, ptr addrspace(1) %out
  ret void
}
