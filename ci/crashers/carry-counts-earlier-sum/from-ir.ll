target triple = "amdgcn-amd-amdhsa"

define i1 @carry_counts_earlier_sum(i32 %a, i32 %b, i32 %c) {
  %sum = add i32 %a, %b
  %first = call { i32, i1 } @llvm.uadd.with.overflow.i32(i32 %c, i32 %sum)
  %carry = extractvalue { i32, i1 } %first, 1
  %one = zext i1 %carry to i32
  %second = call { i32, i1 } @llvm.uadd.with.overflow.i32(i32 %sum, i32 %one)
  %r = extractvalue { i32, i1 } %second, 1
  ret i1 %r
}

declare { i32, i1 } @llvm.uadd.with.overflow.i32(i32, i32)
