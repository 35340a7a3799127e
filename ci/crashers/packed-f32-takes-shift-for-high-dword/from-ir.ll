target triple = "amdgcn-amd-amdhsa"

define <2 x float> @packed_f32_takes_shift_for_high_dword(i64 %x, <2 x float> %y) {
  %shifted = lshr i64 %x, 16
  %bits = trunc i64 %shifted to i32
  %e = bitcast i32 %bits to float
  %one = insertelement <2 x float> poison, float %e, i32 0
  %both = insertelement <2 x float> %one, float %e, i32 1
  %r = fadd <2 x float> %both, %y
  ret <2 x float> %r
}
