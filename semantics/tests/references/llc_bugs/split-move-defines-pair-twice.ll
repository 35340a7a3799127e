; After register allocation a 64-bit move is split, and both halves list `implicit-def` of the pair, so the second
; claims to end the first. It is a false claim about liveness, and does not reach the hardware.
define amdgpu_kernel void @constant(ptr addrspace(4) %in, ptr addrspace(1) %out) {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %cell = getelementptr i64, ptr addrspace(4) %in, i32 %lane
  %value = load i64, ptr addrspace(4) %cell
  %same = icmp eq i64 %value, -1234
  %result = zext i1 %same to i32
  store i32 %result, ptr addrspace(1) %out
  ret void
}
