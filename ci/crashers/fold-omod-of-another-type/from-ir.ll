target triple = "amdgcn-amd-amdhsa"

define half @fold_omod_of_another_type(float %a, float %b) "amdgpu-ieee"="false" "denormal-fp-math"="preserve-sign" {
  %sum = fadd nsz float %a, %b
  %halves = bitcast float %sum to <2 x half>
  %low = extractelement <2 x half> %halves, i32 0
  %r = fadd nsz half %low, %low
  ret half %r
}
