target triple = "amdgcn-amd-amdhsa"

define <4 x half> @gisel_high_half_of_sgpr_reads_low(<4 x half> inreg %a0) {
entry:
  %v1 = call <4 x half> @llvm.maximum.v4f16(<4 x half> %a0, <4 x half> <half 0xH7C00, half 0xH8001, half 0xH4200, half 0xHFBFF>)
  ret <4 x half> %v1
}

declare <4 x half> @llvm.maximum.v4f16(<4 x half>, <4 x half>)
