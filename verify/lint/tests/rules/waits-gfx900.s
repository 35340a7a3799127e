; gfx900 -xnack
fn in_order
  global_load_dword v0, v[8:9], off
  global_store_dword v[8:9], v7, off
  global_load_dword v1, v[8:9], off
  s_waitcnt vmcnt(2)
  v_not_b32 v2, v0
  v_not_b32 v2, v1 ; ! read-before-wait
  s_endpgm

fn overwrite
  global_load_dword v0, v[8:9], off
  global_load_dword v0, v[8:9], off offset:4
  ds_read_b32 v1, v7
  ds_read_b32 v1, v7 offset:4 ; ! lds-overwrite
  v_mov_b32 v0, 0 ; ! write-before-wait
  global_load_dword v1, v[8:9], off ; ! write-before-wait
  s_endpgm

fn scalar_loads_keep_no_order
  s_load_dword s0, s[4:5], 0
  s_load_dword s1, s[4:5], 4
  s_waitcnt lgkmcnt(1)
  s_not_b32 s2, s0 ; ! read-before-wait
  s_endpgm

fn lds_keeps_its_order_among_scalar_loads
  ds_read_b32 v0, v7
  s_load_dword s0, s[4:5], 0
  ds_read_b32 v1, v7
  s_load_dword s1, s[4:5], 0
  s_waitcnt lgkmcnt(1)
  v_not_b32 v2, v0
  v_not_b32 v2, v1 ; ! read-before-wait
  s_endpgm

fn flat
  flat_load_dword v0, v[8:9]
  s_waitcnt vmcnt(0)
  v_not_b32 v2, v0 ; ! flat-lds-wait
  global_load_dword v1, v[8:9], off
  flat_load_dword v3, v[8:9]
  s_waitcnt vmcnt(1)
  v_not_b32 v2, v1 ; ! read-before-wait
  s_endpgm

fn around_a_loop
  s_mov_b32 s0, 4
.Lagain:
  v_not_b32 v2, v0 ; ! read-before-wait
  global_load_dword v0, v[8:9], off
  s_cbranch_scc1 .Lagain
  s_endpgm

fn the_shorter_arm_decides
  global_load_dword v0, v[8:9], off
  s_cbranch_scc1 .Ljoin
  global_load_dword v1, v[8:9], off
.Ljoin:
  s_waitcnt vmcnt(1)
  v_not_b32 v2, v0 ; ! read-before-wait
  s_endpgm

fn saturation
  ds_read_b32 v0, v7
  .rept 15
  ds_write_b32 v7, v6
  .endr
  s_waitcnt lgkmcnt(15)
  v_not_b32 v2, v0 ; ! saturated-wait
  s_endpgm

fn exports
  exp pos0 v0, v1, v2, v3
  exp param0 v4, off, off, off
  s_waitcnt expcnt(1)
  v_mov_b32 v0, 0 ; ! export-source
  exp param1 v4, off, off, off
  s_mov_b64 exec, -1 ; ! export-source
  s_endpgm

fn saturated_exports
  exp param0 v0, off, off, off
  exp param1 v1, off, off, off
  .rept 6
  exp param2 v4, off, off, off
  .endr
  v_mov_b32 v0, 0
  v_mov_b32 v1, 0 ; ! export-source
  s_endpgm

fn direct_load
  global_load_dword v[8:9], off lds
  ds_read_b32 v0, v7 ; ! lds-dma-wait
  s_endpgm

fn barrier
  ds_write_b32 v7, v0
  ds_read_b32 v1, v7
  s_waitcnt lgkmcnt(1)
  s_barrier
  ds_write_b32 v7, v0
  s_barrier ; ! lds-barrier
  flat_store_dword v[8:9], v0
  s_barrier ; ! lds-barrier
  ds_read_b32 v2, v7
  s_endpgm

fn double_buffer
  global_load_dword v[8:9], off lds
  global_load_dword v[8:9], off offset:256 lds
  s_waitcnt vmcnt(1)
  ds_read_b32 v0, v7
  s_endpgm

fn known_addresses
  s_mov_b32 m0, 512
  v_mov_b32 v7, 256
  ds_write_b32 v7, v7
  global_load_dword v[8:9], off lds
  ds_read_b32 v0, v7 offset:252
  ds_read_b32 v1, v7 offset:512
  ds_read_b32 v2, v7 offset:508 ; ! lds-dma-wait
  s_endpgm

fn store_after_scalar_load
  s_load_dword s0, s[4:5], 0
  global_store_dword v0, v1, s[4:5] offset:4
  global_store_dword v0, v1, s[6:7]
  global_store_dword v0, v1, s[4:5] ; ! scalar-load-overtaken
  s_load_dword s1, s[4:5], 0
  s_mov_b64 s[4:5], s[6:7]
  global_store_dword v0, v1, s[4:5]
  s_endpgm

fn callee
  s_waitcnt vmcnt(0) expcnt(0)
  s_not_b32 s0, s1 ; ! write-before-wait
  s_waitcnt 0
  global_load_dword v0, v[8:9], off
  s_setpc_b64 s[30:31] ; ! return-wait

fn caller
  global_load_dword v0, v[8:9], off
  s_load_dwordx2 s[4:5], s[4:5], 0
  s_swappc_b64 s[30:31], s[4:5] ; ! read-before-wait
  v_not_b32 v0, v0
  s_endpgm

fn half_of_vcc
  s_mov_b32 vcc_lo, 0
  s_cbranch_vccz .Lend ; ! stale-vccz
  s_store_dword s0, s[4:5], 0
.Lend:
  s_endpgm ; ! scalar-store-write-back

fn long_jump
  global_load_dword v0, v[8:9], off
  s_getpc_b64 s[0:1]
.Lpc:
  s_add_u32 s0, s0, .Lfar-.Lpc
  s_addc_u32 s1, s1, 0
  s_setpc_b64 s[0:1]
  s_waitcnt vmcnt(0)
.Lfar:
  v_not_b32 v0, v0 ; ! write-before-wait
  s_setpc_b64 s[2:3] ; ! unsupported

fn two_ways_to_a_jump
  s_cbranch_scc1 .Ljump
  s_getpc_b64 s[0:1]
  s_add_u32 s0, s0, 12
  s_addc_u32 s1, s1, 0
.Ljump:
  s_setpc_b64 s[0:1] ; ! unsupported
  s_endpgm

fn data_among_code
  s_branch .Lover
  .long 0xffffffff
.Lover:
  .long 0xffffffff ; ! unsupported
  s_endpgm

fn wave_sync
  ds_gws_barrier v0 gds
  s_waitcnt 0
  ds_gws_barrier v0 gds ; ! gws-wait
  s_endpgm

fn jump_by_a_relocation
  global_load_dword v1, v0, s[4:5]
  s_getpc_b64 s[8:9]
  s_add_u32 s8, s8, far@rel32@lo+4
  s_addc_u32 s9, s9, far@rel32@hi+12
  s_setpc_b64 s[8:9]
far:
  v_not_b32 v2, v1 ; ! read-before-wait
  s_endpgm
