; A kernel with something of each kind that a header or a memory operand can speak of.
target triple = "amdgcn-amd-amdhsa"

@tile = internal addrspace(3) global [64 x float] poison, align 4
@table = internal addrspace(4) constant [4 x i32] [i32 2, i32 3, i32 5, i32 7], align 4

define amdgpu_kernel void @gather(ptr addrspace(1) noalias %out, ptr addrspace(1) noalias readonly %in, ptr addrspace(1) %count, i32 %n) #0 {
entry:
  %slots = alloca [8 x i32], align 4, addrspace(5)
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  call void @llvm.lifetime.start.p5(ptr addrspace(5) %slots)
  %low = and i32 %id, 3
  %prime.at = getelementptr inbounds i32, ptr addrspace(4) @table, i32 %low
  %prime = load i32, ptr addrspace(4) %prime.at, align 4, !range !5
  %slot = getelementptr inbounds i32, ptr addrspace(5) %slots, i32 %low
  store volatile i32 %prime, ptr addrspace(5) %slot, align 4
  %inside = icmp ult i32 %id, %n
  br i1 %inside, label %loop, label %done

loop:
  %i = phi i32 [ %id, %entry ], [ %next, %loop ]
  %sum = phi float [ 0.0, %entry ], [ %more, %loop ]
  %at = getelementptr inbounds float, ptr addrspace(1) %in, i32 %i
  %x = load float, ptr addrspace(1) %at, align 4, !tbaa !0, !alias.scope !6
  %scaled = fmul nnan contract float %x, 3.0
  %more = fadd nsz float %sum, %scaled
  %next = add nuw nsw i32 %i, 64
  %again = icmp ult i32 %next, %n
  br i1 %again, label %loop, label %done

done:
  %total = phi float [ 0.0, %entry ], [ %more, %loop ]
  %own = getelementptr inbounds float, ptr addrspace(3) @tile, i32 %id
  store float %total, ptr addrspace(3) %own, align 4
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %first = load float, ptr addrspace(3) @tile, align 4
  %ticket = atomicrmw add ptr addrspace(1) %count, i32 %id syncscope("agent") monotonic, align 4
  %to = getelementptr inbounds float, ptr addrspace(1) %out, i32 %ticket
  store float %first, ptr addrspace(1) %to, align 4, !tbaa !0, !noalias !6, !nontemporal !4
  call void @llvm.lifetime.end.p5(ptr addrspace(5) %slots)
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="64,64" "amdgpu-no-dispatch-id" "amdgpu-no-dispatch-ptr" "amdgpu-no-implicitarg-ptr" "amdgpu-no-queue-ptr" "amdgpu-no-workgroup-id-y" "amdgpu-no-workgroup-id-z" "amdgpu-no-workitem-id-y" "amdgpu-no-workitem-id-z" }

!0 = !{!1, !1, i64 0}
!1 = !{!"float", !2, i64 0}
!2 = !{!"omnipotent char", !3, i64 0}
!3 = !{!"Simple C/C++ TBAA"}
!4 = !{i32 1}
!5 = !{i32 2, i32 8}
!6 = !{!7}
!7 = distinct !{!7, !8}
!8 = distinct !{!8}
