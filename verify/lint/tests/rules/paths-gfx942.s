; gfx942 -xnack
fn one_condition_twice
  s_cmp_lt_u32 s8, s9
  s_cbranch_scc1 .Lloaded
  global_load_dword v1, v0, s[4:5]
.Lloaded:
  s_cmp_le_u32 s9, s8
  s_cbranch_scc0 .Lwaited
  s_waitcnt vmcnt(0)
.Lwaited:
  v_mov_b32 v2, v1
  s_endpgm

fn another_sign
  s_cmp_lt_u32 s8, s9
  s_cbranch_scc1 1f
  global_load_dword v1, v0, s[4:5]
1:
  s_cmp_lt_i32 s8, s9
  s_cbranch_scc1 2f
  s_waitcnt vmcnt(0)
2:
  v_mov_b32 v2, v1 ; ! read-before-wait
  s_endpgm

fn condition_of_an_earlier_iteration
1:
  s_add_u32 s8, s8, 1
  s_cmp_eq_u32 s8, s9
  s_cbranch_scc1 2f
  s_waitcnt vmcnt(0)
2:
  v_mov_b32 v2, v1 ; ! read-before-wait
  s_cbranch_scc1 1b
  global_load_dword v1, v0, s[4:5]
  s_branch 1b

fn flag
  s_mov_b32 s10, 0
  s_cbranch_vccz 1f
  global_load_dword v1, v0, s[4:5]
  s_mov_b32 s10, 1
1:
  s_cmp_eq_u32 s10, 0
  s_cbranch_scc1 2f
  s_waitcnt vmcnt(0)
2:
  v_mov_b32 v2, v1
  s_endpgm

fn hazard_out_of_a_callee
  s_call_b64 s[30:31], multiply
  v_add_f32 v20, v4, v4 ; ! mfma-result
  s_endpgm

fn multiply
  s_waitcnt 0
  v_mfma_f32_32x32x8_f16 v[4:19], v[0:1], v[2:3], 0
  s_setpc_b64 s[30:31]

fn subroutine
  s_call_b64 s[10:11], .Luse
  global_load_dword v1, v0, s[4:5]
  s_call_b64 s[10:11], .Lwait
  s_call_b64 s[10:11], .Luse
  global_load_dword v3, v0, s[4:5]
  s_branch epilogue
.Luse:
  v_mov_b32 v2, v1
  s_setpc_b64 s[10:11]
.Lwait:
  s_waitcnt vmcnt(0)
  s_setpc_b64 s[10:11]

fn epilogue
  global_store_dword v0, v3, s[4:5] ; ! read-before-wait
  s_endpgm

fn result_over_a_factor
  v_mfma_f32_32x32x8_f16 v[0:15], v[0:1], v[20:21], 0 ; ! result-overlap
  v_mfma_f32_16x16x16_f16 v[24:27], v[24:25], v[20:21], 0
  s_endpgm

fn constant_of_the_linker
  global_load_dword v1, v0, s[4:5]
  s_mov_b32 s8, elsewhere@abs32@lo
  s_cmp_lg_u32 s8, 0
  s_cbranch_scc1 1f
  s_waitcnt vmcnt(0)
1:
  v_mov_b32 v2, v1 ; ! read-before-wait
  s_endpgm

fn bit_and_mask_twice
  s_mov_b64 s[10:11], 0
  s_bitcmp1_b32 s8, 0
  s_cbranch_scc0 1f
  global_load_dword v1, v0, s[4:5]
  global_load_dword v3, v0, s[4:5]
  s_mov_b64 s[10:11], -1
1:
  s_bitcmp1_b32 s8, 0
  s_cbranch_scc0 2f
  s_waitcnt vmcnt(1)
2:
  v_mov_b32 v2, v1
  s_andn2_b64 vcc, exec, s[10:11]
  s_cbranch_vccnz 3f
  s_waitcnt vmcnt(0)
3:
  v_mov_b32 v2, v3
  s_endpgm

fn return_that_skips
  s_call_b64 s[10:11], 1f
  s_endpgm
1:
  s_mov_b64 s[12:13], s[10:11]
  s_call_b64 s[10:11], 2f
  s_add_u32 s12, s12, 4
  s_setpc_b64 s[12:13] ; ! unsupported
2:
  s_setpc_b64 s[10:11]
