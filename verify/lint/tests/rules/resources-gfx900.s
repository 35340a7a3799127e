; gfx900
fn room_for_the_xnack_mask
  s_mov_b32 s12, 0 ; ! register-count
  global_store_dword v0, v0, s[0:1]
  s_endpgm

.rodata
.amdhsa_kernel room_for_the_xnack_mask
  .amdhsa_next_free_vgpr 1
  .amdhsa_next_free_sgpr 8
  .amdhsa_reserve_flat_scratch 0
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
.end_amdhsa_kernel
