//! The expected values are worked out from the pseudocode of AMD's ISA guides, or are the guides' own examples.

use super::*;
use crate::descriptor::Descriptor;
use crate::target::Target;

const ONES: u64 = 0xffff_ffff;
const LEAST: u64 = 0x8000_0000;
const ONE: u64 = 0x3f80_0000;
const TWO: u64 = 0x4000_0000;
const INFINITY: u64 = 0x7f80_0000;
const NAN: u64 = 0x7fc0_0000;
const SIGNALLING: u64 = 0x7fa0_0000;
const MINUS: u64 = 0x8000_0000;

/// By a mnemonic, with `clamp` after it or not. `atomic_` stands for any memory's.
fn meaning(text: &str) -> Meaning {
    let function = match text.trim_end_matches(" clamp").split_once('_').unwrap() {
        ("v", name) => names::vector(name),
        ("s", name) if let Some((stem, bits)) = name.split_once("_saveexec_b") => {
            names::saveexec(stem, bits.parse().unwrap())
        }
        ("s", name) => names::scalar(name),
        (_, name) => name.rsplit_once('_').and_then(|(stem, ty)| names::atomic(stem, ty)),
    };
    let function = if text.ends_with(" clamp") { function.and_then(Function::clamped) } else { function };
    Meaning::of(function.unwrap_or_else(|| panic!("`{text}` has no function")))
}

/// `given` are the sources and then any flag. `expected` are the result, if there is one, and then any flag.
fn check(cases: &[(&str, &[u64], &[u64])]) {
    for &(name, given, expected) in cases {
        let (meaning, mut rest) = (meaning(name), given.iter().copied());
        let sources = meaning.sources.map(|kind| if kind.width > 0 { rest.next().unwrap() } else { 0 });
        let flag = meaning.reads_flag && rest.next().unwrap() == 1;
        assert_eq!(rest.next(), None, "{name} takes fewer operands");
        let (result, flag) = meaning.function.apply(Inputs { sources, flag });
        let found =
            [(meaning.result.width > 0).then_some(result), meaning.writes_flag.then_some(flag.into())];
        let found = Vec::from_iter(found.into_iter().flatten());
        assert_eq!(format!("{found:x?}"), format!("{expected:x?}"), "{name} of {given:x?}");
    }
}

#[test]
fn scalar_arithmetic_sets_scc() {
    check(&[
        ("s_add_u32", &[ONES, 2], &[1, 1]),
        ("s_add_i32", &[ONES, 2], &[1, 0]),
        ("s_add_i32", &[LEAST - 1, 1], &[LEAST, 1]),
        ("s_sub_u32", &[1, 2], &[ONES, 1]),
        ("s_sub_i32", &[LEAST, 1], &[LEAST - 1, 1]),
        ("s_addc_u32", &[ONES, 0, 1], &[0, 1]),
        ("s_subb_u32", &[5, 5, 1], &[ONES, 1]),
        ("s_min_i32", &[ONES, 1], &[ONES, 1]),
        ("s_min_u32", &[ONES, 1], &[1, 0]),
        ("s_abs_i32", &[LEAST], &[LEAST, 1]),
        ("s_abs_i32", &[0x8000_0001], &[0x7fff_ffff, 1]),
        ("s_absdiff_i32", &[2, 5], &[3, 1]),
        ("s_absdiff_i32", &[LEAST, 1], &[0x7fff_ffff, 1]),
        ("s_absdiff_i32", &[LEAST, 0xffff_fffe], &[0x7fff_fffe, 1]),
        ("s_lshl2_add_u32", &[0x4000_0001, 3], &[7, 1]),
        ("s_mul_hi_i32", &[ONES, 2], &[ONES]),
        ("s_cmp_lg_u64", &[1 << 32, 0], &[1]),
        ("s_cmpk_lt_i32", &[ONES, 0], &[1]),
    ]);
}

