; gfx1030 +wavefrontsize64
fn masks_of_32_lanes
  s_and_saveexec_b32 s4, s0 ; ! wave-size
  s_mov_b32 exec_lo, s4
  s_mov_b32 m0, 7
  v_movreld_b32 v1, v0 ; ! register-count
  scratch_store_dword off, v0, off ; ! disabled-input
  s_endpgm

.rodata
.amdhsa_kernel masks_of_32_lanes
  .amdhsa_next_free_vgpr 8
  .amdhsa_next_free_sgpr 8
  .amdhsa_wavefront_size32 0
  .amdhsa_private_segment_fixed_size 16
  .amdhsa_system_sgpr_private_segment_wavefront_offset 1
.end_amdhsa_kernel
