target triple = "amdgcn-amd-amdhsa"

define <2 x half> @pair_loses_negative_zero(half %x) {
entry:
  %pair = insertelement <2 x half> <half 0xH8000, half 0xH8000>, half %x, i32 0
  ret <2 x half> %pair
}
