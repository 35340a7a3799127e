target triple = "amdgcn-amd-amdhsa"

define i32 @direct_load_overtakes_store(ptr addrspace(3) %first, ptr addrspace(1) %to, ptr addrspace(1) %from, ptr addrspace(3) %cell, ptr addrspace(3) %last) {
  %loaded = load i32, ptr addrspace(3) %first
  %shifted = shl i32 %loaded, 14
  store i32 %shifted, ptr addrspace(1) %to
  call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %from, ptr addrspace(3) %cell, i32 4, i32 0, i32 0)
  %r = load i32, ptr addrspace(3) %last
  ret i32 %r
}

declare void @llvm.amdgcn.global.load.lds(ptr addrspace(1), ptr addrspace(3), i32, i32, i32)
