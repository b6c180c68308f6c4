//! For each pass, something that it may do and a fault that it might make on the way.

use wavecheck_interop::llvm_ir;
use wavecheck_interop::mir::Module;

use super::{Failure, FaultKind, Ir, Undecided, check};

/// Lines have `;` between them. `%vN` is a VGPR, `%wN` a pair of them, `%sN` an SGPR and `%mN` a lane mask of wave64.
fn mir(lines: &str) -> String {
    let classes = [("v", "vgpr_32"), ("w", "vreg_64"), ("s", "sreg_32"), ("m", "sreg_64")];
    let mut text = "---\nname: f\nbody: |\n  bb.0:\n".to_owned();
    for line in lines.split(';').map(str::trim) {
        let operand = |word: &str| {
            let name = word.trim_end_matches(',');
            let is_register = |prefix| {
                name.strip_prefix('%')
                    .and_then(|it| it.strip_prefix(prefix))
                    .is_some_and(|it: &str| it.starts_with(char::is_numeric))
            };
            classes.iter().find(|it| is_register(it.0)).map_or(word.to_owned(), |(_, class)| {
                format!("%{}:{class}{}", &name[2..], &word[name.len()..])
            })
        };
        let line = Vec::from_iter(line.split(' ').map(operand)).join(" ");
        let (line, accesses) = line
            .split_once(" :: ")
            .map_or((&line[..], String::new()), |(line, it)| (line, format!(" :: {it}")));
        let exec = if ["V_", "DS_"].iter().any(|it| line.starts_with(it) || line.contains(&format!("= {it}")))
        {
            ", implicit $exec"
        } else {
            ""
        };
        text += &format!("    {line}{exec}{accesses}\n");
    }
    text
}

fn verdict(before: &str, after: &str) -> Result<(), Failure> {
    let texts = [before, after].map(mir);
    let [before, after] = texts.each_ref().map(|it| Module::read(it).unwrap().function(0).unwrap());
    check(&before, &after, &|| None)
}

/// `right` must hold, and must have each fault once the first text of that is replaced by the second.
#[track_caller]
fn passes(before: &str, right: &str, faults: &[(&str, &str, FaultKind)]) {
    let outcome = verdict(before, right);
    assert!(outcome.is_ok(), "{outcome:?}");
    for &(from, to, kind) in faults {
        assert!(right.contains(from), "{from}");
        let outcome = verdict(before, &right.replacen(from, to, 1));
        assert!(matches!(outcome, Err(Failure::Fault(it)) if it.kind == kind), "{from} -> {to}: {outcome:?}");
    }
}

const IF: &str = "%v0 = COPY $vgpr0; %m1 = V_CMP_EQ_U32_e64 0, %v0; %m2 = SI_IF %m1, %bb.2;
    bb.1:; %v3 = V_ADD_U32_e32 1, %v0;
    bb.2:; %v4 = PHI %v0, %bb.0, %v3, %bb.1; SI_END_CF %m2; DS_WRITE_B32 %v0, %v4; S_ENDPGM 0";
const LOOP: &str = "%v0 = COPY $vgpr0; %v1 = COPY $vgpr1; %m2 = S_MOV_B64 0; %s9 = S_MOV_B32 0;
    bb.1:; %v3 = PHI %v0, %bb.0, %v4, %bb.1; %v4 = PHI %v1, %bb.0, %v3, %bb.1; %m5 = PHI %m2, %bb.0, %m7, %bb.1;
    %s10 = PHI %s9, %bb.0, %s11, %bb.1; %s11 = S_ADD_I32 %s10, 1, implicit-def $scc;
    %v12 = V_ADD_U32_e32 %s11, %v0; %v13 = V_NOT_B32_e32 %v3; %v14 = V_NOT_B32_e32 %v1;
    %m6 = V_CMP_EQ_U32_e64 %v12, %v14; %m7 = SI_IF_BREAK %m6, %m5; SI_LOOP %m7, %bb.1;
    bb.2:; SI_END_CF %m7; DS_WRITE_B32 %v12, %v13; S_ENDPGM 0";

