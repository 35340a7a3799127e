target triple = "amdgcn-amd-amdhsa"

define float @select_becomes_minimum_of_nan(float %x, float %y) {
  %is_less = fcmp olt float %x, %y
  %r = select nnan nsz i1 %is_less, float %x, float %y
  ret float %r
}
