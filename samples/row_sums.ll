; ModuleID = 'row_sums.cl'
source_filename = "row_sums.cl"
target datalayout = "e-m:e-p:64:64-p1:64:64-p2:32:32-p3:32:32-p4:64:64-p5:32:32-p6:32:32-p7:160:256:256:32-p8:128:128:128:48-p9:192:256:256:32-i64:64-v16:16-v24:32-v32:32-v48:64-v96:128-v192:256-v256:256-v512:512-v1024:1024-v2048:2048-n32:64-S32-A5-G1-ni:7:8:9"
target triple = "amdgcn-amd-amdhsa"

; Function Attrs: nofree norecurse nosync nounwind memory(argmem: readwrite, inaccessiblemem: readwrite)
define protected amdgpu_kernel void @row_sums(ptr addrspace(1) noalias noundef readonly align 4 captures(none) %0, ptr addrspace(1) noalias noundef writeonly align 4 captures(none) %1, i32 noundef %2, i32 noundef %3) local_unnamed_addr #0 !kernel_arg_addr_space !9 !kernel_arg_access_qual !10 !kernel_arg_type !11 !kernel_arg_base_type !11 !kernel_arg_type_qual !12 {
  tail call void @llvm.experimental.noalias.scope.decl(metadata !13)
  tail call void @llvm.experimental.noalias.scope.decl(metadata !16)
  %5 = tail call i32 @llvm.amdgcn.workgroup.id.x()
  %6 = shl i32 %5, 8
  %7 = tail call i32 @llvm.amdgcn.workitem.id.x()
  %8 = add i32 %6, %7
  %9 = icmp ult i32 %8, %2
  br i1 %9, label %10, label %36

10:                                               ; preds = %4
  %11 = zext i32 %8 to i64
  %12 = zext i32 %3 to i64
  %13 = mul nuw i64 %12, %11
  %14 = getelementptr inbounds nuw float, ptr addrspace(1) %0, i64 %13
  %15 = icmp ugt i32 %3, 1
  br i1 %15, label %19, label %16

16:                                               ; preds = %19, %10
  %17 = phi float [ 0.000000e+00, %10 ], [ %32, %19 ]
  %18 = getelementptr inbounds nuw float, ptr addrspace(1) %1, i64 %11
  store float %17, ptr addrspace(1) %18, align 4, !tbaa !18, !alias.scope !16, !noalias !13
  br label %36

19:                                               ; preds = %10, %19
  %20 = phi i32 [ %33, %19 ], [ 0, %10 ]
  %21 = phi float [ %32, %19 ], [ 0.000000e+00, %10 ]
  %22 = or disjoint i32 %20, 1
  %23 = zext i32 %20 to i64
  %24 = getelementptr inbounds nuw float, ptr addrspace(1) %14, i64 %23
  %25 = load float, ptr addrspace(1) %24, align 4, !tbaa !18, !alias.scope !13, !noalias !16, !amdgpu.noclobber !20
  %26 = zext i32 %22 to i64
  %27 = getelementptr inbounds nuw float, ptr addrspace(1) %14, i64 %26
  %28 = load float, ptr addrspace(1) %27, align 4, !tbaa !18, !alias.scope !13, !noalias !16, !amdgpu.noclobber !20
  %29 = tail call float @llvm.fmuladd.f32(float %25, float 5.000000e-01, float %28)
  %30 = fcmp ogt float %29, 0.000000e+00
  %31 = select i1 %30, float %29, float 0.000000e+00
  %32 = fadd float %21, %31
  %33 = add i32 %20, 2
  %34 = or disjoint i32 %33, 1
  %35 = icmp ult i32 %34, %3
  br i1 %35, label %19, label %16, !llvm.loop !21

36:                                               ; preds = %4, %16
  ret void
}

