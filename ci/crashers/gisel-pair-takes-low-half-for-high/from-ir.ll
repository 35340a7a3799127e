target triple = "amdgcn-amd-amdhsa"

define <5 x i16> @gisel_pair_takes_low_half_for_high(<6 x i16> %v5) {
entry:
  %v6 = shufflevector <6 x i16> zeroinitializer, <6 x i16> %v5, <5 x i32> <i32 4, i32 8, i32 7, i32 2, i32 11>
  ret <5 x i16> %v6
}
