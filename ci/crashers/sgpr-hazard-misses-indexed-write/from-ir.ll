target triple = "amdgcn-amd-amdhsa"

define <8 x i32> @sgpr_hazard_misses_indexed_write(i32 inreg %i) {
  %index = and i32 %i, 7
  %r = insertelement <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>, i32 %i, i32 %index
  ret <8 x i32> %r
}
