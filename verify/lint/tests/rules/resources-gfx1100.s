; gfx1100
fn store_across_a_barrier
  v_lshlrev_b32 v1, 2, v0 ; ! user-sgprs
  v_xor_b32 v2, 128, v1
  global_store_b32 v1, v0, s[0:1]
  s_barrier ; ! store-barrier
  global_load_b32 v3, v2, s[0:1]
  s_endpgm

fn depth_and_colour
  exp mrtz v0, off, off, off
  exp mrt0 v1, v1, v1, v1 done
  s_waitcnt expcnt(1)
  v_mov_b32 v0, 0 ; ! export-source
  s_endpgm

.rodata
.amdhsa_kernel store_across_a_barrier
  .amdhsa_next_free_vgpr 8
  .amdhsa_next_free_sgpr 8
  .amdhsa_wavefront_size32 1
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
.end_amdhsa_kernel

.text
fn constant_beside_dpp
  v_bfe_u32_e64_dpp v0, v1, v2, 5 quad_perm:[1,0,3,2]
  .long 0xd6100000, 0x021506fa, 0xff08b100 ; ! dpp-constant
  s_endpgm

fn lost_return_address
  s_waitcnt 0
  s_mov_b64 s[34:35], s[30:31]
  s_swappc_b64 s[30:31], s[4:5]
  s_cbranch_scc1 1f
  s_setpc_b64 s[30:31] ; ! return-address
1:
  s_mov_b64 s[30:31], s[34:35]
  s_setpc_b64 s[30:31]
