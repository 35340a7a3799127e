target triple = "amdgcn-amd-amdhsa"

define i64 @gisel_scalar_sext_drops_high_half(i48 inreg %x, i1 inreg %again) {
entry:
  br label %loop
loop:
  br i1 %again, label %loop, label %exit
exit:
  %r = sext i48 %x to i64
  ret i64 %r
}
