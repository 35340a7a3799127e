target triple = "amdgcn-amd-amdhsa"

define i32 @gisel_index_base_is_negative(<16 x i32> %v, i32 inreg %i) {
  %base = or i32 %i, -4
  %index = add i32 %base, 7
  %r = extractelement <16 x i32> %v, i32 %index
  ret i32 %r
}
