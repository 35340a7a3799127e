target triple = "amdgcn-amd-amdhsa"

define <2 x half> @fract_quiets_selected_nan(<2 x half> %a0) {
entry:
  %v1 = fcmp uno <2 x half> %a0, <half 0xH0000, half 0xH0000>
  %v2 = call <2 x half> @llvm.floor.v2f16(<2 x half> %a0)
  %v3 = fsub <2 x half> %a0, %v2
  %v4 = call <2 x half> @llvm.minnum.v2f16(<2 x half> %v3, <2 x half> <half 0xH3BFF, half 0xH3BFF>)
  %v5 = select <2 x i1> %v1, <2 x half> %a0, <2 x half> %v4
  ret <2 x half> %v5
}

declare <2 x half> @llvm.floor.v2f16(<2 x half>)
declare <2 x half> @llvm.minnum.v2f16(<2 x half>, <2 x half>)
