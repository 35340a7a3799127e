target triple = "amdgcn-amd-amdhsa"

define i32 @gisel_scalar_field_width_not_masked(i32 inreg %x) {
  %r = call i32 @llvm.amdgcn.sbfe.i32(i32 %x, i32 6, i32 33)
  ret i32 %r
}

declare i32 @llvm.amdgcn.sbfe.i32(i32, i32, i32)
