target triple = "amdgcn-amd-amdhsa"

define i32 @gep_split_assumes_no_wrap(ptr addrspace(1) %p, i32 %i) {
  %next = add i32 %i, 1
  %index = sext i32 %next to i64
  %q = getelementptr inbounds i32, ptr addrspace(1) %p, i64 %index
  %r = load i32, ptr addrspace(1) %q
  ret i32 %r
}
