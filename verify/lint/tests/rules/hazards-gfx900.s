; gfx900
fn hardware_registers
  s_setreg_b32 hwreg(HW_REG_MODE, 0, 4), s0
  s_nop 0
  s_getreg_b32 s1, hwreg(HW_REG_MODE) ; ! setreg
  s_setvskip s0, 0
  s_getreg_b32 s1, hwreg(HW_REG_MODE) ; ! vskip
  s_endpgm

fn scalar_results
  v_cmp_eq_u32 vcc, v0, v1
  v_mov_b32 v2, src_vccz ; ! zero-flag-read
  v_readlane_b32 s0, v0, vcc_lo ; ! lane-select
  v_div_fmas_f32 v3, v0, v1, v2 ; ! div-fmas
  buffer_load_dword v4, off, s[8:11], s0 ; ! vmem-sgpr
  s_endpgm

fn the_shortest_path_decides
  v_readfirstlane_b32 s0, v0
  s_cbranch_scc1 .Ljoin
  s_nop 7
.Ljoin:
  s_nop 2
  buffer_load_dword v4, off, s[8:11], s0 ; ! vmem-sgpr
  s_nop 0
  buffer_load_dword v5, off, s[8:11], s0
  s_endpgm

fn wide_store
  global_store_dwordx4 v[8:9], v[0:3], off
  v_mov_b32 v3, 0 ; ! store-data
  buffer_store_dwordx4 v[0:3], off, s[8:11], s0
  v_mov_b32 v3, 0
  s_endpgm

fn m0_reads
  s_mov_b32 m0, 0
  s_movrels_b32 s0, s1 ; ! m0-read
  s_mov_b32 m0, 0
  buffer_load_dword off, s[8:11], 0 lds ; ! m0-buffer
  s_endpgm

fn dpp
  v_mov_b32 v0, 0
  v_add_f32 v2, v0, v1 row_shr:1 ; ! dpp-source
  v_add_f32 v3, v1, v2 row_shr:1 ; ! dpp-operand
  v_cmpx_eq_u32 vcc, v0, v1
  s_nop 3
  v_add_f32 v4, v0, v1 row_shr:1 ; ! dpp-exec
  v_cmpx_eq_u32 vcc, v0, v1
  global_load_dword v5, v[8:9], off ; ! vmem-exec
  s_endpgm

fn clauses
  s_load_dword s4, s[4:5], 0
  s_nop 0
  s_load_dword s0, s[6:7], 0
  s_load_dword s6, s[8:9], 0 ; ! xnack-clause
  global_load_dword v0, v[8:9], off
  global_store_dword v[8:9], v1, off ; ! xnack-store
  s_endpgm

fn sources_of_a_replay
  s_load_dwordx2 s[4:5], s[4:5], 0 ; ! xnack-source
  global_store_dword v[8:9], v1, off
  global_load_dword v1, v[10:11], off ; ! xnack-source
  s_endpgm

fn all_of_mode
  s_setreg_imm32_b32 hwreg(HW_REG_MODE), 0x3f0
  v_nop
  s_nop 0
  s_setreg_imm32_b32 hwreg(HW_REG_MODE), 0x100003f0
  v_nop ; ! vskip
  s_mov_b32 s0, 0x10000000
  s_setreg_b32 hwreg(HW_REG_MODE), s0
  v_nop ; ! vskip
  s_endpgm

fn zero_flags
  v_cmp_eq_u32 vcc, v0, v1
  v_mov_b32 v2, src_execz ; ! zero-flag-read
  s_nop 4
  s_mov_b32 vcc_hi, 0
  v_mov_b32 v2, src_vccz ; ! stale-vccz
  s_endpgm
