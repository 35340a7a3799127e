; gfx1150
fn point_samples
  image_sample v0, v4, s[0:7], s[8:11] dmask:0x1 dim:SQ_RSRC_IMG_1D
  image_sample v0, v5, s[0:7], s[8:11] dmask:0x1 dim:SQ_RSRC_IMG_1D ; ! write-before-wait
  s_endpgm

fn exports
  exp mrt0 v0, v1, v2, v3
  exp mrt1 v0, v1, v2, v3 done ; ! export-priority
  s_endpgm
