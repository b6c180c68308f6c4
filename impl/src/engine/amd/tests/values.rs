//! The mode, the conversions of small floats, and the rarer ALU instructions, on the reference and on the engine.
//! The expected values are worked out from AMD's ISA guides and from docs/errata.md.

use wavecheck_launch::Order;

use super::{check, run};

const VEGA: &str = "gfx900";
const RDNA2: &str = "gfx1030";
const RDNA3: &str = "gfx1100";
const RDNA4: &str = "gfx1201";
const CDNA3: &str = "gfx942";
const CDNA4: &str = "gfx950";

const IEEE_OFF: &str = "s_setreg_imm32_b32 hwreg(1, 9, 1), 0";
const SATURATE: &str = "s_setreg_imm32_b32 hwreg(1, 23, 1), 1";

/// Each case has a target, an instruction or several, what `v2` and the registers after it hold first, and what `v1`
/// holds at the end. `v1` starts as 0xaaaaaaaa.
fn check_values(cases: &[(&str, &str, &[u32], u32)]) {
    for &(target, text, given, expected) in cases {
        let moves = given.iter().zip(2..).map(|(bits, n)| format!("v_mov_b32 v{n}, {bits:#x} | "));
        let all = format!("v_mov_b32 v1, 0xaaaaaaaa | {}{text}", String::from_iter(moves));
        let found = run(target, &all, 1, Order::Ascending).expect(text)[5];
        assert_eq!(
            format!("{found:x?}"),
            format!("{:x?}", Some(expected)),
            "{text} of {given:x?} on {target}"
        );
    }
}

#[test]
fn results_round_as_the_mode_says() {
    let (one, tiny, most) = (0x3f80_0000, 0x0100_0000, 0x7f7f_ffff);
    check_values(&[
        (RDNA3, "s_round_mode 1 | v_add_f32 v1, v2, v3", &[one, tiny], one + 1),
        (RDNA3, "s_round_mode 2 | v_sub_f32 v1, v2, v3", &[one, tiny], one - 1),
        (RDNA3, "s_round_mode 2 | v_sub_f32 v1, v2, v2", &[one], 0x8000_0000),
        (RDNA3, "s_round_mode 12 | v_sub_f32 v1, v2, v3", &[one, tiny], one),
        (RDNA3, "s_round_mode 3 | v_mul_f32 v1, v2, v2", &[most], most),
        (RDNA3, "s_round_mode 1 | v_fma_f32 v1, v2, v2, 0", &[tiny], 1),
        (RDNA3, "s_round_mode 3 | v_cvt_f32_u32 v1, -1", &[], 0x4f7f_ffff),
        (RDNA3, "s_round_mode 4 | v_cvt_f16_f32 v1.l, v2", &[one + 1], 0xaaaa_3c01),
        (RDNA3, "s_round_mode 4 | v_add_f64 v[1:2], v[2:3], 1.0", &[1, 0], 1),
        (RDNA4, "s_round_mode 1 | s_add_f32 s6, 1.0, 1 | v_mov_b32 v1, s6", &[], one + 1),
        // With all its digits this product is just under the least normal number.
        (RDNA3, "v_mul_f32 v1, v2, v3", &[0x0080_0000, one - 1], 0x0080_0000),
        (RDNA3, "s_denorm_mode 12 | v_mul_f32 v1, v2, v3", &[0x0080_0000, one - 1], 0),
        (RDNA3, &format!("{SATURATE} | v_mul_f16 v1.l, v2.l, v2.l"), &[0x7000], 0xaaaa_7bff),
        (RDNA3, &format!("{SATURATE} | v_pk_add_f16 v1, v2, v2"), &[0xfb00_7c00], 0xfbff_7c00),
        (RDNA3, "s_getreg_b32 s6, hwreg(1) | v_mov_b32 v1, s6", &[], 0x3f0),
        (RDNA4, "s_getreg_b32 s6, hwreg(1) | v_mov_b32 v1, s6", &[], 0xf0),
    ]);
}

