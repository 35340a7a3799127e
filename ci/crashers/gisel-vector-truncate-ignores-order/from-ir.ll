target triple = "amdgcn-amd-amdhsa"

define <16 x i16> @gisel_vector_truncate_ignores_order(ptr addrspace(1) %p) {
entry:
  %v = load <4 x i16>, ptr addrspace(1) %p, align 16
  %second = extractelement <4 x i16> %v, i32 1
  %a = insertelement <16 x i16> zeroinitializer, i16 %second, i32 12
  %third = extractelement <4 x i16> %v, i32 2
  %b = insertelement <16 x i16> %a, i16 %third, i32 14
  %again = extractelement <4 x i16> %v, i32 2
  %c = insertelement <16 x i16> %b, i16 %again, i32 15
  ret <16 x i16> %c
}
