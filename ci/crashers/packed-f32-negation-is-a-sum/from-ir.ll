target triple = "amdgcn-amd-amdhsa"

define <2 x float> @packed_f32_negation_is_a_sum(<2 x float> %x) {
  %r = fneg <2 x float> %x
  ret <2 x float> %r
}