#[test]
fn output_modifiers_depend_on_the_mode() {
    let (two, nan, doubled) = (0x4000_0000, 0x7fc0_0001, "v_mul_f32_e64 v1, v2, 1.0 mul:2");
    check_values(&[
        (RDNA3, &format!("s_denorm_mode 0 | {doubled}"), &[two], two),
        (RDNA3, &format!("{IEEE_OFF} | {doubled}"), &[two], two),
        (RDNA3, &format!("{IEEE_OFF} | s_denorm_mode 0 | {doubled}"), &[two], 0x4080_0000),
        (RDNA4, doubled, &[two], 0x4080_0000),
        (RDNA4, doubled, &[0x8000_0001], 0),
        (RDNA4, "v_s_sqrt_f32 s6, 4.0 div:2 | v_mov_b32 v1, s6", &[], 0x3f80_0000),
        (RDNA3, "v_add_f32_e64 v1, v2, 0 clamp", &[nan], 0),
        (RDNA3, "s_setreg_imm32_b32 hwreg(1, 8, 1), 0 | v_add_f32_e64 v1, v2, 0 clamp", &[nan], nan),
    ]);
}

#[test]
fn a_nan_keeps_its_payload() {
    let (quiet, signalling, infinity) = (0xffc0_0002, 0x7f80_2001, 0x7f80_0000);
    check_values(&[
        (RDNA3, "v_add_f32 v1, v2, v3", &[signalling, quiet], 0x7fc0_2001),
        (RDNA3, &format!("{IEEE_OFF} | v_mul_f32 v1, 1.0, v2"), &[signalling], signalling),
        (RDNA3, "v_sub_f32 v1, v2, v2", &[infinity], 0xffc0_0000),
        (RDNA3, "v_fma_f32 v1, 0, v2, v3", &[infinity, quiet], 0xffc0_0000),
        (RDNA3, "v_cvt_pk_rtz_f16_f32 v1, v2, v3", &[signalling, quiet], 0xfe00_7e01),
        (RDNA3, "v_cvt_f32_f16 v1, v2.l", &[0xfc01], 0xffc0_2000),
        (RDNA3, "v_max_f32 v1, v2, v3", &[quiet, signalling], 0x7fc0_2001),
        (RDNA3, "v_max_f32 v1, v2, v3", &[quiet, quiet + 1], quiet),
        (CDNA3, "v_max_f32 v1, v2, v3", &[quiet, quiet + 1], quiet + 1),
        (CDNA3, &format!("{IEEE_OFF} | v_max3_f32 v1, v2, 2.0, 1.0"), &[signalling], 0x4000_0000),
        (RDNA4, "v_minimum3_f32 v1, 1.0, v2, 2.0", &[signalling], 0x7fc0_2001),
        (RDNA3, "v_div_fixup_f32 v1, 1.0, v2, v3", &[signalling, quiet], quiet),
    ]);
}

#[test]
fn small_floats() {
    let (one, minus_three, big, infinity) = (0x3f80_0000, 0xc040_0000, 0x447a_0000, 0x7f80_0000);
    check_values(&[
        (CDNA3, "v_cvt_pk_fp8_f32 v1, v2, v3", &[one, minus_three], 0xaaaa_cc40),
        (CDNA4, "v_cvt_pk_fp8_f32 v1, v2, v3 op_sel:[0,0,1]", &[one, minus_three], 0xc438_aaaa),
        (RDNA4, "v_cvt_pk_fp8_f32 v1, v2, v3", &[big, infinity], 0xaaaa_7f7f),
        (RDNA4, &format!("{SATURATE} | v_cvt_pk_fp8_f32 v1, v2, v3"), &[big, infinity], 0xaaaa_7f7e),
        (CDNA4, &format!("{SATURATE} | v_cvt_pk_fp8_f32 v1, v2, v3"), &[big, infinity], 0xaaaa_7e7e),
        (CDNA3, "v_cvt_f32_bf8_sdwa v1, v2 src0_sel:BYTE_2", &[0x0040_0000], one),
        (RDNA4, "v_cvt_f32_fp8_e64 v1, v2 byte_sel:1", &[0x3800], one),
        (CDNA4, "v_cvt_pk_f32_fp8_sdwa v[0:1], v2 src0_sel:WORD_1", &[0xc438_0000], minus_three),
        // A quarter of the way to the next number, so the top quarter of the seeds round up.
        (RDNA4, "v_cvt_sr_fp8_f32 v1, v2, v3 byte_sel:2", &[0x3f84_0000, 0xc000_0000], 0xaa39_aaaa),
        (CDNA4, "v_cvt_sr_fp8_f32 v1, v2, v3 op_sel:[0,0,1,0]", &[0x3f84_0000, 0xbfff_ffff], 0xaaaa_38aa),
        (CDNA4, "v_cvt_sr_bf16_f32 v1, v2, v3 op_sel:[0,0,1]", &[0x3f80_4000, 0xc000_0000], 0x3f81_aaaa),
        (
            CDNA4,
            "v_cvt_scalef32_pk_fp4_f32 v1, v2, v3, 2.0 op_sel:[0,0,0,1]",
            &[one, minus_three],
            0xaab1_aaaa,
        ),
        (CDNA4, "v_cvt_scalef32_pk_bf16_fp4 v1, v2, 2.0 op_sel:[1,0,0]", &[0xb100], 0xc040_3f80),
        (CDNA4, "v_cvt_scalef32_f16_bf8 v1, v2, 0.5 op_sel:[0,1,1]", &[0x0040_0000], 0x3c00_aaaa),
        // Element 5 has bits 30 to 35. It is 7.5, and then that halved twice.
        (
            CDNA4,
            "v_cvt_scalef32_pk32_f16_fp6 v[8:23], v[2:7], 1.0 | v_mov_b32 v1, v10",
            &[3 << 30, 7, 0, 0, 0, 0],
            0x4780_0000,
        ),
        (
            CDNA4,
            "v_cvt_scalef32_pk32_f16_fp6 v[8:23], v[2:7], 0.5 | v_cvt_scalef32_pk32_fp6_f16 v[0:5], v[8:23], 2.0",
            &[3 << 30, 7, 0, 0, 0, 0],
            3,
        ),
        (
            RDNA4,
            "v_dot4_f32_fp8_bf8 v1, v2, v3, 1.0 neg_lo:[0,0,1]",
            &[0xc400_0038, 0x3c00_003c],
            minus_three,
        ),
    ]);
}