; Function Attrs: alwaysinline nofree norecurse nosync nounwind memory(argmem: readwrite)
define protected void @__clang_ocl_kern_imp_row_sums(ptr addrspace(1) noalias noundef readonly align 4 captures(none) %0, ptr addrspace(1) noalias noundef writeonly align 4 captures(none) %1, i32 noundef %2, i32 noundef %3) local_unnamed_addr #1 !kernel_arg_addr_space !9 !kernel_arg_access_qual !10 !kernel_arg_type !11 !kernel_arg_base_type !11 !kernel_arg_type_qual !12 {
  %5 = tail call i32 @llvm.amdgcn.workgroup.id.x()
  %6 = shl i32 %5, 8
  %7 = tail call i32 @llvm.amdgcn.workitem.id.x()
  %8 = add i32 %6, %7
  %9 = icmp ult i32 %8, %2
  br i1 %9, label %10, label %36

10:                                               ; preds = %4
  %11 = zext i32 %8 to i64
  %12 = zext i32 %3 to i64
  %13 = mul nuw i64 %12, %11
  %14 = getelementptr inbounds nuw float, ptr addrspace(1) %0, i64 %13
  %15 = icmp ugt i32 %3, 1
  br i1 %15, label %19, label %16

16:                                               ; preds = %19, %10
  %17 = phi float [ 0.000000e+00, %10 ], [ %32, %19 ]
  %18 = getelementptr inbounds nuw float, ptr addrspace(1) %1, i64 %11
  store float %17, ptr addrspace(1) %18, align 4, !tbaa !18
  br label %36

19:                                               ; preds = %10, %19
  %20 = phi i32 [ %33, %19 ], [ 0, %10 ]
  %21 = phi float [ %32, %19 ], [ 0.000000e+00, %10 ]
  %22 = or disjoint i32 %20, 1
  %23 = zext i32 %20 to i64
  %24 = getelementptr inbounds nuw float, ptr addrspace(1) %14, i64 %23
  %25 = load float, ptr addrspace(1) %24, align 4, !tbaa !18
  %26 = zext i32 %22 to i64
  %27 = getelementptr inbounds nuw float, ptr addrspace(1) %14, i64 %26
  %28 = load float, ptr addrspace(1) %27, align 4, !tbaa !18
  %29 = tail call float @llvm.fmuladd.f32(float %25, float 5.000000e-01, float %28)
  %30 = fcmp ogt float %29, 0.000000e+00
  %31 = select i1 %30, float %29, float 0.000000e+00
  %32 = fadd float %21, %31
  %33 = add i32 %20, 2
  %34 = or disjoint i32 %33, 1
  %35 = icmp ult i32 %34, %3
  br i1 %35, label %19, label %16, !llvm.loop !21

36:                                               ; preds = %4, %16
  ret void
}

; Function Attrs: mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef i32 @llvm.amdgcn.workgroup.id.x() #2

; Function Attrs: mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none)
declare noundef range(i32 0, 1024) i32 @llvm.amdgcn.workitem.id.x() #2

; Function Attrs: mustprogress nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none)
declare float @llvm.fmuladd.f32(float, float, float) #3

; Function Attrs: nocallback nofree nosync nounwind willreturn memory(inaccessiblemem: readwrite)
declare void @llvm.experimental.noalias.scope.decl(metadata) #4

