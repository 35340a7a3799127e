target triple = "amdgcn-amd-amdpal"

define amdgpu_cs void @lane_compare_one_is_unordered(float %a0, ptr addrspace(1) %out, float %v1) {
entry:
  %v2 = call i64 @llvm.amdgcn.fcmp.i64.f32(float %a0, float %v1, i32 6)
  %v3 = trunc i64 %v2 to i32
  store i32 %v3, ptr addrspace(1) %out, align 16
  ret void
}

declare i64 @llvm.amdgcn.fcmp.i64.f32(float, float, i32)
