//! Each rule of `hazards` fires on its example, and a wait state fires one short of its distance and not at it.

use wavecheck_amd::descriptor::Descriptor;
use wavecheck_amd::target::Target;
use wavecheck_amd::timing::Timing;
use wavecheck_check::hazards::rules::{self, Rule, Selection};
use wavecheck_check::hazards::{self, Hazard, Remedy};
use wavecheck_core::lanes::WaveSize;
use wavecheck_impl::asm::assemble;

const SETREG: &str = "s_setreg_b32 hwreg(HW_REG_MODE), s0";
const COMPARE_TO_EXEC: &str = "v_cmpx_eq_u32 vcc, v8, v9";
const MFMA_908: &str = "v_mfma_f32_16x16x16f16 a[0:3], v[0:1], v[2:3], a[4:7]";
const MFMA_942: &str = "v_mfma_f32_16x16x16_f16 v[0:3], v[4:5], v[6:7], 0";
const WRITE_AGPR: &str = "v_accvgpr_write_b32 a4, v8";

/// A rule, a target, the two instructions, and the wait states that must lie between them.
const CASES: &[(&str, &str, &str, &str, usize)] = &[
    ("scalar-to-memory", "gfx900", "v_readfirstlane_b32 s0, v0", "global_load_dword v1, v2, s[0:1]", 5),
    ("vector-to-dpp", "gfx900", "v_mov_b32 v0, 1", "v_mov_b32_dpp v1, v0 row_shr:1", 2),
    ("exec-to-dpp", "gfx900", COMPARE_TO_EXEC, "v_mov_b32_dpp v1, v0 row_shr:1", 5),
    ("vcc-to-div-fmas", "gfx900", "v_cmp_eq_u32 vcc, v0, v1", "v_div_fmas_f32 v0, v1, v2, v3", 4),
    ("mask-to-zero-flag", "gfx900", "v_cmp_eq_u32 vcc, v0, v1", "v_mov_b32 v2, src_vccz", 5),
    ("scalar-to-lane", "gfx900", "v_readfirstlane_b32 s0, v0", "v_readlane_b32 s1, v1, s0", 4),
    ("setreg-to-getreg", "gfx900", SETREG, "s_getreg_b32 s1, hwreg(HW_REG_MODE)", 2),
    ("setreg-to-setreg", "gfx900", SETREG, SETREG, 2),
    ("m0-to-user", "gfx900", "s_mov_b32 m0, 0", "s_movrels_b32 s0, s1", 1),
    ("m0-to-transfer", "gfx942", "s_mov_b32 m0, 0", "global_load_lds_dword v[0:1], off", 1),
    ("wide-store-data", "gfx900", "global_store_dwordx4 v[4:5], v[0:3], off", "v_mov_b32 v3, 0", 1),
    ("wide-store-data", "gfx942", "global_store_dwordx4 v[4:5], v[0:3], off", "v_mov_b32 v3, 0", 2),
    ("transcendental-result", "gfx942", "v_rcp_f32 v0, v1", "v_mov_b32 v2, v0", 1),
    ("partial-result", "gfx942", "v_mov_b32_sdwa v0, v1 dst_sel:WORD_1", "v_mov_b32 v2, v0", 1),
    ("scalar-to-vector", "gfx942", "v_readfirstlane_b32 s0, v0", "v_mov_b32 v1, s0", 2),
    ("vector-to-readlane", "gfx942", "v_mov_b32 v0, 1", "v_readfirstlane_b32 s0, v0", 1),
    ("exec-to-lane", "gfx942", COMPARE_TO_EXEC, "v_readfirstlane_b32 s0, v0", 4),
    ("vector-to-permlane", "gfx950", "v_mov_b32 v0, 1", "v_permlane32_swap_b32 v0, v1", 2),
    ("exec-to-permlane", "gfx950", COMPARE_TO_EXEC, "v_permlane32_swap_b32 v0, v1", 4),
    ("exec-to-matrix", "gfx908", COMPARE_TO_EXEC, MFMA_908, 4),
    ("vector-to-matrix", "gfx908", "v_mov_b32 v0, 1", MFMA_908, 2),
    (
        "matrix-to-addend",
        "gfx942",
        MFMA_942,
        "v_mfma_f32_16x16x16_f16 v[8:11], v[12:13], v[14:15], v[2:5]",
        5,
    ),
    ("matrix-to-factor", "gfx942", MFMA_942, "v_mfma_f32_16x16x16_f16 v[8:11], v[0:1], v[6:7], 0", 7),
    ("matrix-to-read", "gfx908", MFMA_908, "v_accvgpr_read_b32 v8, a0", 10),
    ("matrix-to-write", "gfx908", MFMA_908, "v_accvgpr_write_b32 a0, v8", 7),
    ("addend-to-write", "gfx908", MFMA_908, WRITE_AGPR, 5),
    ("agpr-to-addend", "gfx908", WRITE_AGPR, MFMA_908, 1),
    ("agpr-to-factor", "gfx908", WRITE_AGPR, "v_mfma_f32_16x16x16f16 a[0:3], a[4:5], v[2:3], a[0:3]", 3),
    ("agpr-to-read", "gfx908", WRITE_AGPR, "v_accvgpr_read_b32 v0, a4", 3),
    ("agpr-read-to-memory", "gfx908", "v_accvgpr_read_b32 v0, a0", "ds_write_b32 v1, v0", 2),
    ("matrix-result", "gfx942", MFMA_942, "v_mov_b32 v8, v3", 7),
    ("matrix-result", "gfx950", MFMA_942, "v_mov_b32 v8, v3", 8),
    (
        "matrix-to-fma",
        "gfx90a",
        "v_mfma_f64_4x4x4f64 v[0:1], v[2:3], v[4:5], 0",
        "v_fma_f64 v[6:7], v[8:9], 1.0, 0",
        2,
    ),
    ("dot-result", "gfx90a", "v_dot4_u32_u8 v0, v1, v2, v3", "v_mov_b32 v4, v0", 3),
    (
        "wmma-to-factor",
        "gfx1100",
        "v_wmma_f32_16x16x16_f16 v[0:7], v[8:15], v[16:23], v[0:7]",
        "v_wmma_f32_16x16x16_f16 v[24:31], v[0:7], v[16:23], v[24:31]",
        1,
    ),
];

