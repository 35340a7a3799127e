target triple = "amdgcn-amd-amdhsa"

define <16 x i32> @hazard_xnack_clause_beyond_lookahead(<16 x i32> %v) {
  %cell = alloca <16 x i32>, align 4, addrspace(5)
  store <16 x i32> %v, ptr addrspace(5) %cell, align 4
  %r = load <16 x i32>, ptr addrspace(5) %cell, align 4
  ret <16 x i32> %r
}
