; gfx1010 -xnack
fn scalar_writes
  buffer_load_dword v0, off, s[8:11], s0
  s_nop 7
  s_mov_b32 s0, 0 ; ! vmem-scalar-write
  s_load_dword s1, s[4:5], 0
  v_readfirstlane_b32 s4, v1 ; ! smem-vector-write
  s_mov_b32 s2, exec_lo
  v_cmpx_eq_u32 v1, v2 ; ! vcmpx-exec-read
  v_nop
  v_permlane16_b32 v3, v3, s6, s6 ; ! permlane
  s_endpgm

fn across_a_branch
  ds_write_b32 v0, v1
  s_cbranch_scc1 .Lon
.Lon:
  global_load_dword v2, v[8:9], off ; ! lds-branch-vmem
  s_endpgm

fn a_flat_access_between
  ds_write_b32 v0, v1
  flat_store_dword v[8:9], v1
  s_cbranch_scc1 .Lpast
.Lpast:
  global_store_dword v[8:9], v1, off
  s_endpgm

fn long_image
  image_sample_d v[20:23], [v0, v2, v4, v6, v8, v10], s[0:7], s[8:11] dmask:0xf dim:SQ_RSRC_IMG_2D
  buffer_load_dword v1, off, s[8:11], 0 offset:4 ; ! nsa-vmem
  global_atomic_fmin v[8:9], v2, off
  s_denorm_mode 0 ; ! atomic-denorm-mode
  s_endpgm

fn small_addresses_and_a_jump_to_the_epilog
  image_load v0, v1, s[0:7] dmask:0x1 dim:SQ_RSRC_IMG_2D a16
  s_cbranch_scc0 .Lepilog
  v_not_b32 v2, v0 ; ! read-before-wait
.Lepilog:

fn stores_have_their_own_counter
  global_load_dword v0, v[8:9], off
  global_store_dword v[8:9], v1, off
  s_waitcnt vmcnt(1)
  v_not_b32 v2, v0 ; ! read-before-wait
  buffer_gl0_inv
  buffer_gl1_inv
  global_load_dword v0, v[8:9], off ; ! invalidate-order
  image_sample v0, v4, s[0:7], s[8:11] dmask:0x1 dim:SQ_RSRC_IMG_1D ; ! write-before-wait
  s_endpgm

fn unnamed_exec
  global_load_dword v0, v[8:9], off
  s_and_saveexec_b32 s0, s1 ; ! vmem-exec-write
  s_endpgm

fn offsets
  flat_store_dword v[0:1], v2 offset:16 ; ! offset-bug
  scratch_store_dword v0, v2, off offset:-4
  scratch_store_byte v0, v2, off offset:-1 ; ! offset-bug
  s_endpgm

fn two_writes_of_a_hardware_register
  s_setreg_b32 hwreg(HW_REG_MODE, 0, 2), s0
  s_setreg_b32 hwreg(HW_REG_MODE, 2, 2), s1 ; ! setreg-pair
  s_endpgm

fn branch_distance
  s_cbranch_scc1 0x3f ; ! offset-bug
  s_cbranch_vccz 0x40
  .rept 64
  s_nop 0
  .endr
  s_endpgm

fn constants_in_registers
  s_mov_b32 m0, 1
  s_mov_b32 s8, 0
  global_load_dword v5, v[8:9], off
  v_movrels_b32 v1, v5
  v_movrels_b32 v1, v4 ; ! read-before-wait
  global_load_dword v5, v[8:9], off
  s_waitcnt_vmcnt s8, 0
  v_mov_b32 v1, v5
  s_endpgm
