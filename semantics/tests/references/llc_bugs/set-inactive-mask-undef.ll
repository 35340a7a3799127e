; V_SET_INACTIVE_B32 becomes a V_CNDMASK_B32 on the saved exec mask, and that operand stays marked `undef`.
; It is a false claim about liveness, and does not reach the hardware.
define amdgpu_kernel void @inactive(ptr addrspace(4) %in, ptr addrspace(1) %out) {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %cell = getelementptr i32, ptr addrspace(4) %in, i32 %lane
  %value = load i32, ptr addrspace(4) %cell
  %filled = call i32 @llvm.amdgcn.set.inactive.i32(i32 %value, i32 2)
  %neighbour = call i32 @llvm.amdgcn.update.dpp.i32(i32 0, i32 %filled, i32 177, i32 15, i32 15, i1 true)
  %sum = add i32 %filled, %neighbour
  %whole = call i32 @llvm.amdgcn.strict.wwm.i32(i32 %sum)
  store i32 %whole, ptr addrspace(1) %out
  ret void
}
