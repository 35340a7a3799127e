target triple = "amdgcn-amd-amdhsa"

define <2 x float> @packed_f32_takes_negation_of_halves(<2 x half> %x, <2 x float> %y) {
  %negated = fneg <2 x half> %x
  %e = bitcast <2 x half> %negated to float
  %one = insertelement <2 x float> poison, float %e, i32 0
  %both = insertelement <2 x float> %one, float %e, i32 1
  %r = fadd <2 x float> %both, %y
  ret <2 x float> %r
}
