use std::collections::HashSet;

use super::*;
use crate::function::Inputs;
use crate::isa::Opcode;

fn row(target: &str, mnemonic: &str) -> (Target, Opcode) {
    let target: Target = target.parse().unwrap();
    (target, target.table().opcodes(mnemonic).next().unwrap_or_else(|| panic!("{target} lacks {mnemonic}")))
}

#[test]
fn llvms_opcodes_have_the_ops_of_their_rows() {
    for (opcode, target, mnemonic) in [
        ("V_ADD_U32_e64", "gfx900", "v_add_u32"),
        ("V_ADDC_U32_e32", "gfx900", "v_addc_co_u32"),
        ("V_MOV_B32_dpp", "gfx900", "v_mov_b32_dpp"),
        ("V_OR_B32_sdwa", "gfx900", "v_or_b32_sdwa"),
        ("V_MAD_U64_U32_gfx11_e64", "gfx1100", "v_mad_u64_u32"),
        ("V_CMP_LT_F16_t16_e64", "gfx1100", "v_cmp_lt_f16"),
        ("S_ANDN2_B64_term", "gfx1100", "s_and_not1_b64"),
        ("S_ADD_U64", "gfx1201", "s_add_nc_u64"),
        ("S_LOAD_DWORDX2_IMM", "gfx1100", "s_load_b64"),
        ("BUFFER_STORE_DWORD_OFFEN_exact", "gfx1100", "buffer_store_b32"),
        ("DS_READ2_B32_gfx9", "gfx1100", "ds_load_2addr_b32"),
        ("GLOBAL_LOAD_SHORT_D16_HI_SADDR", "gfx1100", "global_load_d16_hi_b16"),
        ("V_MFMA_F32_4X4X1F32_vgprcd_e64", "gfx90a", "v_mfma_f32_4x4x1f32"),
    ] {
        let (ours, theirs) = (row(target, mnemonic).1.op, Op::of_mir(opcode).expect(opcode));
        let facts =
            |op: Op| (op.kind, op.unit, op.event, op.extension, op.updates_result, op.writes_lane_mask);
        assert_eq!(facts(theirs), facts(ours), "{opcode}");
    }
    for unknown in
        ["COPY", "SI_SPILL_V32_SAVE", "V_MOV_B32_indirect_read", "S_MOV_B32_dpp", "V_LSHL_B32_e32", "", "_"]
    {
        assert_eq!(Op::of_mir(unknown), None, "{unknown}");
    }
}

#[test]
fn an_atomic_of_mir_returns_a_value_only_if_it_says_so() {
    for (opcode, event, updates_result) in [
        ("BUFFER_ATOMIC_ADD_OFFEN", Event::Store, false),
        ("BUFFER_ATOMIC_ADD_OFFEN_RTN", Event::Load, true),
        ("GLOBAL_ATOMIC_ADD_SADDR", Event::Store, false),
        ("GLOBAL_ATOMIC_ADD_SADDR_RTN", Event::Load, false),
    ] {
        let op = Op::of_mir(opcode).unwrap();
        assert_eq!((op.event, op.updates_result), (Some(event), updates_result), "{opcode}");
    }
}

#[test]
fn some_forms_of_matrix_operations_are_tied() {
    let opcodes =
        ["V_MFMA_F32_32X32X8F16_e64", "V_MFMA_F32_32X32X8F16_mac_e64", "V_WMMA_F32_16X16X16_F16_twoaddr_w32"];
    assert_eq!(opcodes.map(|it| Op::of_mir(it).unwrap().updates_result), [false, true, true]);
}

#[test]
fn implicit_registers_are_those_of_the_manuals() {
    let names = |it: Implicit| {
        let all = [(it.scc, "scc"), (it.vcc, "vcc"), (it.exec, "exec"), (it.m0, "m0")];
        Vec::from_iter(all.into_iter().filter(|it| it.0).map(|it| it.1)).join(" ")
    };
    for (mnemonic, reads, writes) in [
        ("s_mov_b32", "", ""),
        ("s_mul_i32", "", ""),
        ("s_and_b32", "", "scc"),
        ("s_addc_u32", "scc", "scc"),
        ("s_cselect_b64", "scc", ""),
        ("s_and_saveexec_b32", "exec", "scc exec"),
        ("s_cbranch_vccz", "vcc", ""),
        ("v_add_co_ci_u32", "", ""),
        ("v_cmpx_lt_f32", "", "exec"),
        ("v_movrels_b32", "m0", ""),
    ] {
        let op = row("gfx1100", mnemonic).1.op;
        assert_eq!([names(op.reads()), names(op.writes())], [reads, writes], "{mnemonic}");
    }
}

