define { double, i32, i32, i32 } @f(i32 %a, i32 %unused, i32 %b, i32 %kept, double %x, double %y) {
  %sum = add i32 %b, %a
  %real = fadd double %x, %y
  %first = insertvalue { double, i32, i32, i32 } poison, double %real, 0
  %both = insertvalue { double, i32, i32, i32 } %first, i32 %sum, 1
  ret { double, i32, i32, i32 } %both
}
