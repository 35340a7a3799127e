target triple = "amdgcn-amd-amdhsa"

define i16 @ctlz16_select_counts_32_bits(i16 %a1) {
entry:
  %v2 = icmp eq i16 %a1, 0
  %v3 = call i16 @llvm.ctlz.i16(i16 %a1, i1 false)
  %v4 = select i1 %v2, i16 -1, i16 %v3
  ret i16 %v4
}

declare i16 @llvm.ctlz.i16(i16, i1)
