; With true16, instruction selection copies each dword of the result through a vgpr_16, which loses its high half.
; Later passes happen to fold the copies, so the fault does not reach the hardware.
define amdgpu_kernel void @swap(ptr addrspace(4) %in, ptr addrspace(1) %out) {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %cell = getelementptr i64, ptr addrspace(4) %in, i32 %lane
  %value = load i64, ptr addrspace(4) %cell
  %swapped = call i64 @llvm.bswap.i64(i64 %value)
  store i64 %swapped, ptr addrspace(1) %out
  ret void
}
