; Two nested maximumnum become one V_MAX3_F32 whose sources are not quieted. In IEEE mode a signalling NaN in the
; inner pair then discards the other inner source: for (sNaN, 5, 1) the result is 1, and must be 5.
define amdgpu_kernel void @max3(ptr addrspace(4) %in, ptr addrspace(1) %out) {
  %lane = call i32 @llvm.amdgcn.workitem.id.x()
  %cell = getelementptr <3 x float>, ptr addrspace(4) %in, i32 %lane
  %all = load <3 x float>, ptr addrspace(4) %cell
  %a = extractelement <3 x float> %all, i32 0
  %b = extractelement <3 x float> %all, i32 1
  %c = extractelement <3 x float> %all, i32 2
  %inner = call float @llvm.maximumnum.f32(float %a, float %b)
  %outer = call float @llvm.maximumnum.f32(float %inner, float %c)
  store float %outer, ptr addrspace(1) %out
  ret void
}
