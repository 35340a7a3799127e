; gfx1100 +wavefrontsize64
fn transcendental
  v_exp_f32 v0, v1
  s_nop 7
  v_not_b32 v2, v0 ; ! trans-use
  v_exp_f32 v0, v1
  s_waitcnt_depctr 0x0fff
  v_not_b32 v2, v0
  s_endpgm

fn transcendental_half
  v_rcp_f16 v0.l, v1.l
  v_not_b16 v2.l, v0.h
  v_not_b16 v2.h, v0.l ; ! trans-use
  s_endpgm

fn around_exec
  v_mov_b32 v0, 0
  s_mov_b64 exec, -1
  v_mov_b32 v1, 0
  v_add_f32 v2, v0, v1 ; ! partial-forwarding
  s_endpgm

fn halves_around_exec
  v_mov_b16 v0.l, 0
  s_mov_b64 exec, -1
  v_mov_b16 v1.h, 0
  v_add_f16 v2.l, v0.l, v1.l
  v_add_f16 v2.h, v0.l, v1.h ; ! partial-forwarding
  s_endpgm

fn masks
  v_cndmask_b32 v0, v1, v2, s[2:3]
  s_mov_b32 s2, 0
  s_mov_b32 s4, s2 ; ! mask-write
  s_endpgm

fn matrices
  v_wmma_f32_16x16x16_f16 v[16:19], v[0:7], v[8:15], v[16:19]
  s_nop 0
  v_wmma_f32_16x16x16_f16 v[24:27], v[16:23], v[8:15], v[24:27] ; ! wmma
  s_endpgm

fn parameters
  v_not_b32 v1, v0
  lds_param_load v0, attr0.x wait_vdst:15 ; ! lds-direct
  lds_param_load v2, attr0.y wait_vdst:15
  v_interp_p10_f32 v3, v0, v4, v0 wait_exp:1
  v_interp_p10_f32 v5, v2, v4, v2 wait_exp:1 ; ! read-before-wait
  s_endpgm

fn halves
  global_load_d16_b16 v0, v[8:9], off
  global_store_d16_hi_b16 v[8:9], v0, off
  v_not_b16 v1.l, v0.h ; ! read-before-wait
  s_endpgm

fn freeing
  scratch_store_b32 off, v0, off
  s_sendmsg sendmsg(MSG_DEALLOC_VGPRS) ; ! dealloc-scratch dealloc-nop
  s_endpgm

fn flat_may_be_scratch
  flat_store_b32 v[0:1], v2
  s_nop 0
  s_sendmsg sendmsg(MSG_DEALLOC_VGPRS) ; ! dealloc-scratch
  s_endpgm

fn clauses
  s_clause 1
  global_load_b32 v1, v0, s[4:5]
  global_store_b32 v0, v2, s[6:7] ; ! hard-clause
  s_clause 2
  s_load_b32 s0, s[4:5], 0
  s_nop 0
  s_load_b32 s1, s[4:5], 4
  s_clause 1
  ds_store_b32 v0, v2
  s_endpgm ; ! hard-clause

fn overlaps
  v_mad_u64_u32 v[0:1], null, v0, v4, v[2:3] ; ! result-overlap
  v_wmma_f32_16x16x16_f16 v[8:11], v[8:15], v[16:23], v[24:27] ; ! result-overlap
  s_endpgm

fn freed
  s_nop 0
  s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)
  v_mov_b32 v0, 0 ; ! dealloc-use
  s_endpgm

fn nop_before_permlane
  v_cmpx_eq_u32 v1, v2
  v_nop
  v_permlane16_b32 v3, v3, s6, s6
  s_endpgm
