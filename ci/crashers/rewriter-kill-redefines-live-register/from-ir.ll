target triple = "amdgcn-amd-amdhsa"

define <3 x float> @f0(<3 x float> %a0, <3 x float> %a4, i1 inreg %v23) {
entry:
  br label %b1
b1:
  %v6 = phi <3 x float> [ %a0, %entry ], [ %v14, %b1 ]
  %v14 = fadd <3 x float> %v6, %v6
  br i1 %v23, label %b1, label %b4
b4:
  %v26 = fsub <3 x float> %a4, %v14
  ret <3 x float> %v26
}

