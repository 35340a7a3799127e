target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @publish(ptr addrspace(1) %data, ptr addrspace(1) %flag, i32 %n) {
entry:
  br label %loop

loop:
  %i = phi i32 [ 0, %entry ], [ %next, %loop ]
  store atomic i32 %i, ptr addrspace(1) %flag syncscope("agent") release, align 4
  store i32 %i, ptr addrspace(1) %data
  %next = add i32 %i, 1
  %done = icmp eq i32 %next, %n
  br i1 %done, label %exit, label %loop

exit:
  ret void
}
