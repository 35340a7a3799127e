target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @preloaded_byte_not_sign_extended(ptr addrspace(1) inreg %out, i8 inreg %first, i8 inreg signext %second) {
  %r = sext i8 %second to i32
  store i32 %r, ptr addrspace(1) %out
  ret void
}
