; gfx942
fn single_precision_before_a_narrower_product
  v_mfma_f32_16x16x4_f32 v[8:11], v4, v5, 0
  s_nop 6
  v_mfma_f32_16x16x16_f16 v[12:15], v[0:1], v[2:3], v[10:13] ; ! mfma-overlap
  s_endpgm
