target triple = "amdgcn-amd-amdhsa"

define i64 @gisel_field_of_32_bits_is_empty(i64 %x) {
entry:
  %shifted = lshr i64 %x, 18
  %field = and i64 %shifted, 4294967295
  ret i64 %field
}
