; gfx1201
fn split_counters
  global_load_b32 v0, v[8:9], off
  image_sample v1, v4, s[0:7], s[8:11] dmask:0x1 dim:SQ_RSRC_IMG_1D
  ds_load_b32 v2, v7
  s_load_b32 s12, s[4:5], 0
  s_wait_loadcnt_dscnt 0
  v_dual_mov_b32 v10, v0 :: v_dual_mov_b32 v11, v2
  v_not_b32 v10, v1 ; ! read-before-wait
  s_not_b32 s13, s12 ; ! read-before-wait
  global_load_b32 v0, v[8:9], off
  global_load_b32 v0, v[8:9], off ; ! write-before-wait
  s_endpgm

fn barrier_flag
  s_barrier_signal_isfirst -1
  s_cselect_b32 s0, 1, 0 ; ! read-before-wait
  s_endpgm

fn scalar_writes
  s_mov_b32 s0, 1
  v_mov_b32 v0, s0
  s_mov_b32 s1, 2
  global_store_b32 v[8:9], v7, off
  s_mov_b32 s2, s1 ; ! sgpr-write
  v_readfirstlane_b32 s0, v0
  s_wait_alu 0xf1ff
  v_mov_b32 v0, s0
  s_setprio 1
  s_getreg_b32 s4, hwreg(HW_REG_WAVE_STATE_PRIV) ; ! getreg-state
  s_endpgm

fn expert
  s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 2
  v_mov_b32 v0, 0
  v_mov_b32 v1, 0
  s_wait_alu depctr_va_vdst(1)
  ds_store_b32 v7, v0
  ds_store_b32 v7, v1 ; ! expert-mode
  v_mov_b32 v0, 0 ; ! expert-mode
  s_wait_dscnt 0
  v_mov_b32 v1, 0
  s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 0
  v_mov_b32 v0, 0
  ds_store_b32 v7, v0
  s_endpgm

fn fields_of_the_scheduling_mode
  s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 2, 1), 1
  v_mov_b32 v0, 0
  ds_store_b32 v7, v0
  s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 2
  s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 2, 1), 0
  v_mov_b32 v1, 0
  ds_store_b32 v7, v1 ; ! expert-mode
  s_endpgm

fn halves_of_a_barrier
  s_barrier_wait -1 ; ! barrier-pair
  s_barrier_signal -1
  s_barrier_wait -1
  ds_load_b32 v1, v0
  s_barrier_signal -1
  ds_load_b32 v2, v0 ; ! barrier-pair
  s_endpgm
