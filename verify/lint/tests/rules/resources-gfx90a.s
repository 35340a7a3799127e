; gfx90a
fn registers
  v_mov_b32 v8, 0 ; ! register-count
  v_accvgpr_write_b32 a7, 0
  s_mov_b32 s16, 0 ; ! register-count
  s_endpgm

fn last_register
  v_mov_b32 v7, 1
  v_lshlrev_b64 v[2:3], v7, 1 ; ! shift64
  s_endpgm

fn segments
  ds_write_b32 v0, v0 offset:445
  ds_write_b32 v0, v0 offset:446 ; ! lds-size
  v_mov_b32 v1, 256
  ds_read_b64 v[2:3], v1 offset:248
  ds_read_b64 v[4:5], v1 offset:252 ; ! lds-size
  buffer_store_dword v0, off, s[0:3], 0 offset:12
  buffer_store_dword v0, off, s[0:3], 0 offset:16 ; ! scratch-size
  s_endpgm

fn inputs
  s_load_dword s8, s[0:1], 0
  v_add_u32 v1, s2, v0
  v_add_u32 v1, s3, v0 ; ! disabled-input
  v_bfe_u32 v2, v0, 10, 10 ; ! disabled-input
  v_mov_b32 v3, s3
  v_not_b32 v4, v3 ; ! disabled-input
  s_lshl_b64 s[6:7], s[2:3], 1 ; ! disabled-input
  s_endpgm

fn lds_addresses
  v_lshlrev_b32 v1, 2, v0
  v_add_u32 v1, 0xfc, v1
  v_sub_u32 v2, s2, v0
  s_cbranch_scc1 .Lon
.Lon:
  ds_write2_b32 v1, v0, v0 offset1:1
  ds_write2_b32 v1, v0, v0 offset1:2 ; ! lds-size
  ds_write_b32 v2, v0 offset:1024
  s_endpgm

fn never_written
  v_not_b32 v2, v1 ; ! disabled-input
  v_cndmask_b32 v2, v0, v0, vcc ; ! disabled-input
  v_sub_u32 v3, v3, v3
  v_not_b32 v3, v3
  s_endpgm

fn known_scratch_address
  s_mov_b32 s8, 12
  scratch_store_dword off, v0, s8 ; ! disabled-input
  s_mov_b64 flat_scratch, s[4:5]
  scratch_store_dword off, v0, s8
  scratch_store_dword off, v0, s8 offset:4 ; ! scratch-size
  s_endpgm

fn lanes_that_are_switched_off
  v_lshlrev_b32 v1, 4, v0
  v_cmp_gt_u32 vcc, 32, v0
  s_and_saveexec_b64 s[4:5], vcc
  ds_write_b32 v1, v0
  s_or_b64 exec, exec, s[4:5]
  ds_write_b32 v1, v0 ; ! lds-size
  s_endpgm

fn waves_that_branch_away
  v_readfirstlane_b32 s4, v0
  v_mov_b32 v1, 512
  s_cmp_eq_u32 s4, 0
  s_cbranch_scc1 .Laway
  ds_write_b32 v1, v0
.Laway:
  s_mov_b32 m0, 260
  s_nop 0
  ds_write_addtid_b32 v0 ; ! lds-size
  s_endpgm

fn beyond_any_launch
  v_mov_b32 v1, 0x10000
  ds_write_b32 v1, v0 ; ! lds-size
  s_endpgm

fn arguments
  s_load_dwordx2 s[4:5], s[0:1], 12
  s_add_u32 s6, s0, 8
  s_addc_u32 s7, s1, 0
  s_load_dword s8, s[6:7], 8 ; ! kernarg-size
  s_endpgm

fn ids_from_a_copy
  v_mov_b32 v1, v0
  v_bfe_u32 v2, v1, 20, 10 ; ! disabled-input
  v_lshrrev_b32 v3, 10, v1
  v_and_b32 v3, 0x3ff, v3
  v_not_b32 v4, v3 ; ! disabled-input
  s_endpgm

fn without_end
  s_nop 0 ; ! unsupported

.macro descriptor name, vgprs, split, lds=0, scratch=0
  .amdhsa_kernel \name
    .amdhsa_next_free_vgpr \vgprs
    .amdhsa_accum_offset \split
    .amdhsa_next_free_sgpr 10
    .amdhsa_group_segment_fixed_size \lds
    .amdhsa_private_segment_fixed_size \scratch
    .amdhsa_user_sgpr_private_segment_buffer \scratch / 16
    .amdhsa_system_sgpr_private_segment_wavefront_offset \scratch / 16
    .amdhsa_kernarg_size 16
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .end_amdhsa_kernel
.endm
.rodata
descriptor registers, 16, 8
descriptor last_register, 8, 8
descriptor segments, 8, 8, 512, 16
descriptor inputs, 8, 8
descriptor never_written, 8, 8
descriptor known_scratch_address, 8, 8, 0, 16
descriptor without_end, 8, 8
descriptor lds_addresses, 8, 8, 512
descriptor lanes_that_are_switched_off, 8, 8, 512
descriptor waves_that_branch_away, 8, 8, 512
descriptor beyond_any_launch, 8, 8
descriptor arguments, 8, 8
descriptor ids_from_a_copy, 8, 8
