target triple = "amdgcn-amd-amdhsa"

define i64 @gisel_64_bit_index_loses_offset(<8 x i64> %v, i32 inreg %i) {
  %base = and i32 %i, 3
  %index = add i32 %base, 3
  %r = extractelement <8 x i64> %v, i32 %index
  ret i64 %r
}
