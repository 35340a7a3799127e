define float @f(i32 %a, i32 %b) {
  %low_a = trunc i32 %a to i16
  %low_b = trunc i32 %b to i16
  %x = bitcast i16 %low_a to half
  %y = bitcast i16 %low_b to half
  %sum = fadd half %x, %y
  %wide = fpext half %sum to float
  ret float %wide
}
