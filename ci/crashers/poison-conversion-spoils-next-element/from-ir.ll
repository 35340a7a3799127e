target triple = "amdgcn-amd-amdhsa"

define void @f0(<2 x float> %v2, ptr addrspace(1) %v5) {
entry:
  %v4 = fptoui <2 x float> %v2 to <2 x i16>
  store <2 x i16> %v4, ptr addrspace(1) %v5, align 16
  ret void
}

