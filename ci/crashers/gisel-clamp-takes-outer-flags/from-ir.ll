target triple = "amdgcn-amd-amdpal"

define amdgpu_cs void @gisel_clamp_takes_outer_flags(half %a0, half %a1, ptr addrspace(1) %out) {
entry:
  %v1 = fadd half %a0, %a1
  %v2 = call nnan half @llvm.maxnum.f16(half %v1, half 0xH0000)
  %v3 = call nnan ninf half @llvm.minnum.f16(half %v2, half 0xH3C00)
  store half %v3, ptr addrspace(1) %out, align 16
  ret void
}

declare half @llvm.maxnum.f16(half, half)
declare half @llvm.minnum.f16(half, half)
