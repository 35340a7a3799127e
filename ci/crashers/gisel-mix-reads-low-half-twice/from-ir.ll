target triple = "amdgcn-amd-amdhsa"

define <2 x float> @gisel_mix_reads_low_half_twice(<2 x float> %a, <2 x float> %b, <2 x half> %x) {
  %wide = fpext <2 x half> %x to <2 x float>
  %r = call <2 x float> @llvm.fma.v2f32(<2 x float> %wide, <2 x float> %a, <2 x float> %b)
  ret <2 x float> %r
}

declare <2 x float> @llvm.fma.v2f32(<2 x float>, <2 x float>, <2 x float>)