#[test]
fn phi_elimination_copies_under_the_exec_of_each_edge() {
    let after = "%v0 = COPY $vgpr0; %m1 = V_CMP_EQ_U32_e64 0, %v0; %v5 = COPY %v0; %m2 = SI_IF %m1, %bb.2;
        bb.1:; %v3 = V_ADD_U32_e32 1, %v0; %v5 = COPY %v3;
        bb.2:; SI_END_CF %m2; %v4 = COPY %v5; DS_WRITE_B32 %v0, %v4; S_ENDPGM 0";
    passes(IF, after, &[("%v5 = COPY %v3", "%v5 = COPY %v0", FaultKind::WrongValue)]);
    let swap = "%v3 = PHI %v0, %bb.0, %v4, %bb.1; %v4 = PHI %v1, %bb.0, %v3, %bb.1; ";
    let (head, tail) = ("%m6 = V_CMP", "%v20 = COPY %v4; %v4 = COPY %v3; %v3 = COPY %v20; %m6 = V_CMP");
    let after = LOOP
        .replace(swap, "")
        .replace("%m2 = S_MOV", "%v3 = COPY %v0; %v4 = COPY %v1; %m2 = S_MOV")
        .replace(head, tail);
    passes(LOOP, &after, &[("%v3 = COPY %v20", "%v3 = COPY %v4", FaultKind::WrongValue)]);
}

#[test]
fn control_flow_is_lowered_to_any_masks_that_run_the_same_lanes() {
    let after = "%v0 = COPY $vgpr0; %m1 = V_CMP_EQ_U32_e64 0, %v0; %v4 = COPY %v0; %m2 = S_AND_SAVEEXEC_B64 %m1; S_CBRANCH_EXECZ %bb.2;
        bb.1:; %v4 = V_ADD_U32_e32 1, %v0;
        bb.2:; $exec = S_OR_B64 $exec, %m2; %v5 = COPY %v4; DS_WRITE_B32 %v0, %v5; S_ENDPGM 0";
    let faults = [
        ("$exec = S_OR_B64 $exec, %m2; ", "", FaultKind::WrongExec),
        ("S_AND_SAVEEXEC", "S_ANDN1_SAVEEXEC", FaultKind::WrongBranch),
        (
            "$exec = S_OR_B64 $exec, %m2; %v5 = COPY %v4",
            "%v5 = COPY %v4; $exec = S_OR_B64 $exec, %m2",
            FaultKind::StaleLanes,
        ),
        (
            "%v4 = COPY %v0; %m2 = S_AND_SAVEEXEC_B64 %m1",
            "%m2 = S_AND_SAVEEXEC_B64 %m1; %v4 = COPY %v0",
            FaultKind::StaleLanes,
        ),
    ];
    passes(IF, after, &faults);
}

#[test]
fn a_live_range_may_end_only_in_lanes_that_do_not_read_it_again() {
    let before = "%v0 = COPY $vgpr0; %m1 = V_CMP_EQ_U32_e64 0, %v0; %m2 = SI_IF %m1, %bb.2; bb.1:; DS_WRITE_B32 %v0, %v0;
        bb.2:; %m3 = SI_ELSE %m2, %bb.4; bb.3:; DS_WRITE_B16 %v0, %v0; bb.4:; SI_END_CF %m3; DS_WRITE_B8 %v0, %v0; S_ENDPGM 0";
    let after = before
        .replace("%m3 = SI_ELSE", "%v5 = PHI %v0, %bb.0, undef %v6, %bb.1; %m3 = SI_ELSE")
        .replace("B16 %v0", "B16 %v5");
    passes(
        before,
        &after,
        &[
            ("B8 %v0", "B8 %v5", FaultKind::StaleLanes),
            ("%v0, %bb.0, undef %v6", "undef %v6, %bb.0, %v0", FaultKind::StaleLanes),
        ],
    );
}

#[test]
fn code_may_leave_a_divergent_loop_unless_it_reads_a_scalar_that_changes() {
    let (hoisted, sunk, scalar) =
        ("%v14 = V_NOT_B32_e32 %v1;", "%v13 = V_NOT_B32_e32 %v3;", "%v12 = V_ADD_U32_e32 %s11, %v0;");
    let after = LOOP
        .replace(hoisted, "")
        .replace(sunk, "")
        .replace("bb.1:", &format!("{hoisted} bb.1:"))
        .replace("DS_WRITE", &format!("{sunk} DS_WRITE"));
    let faults = [
        ("DS_WRITE", &*format!("{scalar} DS_WRITE"), FaultKind::StaleLanes),
        ("V_NOT_B32_e32 %v3", "V_NOT_B32_e32 %v0", FaultKind::WrongValue),
    ];
    passes(LOOP, &after, &faults);
}

