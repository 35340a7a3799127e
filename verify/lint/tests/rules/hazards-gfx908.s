; gfx908
fn moves
  v_accvgpr_write_b32 a0, v0
  s_nop 1
  v_accvgpr_read_b32 v1, a0 ; ! accvgpr-move
  ds_write_b32 v2, v1 ; ! accvgpr-move
  s_endpgm
