target triple = "amdgcn-amd-amdhsa"

define double @aperture_read_from_null(double %a2, ptr %v2) {
entry:
  %v3 = atomicrmw fsub ptr %v2, double %a2 syncscope("agent") monotonic
  ret double %v3
}
