target triple = "amdgcn-amd-amdhsa"

define void @branch_on_any_false_lane_inverted(i32 %x, ptr addrspace(1) %p) {
entry:
  %is_small = icmp ult i32 %x, 5
  %wide = zext i1 %is_small to i32
  %others = call i64 @llvm.amdgcn.icmp.i64.i32(i32 %wide, i32 0, i32 32)
  %any = icmp ne i64 %others, 0
  br i1 %any, label %some, label %exit
some:
  store i32 1, ptr addrspace(1) %p
  br label %exit
exit:
  ret void
}

declare i64 @llvm.amdgcn.icmp.i64.i32(i32, i32, i32)
