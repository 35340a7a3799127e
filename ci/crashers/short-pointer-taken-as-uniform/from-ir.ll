target triple = "amdgcn-amd-amdhsa"

define i32 @short_pointer_taken_as_uniform(ptr addrspace(6) %p) {
  %r = load i32, ptr addrspace(6) %p, align 4
  ret i32 %r
}
