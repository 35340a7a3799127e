target triple = "amdgcn-amd-amdhsa"

define i32 @dot_product_takes_difference_for_sum(i32 %x, i8 %a, i8 %b, i8 %c, i8 %d) {
  %wide_a = zext i8 %a to i32
  %wide_b = zext i8 %b to i32
  %wide_c = zext i8 %c to i32
  %wide_d = zext i8 %d to i32
  %ab = mul i32 %wide_a, %wide_b
  %cd = mul i32 %wide_c, %wide_d
  %difference = sub i32 %x, %ab
  %r = add i32 %difference, %cd
  ret i32 %r
}