#[test]
fn in_ssa_form_too_a_copy_of_a_scalar_must_stay_in_its_divergent_loop() {
    let copy = "%v20 = COPY %s11;";
    let ssa = |at: &str| {
        mir(&LOOP.replace(at, &format!("{copy} {at}")).replace("%v12, %v13", "%v20, %v13"))
            .replace("body:", "isSSA: true\nbody:")
    };
    let texts = [ssa("SI_LOOP"), ssa("DS_WRITE")];
    let [before, after] = texts.each_ref().map(|it| Module::read(it).unwrap().function(0).unwrap());
    let outcome = check(&before, &after, &|| None);
    assert!(matches!(outcome, Err(Failure::Fault(it)) if it.kind == FaultKind::StaleLanes), "{outcome:?}");
}

#[test]
fn a_load_leaves_its_guard_only_if_its_address_is_valid() {
    let code = |flags: &str, is_hoisted: bool| {
        let load = format!(
            "%v1 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 0, 0, implicit $exec :: ({flags}load (s32), addrspace 1);"
        );
        let [above, within] = if is_hoisted { [&load, ""] } else { ["", &load] };
        format!("{above} S_CBRANCH_SCC1 %bb.2; bb.1:; {within} DS_WRITE_B32 %v1, %v1; bb.2:; S_ENDPGM 0")
            .replace("; ;", ";")
    };
    passes(&code("dereferenceable ", false), &code("dereferenceable ", true), &[]);
    passes(&code("", true), &code("", false), &[]);
    let outcome = verdict(&code("", false), &code("", true));
    assert!(matches!(outcome, Err(Failure::Fault(it)) if it.kind == FaultKind::Speculated), "{outcome:?}");
}

#[test]
fn the_last_export_of_its_kind_stays_last() {
    let (color, position, last) = ("EXP 0, $vgpr0", "EXP_DONE 12, $vgpr0", "EXP_DONE 1, $vgpr0");
    let message = "S_SENDMSG 9, implicit $m0";
    let faults = [
        (&*format!("{color}; {last}"), &*format!("{last}; {color}"), FaultKind::Reordered),
        (&format!("{message}; {position}"), &format!("{position}; {message}"), FaultKind::Reordered),
    ];
    passes(
        &[message, color, last, position].join("; "),
        &[message, position, color, last].join("; "),
        &faults,
    );
}

#[test]
fn the_long_dual_instructions_have_modifiers_and_truth_tables() {
    let code = |middle: &str| format!("{middle}; DS_WRITE_B32 $vgpr2, $vgpr3");
    let before = code(
        "$vgpr2 = V_SUB_F32_e64 1, $vgpr0, 0, $vgpr1, 0, 0, implicit $mode; $vgpr3 = V_OR_B32_e32 7, $vgpr0; $vgpr4 = V_AND_B32_e32 1, $vgpr0",
    );
    let dual = code(
        "$vgpr2, $vgpr3 = V_DUAL_SUB_F32_e32_X_BITOP2_B32_e64_e96_gfx1250 1, $vgpr0, 0, $vgpr1, 7, $vgpr0, 84",
    );
    passes(
        &before,
        &dual,
        &[("gfx1250 1", "gfx1250 0", FaultKind::WrongValue), ("84", "64", FaultKind::WrongValue)],
    );
}

#[test]
fn the_two_address_pass_may_commute_factors_but_no_addend() {
    let before = "%v0 = COPY $vgpr0; %v1 = COPY $vgpr1; %v2 = V_MOV_B32_e32 77; %v3 = V_FMAC_F32_e32 %v0, %v1, %v2; DS_WRITE_B32 %v0, %v3";
    let after = "%v0 = COPY $vgpr0; %v1 = COPY $vgpr1; %v3 = V_FMAAK_F32 %v1, %v0, 77; DS_WRITE_B32 %v0, %v3";
    passes(before, after, &[("V_FMAAK_F32 %v1, %v0, 77", "V_FMAMK_F32 %v1, 77, %v0", FaultKind::WrongValue)]);
}