#[test]
fn rarer_arithmetic() {
    check_values(&[
        (RDNA3, "v_dot2_f32_f16 v1, v2, v2, 0 neg_hi:[1,0,0]", &[0x4000_3c00], 0xc040_0000),
        (RDNA3, "v_dot2_f16_f16 v1.h, v2, -v2, v2.l", &[0x4000_3c00], 0xc400_aaaa),
        (CDNA3, "v_dot2_i32_i16 v1, v2, v2, 0 clamp", &[0x8000_8000], 0x7fff_ffff),
        (RDNA3, "v_mad_i32_i24 v1, v2, v3, -1 clamp", &[0x80_0000, 0x7f_ffff], 0x8000_0000),
        (
            RDNA3,
            "v_qsad_pk_u16_u8 v[0:1], v[2:3], 0, v[4:5]",
            &[0x0403_0201, 0x0807_0605, 0, 0x1_0000],
            0x17_0012,
        ),
        (RDNA3, "v_msad_u8 v1, v2, v3, 1", &[0x0909_0909, 0x0a00_0005], 6),
        (RDNA3, "v_cubeid_f32 v1, 1.0, -2.0, 0.5", &[], 0x4040_0000),
        (RDNA3, "v_cvt_pk_norm_i16_f32 v1, -2.0, 0.5", &[], 0x4000_8001),
        (VEGA, "v_cvt_pkaccum_u8_f32 v1, v2, 1", &[0x4020_0000], 0xaaaa_02aa),
        (CDNA4, "v_prng_b32 v1, v2", &[0x8000_0001], 199),
    ]);
}

#[test]
fn registers_are_indexed_and_instructions_skipped() {
    check_values(&[
        (
            CDNA3,
            "s_set_gpr_idx_on 2, gpr_idx(SRC1) | v_sub_u32 v1, v2, v2 | s_set_gpr_idx_off",
            &[9, 0, 2],
            7,
        ),
        (CDNA3, "s_set_gpr_idx_on 1, gpr_idx(DST) | v_writelane_b32 v0, 9, 5 | s_set_gpr_idx_off", &[], 9),
        (CDNA3, "s_mov_b32 m0, -1 | s_set_gpr_idx_on 2, gpr_idx(SRC0) | v_mov_b32 v1, m0", &[], 0xffff_1f02),
        (RDNA3, "s_mov_b32 m0, 0x10002 | v_movrelsd_2_b32 v0, v1", &[0, 7], 7),
        (RDNA3, "s_mov_b32 m0, 0x20001 | v_swaprel_b32 v0, v0", &[7], 7),
        (CDNA3, "s_setvskip 4, 2 | v_mov_b32 v1, 0 | ds_read_b32 v1, v9 | s_setvskip 4, 0", &[], 0xaaaa_aaaa),
        (RDNA3, "s_call_b64 s[6:7], 2 | v_mov_b32 v1, 3 | s_endpgm | s_setpc_b64 s[6:7]", &[], 3),
        (RDNA3, "s_and_not0_wrexec_b32 s6, 3 | v_mov_b32 v1, s6", &[], !3),
    ]);
}

