define amdgpu_kernel void @first_one(ptr addrspace(1) %p, ptr addrspace(1) %q) {
  %x = load volatile i64, ptr addrspace(1) %p
  %n = call i64 @llvm.cttz.i64(i64 %x, i1 false)
  store i64 %n, ptr addrspace(1) %q
  ret void
}
declare i64 @llvm.cttz.i64(i64, i1)
