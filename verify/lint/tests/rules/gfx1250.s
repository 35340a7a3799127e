; gfx1250
fn sources_of_a_replay
  global_load_b32 v1, v[2:3], off
  global_store_b32 v[4:5], v6, off
  s_wait_xcnt 1
  v_mov_b32 v2, 0
  v_mov_b32 v6, 0 ; ! replay-source
  global_load_b32 v7, v[4:5], off
  global_load_b32 v4, v[8:9], off
  s_wait_loadcnt 0
  v_mov_b32 v8, 0
  global_store_b32 v[10:11], v6, off
  s_load_b32 s4, s[0:1], 0
  v_mov_b32 v10, 0
  s_mov_b32 s0, 0 ; ! replay-source
  s_endpgm

fn atomic_behind_a_load
  global_load_b32 v1, v[2:3], off
  global_atomic_add_u32 v[4:5], v6, off ; ! replay-once
  global_atomic_add_u32 v[4:5], v6, off
  s_endpgm

fn asynchronous_load
  global_load_async_to_lds_b32 v1, v[2:3], off
  s_wait_loadcnt 0
  ds_load_b32 v4, v1 ; ! lds-dma-wait
  s_endpgm

fn tensor_load
  tensor_load_to_lds s[0:3], s[4:11]
  s_wait_tensorcnt 0
  ds_load_b32 v4, v1
  global_load_b32 v5, v[2:3], off
  global_prefetch_b8 v[2:3], off
  global_load_async_to_lds_b32 v7, v[2:3], off
  s_wait_loadcnt 1
  v_mov_b32 v6, v5 ; ! read-before-wait
  s_endpgm

fn beside_a_transcendental
  v_exp_f32 v0, v1
  s_nop 7
  v_mov_b32 v1, 0 ; ! coexecution
  v_exp_f32 v0, v1
  v_nop
  v_add_f32 v1, v0, v0
  v_exp_f32 v0, v1
  v_dual_mov_b32 v2, v0 :: v_dual_mov_b32 v3, v5 ; ! coexecution-special
  s_endpgm

fn beside_a_product
  v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[16:23], v[0:7]
  v_wmma_f32_16x16x32_f16 v[0:7], v[8:15], v[16:23], v[0:7]
  v_nop
  v_nop
  v_dual_mov_b32 v30, v0 :: v_dual_mov_b32 v31, v33 ; ! coexecution-special
  v_mov_b32 v8, 0 ; ! coexecution
  v_mov_b32 v9, v0
  s_endpgm

fn windows
  s_set_vgpr_msb 0x40
  global_load_b32 v1, v[2:3], off
  s_set_vgpr_msb 0x4000
  v_mov_b32 v4, v1
  s_set_vgpr_msb 1
  v_mov_b32 v4, v1 ; ! read-before-wait
  s_cbranch_scc1 1f
  s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 0, 2), 0
  s_set_vgpr_msb 0x102 ; ! setreg-window
1:
  v_mov_b32 v4, v1 ; ! vgpr-window
  s_endpgm

fn waits_next_to_an_instruction
  s_getreg_b32 s0, hwreg(HW_REG_WAVE_STATUS) ; ! getreg-state
  s_wait_alu 0
  s_getreg_b32 s0, hwreg(HW_REG_WAVE_STATUS)
  ds_atomic_async_barrier_arrive_b64 v0 ; ! async-arrive
  s_mov_b32 s102, 0
  s_mov_b32 s1, src_flat_scratch_base_hi
  s_mov_b32 s0, src_flat_scratch_base_lo ; ! scratch-base
  s_endpgm

fn long_branch
  global_load_b32 v1, v[2:3], off
  s_add_pc_i64 4
  s_wait_loadcnt 0
  v_mov_b32 v4, v1 ; ! read-before-wait
  s_endpgm

fn no_wait_shows_a_prefetch
  global_prefetch_b8 v[8:9], off
  s_wait_loadcnt 0
  v_mov_b32 v8, 0 ; ! replay-source
  global_load_tr8_b64 v[4:5], v0, s[0:1]
  s_sleep 0x8000 ; ! replay-once
  s_endpgm

fn transfers_of_the_same_bytes
  v_mov_b32 v1, 0
  global_store_async_from_lds_b32 v2, v1, s[4:5]
  ds_load_b32 v3, v1
  s_wait_dscnt 0
  global_load_async_to_lds_b32 v1, v2, s[4:5] ; ! lds-dma-wait
  s_wait_asynccnt 0
  global_load_async_to_lds_b64 v1, v2, s[4:5]
  global_load_async_to_lds_b32 v1, v2, s[4:5] offset:4 ; ! lds-dma-wait
  s_endpgm

fn read_within_the_next_barrier
  ds_store_b32 v1, v0
  s_barrier_signal -1 ; ! lds-barrier
  s_barrier_wait -1
  s_wait_dscnt 0
  s_barrier_signal -1
  ds_load_b32 v3, v2
  s_barrier_wait -1
  s_barrier_signal -3
  s_barrier_wait -1 ; ! barrier-pair
  s_endpgm

fn registers_in_use
  v_s_exp_f32 s8, s9
  v_readfirstlane_b32 s9, v0 ; ! coexecution
  v_cvt_scale_pk8_f32_fp8 v[0:7], v[0:1], v9 ; ! result-overlap
  s_wait_alu 0
  s_getreg_b32 s10, hwreg(HW_REG_XNACK_MASK) ; ! getreg-state
  s_wait_idle
  s_nop 0
  s_getreg_b32 s10, hwreg(HW_REG_XNACK_MASK)
  s_endpgm

fn in_the_manual_only
  v_exp_f32 v0, v1
  v_log_f32 v4, v0 ; ! coexecution-special
  v_mov_b32 v8, 0
  ds_store_b32 v8, v9
  global_store_async_from_lds_b32 v2, v8, s[4:5] ; ! lds-dma-overtakes
  global_load_block v[32:63], v[32:33], off ; ! result-overlap
  s_endpgm

fn a_scalar_prefetch_after_a_vector_load
  global_load_b32 v5, v[2:3], off
  s_prefetch_data s[0:1], 0, null, 1 ; ! replay-once
  global_load_b32 v6, v[2:3], off
  s_wait_xcnt 0
  s_prefetch_data s[0:1], 0, null, 1
  s_endpgm

fn the_last_vgpr_beside_a_double
  v_dual_add_f64 v[0:1], v[4:5], v[8:9] :: v_dual_mov_b32 v2, v15 ; ! dual-last-vgpr
  v_dual_add_f64 v[0:1], v[4:5], v[8:9] :: v_dual_mov_b32 v15, v14
  v_dual_add_f32 v0, v4, v8 :: v_dual_mov_b32 v3, v15
  s_endpgm

fn both_units_read_one_address
  global_load_b64 v[0:1], v2, s[0:1]
  s_wait_xcnt 0
  s_load_b32 s4, s[0:1], 0
  s_wait_kmcnt 0
  s_mov_b32 s0, 0
  s_load_b32 s5, s[2:3], 0
  s_wait_xcnt 0
  global_load_b32 v3, v2, s[2:3]
  s_wait_loadcnt 0
  s_mov_b32 s2, 0
  s_endpgm
