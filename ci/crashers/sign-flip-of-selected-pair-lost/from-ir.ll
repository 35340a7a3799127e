target triple = "amdgcn-amd-amdhsa"

define <2 x float> @sign_flip_of_selected_pair_lost(<2 x i32> %x, <2 x i1> %c) {
  %chosen = select <2 x i1> %c, <2 x i32> %x, <2 x i32> <i32 2147483647, i32 2147483647>
  %flipped = xor <2 x i32> %chosen, <i32 -2147483648, i32 -2147483648>
  %r = bitcast <2 x i32> %flipped to <2 x float>
  ret <2 x float> %r
}
