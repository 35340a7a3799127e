target triple = "amdgcn-amd-amdhsa"

define <4 x i12> @gisel_uneven_bitcast_takes_elements(<6 x i8> %v) {
  %r = bitcast <6 x i8> %v to <4 x i12>
  ret <4 x i12> %r
}
