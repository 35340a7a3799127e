target triple = "amdgcn-amd-amdhsa"

define i32 @scalar_field_offset_not_masked(i32 inreg %x) {
  %r = call i32 @llvm.amdgcn.ubfe.i32(i32 %x, i32 1048577, i32 1)
  ret i32 %r
}

declare i32 @llvm.amdgcn.ubfe.i32(i32, i32, i32)
