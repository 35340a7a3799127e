target triple = "amdgcn-amd-amdhsa"

define i32 @gisel_phi_copied_before_lanes_return(i32 %a, i32 %b) {
entry:
  br label %loop

loop:
  %shifted = shl i32 %a, 31
  %is_odd = trunc i32 %b to i1
  %again = icmp ult i32 %b, 0
  br i1 %again, label %loop, label %done

done:
  %chosen = select i1 %is_odd, i32 0, i32 -2147483647
  %r = sub i32 %chosen, %shifted
  ret i32 %r
}
