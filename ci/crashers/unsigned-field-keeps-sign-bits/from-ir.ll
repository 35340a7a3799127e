target triple = "amdgcn-amd-amdhsa"

define i32 @unsigned_field_keeps_sign_bits(i32 %x) {
  %r = call i32 @llvm.amdgcn.ubfe.i32(i32 %x, i32 0, i32 31)
  ret i32 %r
}

declare i32 @llvm.amdgcn.ubfe.i32(i32, i32, i32)
