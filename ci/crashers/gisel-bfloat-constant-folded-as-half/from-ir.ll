target triple = "amdgcn-amd-amdhsa"

define half @f0() {
entry:
  %v2 = select i1 0, bfloat 0xR4120, bfloat 0xRC480
  %v3 = bitcast bfloat %v2 to half
  %v4 = fadd half %v3, 0xH3800
  ret half %v4
}