#[test]
fn subregisters_may_be_merged_and_renamed() {
    let before = "%v0 = COPY $vgpr0; %v1 = COPY $vgpr1; %w2 = REG_SEQUENCE %v1, %subreg.sub0, %v0, %subreg.sub1; DS_WRITE_B64 %v0, %w2";
    let after = "undef %w2.sub1 = COPY $vgpr0; %w2.sub0 = COPY $vgpr1; DS_WRITE_B64 %w2.sub1, %w2";
    passes(
        before,
        after,
        &[
            ("; %w2.sub0", "; undef %w2.sub0", FaultKind::WrongValue),
            ("B64 %w2.sub1", "B64 %w2.sub0", FaultKind::WrongValue),
        ],
    );
}

#[test]
fn a_scheduler_keeps_accesses_that_may_alias_in_order() {
    let store = "DS_WRITE_B32 $vgpr0, $vgpr1, 0 :: (store (s32) into %ir.p, addrspace 3)";
    let load = |what: &str| format!("$vgpr2 = DS_READ_B32 $vgpr3 :: (load (s32){what})");
    let both = |first: &str, second: &str| format!("{first}; {second}; DS_WRITE_B16 $vgpr2, $vgpr2");
    let cases = [
        (load(" from %ir.p + 4, addrspace 3"), true),
        (load(" from %ir.p, addrspace 5"), true),
        (load(" from %ir.p + 2, addrspace 3"), false),
        (load(", addrspace 3"), false),
        ("$vgpr2 = DS_READ_B32 $vgpr0, 4 :: (load (s32), addrspace 3)".to_owned(), true),
        ("$vgpr2 = DS_READ_B32 $vgpr3, 4 :: (load (s32), addrspace 3)".to_owned(), false),
        ("$vgpr2_vgpr3 = DS_READ2_B32 $vgpr0, 1, 0 :: (load (s64), addrspace 3)".to_owned(), false),
        ("$vgpr2 = DS_READ_B32 $vgpr3".to_owned(), false),
        ("S_BARRIER".to_owned(), false),
    ];
    for (other, may_swap) in cases {
        for [first, second] in [[store, &other], [&other, store]] {
            let outcome = verdict(&both(first, second), &both(second, first));
            let is_reordered = matches!(outcome, Err(Failure::Fault(it)) if it.kind == FaultKind::Reordered);
            assert!(if may_swap { outcome.is_ok() } else { is_reordered }, "{first}; {second}: {outcome:?}");
        }
    }
}

#[test]
fn accesses_through_other_pointers_change_places_only_if_the_ir_allows_it() {
    let store = "DS_WRITE_B32 $vgpr0, $vgpr1, 0 :: (store (s32) into %ir.p, addrspace 3)";
    let load = "$vgpr2 = DS_READ_B32 $vgpr3, 0 :: (load (s32) from %ir.q, addrspace 3)";
    let texts =
        [[store, load], [load, store]].map(|[a, b]| mir(&format!("{a}; {b}; DS_WRITE_B16 $vgpr2, $vgpr2")));
    let [before, after] = texts.each_ref().map(|it| Module::read(it).unwrap().function(0).unwrap());
    let with = |attribute: &str| {
        let module = llvm_ir::read(&format!(
            "define void @f(ptr addrspace(3) {attribute} %p, ptr addrspace(3) %q) {{ ret void }}"
        ));
        check(&before, &after, &|| Some(Ir { module: &module, function: module.function(0)? }))
    };
    assert!(with("noalias").is_ok());
    assert!(matches!(with(""), Err(Failure::Fault(it)) if it.kind == FaultKind::Reordered));
    assert!(matches!(check(&before, &after, &|| None), Err(Failure::Undecided(Undecided::MayAlias(_)))));
}

