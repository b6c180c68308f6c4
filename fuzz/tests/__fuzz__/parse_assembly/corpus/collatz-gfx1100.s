block0:
  s_load_b64 s[0:1], s[0:1], null
  v_add_nc_u32_e32 v1, 1, v0
  s_mov_b32 s2, 0
  s_mov_b32 s3, exec_lo
block1:
  v_cmp_eq_u32_e64 s4, v1, 1
  s_and_not1_b32 s5, exec_lo, s4
  s_and_b32 exec_lo, exec_lo, s4
  s_cbranch_execz block3
block2:
  v_mov_b32_e32 v2, s2
  s_mov_b32 exec_lo, 0
block3:
  s_or_b32 exec_lo, exec_lo, s5
  s_cbranch_execz block10
block4:
  v_and_b32_e32 v2, 1, v1
  v_cmp_ne_u32_e64 s4, v2, 0
  s_and_not1_b32 s5, exec_lo, s4
  s_and_b32 exec_lo, exec_lo, s4
  s_cbranch_execz block6
block5:
  v_mul_lo_u32 v1, 3, v1
  v_add_nc_u32_e32 v1, 1, v1
block6:
  s_mov_b32 s4, exec_lo
  s_mov_b32 exec_lo, s5
  s_cbranch_execz block8
block7:
  v_lshrrev_b32_e32 v1, 1, v1
block8:
  s_or_b32 exec_lo, exec_lo, s4
block9:
  s_add_u32 s2, s2, 1
  s_branch block1
block10:
  s_mov_b32 exec_lo, s3
block11:
  v_lshl_add_u32 v0, v0, 4, 0
  s_waitcnt lgkmcnt(0)
  global_store_b32 v0, v2, s[0:1]
block12:
  s_endpgm
