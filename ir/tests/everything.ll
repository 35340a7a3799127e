target triple = "amdgpu9.42-amd-amdhsa"

%outer = type { i8, %inner, [2 x %outer]* }
%inner = type <{ i8, i32 }>

@lds = internal addrspace(3) global [4 x %outer] undef, align 16, !absolute_symbol !0
@text = private unnamed_addr addrspace(4) constant [3 x i8] c"a\0A\00"
@other = weak alias i8, ptr addrspace(4) getelementptr inbounds (i8, ptr addrspace(4) @text, i64 1)

define amdgpu_kernel void @kernel(ptr addrspace(1) noalias align 8 %out, i32 range(i32 0, -1), float nofpclass(nan pinf) %x) #0 !dbg !3 {
  %id = tail call noundef i32 @llvm.amdgcn.workitem.id.x(), !range !0, !dbg !2
    #dbg_value(i32 %id, !3, !DIExpression(), !2)
  call void @llvm.dbg.value(metadata i32 %id, metadata !3, metadata !DIExpression())
  switch i32 %id, label %"the end" [
    i32 1, label %loop ; }
  ]
loop:
  %sum = phi fast float [ %next, %loop ], [ -qnan, %1 ], !dbg !2
  %next = fadd nnan float %sum, /* } */ %x
  atomicrmw volatile fmax ptr addrspace(1) %out, float %next syncscope("agent") acq_rel
  %wide = shufflevector <2 x i32> splat (i32 7), <2 x i32> poison, <3 x i32> <i32 3, i32 undef, i32 0>
  %old = load <3 x i32>, <3 x i32> addrspace(1)* %out
  %done = fcmp ult float %2, 0x3FF8000000000000
  call void asm sideeffect "; {", "v"(i32 inreg %0) convergent [ "tag"(i32 1) ]
  br i1 %done, label %"the end", label %loop
"the end":
  %address = ptrtoaddr ptr addrspace(1) %out to i64
  ret void
}

attributes #0 = { nounwind memory(argmem: write) "target-cpu"="gfx942" "amdgpu-no-heap-ptr" }

!0 = !{i32 32, i32 33}
!1 = !DIFile(filename: "a.cl", directory: "/")
!2 = !DILocation(line: 7, column: 3, scope: !3)
!3 = distinct !DISubprogram(name: "file: (", file: !1)
