target triple = "amdgcn-amd-amdhsa"

define i32 @ashr16(i16 %a1, i32 %v3) {
entry:
  %v4 = ashr i16 %a1, 8
  %v5 = zext i16 %v4 to i32
  %v6 = or i32 %v3, %v5
  ret i32 %v6
}