#[test]
fn scalar_bits() {
    check(&[
        ("s_mov_b64", &[1 << 40], &[1 << 40]),
        ("s_cselect_b32", &[1, 2, 1], &[1]),
        ("s_not_b32", &[ONES], &[0, 0]),
        ("s_and_not1_b32", &[0b1100, 0b1010], &[0b0100, 1]),
        ("s_or_not0_saveexec_b32", &[0xffff_fff0, 0x100], &[0x10f, 1]),
        ("s_lshl_b32", &[LEAST, 33], &[0, 0]),
        ("s_ashr_i64", &[1 << 63, 62], &[u64::MAX - 1, 1]),
        ("s_bfe_u32", &[0xabcd_1234, 8 << 16 | 12], &[0xd1, 1]),
        ("s_bfe_i32", &[0xabcd_1234, 8 << 16 | 12], &[0xffff_ffd1, 1]),
        ("s_bfe_u64", &[u64::MAX, 4], &[0, 0]),
        ("s_bfm_b64", &[4, 34], &[0xf << 34]),
        ("s_brev_b32", &[0b110], &[0x6000_0000]),
        ("s_bcnt0_i32_b32", &[0xcccc_cccc], &[16, 1]),
        ("s_bcnt1_i32_b64", &[0], &[0, 0]),
        ("s_ff0_i32_b32", &[ONES], &[ONES]),
        ("s_ctz_i32_b32", &[0x0001_0000], &[16]),
        ("s_clz_i32_u32", &[0x0000_cccc], &[16]),
        ("s_clz_i32_u64", &[0], &[ONES]),
        ("s_cls_i32", &[0xffff_3333], &[16]),
        ("s_cls_i32", &[0x7fff_ffff], &[1]),
        ("s_cls_i32", &[ONES], &[ONES]),
        ("s_bitset0_b32", &[33, 7], &[5]),
        ("s_bitcmp1_b64", &[1 << 35, 35], &[1]),
        ("s_wqm_b32", &[0x0200_0081], &[0x0f00_00ff, 1]),
        ("s_quadmask_b32", &[0x0200_0081], &[0b0100_0011, 1]),
        ("s_bitreplicate_b64_b32", &[LEAST | 0b10], &[3 << 62 | 0b1100]),
        ("s_sext_i32_i8", &[0x180], &[0xffff_ff80]),
        ("s_pack_hl_b32_b16", &[0x1111_2222, 0x3333_4444], &[0x4444_1111]),
    ]);
}

#[test]
fn vector_integers() {
    check(&[
        ("v_cndmask_b32", &[1, 2, 1], &[2]),
        ("v_subrev_nc_u32", &[3, 1], &[0xffff_fffe]),
        ("v_subrev_co_ci_u32", &[1, 1, 1], &[ONES, 1]),
        ("v_add_nc_u32 clamp", &[ONES, 2], &[ONES]),
        ("v_add_nc_i32 clamp", &[LEAST, ONES], &[LEAST]),
        ("v_sub_nc_i16 clamp", &[0x7fff, 0xffff], &[0x7fff]),
        ("v_sub_co_u32 clamp", &[1, 2], &[0, 1]),
        ("v_lshlrev_b16", &[17, 0x8001], &[2]),
        ("v_ashrrev_i32", &[36, LEAST], &[0xf800_0000]),
        ("v_lshrrev_b64", &[33, 1 << 63], &[1 << 30]),
        ("v_add_lshl_u32", &[1, 2, 4], &[48]),
        ("v_mul_i32_i24", &[0x12ff_ffff, 2], &[0xffff_fffe]),
        ("v_mul_hi_u32_u24", &[ONES, ONES], &[0xffff]),
        ("v_mad_u64_u32", &[2, 3, u64::MAX], &[5, 1]),
        ("v_mad_i64_i32", &[ONES, 3, 1], &[u64::MAX - 1, 1]),
        ("v_mad_i64_i32", &[1, 1, u64::MAX >> 1], &[1 << 63, 0]),
        ("v_bfe_u32", &[0xabcd_1234, 28, 8], &[0xa]),
        ("v_bfe_i32", &[0xabcd_1234, 16, 4], &[0xffff_fffd]),
        ("v_bfe_u32", &[ONES, 0, 32], &[0]),
        ("v_bfi_b32", &[0xff00, 0x1234, 0xabcd], &[0x12cd]),
        ("v_alignbit_b32", &[0x1234_5678, 0x9abc_def0, 36], &[0x89ab_cdef]),
        ("v_alignbyte_b32", &[0x1234_5678, 0x9abc_def0, 3], &[0x3456_789a]),
        ("v_perm_b32", &[0x7766_5544, 0x3322_9100, 0x0702_0c0d], &[0x7722_00ff]),
        ("v_perm_b32", &[0x8766_5544, 0x3322_9100, 0x0b0a_0908], &[0xff00_00ff]),
        ("v_med3_i32", &[5, ONES, 2], &[2]),
        ("v_maxmin_u32", &[1, 9, 4], &[4]),
        ("v_bcnt_u32_b32", &[0xf0f, 10], &[18]),
        ("v_sad_u8", &[0x01ff_0005, 0x0300_0002, 10], &[270]),
        ("v_lerp_u8", &[0x01ff, 0x02ff, 0x0100], &[0x02ff]),
        ("v_dot4_i32_i8", &[0x02ff, 0x0304, 10], &[12]),
        ("v_dot8_u32_u4", &[0xf2, 0x23, 1], &[37]),
        ("v_sat_pk_u8_i16", &[0x0100_ffff], &[0xff00]),
        ("v_cvt_pk_i16_i32", &[0x1_0000, LEAST], &[0x8000_7fff]),
        ("v_cmp_lt_i16", &[0x8000, 0], &[1]),
        ("v_cmpx_ge_u64", &[1 << 63, 1], &[1]),
    ]);
}

