target triple = "amdgcn-amd-amdhsa"

define i32 @gisel_condition_keeps_high_bits(i32 %a, i32 inreg %x) {
  %is_odd = trunc i32 %x to i1
  %r = select i1 %is_odd, i32 0, i32 %a
  ret i32 %r
}
