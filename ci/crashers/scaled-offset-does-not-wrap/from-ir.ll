target triple = "amdgcn-amd-amdhsa"

define i32 @scaled_offset_does_not_wrap(ptr addrspace(1) inreg %p, i32 %x) {
  %bytes = shl i32 %x, 2
  %offset = sext i32 %bytes to i64
  %q = getelementptr i8, ptr addrspace(1) %p, i64 %offset
  %r = load i32, ptr addrspace(1) %q
  ret i32 %r
}
