target triple = "amdgcn-amd-amdhsa"

define float @sum_with_zero_dropped_after_nsz(float %x) {
  %negated = fsub nsz float 0.0, %x
  %r = fadd float %negated, 0.0
  ret float %r
}
