target triple = "amdgcn-amd-amdhsa"

define <2 x i64> @structurize_hoisted_value_misses_path(<2 x i64> %a2, <2 x i64> %a3, i32 %v17) {
entry:
  switch i32 %v17, label %b2 [ i32 0, label %b3 i32 2, label %b4 ]
b2:
  br label %b1
b3:
  br label %b1
b4:
  br label %b1
b1:
  %v21 = phi <2 x i64> [ %a2, %b2 ], [ zeroinitializer, %b3 ], [ %a3, %b4 ]
  ret <2 x i64> %v21
}
