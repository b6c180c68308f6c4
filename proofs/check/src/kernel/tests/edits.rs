//! Copies, spills and rematerializations, and where they are taken to run.

use super::Outcome::{self, Invalid, Right, Undecided, Wrong};
use super::{CALLEE, CLOSE, KERNEL, OPEN, allocated, file, outcome, read};
use crate::kernel::Pair;

const SLOTS: &str = "stack:\n  - { id: 0, type: spill-slot, size: 2 }\n  - { id: 1, type: spill-slot, size: 8 }\n  - { id: 2, size: 8 }\n";

/// The outcome of bringing the argument `from` to the register `to` by `lines`.
fn brought(class: &str, from: &str, lines: &str, to: &str) -> Outcome {
    let before = format!("liveins: {from}; %0:{class} = COPY {from}; S_NOP 0, implicit %0");
    allocated(&format!("{KERNEL}{SLOTS}"), &before, &format!("{lines}; S_NOP 0, implicit {to}"))
}

#[test]
fn a_vector_value_goes_where_copies_and_spills_take_it() {
    let through = |stored: &str, loaded: &str| {
        let [stored, loaded] =
            [stored, loaded].map(|it| format!("%stack.{}", it.replace('+', ", $sgpr32, ")));
        format!("SI_SPILL_V32_SAVE $vgpr0, {stored}; $vgpr1 = SI_SPILL_V32_RESTORE {loaded}")
    };
    let cases = [
        (&*through("1+4", "1+4"), Right),
        (&through("0+0", "0+0"), Right),
        (&through("1+0", "1+4"), Wrong),
        (&through("0+0", "1+0"), Wrong),
        (&through("1+8", "1+8"), Undecided),
        (&through("2+0", "2+0"), Undecided),
        ("$vgpr1 = SI_SPILL_V32_RESTORE 0", Undecided),
        ("$agpr0 = COPY $vgpr0; $vgpr1 = COPY $agpr0", Right),
        ("$agpr1 = COPY $vgpr0", Wrong),
        ("$vgpr1 = WWM_COPY $vgpr0", Right),
        ("$vgpr1 = COPY undef $vgpr0", Wrong),
        ("$vgpr1 = COPY $vgpr0; $vgpr1 = COPY undef $vgpr2; $vgpr1 = IMPLICIT_DEF; KILL $vgpr1", Right),
        ("$vgpr1 = COPY $vgpr0; $sgpr32 = COPY $sgpr32", Right),
        ("$vgpr1 = COPY $vgpr0; $m0 = COPY $sgpr0", Undecided),
        ("$vgpr1 = COPY $vgpr0; $m0 = IMPLICIT_DEF", Undecided),
        ("$vgpr1 = COPY $vgpr0; $sgpr0 = COPY $vgpr0", Undecided),
        ("$vgpr1 = COPY $vgpr0_lo16", Wrong),
        ("$vgpr1 = COPY $vgpr0_lo16; $vgpr1_hi16 = COPY $vgpr0_hi16", Right),
        ("$vgpr1_vgpr2 = COPY $vgpr0_vgpr1", Right),
    ];
    for (lines, expected) in cases {
        assert_eq!(brought("vgpr_32", "$vgpr0", lines, "$vgpr1"), expected, "{lines}");
    }
    assert_eq!(brought("vgpr_32", "$vgpr0", "", "$vgpr0_vgpr1"), Invalid);
}

#[test]
fn a_scalar_value_goes_through_a_slot_or_a_lane() {
    let through = |lane| {
        format!("$vgpr3 = SI_SPILL_S32_TO_VGPR $sgpr0, 5, $vgpr3; $sgpr1 = SI_RESTORE_S32_FROM_VGPR {lane}")
    };
    let cases = [
        (&*through("$vgpr3, 5"), Right),
        (&through("$vgpr3, 6"), Wrong),
        (&through("$vgpr4, 5"), Wrong),
        ("SI_SPILL_S32_SAVE $sgpr0, %stack.1; $sgpr1 = SI_SPILL_S32_RESTORE %stack.1", Right),
    ];
    for (lines, expected) in cases {
        assert_eq!(brought("sgpr_32", "$sgpr0", lines, "$sgpr1"), expected, "{lines}");
    }
}

