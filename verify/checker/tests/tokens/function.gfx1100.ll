; A function with a call, inline assembly, a message and an argument on the stack.
target triple = "amdgcn-amd-amdhsa"

declare hidden i32 @visit(i32, float) #0

define i64 @relay(i32 %a, float %b, ptr %p, ptr addrspace(5) byval(i32) %kept, i32 inreg %mode) #0 {
entry:
  %k = load i32, ptr addrspace(5) %kept, align 4
  %mixed = call i32 asm sideeffect "v_xor_b32 $0, $1, $2", "=&v,s,v,~{v7},~{memory}"(i32 %mode, i32 %k)
  %negated = fneg float %b
  %seen = call i32 @visit(i32 %mixed, float %negated)
  %quiet = icmp eq i32 %mode, 0
  br i1 %quiet, label %done, label %tell

tell:
  call void @llvm.amdgcn.s.sendmsg(i32 1, i32 %mode)
  store atomic i32 %seen, ptr %p syncscope("agent") release, align 4
  br label %done

done:
  %half = lshr exact i32 %a, 1
  %joined = or disjoint i32 %half, %seen
  %wide = zext i32 %joined to i64
  %result = add i64 %wide, 4294967301
  ret i64 %result
}

attributes #0 = { nounwind "amdgpu-no-dispatch-id" "amdgpu-no-dispatch-ptr" "amdgpu-no-implicitarg-ptr" "amdgpu-no-lds-kernel-id" "amdgpu-no-queue-ptr" "amdgpu-no-workgroup-id-x" "amdgpu-no-workgroup-id-y" "amdgpu-no-workgroup-id-z" "amdgpu-no-workitem-id-x" "amdgpu-no-workitem-id-y" "amdgpu-no-workitem-id-z" }
