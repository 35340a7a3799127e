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