#[test]
fn each_rule_asks_for_its_distance_and_no_more() {
    for &(rule, target, first, second, distance) in CASES {
        let target: Target = target.parse().unwrap();
        let wave = target.default_wave_size();
        let broken = |between: usize| {
            let text = format!("{first}\n{}{second}\ns_endpgm", "v_nop\n".repeat(between));
            let code = assemble(target, wave, &text).unwrap_or_else(|errors| panic!("{text}: {errors:?}"));
            Vec::from_iter(hazards::amd::check(target, wave, &code).hazards.iter().map(|it| it.rule))
        };
        assert_eq!([broken(distance - 1), broken(distance)], [vec![rule], vec![]], "on {target}");
    }
}

#[test]
fn each_rule_of_the_table_is_explained() {
    for rule in Target::all().flat_map(|target| &Timing::of(target).rules) {
        assert!(rules::named(rule.name).is_some(), "`{}` is not in rules/amd.txt", rule.name);
    }
}

/// The hazards of a rule's example, as a kernel with `lines` for its code.
fn hazards_of(rule: &Rule, lines: &[&str], is_strict: bool) -> Vec<Hazard> {
    let (name, more) = rule.target.split_once(' ').unwrap_or((rule.target, ""));
    let Ok(target) = name.parse::<Target>() else {
        let target = name.parse().unwrap();
        return hazards::xe::check(
            target,
            &wavecheck_impl::xe::asm::assemble(target, &lines.join("\n")).unwrap(),
        )
        .hazards;
    };
    let wave = if more == "wave64" { WaveSize::W64 } else { target.default_wave_size() };
    let text = lines.join("\n") + "\ns_endpgm";
    let bytes = &assemble(target, wave, &text).unwrap_or_else(|errors| panic!("{text}: {errors:?}"));
    let descriptor = Descriptor::new(target, wave, [32, 64, 0], 1024, 0);
    let (descriptor, max_group, xnack) = (Some(descriptor), Some(128), (more == "xnack+").then_some(true));
    let function = hazards::amd::Function {
        descriptor,
        max_group,
        xnack,
        ..hazards::amd::Function::bare(target, wave, bytes)
    };
    hazards::amd::check_function(&function, &Selection::new(is_strict, [])).hazards
}

#[test]
fn each_example_breaks_its_rule_until_it_is_fixed_as_the_report_says() {
    let mut wrong = Vec::new();
    for rule in rules::all() {
        let own = |lines: &[&str], is_strict| {
            hazards_of(rule, lines, is_strict)
                .into_iter()
                .find(|it| it.rule == rule.name && it.doubt.is_none())
        };
        let is_described = [rule.summary, rule.gpus, rule.source].iter().all(|it| !it.is_empty());
        let Some(hazard) = own(&rule.example, true).filter(|_| is_described) else {
            wrong.push(format!("{}: {:?}", rule.name, hazards_of(rule, &rule.example, true)));
            continue;
        };
        if own(&rule.example, false).is_some() == rule.strict.is_some() {
            wrong.push(format!("{}: the default is not as it says", rule.name));
        }
        let is_fixed_at = |at| {
            own(
                &[&rule.example[..at], &Vec::from_iter(hazard.mend.split("; ")), &rule.example[at..]]
                    .concat(),
                true,
            )
            .is_none()
        };
        if hazard.remedy != Remedy::Advice && !(1..=rule.example.len()).any(is_fixed_at) {
            wrong.push(format!("{}: `{}` does not fix it", rule.name, hazard.mend));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn what_llvm_takes_to_end_a_hazard_of_wave64_does() {
    let forwarding = "v_mov_b32 v1, 1; v_nop; v_nop; s_mov_b64 exec, -1; v_mov_b32 v2, 2; v_mov_b32 v3, 3; v_add3_u32 v4, v1, v2, v9";
    let mask = "v_cndmask_b32_e64 v1, 0, v2, s[2:3]; s_load_b32 s9, s[4:5], 0; s_waitcnt lgkmcnt(0); s_mov_b32 s2, 0; s_mov_b32 s6, s2";
    let wide = "v_mov_b32 v1, 1; s_mov_b64 exec, -1; v_mov_b32 v2, 2; v_add_f64 v[4:5], v[0:1], v[2:3]";
    for (code, [from, to]) in
        [(forwarding, ["v9", "v3"]), (mask, ["s9", "s2"]), (wide, ["v[0:1], v[2:3]", "v[1:2], 0"])]
    {
        let count = |code: &str| {
            let (target, text) =
                ("gfx1100".parse().unwrap(), format!("{}\ns_endpgm", code.replace("; ", "\n")));
            let bytes = assemble(target, WaveSize::W64, &text).unwrap();
            hazards::amd::check(target, WaveSize::W64, &bytes).hazards.len()
        };
        assert_eq!([count(code), count(&code.replace(from, to))], [1, 0], "{code}");
    }
}