#[test]
fn a_call_spares_the_reserved_scratch_descriptor() {
    let (copy, call) = ("$sgpr0 = COPY $sgpr88", "$sgpr30_sgpr31 = SI_CALL 0, csr_amdgpu, implicit $sgpr0");
    let before = format!("%s1 = COPY $sgpr88; $sgpr0 = COPY %s1; {call}; $sgpr0 = COPY %s1; {call}");
    let after = format!("{copy}; {call}; {copy}; {call}");
    passes(&before, &after, &[]);
    let outcome = verdict(&format!("liveins: $sgpr88; {before}"), &format!("liveins: $sgpr88; {after}"));
    assert!(matches!(outcome, Err(Failure::Fault(_))), "{outcome:?}");
}

#[test]
fn a_phi_may_be_undefined_on_its_back_edge() {
    let rest = "S_CMP_LG_U32 %s1, 1, implicit-def $scc; S_SENDMSG 0, implicit $scc; $vcc = COPY %m3";
    let (start, end) = ("%m3 = S_MOV_B64 0; %s0 = S_MOV_B32 0", "S_CBRANCH_VCCNZ %bb.1; bb.2:; S_ENDPGM 0");
    let before = format!("{start}; bb.1:; %s1 = PHI %s0, %bb.0, undef %s2, %bb.1; {rest}; {end}");
    passes(
        &before,
        &format!("{start}; %s4 = COPY %s0; bb.1:; %s1 = COPY %s4; {rest}; %s4 = IMPLICIT_DEF; {end}"),
        &[],
    );
}

#[test]
fn a_value_that_is_undefined_on_one_path_is_found_by_its_reader() {
    let code = |before: &str, within: &str, end: &str| {
        format!(
            "S_CMP_EQ_U32 $sgpr0, 0, implicit-def $scc; %v0 = COPY $vgpr0; {before}; S_CBRANCH_SCC1 %bb.2;
            bb.1:; {within}; bb.2:; {end}"
        )
    };
    let before = code(
        "%v1 = IMPLICIT_DEF; %v2 = IMPLICIT_DEF",
        "%v1 = V_NOT_B32_e32 %v0; %v2 = COPY %v1",
        "DS_WRITE_B32 %v0, %v1; DS_WRITE_B16 %v0, %v2",
    );
    let after = code(
        "%v3 = COPY $vgpr3; %v4 = COPY $vgpr4",
        "%v3 = V_NOT_B32_e32 %v0; %v4 = COPY %v3",
        "DS_WRITE_B32 %v0, %v3; DS_WRITE_B16 %v0, %v4",
    );
    passes(&before, &after, &[]);
    assert!(verdict(&before, &after.replace("%v4 = COPY %v3", "%v4 = COPY %v0")).is_err());
}

#[test]
fn slots_may_be_shared_unless_both_are_live() {
    let spill = |slot, vgpr| format!("SI_SPILL_V32_SAVE $vgpr{vgpr}, %stack.{slot}, $sgpr32, 0");
    let reload = |slot, vgpr| format!("$vgpr{vgpr} = SI_SPILL_V32_RESTORE %stack.{slot}, $sgpr32, 0");
    let code = |[a, b, c]: [u8; 3]| {
        [
            spill(a, 0),
            spill(b, 1),
            reload(a, 2),
            spill(c, 3),
            reload(b, 4),
            reload(c, 5),
            "DS_WRITE2_B32 $vgpr2, $vgpr4, $vgpr5".into(),
        ]
        .join(";")
    };
    passes(
        &code([0, 1, 2]),
        &code([0, 1, 0]),
        &[(&code([0, 1, 0]), &code([0, 1, 1]), FaultKind::WrongValue)],
    );
}

#[test]
fn copies_are_propagated_and_expanded_without_clobbering() {
    let before = "$vgpr1_vgpr2 = COPY $vgpr0_vgpr1; $sgpr36 = COPY $sgpr0; DS_WRITE_B64 $vgpr0, $vgpr1_vgpr2; $sgpr36 = V_READLANE_B32 $vgpr9, 0; SI_RETURN";
    let after =
        "$vgpr2 = V_MOV_B32_e32 $vgpr1; $vgpr1 = V_MOV_B32_e32 $vgpr0; DS_WRITE_B64 $vgpr0, $vgpr1_vgpr2;
        $sgpr36 = V_READLANE_B32 $vgpr9, 0; S_SETPC_B64_return undef $sgpr30_sgpr31";
    let faults = [
        (
            "$vgpr2 = V_MOV_B32_e32 $vgpr1; $vgpr1 = V_MOV_B32_e32 $vgpr0",
            "$vgpr1 = V_MOV_B32_e32 $vgpr0; $vgpr2 = V_MOV_B32_e32 $vgpr1",
            FaultKind::WrongValue,
        ),
        ("$sgpr36 = V_READLANE_B32 $vgpr9, 0; ", "", FaultKind::NotRestored),
    ];
    let with_live_ins = |it: &str| format!("liveins: $vgpr0, $vgpr1, $vgpr9, $sgpr0; {it}");
    passes(&with_live_ins(before), &with_live_ins(after), &faults);
}