#[test]
fn lanes_split_join_and_reach_each_other() {
    check(&[
        (CDNA3, "v_mul_u32_u24 v2, 10, v0 | v_subrev_u32_dpp v1, v0, v2 quad_perm:[1,0,3,2]", |lane| {
            Some((10 * (lane ^ 1)).wrapping_sub(lane))
        }),
        (RDNA2, "v_mov_b32 v2, 1 | v_lshlrev_b32_dpp v1, v2, v0 quad_perm:[1,0,3,2]", |lane| {
            Some(2 * (lane ^ 1))
        }),
        (RDNA3, "v_mov_b32 v2, 1 | v_lshlrev_b32_dpp v1, v2, v0 quad_perm:[1,0,3,2]", |lane| Some(2 * lane)),
        (RDNA4, "v_not_b32 v2, v0 | v_permlanex16_var_b32 v1, v0, v2", |lane| Some(lane ^ 31)),
        (RDNA3, "v_cvt_f32_u32 v2, v0 | v_interp_p10_f32 v1, v2, v2, v2", |lane| {
            Some(((((lane & !3) + 1) * lane + (lane & !3)) as f32).to_bits())
        }),
        (
            VEGA,
            "s_mov_b64 s[6:7], 6 | s_cbranch_i_fork s[6:7], 2 | v_mov_b32 v1, 1 | s_branch 1 | v_mov_b32 v1, 2 \
             | s_mov_b32 s8, 0 | s_cbranch_join s8",
            |lane| Some(if matches!(lane, 1 | 2) { 2 } else { 1 }),
        ),
    ]);
}

/// Word `n` of LDS holds `n` as a float, and the second quad starts another primitive.
#[test]
fn parameters_come_from_the_lane_s_primitive() {
    const PRIMITIVES: &str = "s_waitcnt lgkmcnt(0) | s_mov_b32 m0, 0x10000 | v_mov_b32 v2, 2.0";
    type Expected = fn(u32) -> Option<u32>;
    let cases: [(&str, &str, Expected); 5] = [
        (VEGA, "v_interp_mov_f32 v1, p20, attr1.y", |lane| Some(if lane < 4 { 33 } else { 45 })),
        (VEGA, "v_interp_p1_f32 v1, v2, attr0.y | v_interp_p2_f32 v1, v2, attr0.y", |lane| {
            Some(if lane < 4 { 2 + 2 * 3 + 2 * 9 } else { 14 + 2 * 15 + 2 * 21 })
        }),
        // The high half of 1.0 is the `f16` 1.875.
        (RDNA2, "s_mov_b32 m0, 0 | v_mov_b32 v2, 8.0 | v_interp_p1ll_f16 v1, v2, attr0.x high", |_| Some(15)),
        (RDNA3, "lds_param_load v1, attr0.y", |lane| {
            (lane % 4 < 3).then_some(lane % 4 + if lane < 4 { 3 } else { 15 })
        }),
        (
            RDNA4,
            "s_mov_b32 m0, 0x20008 | s_mov_b32 exec_lo, 16 | ds_direct_load v1 | s_mov_b32 exec_lo, -1",
            |lane| (lane / 4 == 1).then_some(2),
        ),
    ];
    for (target, text, expected) in cases {
        let store = if [VEGA, RDNA2].contains(&target) { "ds_write_b32" } else { "ds_store_b32" };
        let fill = format!("v_lshlrev_b32 v3, 2, v0 | v_cvt_f32_u32 v4, v0 | {store} v3, v4");
        let all = format!("{fill} | {PRIMITIVES} | {text} | v_cvt_u32_f32 v1, v1");
        let found = run(target, &all, 1, Order::Ascending).expect(text);
        assert_eq!(found, Vec::from_iter((0..found.len() as u32).map(expected)), "{text}");
    }
}
