; gfx950
fn scalar_results
  v_readfirstlane_b32 s0, v0
  v_add_u32 v1, s0, v1 ; ! valu-sgpr
  v_add_co_u32 v2, vcc, v2, v3
  v_addc_co_u32 v4, vcc, v4, v5, vcc ; ! valu-mask
  v_readfirstlane_b32 s1, v4 ; ! lane-access
  s_endpgm

fn forwarding
  v_mov_b32_sdwa v0, v1 dst_sel:WORD_1
  v_not_b32 v2, v0 ; ! partial-result
  v_exp_f32 v3, v1
  v_log_f32 v3, v3
  v_not_b32 v4, v3 ; ! trans-result
  v_permlane32_swap_b32 v4, v5 ; ! permlane
  v_pk_mul_f32 v[6:7], v[8:9], v[8:9]
  v_not_b32 v2, v6
  s_endpgm

fn dot_products
  v_dot2_f32_f16 v0, v1, v2, v0
  v_dot2_f32_f16 v0, v1, v2, v0
  v_not_b32 v3, v0 ; ! dot-result
  s_endpgm

fn matrices
  v_mov_b32 v0, 0
  v_mfma_f32_16x16x16_f16 v[8:11], v[0:1], v[2:3], v[8:11] ; ! mfma-source
  v_mfma_f32_16x16x16_f16 v[8:11], v[4:5], v[2:3], v[8:11]
  v_mfma_f32_16x16x16_f16 v[12:15], v[8:9], v[2:3], v[16:19] ; ! mfma-chain
  v_mov_b32 v16, 0 ; ! mfma-accumulator
  s_nop 5
  v_not_b32 v0, v12 ; ! mfma-result
  v_not_b32 v0, v12
  v_cmpx_eq_u32 vcc, v0, v1
  s_nop 2
  v_mfma_f64_4x4x4_4b_f64 v[20:21], v[2:3], v[2:3], 0 ; ! mfma-exec
  v_fma_f64 v[22:23], v[2:3], v[2:3], v[2:3] ; ! dgemm
  s_endpgm

fn write_back
  buffer_wbl2 sc1
  global_store_dword v[0:1], v2, off sc1 ; ! write-back-wait
  s_endpgm

fn replaced_scalar_result
  v_readlane_b32 s0, v0, 0
  s_and_b32 s0, s0, 15
  v_add_u32 v1, s0, v1 ; ! replaced-sgpr
  v_cmp_eq_u32 s[2:3], v0, v0
  s_mov_b32 s2, 0
  v_add_u32 v1, s3, v1 ; ! valu-sgpr
  s_endpgm

fn beyond_llc
  v_fma_mixhi_f16 v0, v1, v2, v3
  v_not_b32 v4, v0 ; ! mix-result
  buffer_store_dwordx4 v[0:3], off, s[8:11], s0
  v_mov_b32 v3, 0 ; ! store-data-offset
  v_dot2_f32_f16 v0, v1, v2, v0
  s_nop 1
  v_mfma_f32_16x16x32_f16 v[8:11], v[0:3], v[4:7], v[8:11] ; ! dot-mfma
  v_mfma_f32_16x16x4_f32 v[8:11], v4, v5, v[8:11] ; ! mfma-overlap
  v_mfma_f64_16x16x4_f64 v[16:23], v[4:5], v[4:5], 0
  s_nop 15
  v_mov_b32 v16, 0 ; ! mfma-overlap
  s_endpgm

fn matrices_take_their_passes
  v_mfma_f32_16x16x16_f16 v[8:11], v[0:1], v[2:3], 0
  v_mfma_f32_16x16x16_f16 v[12:15], v[0:1], v[2:3], 0
  v_not_b32 v4, v8 ; ! mfma-result
  v_mfma_f32_16x16x16_f16 v[16:19], v[0:1], v[2:3], 0
  v_not_b32 v4, v9 ; ! mfma-passes
  s_endpgm
