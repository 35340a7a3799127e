target triple = "amdgcn-amd-amdhsa"

define i32 @waitcnt_drops_xcnt_before_atomic(ptr addrspace(1) %p, ptr addrspace(1) %counter, i32 %v) {
  store i32 %v, ptr addrspace(1) %p
  %old = atomicrmw add ptr addrspace(1) %counter, i32 %v syncscope("agent") monotonic
  ret i32 %old
}
