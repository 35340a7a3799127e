target triple = "amdgcn-amd-amdhsa"

define i8 @zero_extended_offset_taken_as_signed(ptr addrspace(1) inreg %p, i32 %x) {
  %offset = zext i32 %x to i64
  %q = getelementptr i8, ptr addrspace(1) %p, i64 %offset
  %r = load i8, ptr addrspace(1) %q
  ret i8 %r
}
