target triple = "amdgcn-amd-amdhsa"

define <3 x i32> @gisel_divergent_phi_in_sgprs(<3 x i32> inreg %a1, <3 x i32> inreg %a2, i32 %v5) {
entry:
  switch i32 %v5, label %b2 [ i32 0, label %b3 i32 2, label %b4 ]
b2:
  br label %b1
b3:
  br label %b1
b4:
  br label %b1
b1:
  %v11 = phi <3 x i32> [ %a1, %b2 ], [ %a2, %b3 ], [ zeroinitializer, %b4 ]
  ret <3 x i32> %v11
}
