target triple = "amdgcn-amd-amdpal"

define double @gisel_floor_nan_test_inverted(double %x) {
  %r = call double @llvm.floor.f64(double %x)
  ret double %r
}

declare double @llvm.floor.f64(double)