#[test]
fn only_a_copy_in_wwm_moves_inactive_lanes() {
    let (narrow, widen) = ("$sgpr4_sgpr5 = S_AND_SAVEEXEC_B64 undef $vcc", "$exec = S_MOV_B64 $sgpr4_sgpr5");
    let before =
        format!("liveins: $vgpr0; %0:vgpr_32 = COPY $vgpr0; {narrow}; {widen}; S_NOP 0, implicit %0");
    let (copy, save, all) =
        ("$vgpr1 = COPY $vgpr0", "$sgpr10_sgpr11 = S_MOV_B64 $exec", "$exec = S_MOV_B64 -1");
    let cases = [
        (copy.to_owned(), Wrong),
        (copy.replace("COPY", "WWM_COPY"), Right),
        (format!("{OPEN}; {copy}; {CLOSE}"), Right),
        (format!("{OPEN}; {CLOSE}; {copy}"), Wrong),
        (format!("{save}; {all}; {copy}; {CLOSE}"), Right),
        (format!("{save}; {copy}; {all}; {CLOSE}"), Wrong),
        (format!("{OPEN}; {copy}; $sgpr12 = COPY $sgpr0; $vgpr10 = COPY $vgpr0; {CLOSE}"), Right),
        (format!("{OPEN}; {copy}; $sgpr0 = S_MOV_B32 0; {CLOSE}"), Undecided),
    ];
    let check = |lines: &str| {
        allocated(KERNEL, &before, &format!("{narrow}; {lines}; {widen}; S_NOP 0, implicit $vgpr1"))
    };
    for (lines, expected) in cases {
        assert_eq!(check(&lines), expected, "{lines}");
    }
    let slips = [
        ("SAVEEXEC_B64 -1", "SAVEEXEC_B64 1"),
        ("$sgpr10_sgpr11 = S_OR", "$sgpr12_sgpr13 = S_OR"),
        ("S_OR_SAVEEXEC_B64", "S_OR_SAVEEXEC_B32"),
        ("$sgpr10_sgpr11 = S_MOV", "$sgpr12_sgpr13 = S_MOV"),
        ("S_MOV_B64 $exec", "S_MOV_B64 $vcc"),
        ("S_MOV_B64 -1", "S_MOV_B64 1"),
        ("$exec = S_MOV_B64 -1", "$vcc = S_MOV_B64 -1"),
        ("$exec = S_MOV_B64 $sgpr10_sgpr11", "$vcc = S_MOV_B64 $sgpr10_sgpr11"),
        ("S_MOV_B64 $sgpr10_sgpr11", "S_MOV_B64 $vcc"),
    ];
    let both_ways = format!("{OPEN}; {copy}; {CLOSE}; {save}; {all}; {copy}; {CLOSE}");
    for (right, wrong) in slips {
        assert_eq!(check(&both_ways.replace(right, wrong)), Undecided, "{wrong}");
    }
}

#[test]
fn a_rematerialization_reads_its_own_operands_where_it_stands() {
    let before = "S_NOP 7; %0:vgpr_32 = DS_READ_B32 0; %1:vgpr_32 = V_SUB_U32_e32 3, %0; S_NOP 0; bb.1:; S_NOP 1, implicit %1, implicit %0";
    let check = |again: &str| {
        let after = format!(
            "S_NOP 7; $vgpr0 = DS_READ_B32 0; S_NOP 0; bb.1:; {again}; S_NOP 1, implicit $vgpr1, implicit $vgpr0"
        );
        allocated(KERNEL, before, &after)
    };
    let lines = [
        "$vgpr1 = V_SUB_U32_e32 3, $vgpr0",
        "$vgpr1 = V_SUB_U32_e32 3, $vgpr2",
        "$vgpr1_vgpr2 = V_SUB_U32_e32 3, $vgpr0",
        "",
    ];
    assert_eq!(lines.map(check), [Right, Wrong, Invalid, Wrong]);
}

#[test]
fn a_change_of_mode_matters_only_to_what_reads_it() {
    let before = "%0:sgpr_32 = S_MOV_B32 1; S_ROUND_MODE 1, implicit-def dead $mode; S_NOP 0, implicit %0";
    let after = "S_ROUND_MODE 1, implicit-def dead $mode; $sgpr0 = S_MOV_B32 1; S_NOP 0, implicit $sgpr0";
    let check = |more: &str| {
        let [before, after] =
            [before, after].map(|it| it.replace("S_MOV_B32 1", &format!("S_MOV_B32 1, {more}")));
        allocated(KERNEL, &before, &after)
    };
    assert_eq!(["implicit $exec", "implicit $mode"].map(check), [Right, Undecided]);
}

