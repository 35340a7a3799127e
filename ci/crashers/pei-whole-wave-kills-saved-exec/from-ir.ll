target triple = "amdgcn-amd-amdpal"

define amdgpu_gfx_whole_wave i32 @pei_whole_wave_kills_saved_exec(i1 %active, i32 %x) {
  %y = select i1 %active, i32 %x, i32 5
  %r = call amdgpu_gfx i32 @callee(i32 %y)
  ret i32 %r
}

declare amdgpu_gfx i32 @callee(i32)
