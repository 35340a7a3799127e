; gfx1150
fn exports
  exp mrt0 v0, v1, v2, v3
  exp mrt1 v0, v1, v2, v3 done ; ! export-priority
  s_endpgm
