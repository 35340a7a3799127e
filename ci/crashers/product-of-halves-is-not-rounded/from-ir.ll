target triple = "amdgcn-amd-amdhsa"

define float @product_of_halves_is_not_rounded(half %x, half %y, float %z) "denormal-fp-math-f32"="preserve-sign" {
  %product = fmul half %x, %y
  %wide = fpext half %product to float
  %r = fadd float %wide, %z
  ret float %r
}
