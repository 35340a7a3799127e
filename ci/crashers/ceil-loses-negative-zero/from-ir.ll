target triple = "amdgcn-amd-amdpal"

define double @ceil_loses_negative_zero(double %x) {
  %r = call double @llvm.ceil.f64(double %x)
  ret double %r
}

declare double @llvm.ceil.f64(double)