attributes #0 = { nofree norecurse nosync nounwind memory(argmem: readwrite, inaccessiblemem: readwrite) "amdgpu-agpr-alloc"="0" "amdgpu-flat-work-group-size"="1,256" "amdgpu-no-cluster-id-x" "amdgpu-no-cluster-id-y" "amdgpu-no-cluster-id-z" "amdgpu-no-completion-action" "amdgpu-no-default-queue" "amdgpu-no-dispatch-id" "amdgpu-no-dispatch-ptr" "amdgpu-no-flat-scratch-init" "amdgpu-no-heap-ptr" "amdgpu-no-hostcall-ptr" "amdgpu-no-implicitarg-ptr" "amdgpu-no-lds-kernel-id" "amdgpu-no-multigrid-sync-arg" "amdgpu-no-queue-ptr" "amdgpu-no-workgroup-id-x" "amdgpu-no-workgroup-id-y" "amdgpu-no-workgroup-id-z" "amdgpu-no-workitem-id-x" "amdgpu-no-workitem-id-y" "amdgpu-no-workitem-id-z" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="gfx90a" "target-features"="+16-bit-insts,+atomic-buffer-global-pk-add-f16-insts,+atomic-fadd-rtn-insts,+atomic-fmin-fmax-global-f64,+ci-insts,+cube-insts,+cvt-pknorm-vop2-insts,+dl-insts,+dot1-insts,+dot10-insts,+dot2-insts,+dot3-insts,+dot4-insts,+dot5-insts,+dot6-insts,+dot7-insts,+dpp,+gfx8-insts,+gfx9-insts,+gfx90a-insts,+lerp-inst,+mai-insts,+qsad-insts,+s-memrealtime,+s-memtime-inst,+sad-insts,+wavefrontsize64" "uniform-work-group-size"="true" }
attributes #1 = { alwaysinline nofree norecurse nosync nounwind memory(argmem: readwrite) "amdgpu-agpr-alloc"="0" "amdgpu-flat-work-group-size"="1,256" "amdgpu-no-cluster-id-x" "amdgpu-no-cluster-id-y" "amdgpu-no-cluster-id-z" "amdgpu-no-completion-action" "amdgpu-no-default-queue" "amdgpu-no-dispatch-id" "amdgpu-no-dispatch-ptr" "amdgpu-no-flat-scratch-init" "amdgpu-no-heap-ptr" "amdgpu-no-hostcall-ptr" "amdgpu-no-implicitarg-ptr" "amdgpu-no-lds-kernel-id" "amdgpu-no-multigrid-sync-arg" "amdgpu-no-queue-ptr" "amdgpu-no-workgroup-id-y" "amdgpu-no-workgroup-id-z" "amdgpu-no-workitem-id-y" "amdgpu-no-workitem-id-z" "no-trapping-math"="true" "stack-protector-buffer-size"="8" "target-cpu"="gfx90a" "target-features"="+16-bit-insts,+atomic-buffer-global-pk-add-f16-insts,+atomic-fadd-rtn-insts,+atomic-fmin-fmax-global-f64,+ci-insts,+cube-insts,+cvt-pknorm-vop2-insts,+dl-insts,+dot1-insts,+dot10-insts,+dot2-insts,+dot3-insts,+dot4-insts,+dot5-insts,+dot6-insts,+dot7-insts,+dpp,+gfx8-insts,+gfx9-insts,+gfx90a-insts,+lerp-inst,+mai-insts,+qsad-insts,+s-memrealtime,+s-memtime-inst,+sad-insts,+wavefrontsize64" "uniform-work-group-size"="false" }
attributes #2 = { mustprogress nocallback nofree nosync nounwind speculatable willreturn memory(none) }
attributes #3 = { mustprogress nocallback nocreateundeforpoison nofree nosync nounwind speculatable willreturn memory(none) }
attributes #4 = { nocallback nofree nosync nounwind willreturn memory(inaccessiblemem: readwrite) }

!llvm.module.flags = !{!0, !1, !2}
!opencl.ocl.version = !{!3}
!llvm.ident = !{!4}
!llvm.errno.tbaa = !{!5}

!0 = !{i32 1, !"amdhsa_code_object_version", i32 600}
!1 = !{i32 1, !"wchar_size", i32 4}
!2 = !{i32 8, !"PIC Level", i32 2}
!3 = !{i32 1, i32 2}
!4 = !{!"Debian clang version 22.1.8 (1~deb12u1)"}
!5 = !{!6, !6, i64 0}
!6 = !{!"int", !7, i64 0}
!7 = !{!"omnipotent char", !8, i64 0}
!8 = !{!"Simple C/C++ TBAA"}
!9 = !{i32 1, i32 1, i32 0, i32 0}
!10 = !{!"none", !"none", !"none", !"none"}
!11 = !{!"float*", !"float*", !"uint", !"uint"}
!12 = !{!"restrict const", !"restrict", !"", !""}
!13 = !{!14}
!14 = distinct !{!14, !15, !"__clang_ocl_kern_imp_row_sums: argument 0"}
!15 = distinct !{!15, !"__clang_ocl_kern_imp_row_sums"}
!16 = !{!17}
!17 = distinct !{!17, !15, !"__clang_ocl_kern_imp_row_sums: argument 1"}
!18 = !{!19, !19, i64 0}
!19 = !{!"float", !7, i64 0}
!20 = !{}
!21 = distinct !{!21, !22}
!22 = !{!"llvm.loop.unroll.disable"}
