target triple = "amdgcn-amd-amdhsa"

define i64 @gisel_sext_in_reg_reads_low_half(i33 %a4) {
entry:
  %v19 = sext i33 %a4 to i64
  ret i64 %v19
}
