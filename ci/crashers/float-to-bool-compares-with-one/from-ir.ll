target triple = "amdgcn-amd-amdhsa"

define i32 @float_to_bool_compares_with_one(float %x) {
  %bit = fptoui float %x to i1
  %r = zext i1 %bit to i32
  ret i32 %r
}