#[test]
fn an_edit_runs_after_the_entry_and_under_the_exec_that_the_text_shows() {
    let lines = |value: &str, copy: &str, read: &str| {
        format!(
            "$sgpr0_sgpr1 = ENTER_STRICT_WWM -1; {value} = DS_READ_B32 0; {copy};
             $vgpr2 = V_SET_INACTIVE_B32 0, 0, 0, {read}, $sgpr0_sgpr1"
        )
    };
    assert_eq!(
        allocated(KERNEL, &lines("%0:vgpr_32", "", "%0"), &lines("$vgpr0", "$vgpr1 = COPY $vgpr0", "$vgpr1")),
        Right
    );
    let before = "liveins: $vgpr0; S_NOP 0; %0:vgpr_32 = COPY $vgpr0; S_NOP 1, implicit %0";
    assert_eq!(allocated(KERNEL, before, "$vgpr1 = COPY $vgpr0; S_NOP 0; S_NOP 1, implicit $vgpr1"), Right);
}

#[test]
fn an_implicit_vcc_stands_for_its_low_half_in_wave32() {
    let lines = "$exec_lo = S_MOV_B32 -1; V_CMP_EQ_U32_e32 0, 0, implicit-def $vcc; S_NOP 0, implicit $vcc";
    assert_eq!(allocated(KERNEL, lines, lines), Right);
}

#[test]
fn a_function_that_may_skip_its_saves_owes_the_registers_that_it_does_save() {
    let check = |lines: &str| {
        let module = |lines: &str| {
            format!("--- |\n  define internal void @f() norecurse {{\n  }}\n{}", file(CALLEE, lines))
        };
        outcome([module("S_NOP 0; SI_RETURN"), module(&format!("{lines}; SI_RETURN"))])
    };
    let (save, clobber, restore) =
        ("$sgpr4 = COPY $sgpr48", "$sgpr48 = COPY $sgpr5", "$sgpr48 = COPY $sgpr4");
    let cases = [
        (format!("{save}; S_NOP 0; {clobber}; {restore}"), Right),
        (format!("{save}; S_NOP 0; {clobber}"), Wrong),
        (format!("$sgpr6 = COPY $sgpr7; {save}; S_NOP 0; {clobber}"), Wrong),
        (format!("{clobber}; {save}; S_NOP 0"), Right),
        (format!("S_NOP 0; {save}; {clobber}"), Right),
        (format!("$vgpr4 = COPY $vgpr48; S_NOP 0; {clobber}"), Right),
    ];
    for (lines, expected) in cases {
        assert_eq!(check(&lines), expected, "{lines}");
    }
}

#[test]
fn exec_may_not_be_saved_in_a_stack_register_that_is_still_needed() {
    let check = |fields: &str, later: &str| {
        let fields =
            format!("{fields}  sgprForEXECCopy: '$sgpr10_sgpr11'\n  stackPtrOffsetReg: '$sgpr10'\n{SLOTS}");
        let rest = |spill: &str| {
            format!(
                "bb.1:; S_NOP 0; bb.2:; {later}; {spill}; S_CBRANCH_SCC1 %bb.1, implicit undef $scc; bb.3:"
            )
        };
        allocated(
            &fields,
            &rest(""),
            &format!("{OPEN}; {CLOSE}; {}", rest("SI_SPILL_V32_SAVE $vgpr0, %stack.1, $sgpr10, 0")),
        )
    };
    let (kernel, callee) = ("machineFunctionInfo:\n  isEntryFunction: true\n", "machineFunctionInfo:\n");
    let later = ["S_NOP 0, implicit undef $sgpr9", "S_NOP 0, implicit $sgpr10", "ADJCALLSTACKUP 0, 0"];
    assert_eq!(later.map(|it| check(kernel, it)), [Right, Wrong, Wrong]);
    assert_eq!(check(callee, later[0]), Wrong);
}

#[test]
fn spill_memory_has_a_limit() {
    let check = |size: u32| {
        let slots = format!(
            "stack:\n  - {{ id: 0, type: spill-slot, size: 4 }}\n  - {{ id: 1, type: spill-slot, size: {size} }}\n"
        );
        let text = file(&slots, "");
        let function = read(&text);
        Pair::new(&function, &function, "gfx900").is_ok()
    };
    assert_eq!([(1 << 20) - 4, (1 << 20) - 3].map(check), [true, false]);
}

#[test]
fn a_gpu_that_is_not_known_needs_a_function_that_shows_its_wave_size() {
    let check = |lines: &str| {
        let text = file(KERNEL, lines);
        let function = read(&text);
        Pair::new(&function, &function, "gfx1900").is_ok()
    };
    assert_eq!(["$exec_lo = S_MOV_B32 -1", "S_NOP 0"].map(check), [true, false]);
}
