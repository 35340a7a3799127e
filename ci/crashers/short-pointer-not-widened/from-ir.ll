target triple = "amdgcn-amd-amdhsa"

define <2 x i32> @short_pointer_not_widened(ptr addrspace(6) %p) {
  %r = load <2 x i32>, ptr addrspace(6) %p, align 1
  ret <2 x i32> %r
}
