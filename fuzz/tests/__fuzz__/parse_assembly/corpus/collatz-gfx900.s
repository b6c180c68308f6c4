block0:
  s_load_dwordx2 s[0:1], s[0:1], 0x0
  v_add_u32_e32 v1, 1, v0
  s_mov_b32 s2, 0
  s_mov_b64 s[4:5], exec
block1:
  v_cmp_eq_u32_e64 s[6:7], v1, 1
  s_andn2_b64 s[8:9], exec, s[6:7]
  s_and_b64 exec, exec, s[6:7]
  s_nop 2
  s_cbranch_execz block3
block2:
  v_mov_b32_e32 v2, s2
  s_mov_b64 exec, 0
block3:
  s_or_b64 exec, exec, s[8:9]
  s_cbranch_execz block10
block4:
  v_and_b32_e32 v2, 1, v1
  v_cmp_ne_u32_e64 s[6:7], v2, 0
  s_andn2_b64 s[8:9], exec, s[6:7]
  s_and_b64 exec, exec, s[6:7]
  s_nop 2
  s_cbranch_execz block6
block5:
  v_mul_lo_u32 v1, 3, v1
  v_add_u32_e32 v1, 1, v1
block6:
  s_mov_b64 s[6:7], exec
  s_mov_b64 exec, s[8:9]
  s_cbranch_execz block8
block7:
  v_lshrrev_b32_e32 v1, 1, v1
block8:
  s_or_b64 exec, exec, s[6:7]
block9:
  s_add_u32 s2, s2, 1
  s_branch block1
block10:
  s_mov_b64 exec, s[4:5]
block11:
  v_lshl_add_u32 v0, v0, 4, 0
  s_waitcnt lgkmcnt(0)
  global_store_dword v0, v2, s[0:1]
block12:
  s_endpgm
