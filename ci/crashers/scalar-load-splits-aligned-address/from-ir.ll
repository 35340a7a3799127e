target triple = "amdgcn-amd-amdhsa"

define i32 @scalar_load_splits_aligned_address(ptr addrspace(4) inreg %p) {
  %q = getelementptr i8, ptr addrspace(4) %p, i64 2
  %r = load i32, ptr addrspace(4) %q, align 4
  ret i32 %r
}
