target triple = "amdgcn-amd-amdpal"

define double @roundeven_loses_negative_zero(double %x) {
  %r = call double @llvm.roundeven.f64(double %x)
  ret double %r
}

declare double @llvm.roundeven.f64(double)