#[test]
fn floats() {
    check(&[
        ("v_subrev_f32", &[TWO, ONE], &[MINUS | ONE]),
        ("v_add_f16", &[0x6800, 0x3c00], &[0x6800]),
        // (1 + 2^-12)^2 - (1 + 2^-11) is 2^-24, which only the fused one keeps.
        ("v_fma_f32", &[0x3f80_0800, 0x3f80_0800, 0xbf80_1000], &[0x3380_0000]),
        ("v_mad_f32", &[0x3f80_0800, 0x3f80_0800, 0xbf80_1000], &[0]),
        ("v_mul_f32", &[0, INFINITY], &[NAN]),
        ("v_mul_dx9_zero_f32", &[0, INFINITY], &[0]),
        ("v_min_f32", &[0, MINUS], &[MINUS]),
        ("v_max_f32", &[NAN, ONE], &[ONE]),
        ("v_max_f32", &[ONE, SIGNALLING], &[NAN]),
        ("v_max_num_f32", &[ONE, SIGNALLING], &[ONE]),
        ("v_maximum_f32", &[ONE, NAN], &[NAN]),
        ("v_max3_f32", &[SIGNALLING, TWO, ONE], &[ONE]),
        ("v_med3_f32", &[TWO, NAN, ONE], &[ONE]),
        ("v_rndne_f32", &[0x4020_0000], &[TWO]),
        ("v_fract_f32", &[MINUS | 0x3e80_0000], &[0x3f40_0000]),
        ("v_fract_f32", &[MINUS | 0x0080_0000], &[ONE - 1]),
        ("v_ldexp_f16", &[0x3c00, 0xffff], &[0x3800]),
        ("v_frexp_mant_f32", &[0x40c0_0000], &[0x3f40_0000]),
        ("v_frexp_exp_i32_f32", &[0x3e00_0000], &[0xffff_fffe]),
        ("v_rcp_f32", &[MINUS | TWO], &[0xbf00_0000]),
        ("v_rcp_f32", &[MINUS], &[MINUS | INFINITY]),
        ("v_rsq_f32", &[0x4080_0000], &[0x3f00_0000]),
        ("v_sqrt_f32", &[MINUS], &[MINUS]),
        ("v_exp_f32", &[MINUS | INFINITY], &[0]),
        ("v_log_f32", &[0], &[MINUS | INFINITY]),
        ("v_sin_f32", &[0x3e80_0000], &[ONE]),
        ("v_cos_f32", &[0xff7f_ffff], &[ONE]),
        ("v_div_fixup_f32", &[ONE, 0, MINUS | ONE], &[MINUS | INFINITY]),
        ("v_dot2_f32_f16", &[0x4000_3c00, 0x4200_4000, ONE], &[0x4110_0000]),
        ("v_cmp_eq_f32", &[0, MINUS], &[1]),
        ("v_cmp_lg_f32", &[NAN, ONE], &[0]),
        ("v_cmp_neq_f32", &[NAN, NAN], &[1]),
        ("v_cmp_nge_f32", &[NAN, ONE], &[1]),
        ("v_cmp_u_f32", &[INFINITY, ONE], &[0]),
    ]);
}

#[test]
fn each_float_is_in_one_class() {
    let members = [SIGNALLING, NAN, MINUS | INFINITY, MINUS | ONE, MINUS | 1, MINUS, 0, 1, ONE, INFINITY];
    for (class, member) in members.into_iter().enumerate() {
        check(&[
            ("v_cmp_class_f32", &[member, 1 << class], &[1]),
            ("v_cmp_class_f32", &[member, ONES ^ 1 << class], &[0]),
        ]);
    }
}

#[test]
fn conversions() {
    check(&[
        ("v_cvt_i32_f32", &[NAN], &[0]),
        ("v_cvt_i32_f32", &[MINUS | INFINITY], &[LEAST]),
        ("v_cvt_u32_f32", &[MINUS | ONE], &[0]),
        ("v_cvt_i32_f32", &[0xbfc0_0000], &[ONES]),
        ("v_cvt_floor_i32_f32", &[0xbfc0_0000], &[0xffff_fffe]),
        ("v_cvt_nearest_i32_f32", &[0x4020_0000], &[3]),
        ("v_cvt_f32_u32", &[ONES], &[0x4f80_0000]),
        ("v_cvt_f64_i32", &[ONES], &[0xbff << 52]),
        ("v_cvt_f32_ubyte2", &[0xff02_ffff], &[TWO]),
        ("v_cvt_off_f32_i4", &[0b1000], &[0xbf00_0000]),
        ("v_cvt_f16_f32", &[0x477f_f000], &[0x7c00]),
        ("v_cvt_pk_rtz_f16_f32", &[0x477f_f000, ONE], &[0x3c00_7bff]),
        ("v_cvt_pk_bf16_f32", &[0x3f81_8000, TWO], &[0x4000_3f82]),
    ]);
}

