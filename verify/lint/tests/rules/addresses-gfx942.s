; gfx942 -xnack
.macro kernel name, lds=4096
  .rodata
  .p2align 6
  .amdhsa_kernel \name
    .amdhsa_next_free_vgpr 16
    .amdhsa_accum_offset 16
    .amdhsa_next_free_sgpr 16
    .amdhsa_group_segment_fixed_size \lds
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .end_amdhsa_kernel
  .text
  fn \name
  s_load_dwordx4 s[4:7], s[0:1], 0
  v_lshlrev_b32 v1, 2, v0
  v_xor_b32 v2, 256, v1
  v_readfirstlane_b32 s8, v1
  s_waitcnt lgkmcnt(0)
.endm

kernel write_across_a_barrier
  ds_write_b32 v1, v0
  s_barrier
  ds_read_b32 v3, v1
  s_waitcnt lgkmcnt(0)
  s_barrier
  ds_read_b32 v4, v2
  s_waitcnt lgkmcnt(0)
  s_barrier
  ds_write_b32 v1, v0
  s_barrier ; ! lds-barrier
  ds_read_b32 v5, v2
  s_endpgm

kernel read_across_a_barrier
  ds_read_b32 v3, v2
  s_barrier ; ! lds-barrier
  ds_write_b32 v1, v0
  s_endpgm

kernel producer_and_consumer
  s_cmp_eq_u32 s8, 0
  s_cbranch_scc1 1f
  ds_write_b32 v1, v0
  s_barrier ; ! lds-barrier
  s_endpgm
1:
  s_barrier
  ds_read_b32 v3, v2
  s_endpgm

kernel direct_load_across_a_barrier
  s_mov_b32 m0, s8
  s_nop 0
  global_load_lds_dword v1, s[4:5]
  s_barrier ; ! lds-barrier
  s_waitcnt vmcnt(0)
  ds_read_b32 v3, v2
  s_endpgm

kernel direct_load_at_an_argument
  s_mov_b32 m0, s6
  v_add_u32 v3, s6, v1
  ds_write_b32 v3, v0
  global_load_lds_dword v1, s[4:5] ; ! lds-dma-overtakes
  ds_read_b32 v4, v3 offset:256
  ds_read_b32 v5, v3 ; ! lds-dma-wait
  s_endpgm

kernel direct_load_of_few_lanes
  s_mov_b32 m0, 0
  ds_write_b32 v1, v0
  v_mov_b32 v3, 64
  s_waitcnt lgkmcnt(0)
  s_mov_b64 exec, 0xffff
  global_load_lds_dword v1, s[4:5]
  ds_read_b32 v4, v3
  s_endpgm

kernel loop_without_a_wait
  s_mov_b32 m0, 0
  ds_write_b32 v1, v0 offset:512
1:
  s_xor_b32 m0, m0, 256
  v_xor_b32 v2, 256, v2
  global_load_lds_dword v1, s[4:5]
  ds_read_b32 v3, v2 ; ! lds-dma-wait
  s_waitcnt lgkmcnt(0)
  s_cbranch_scc1 1b
2:
  s_xor_b32 m0, m0, 256
  v_xor_b32 v2, 256, v2
  global_load_lds_dword v1, s[4:5]
  s_waitcnt vmcnt(1)
  ds_read_b32 v3, v2
  s_waitcnt lgkmcnt(0)
  s_cbranch_scc1 2b
  s_endpgm

kernel scalar_loads_and_stores
  v_mov_b32 v3, 64
  v_mov_b64 v[4:5], s[4:5]
  s_load_dword s9, s[4:5], 0
  global_store_dword v3, v0, s[4:5]
  global_store_dword v[4:5], v0, off ; ! scalar-load-overtaken
  s_load_dword s10, s[4:5], 60
  s_load_dword s11, s[4:5], 64 ; ! scalar-load-stale
  s_endpgm

kernel flat_without_lds, 0
  v_mov_b64 v[4:5], s[4:5]
  flat_load_dword v3, v[4:5]
  s_waitcnt vmcnt(0)
  v_not_b32 v3, v3
  s_endpgm

kernel flags
  global_load_dword v3, v1, s[4:5] sc1
  buffer_inv sc1 ; ! acquire
  buffer_wbl2 sc1
  s_atomic_add s8, s[6:7], 0 glc ; ! write-back-wait
  s_endpgm

kernel one_wave_for_the_others
  s_cmp_eq_u32 s8, 0
  s_cbranch_scc0 1f
  ds_write_b32 v1, v0
1:
  s_barrier ; ! lds-barrier
  s_cbranch_scc1 2f
  ds_read_b32 v3, v2
2:
  s_endpgm

kernel direct_load_for_a_wave_at_another_barrier
  s_mov_b32 m0, 0
  s_cmp_eq_u32 s8, 0
  s_cbranch_scc0 1f
  global_load_lds_dword v1, s[4:5]
  s_barrier ; ! lds-barrier
  s_endpgm
1:
  s_barrier
  ds_read_b32 v3, v2
  s_endpgm

kernel atomics_across_a_barrier
  ds_add_u32 v1, v0
  s_barrier
  ds_add_u32 v2, v0
  s_waitcnt lgkmcnt(0)
  ds_add_u32 v1, v0
  s_barrier ; ! lds-barrier
  ds_max_u32 v2, v0
  s_endpgm

kernel base_of_each_wave
  s_load_dword s9, s[4:5], s8
  s_waitcnt lgkmcnt(0)
  v_add_u32 v3, s9, v1
  ds_write_b32 v3, v0
  s_barrier ; ! lds-barrier
  ds_read_b32 v4, v3
  s_endpgm

kernel store_of_the_last_iteration
  v_mov_b32 v3, 0
1:
  s_load_dword s9, s[4:5], 0 glc ; ! scalar-load-stale
  s_waitcnt lgkmcnt(0)
  global_atomic_add v3, v0, s[4:5]
  s_cbranch_scc1 1b
  s_endpgm

kernel a_loop_for_each_wave_and_one_end
  s_mov_b32 m0, 0
  v_readfirstlane_b32 s9, v0
  s_cmp_eq_u32 s9, 0
  s_cbranch_scc0 2f
1:
  s_cmp_eq_u32 s8, 1
  s_cbranch_scc1 3f
  global_load_lds_dword v1, s[4:5]
  s_barrier
  s_waitcnt vmcnt(0)
  s_sub_u32 s8, s8, 1
  s_branch 1b
2:
  s_cmp_eq_u32 s8, 1
  s_cbranch_scc1 3f
  s_barrier
  s_sub_u32 s8, s8, 1
  s_branch 2b
3:
  s_barrier
  ds_read_b32 v3, v2
  s_endpgm