#[test]
fn tails_may_be_merged_and_duplicated_and_blocks_placed_anywhere() {
    let (head, live) =
        ("liveins: $vgpr0, $sgpr0; S_CMP_EQ_U32 $sgpr0, 0, implicit-def $scc;", "liveins: $vgpr0, $vgpr1");
    let (one, two, tail) =
        ("$vgpr1 = V_MOV_B32_e32 1", "$vgpr1 = V_MOV_B32_e32 2", "DS_WRITE_B32 $vgpr0, $vgpr1; S_ENDPGM 0");
    let merged = format!(
        "{head} S_CBRANCH_SCC1 %bb.2; bb.1:; {live}; {one}; S_BRANCH %bb.3; bb.2:; {live}; {two}; bb.3:; {live}; {tail}"
    );
    let duplicated =
        format!("{head} S_CBRANCH_SCC0 %bb.2; bb.1:; {live}; {two}; {tail}; bb.2:; {live}; {one}; {tail}");
    passes(
        &merged,
        &duplicated,
        &[("SCC0", "SCC1", FaultKind::WrongValue), ("DS_WRITE_B32 $vgpr0, $vgpr1; ", "", FaultKind::Dropped)],
    );
    passes(&duplicated, &merged, &[("S_BRANCH %bb.3; ", "", FaultKind::WrongValue)]);
}

#[test]
fn a_register_that_is_read_in_place_of_its_copy_must_be_declared_live() {
    let code = |live: &str, read: &str| {
        format!("liveins: $vgpr0; $vgpr1 = COPY $vgpr0; bb.1:; liveins: {live}; DS_WRITE_B32 {read}, {read}")
    };
    passes(&code("$vgpr1", "$vgpr1"), &code("$vgpr0", "$vgpr0"), &[]);
    let outcome = verdict(&code("$vgpr1", "$vgpr1"), &code("$vgpr1", "$vgpr0"));
    assert!(matches!(outcome, Err(Failure::Undecided(Undecided::DeclaredDead))), "{outcome:?}");
}

#[test]
fn both_halves_of_a_dual_instruction_read_first() {
    let code = |middle: &str| format!("liveins: $vgpr0, $vgpr1; {middle}; DS_WRITE_B32 $vgpr0, $vgpr3");
    let dual = code("$vgpr0, $vgpr3 = V_DUAL_MOV_B32_e32_X_AND_B32_e32_gfx11 $vgpr1, 7, $vgpr0");
    let (first, second) = ("$vgpr3 = V_AND_B32_e32 7, $vgpr0", "$vgpr0 = V_MOV_B32_e32 $vgpr1");
    passes(&code(&format!("{first}; {second}")), &dual, &[]);
    assert!(matches!(verdict(&code(&format!("{second}; {first}")), &dual), Err(Failure::Fault(_))));
}

#[test]
fn what_is_rewritten_or_not_known_is_no_fault_and_no_pass() {
    let code = |first: &str| format!("{first}; DS_WRITE_B32 $vgpr0, $vgpr0");
    let doubled = code("$vgpr0 = V_ADD_U32_e32 $vgpr0, $vgpr0");
    let outcome = verdict(&doubled, &code("$vgpr0 = V_LSHLREV_B32_e32 1, $vgpr0"));
    assert!(matches!(outcome, Err(Failure::Undecided(Undecided::Rewritten(0)))), "{outcome:?}");
    assert!(matches!(verdict(&doubled, &code("SI_NEW")), Err(Failure::Refused(_))));
}