#[test]
fn atomics_take_the_old_value_first() {
    check(&[
        ("atomic_cmpswap_b32", &[1, 7, 1], &[7]),
        ("atomic_cmpswap_b64", &[1, 7, 1 << 32 | 1], &[1]),
        ("atomic_cmpst_b32", &[1, 1, 7], &[7]),
        ("atomic_rsub_u32", &[1, 7], &[6]),
        ("atomic_csub_u32", &[1, 7], &[0]),
        ("atomic_cond_sub_u32", &[1, 7], &[1]),
        ("atomic_inc_u32", &[7, 7], &[0]),
        ("atomic_dec_u32", &[0, 7], &[7]),
        ("atomic_dec_u32", &[7, 7], &[6]),
        ("atomic_mskor_b32", &[0xff, 0x0f, 0x101], &[0x1f1]),
        ("atomic_min_i64", &[1, u64::MAX], &[u64::MAX]),
        ("atomic_pk_add_f16", &[0x3c00_4000, 0x3c00_4000], &[0x4000_4400]),
    ]);
}

#[test]
fn undefined_bits_spread_only_as_far_as_they_can_matter() {
    let (known, partly) = (Value::new, |undefined| Value { bits: 0, undefined });
    for (name, [a, b], undefined) in [
        ("v_and_b32", [partly(0xff), known(0x0f)], 0x0f),
        ("v_or_b32", [partly(0xff), known(0x0f)], 0xf0),
        ("v_add_nc_u32", [partly(0x100), known(1)], 0xffff_ff00),
        ("v_lshlrev_b32", [known(4), partly(0xf)], 0xf0),
        ("v_lshlrev_b32", [partly(0xffff_ffe0), known(1)], 0),
        ("v_lshlrev_b32", [partly(1), known(1)], ONES),
        ("v_cndmask_b32", [known(1), partly(ONES)], 0),
        ("v_add_f32", [partly(1), known(ONE)], ONES),
    ] {
        assert_eq!(meaning(name).apply([a, b, known(0), known(0)])[0].undefined, undefined, "{name}");
    }
}

#[test]
fn the_mode_flushes_denormals() {
    let target = Target::GFX1100;
    let usual = Mode::new(target, &Descriptor::new(target, target.default_wave_size(), [0; 3], 0, 0), false);
    // Denormal modes 0 to 3: flush both, keep sources, keep results, keep both.
    for (denormals, expected) in
        [[MINUS, MINUS], [MINUS | 1, MINUS], [MINUS, MINUS | 1], [MINUS | 1; 2]].iter().enumerate()
    {
        let mode = usual.with_field(4, 2, denormals as u64).unwrap();
        assert_eq!([mode.input(f32::KIND, MINUS | 1), mode.output(f32::KIND, MINUS | 1)], *expected);
        assert_eq!([mode.input(f16::KIND, 1_u64), mode.input(u32::KIND, 1)], [1, 1]);
        assert_eq!(mode.source(&meaning("v_cmp_class_f32"), 0, 1_u64), 1);
    }
}

#[test]
fn a_conversion_s_name_says_how_its_elements_lie() {
    for (name, expected) in [
        ("cvt_pk_fp8_f32", Some((2, 2))),
        ("cvt_scalef32_sr_pk_fp4_f32", Some((2, 1))),
        ("cvt_scalef32_2xpk16_bf6_f32", Some((32, 2))),
        ("cvt_sr_f16_f32", Some((1, 1))),
        ("cvt_pk_f16_f32", None),
    ] {
        assert_eq!(names::recoding(name).map(|(_, count, sources)| (count, sources)), expected, "{name}");
    }
}

#[test]
fn only_approximations_have_a_tolerance() {
    for (name, expected) in [
        ("v_fma_f32", None),
        ("v_exp_f32", Some(Tolerance::Ulps(1))),
        ("v_rcp_f64", Some(Tolerance::Ulps(1 << 29))),
        ("v_dot2_f32_f16", Some(Tolerance::UlpsOfTerms(2))),
    ] {
        assert_eq!(meaning(name).function.tolerance(), expected, "{name}");
    }
}
