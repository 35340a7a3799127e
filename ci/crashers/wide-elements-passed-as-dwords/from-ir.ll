target triple = "amdgcn-amd-amdhsa"

define i64 @wide_elements_passed_as_dwords(<2 x i40> %v) {
  %e = extractelement <2 x i40> %v, i32 1
  %r = zext i40 %e to i64
  ret i64 %r
}
