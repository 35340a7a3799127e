define <2 x bfloat> @f(<2 x bfloat> %a) {
  %r = fadd <2 x bfloat> %a, <bfloat 1.0, bfloat 1.0>
  ret <2 x bfloat> %r
}
