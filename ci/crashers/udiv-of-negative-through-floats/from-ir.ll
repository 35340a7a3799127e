target triple = "amdgcn-amd-amdhsa"

define i32 @udiv_of_negative_through_floats(i16 %a0, i16 %v5) {
entry:
  %v1 = sext i16 %a0 to i32
  %v6 = sext i16 %v5 to i32
  %v7 = udiv i32 %v1, %v6
  ret i32 %v7
}
