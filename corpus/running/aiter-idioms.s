// As in ROCm/aiter: a VGPR above accum_offset is an AGPR, an index applies to an AGPR, and unused bits of a scale are set.
.amdgcn_target "amdgcn-amd-amdhsa--gfx950"
.text
.globl k
.p2align 8
.type k,@function
k:
s_load_dwordx2 s[20:21], s[0:1], 0
v_lshlrev_b32 v31, 2, v0
s_waitcnt lgkmcnt(0)
v_mov_b32 v4, 0x22222222
v_mov_b32 v5, 0x22222222
v_mov_b32 v6, 0x22222222
v_mov_b32 v7, 0x22222222
v_mov_b32 v8, 127
// v_mfma_scale_f32_16x16x128_f8f6f4 v[40:43], v[4:7], v[4:7], 0, v8, v8 cbsz:4 blgp:4
.long 0xd3ac6000, 0x00021108, 0xd3ad0c28, 0x82020904
s_nop 15
s_set_gpr_idx_on 9, gpr_idx(SRC0)
v_accvgpr_read_b32 v1, a0
s_set_gpr_idx_off
global_store_dword v31, v1, s[20:21]
s_endpgm
.rodata
.p2align 6
.amdhsa_kernel k
  .amdhsa_next_free_vgpr 64
  .amdhsa_next_free_sgpr 32
  .amdhsa_user_sgpr_kernarg_segment_ptr 1
  .amdhsa_kernarg_size 8
  .amdhsa_group_segment_fixed_size 1024
  .amdhsa_private_segment_fixed_size 0
  .amdhsa_accum_offset 32
.end_amdhsa_kernel
.amdgpu_metadata
---
amdhsa.version: [1, 2]
amdhsa.target: amdgcn-amd-amdhsa--gfx950
amdhsa.kernels:
  - .name: k
    .symbol: k.kd
    .kernarg_segment_size: 8
    .group_segment_fixed_size: 1024
    .private_segment_fixed_size: 0
    .kernarg_segment_align: 8
    .wavefront_size: 64
    .sgpr_count: 32
    .vgpr_count: 64
    .max_flat_workgroup_size: 1024
    .args:
      - { .offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global }
...
.end_amdgpu_metadata
