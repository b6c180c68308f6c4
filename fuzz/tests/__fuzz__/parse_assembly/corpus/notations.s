.set n, (1 + 2) * 4
top: v_add_f32 v[n], -|v1|, 0.5 clamp mul:2 ; a comment
v_mov_b32 v0, v1 quad_perm:[0,1,2,3] row_mask:0xf bound_ctrl:1
v_pk_add_f16 v0, v1, 1.5 op_sel:[1,0] neg_hi:[0,1]
ds_swizzle_b32 v0, v1 offset:swizzle(BITMASK_PERM,"01pi0")
s_getreg_b32 s0, hwreg(HW_REG_MODE, 0, 4)
s_sendmsg sendmsg(MSG_INTERRUPT)
s_waitcnt vmcnt(0) & lgkmcnt(1)
s_delay_alu instid0(VALU_DEP_1) | instskip(NEXT)
image_load v[0:1], [v2, v4], s[0:7] dmask:0x3 dim:2D
v_dual_mov_b32 v0, lit(1) :: v_dual_mov_b32 v1, v2
global_load_b32 v0, v[2:3], off offset:-8 th:TH_LOAD_NT
.p2align 4
.quad -1
s_branch top
