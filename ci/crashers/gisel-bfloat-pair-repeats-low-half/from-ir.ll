target triple = "amdgcn-amd-amdhsa"

define <2 x bfloat> @gisel_bfloat_pair_repeats_low_half(<2 x bfloat> %v2) {
entry:
  ret <2 x bfloat> %v2
}
