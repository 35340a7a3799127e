target triple = "amdgcn-amd-amdhsa"

define ptr addrspace(8) @descriptor_stride_not_masked(ptr %base, i32 %x) {
  %stride = trunc i32 %x to i16
  %r = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p0(ptr %base, i16 %stride, i64 0, i32 0)
  ret ptr addrspace(8) %r
}

declare ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p0(ptr, i16, i64, i32)
