target triple = "amdgcn-amd-amdhsa"

define <2 x half> @select_becomes_maximum_of_zeros(<2 x half> %x) {
  %is_greater = fcmp ogt <2 x half> %x, <half -0.0, half 1.0>
  %r = select <2 x i1> %is_greater, <2 x half> %x, <2 x half> <half -0.0, half 1.0>
  ret <2 x half> %r
}