#[test]
fn a_16_bit_result_keeps_the_other_half_or_clears_it() {
    for (target, mnemonic, keeps) in [
        ("gfx900", "v_add_f16", false),
        ("gfx900", "v_mac_f16", true),
        ("gfx942", "v_mac_f16", false),
        ("gfx900", "v_fma_f16", true),
        ("gfx1030", "v_add_f16", true),
        ("gfx1030", "v_add_f16_sdwa", false),
        ("gfx900", "ds_read_u16_d16", true),
        ("gfx942", "ds_read_u16_d16", false),
        ("gfx1100", "global_load_d16_hi_b16", true),
    ] {
        let (target, row) = row(target, mnemonic);
        assert_eq!(row.op.keeps_other_half(target), keeps, "{mnemonic} on {target}");
    }
}

#[test]
fn matrix_operations_take_the_passes_of_their_target() {
    for (target, mnemonic, passes) in [
        ("gfx90a", "v_mfma_f32_32x32x8f16", 16),
        ("gfx942", "v_mfma_f32_32x32x8_f16", 8),
        ("gfx942", "v_mfma_f32_32x32x4_2b_f16", 16),
        ("gfx942", "v_mfma_f32_16x16x4_f32", 8),
        ("gfx942", "v_mfma_f32_4x4x4_16b_f16", 2),
        ("gfx942", "v_mfma_f64_16x16x4_f64", 8),
        ("gfx950", "v_mfma_f64_16x16x4_f64", 16),
    ] {
        let (target, row) = row(target, mnemonic);
        assert_eq!(row.op.matrix().unwrap().passes(target, false), passes, "{mnemonic} on {target}");
    }
}

#[test]
fn constants_and_carries_limit_what_is_demanded() {
    for (opcode, source, of_result, constants, demanded) in [
        ("V_ADD_U32_e32", 0, 0xff00, [None; 3], 0xffff),
        ("V_AND_B32_e32", 1, u64::MAX, [Some(0xff), None, None], 0xff),
        ("V_LSHLREV_B32_e32", 1, u64::MAX, [Some(16), None, None], 0xffff),
        ("V_BFE_U32_e64", 0, u64::MAX, [None, Some(8), Some(8)], 0xffff),
        ("V_CNDMASK_B32_e64", 2, 0xff, [None; 3], u64::MAX),
        ("V_LSHRREV_B32_e32", 1, 0xff, [None; 3], u64::MAX),
        ("V_ADD_U32_sdwa", 0, 0xff, [None; 3], u64::MAX),
    ] {
        assert_eq!(
            Op::of_mir(opcode).unwrap().demanded_bits(source, of_result, constants),
            demanded,
            "{opcode}"
        );
    }
}

/// Each function, on numbers of every length, with all the bits that it does not demand of a source inverted.
#[test]
fn bits_that_are_not_demanded_change_nothing() {
    let rows = ["gfx950", "gfx1201"].into_iter().flat_map(|it| it.parse::<Target>().unwrap().table().rows());
    let (mut seen, mut dice) = (HashSet::new(), fastrand::Rng::with_seed(0));
    for row in rows.filter(|row| !row.is_extended() && row.op.function().is_some_and(|it| seen.insert(it))) {
        let meaning = Meaning::of(row.op.function().unwrap());
        let mask = |width| wavecheck_core::value::low_bits(width);
        for _ in 0..100 {
            let mut number = |width| dice.u64(..) >> dice.u32(..64) & mask(width);
            let (sources, of_result) =
                (meaning.sources.map(|it| number(it.width)), number(meaning.result.width));
            let (source, flag) = (dice.usize(..3), dice.bool());
            let constants = [0, 1, 2].map(|n| (n != source && dice.bool()).then_some(sources[n]));
            let mut changed = sources;
            changed[source] ^=
                !row.op.demanded_bits(source, of_result, constants) & mask(meaning.sources[source].width);
            let [before, after] =
                [sources, changed].map(|sources| meaning.function.apply(Inputs { sources, flag }).0);
            assert_eq!(before & of_result, after & of_result, "{row} of {sources:x?} and of {changed:x?}");
        }
    }
}
