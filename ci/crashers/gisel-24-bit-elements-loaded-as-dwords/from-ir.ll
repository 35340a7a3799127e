target triple = "amdgcn-amd-amdhsa"

define i32 @gisel_24_bit_elements_loaded_as_dwords(ptr addrspace(4) inreg %p) {
  %v = load <5 x i24>, ptr addrspace(4) %p, align 16
  %wide = zext <5 x i24> %v to <5 x i32>
  %r = extractelement <5 x i32> %wide, i32 1
  ret i32 %r
}
