target triple = "amdgcn-amd-amdhsa"

define i32 @irreducible_phi_loses_edge(i32 %a, i32 %b, i1 %again) {
entry:
  %skip = icmp slt i32 %a, 0
  br i1 %skip, label %last, label %first

first:
  br label %middle

middle:
  br i1 %again, label %first, label %last

last:
  %value = phi i32 [ 0, %entry ], [ %b, %middle ]
  %back = icmp eq i32 %value, 77
  br i1 %back, label %middle, label %done

done:
  ret i32 %value
}
