//! Small functions before and after allocation. The problem executor must agree with each verdict on values.

mod edits;
mod flags;
mod hints;
mod reading;
mod shapes;
mod unread;

use wavecheck_amd::banks::File;
use wavecheck_amd::machine::Function;
use wavecheck_amd::machine::lower::LowerError;
use wavecheck_core::problem::{Allocation, Constraint, Problem};
use wavecheck_interop::mir::Module;

use super::Pair;
use crate::execute::{Runs, execute};
use crate::hints::{Strategy, attempt, search};
use crate::{Fault, Undefined, Verdict};

const KERNEL: &str = "machineFunctionInfo:\n  isEntryFunction: true\n  sgprForEXECCopy: '$sgpr10_sgpr11'\n";
const CALLEE: &str =
    "machineFunctionInfo:\n  frameOffsetReg: '$sgpr33'\n  sgprForEXECCopy: '$sgpr36_sgpr37'\n";
const OPEN: &str =
    "$sgpr10_sgpr11 = S_OR_SAVEEXEC_B64 -1, implicit-def $exec, implicit-def $scc, implicit $exec";
const CLOSE: &str = "$exec = S_MOV_B64 $sgpr10_sgpr11";

#[derive(Debug, PartialEq, Eq)]
enum Outcome {
    Right,
    Wrong,
    Undecided,
    Invalid,
}

/// A file whose function has these fields and these lines, with `;` between them.
fn file(fields: &str, lines: &str) -> String {
    format!("---\nname: f\n{fields}body: |\n  bb.0:\n    {}\n", lines.replace(';', "\n    "))
}

fn read(text: &str) -> Function<'_> {
    Module::read(text).unwrap().function(0).unwrap().machine
}

/// What the kernel makes of two files.
fn translated(files: &[String; 2]) -> (Problem, Allocation) {
    let [before, after] = files.each_ref().map(|text| read(text));
    let outcome = attempt(&Pair::new(&before, &after, "gfx900").unwrap(), Strategy::ByUse).unwrap().outcome;
    (outcome.problem, outcome.allocation)
}

fn outcome(files: [String; 2]) -> Outcome {
    judged(&read(&files[0]), &read(&files[1]), None)
}

fn judged(before: &Function, after: &Function, undefined: Option<Undefined>) -> Outcome {
    let attempt = Pair::new(before, after, "gfx900").and_then(|mut pair| search(&mut pair, || undefined));
    let outcome = match attempt.map_err(|refusal| refusal.error) {
        Ok(attempt) => attempt.outcome,
        Err(LowerError::Unsupported(_)) => return Outcome::Undecided,
        Err(LowerError::Invalid(_) | LowerError::Malformed(_)) => return Outcome::Invalid,
    };
    let runs_right =
        |seed| execute(&outcome.problem, &outcome.allocation, Runs { seed, least: 3, most: 4 }).is_ok();
    match outcome.verdict {
        Verdict::Holds => assert!(runs_right(0)),
        Verdict::Fault(Fault::Lost(_)) => assert!(!(0..8).all(runs_right)),
        Verdict::Fault(_) => {}
        Verdict::Undecided(_) => return Outcome::Undecided,
    }
    if outcome.verdict == Verdict::Holds { Outcome::Right } else { Outcome::Wrong }
}

fn allocated(fields: &str, before: &str, after: &str) -> Outcome {
    outcome([before, after].map(|lines| file(fields, lines)))
}

#[test]
fn the_last_block_need_not_end_in_a_terminator() {
    assert_eq!(allocated(KERNEL, "S_NOP 0", "S_NOP 0"), Outcome::Right);
    assert_eq!(allocated(CALLEE, "", ""), Outcome::Right);
}

#[test]
fn only_moves_run_while_the_allocator_has_every_lane_on() {
    let before = "liveins: $vgpr0; %0:vgpr_32 = COPY $vgpr0; S_NOP 0, implicit %0";
    let check = |open: &str, close: &str| {
        allocated(KERNEL, before, &format!("{open}; $vgpr1 = COPY $vgpr0; {close}; S_NOP 0, implicit $vgpr1"))
    };
    assert_eq!(check(OPEN, CLOSE), Outcome::Right);
    assert_eq!(check("$sgpr10_sgpr11 = S_MOV_B64 $exec; $exec = S_MOV_B64 -1", CLOSE), Outcome::Right);
    assert_eq!(check(OPEN, ""), Outcome::Undecided);
    assert_eq!(check(&OPEN.replace("_OR_", "_XOR_"), CLOSE), Outcome::Undecided);
    assert_eq!(check(OPEN, &format!("$sgpr11 = COPY $sgpr0; {CLOSE}")), Outcome::Undecided);
    assert_eq!(allocated(KERNEL, "S_NOP 0", &format!("S_NOP 0; {OPEN}")), Outcome::Undecided);
}

#[test]
fn saving_exec_destroys_the_registers_that_it_goes_to() {
    let check = |register: &str| {
        let after = format!("{register} = S_GETREG_B32 1; {OPEN}; {CLOSE}; S_NOP 0, implicit {register}");
        allocated(KERNEL, "%0:sgpr_32 = S_GETREG_B32 1; S_NOP 0, implicit %0", &after)
    };
    assert_eq!(["$sgpr9", "$sgpr11"].map(check), [Outcome::Right, Outcome::Wrong]);
    // It is for frame lowering to keep them for a caller.
    let after = format!("{OPEN}; {CLOSE}; SI_RETURN").replace("sgpr10_sgpr11", "sgpr36_sgpr37");
    assert_eq!(allocated(CALLEE, "SI_RETURN", &after), Outcome::Right);
}

#[test]
fn a_copy_after_a_branch_is_not_taken_to_come_before_it() {
    let branch = "S_CBRANCH_SCC1 %bb.2, implicit undef $scc";
    let before = format!("%0:sgpr_32 = S_GETREG_B32 1; {branch}; bb.1:; bb.2:; S_NOP 0, implicit %0");
    let check = |end: String| {
        allocated(
            KERNEL,
            &before,
            &format!("$sgpr0 = S_GETREG_B32 1; {end}; bb.1:; bb.2:; S_NOP 0, implicit $sgpr1"),
        )
    };
    assert_eq!(check(format!("$sgpr1 = COPY $sgpr0; {branch}")), Outcome::Right);
    assert_eq!(check(format!("{branch}; $sgpr1 = COPY $sgpr0")), Outcome::Undecided);
}

#[test]
fn an_edge_that_two_branches_take_says_nothing_of_exec() {
    let branches = "S_CBRANCH_EXECZ %bb.2, implicit $exec; S_CBRANCH_SCC1 %bb.2, implicit undef $scc";
    let before = format!(
        "%0:vgpr_32 = V_MOV_B32_e32 1, implicit $exec; {branches}; bb.1:; bb.2:; S_NOP 0, implicit %0"
    );
    let after = format!(
        "$vgpr0 = V_MOV_B32_e32 1, implicit $exec; {branches}; bb.1:; $vgpr1 = COPY $vgpr0; bb.2:; S_NOP 0, implicit $vgpr1"
    );
    assert_eq!(allocated(KERNEL, &before, &after), Outcome::Wrong);
}

#[test]
fn the_first_stack_object_is_not_taken_for_a_register() {
    let before = "liveins: $sgpr4; %0:vgpr_32 = V_MOV_B32_e32 %stack.0; %1:vgpr_32 = V_MOV_B32_e32 $sgpr4;
        S_NOP 0, implicit %1; S_NOP 1, implicit %0";
    let after = "$vgpr0 = V_MOV_B32_e32 $sgpr4; S_NOP 0, implicit $vgpr0;
        $vgpr0 = V_MOV_B32_e32 %stack.0; S_NOP 1, implicit $vgpr0";
    assert_eq!(allocated(KERNEL, before, after), Outcome::Right);
    assert_eq!(
        allocated(KERNEL, "%0:vgpr_32 = V_MOV_B32_e32 %stack.0", "$vgpr0 = V_MOV_B32_e32 $vgpr7"),
        Outcome::Undecided
    );
}

#[test]
fn an_upper_half_is_idle_only_if_nothing_depends_on_it() {
    let check = |maker: &str, reader: &str| {
        let lines = format!(
            "$vgpr1 = DS_READ_B32 $vgpr2; %1:vreg_64 = {maker}; %2:vgpr_32 = {reader}; S_NOP 0, implicit %2"
        );
        let before = format!("liveins: $vgpr0_vgpr1, $vgpr2; %0:vreg_64 = COPY $vgpr0_vgpr1; {lines}");
        let places = [
            ("%0", "$vgpr0_vgpr1"),
            ("%1:vreg_64", "$vgpr2_vgpr3"),
            ("%1.sub0", "$vgpr2"),
            ("%1.sub1", "$vgpr3"),
            ("%2:vgpr_32", "$vgpr0"),
            ("%2", "$vgpr0"),
        ];
        allocated(
            KERNEL,
            &before,
            &places.iter().fold(lines, |text, (name, place)| text.replace(name, place)),
        )
    };
    let (shift, low) = ("V_LSHLREV_B64_e64 3, %0", "V_NOT_B32_e32 %1.sub0");
    assert_eq!(check(shift, low), Outcome::Right);
    assert_eq!(check(shift, "V_AND_B32_sdwa 0, %1.sub1, 0, $vgpr1, 0, 6, 0, 5, 6"), Outcome::Wrong);
    assert_eq!(check("V_ADD_U64_e64 1, %0, 0", low), Outcome::Right);
    assert_eq!(check("V_ADD_U64_e64 1, %0, 1", low), Outcome::Wrong);
}

#[test]
fn a_spill_must_fit_its_slot() {
    let check = |size: u32| {
        let fields = format!("{KERNEL}stack:\n  - {{ id: 0, type: spill-slot, size: {size} }}\n");
        allocated(&fields, "S_NOP 0", "SI_SPILL_V64_SAVE $vgpr0_vgpr1, %stack.0, $sgpr32, 0; S_NOP 0")
    };
    assert_eq!([8, 4].map(check), [Outcome::Right, Outcome::Undecided]);
}

#[test]
fn a_copy_with_more_operands_is_no_fault() {
    let check = |more: &str| {
        let before = format!("liveins: $vgpr0; %0:vgpr_32 = COPY $vgpr0, {more}; S_NOP 0, implicit %0");
        allocated(KERNEL, &before, &format!("$vgpr2 = COPY $vgpr0, {more}; S_NOP 0, implicit $vgpr2"))
    };
    assert_eq!(["implicit $vgpr1", "implicit-def $vgpr1"].map(check), [Outcome::Right, Outcome::Undecided]);
}

#[test]
fn the_data_layout_tells_the_convention_where_no_field_does() {
    let call = "$sgpr30_sgpr31 = SI_CALL undef $sgpr0_sgpr1, 0, csr_amdgpu";
    let before = format!("%0:sgpr_32 = S_GETREG_B32 1; {call}; S_NOP 0, implicit %0");
    let after = format!("$sgpr40 = S_GETREG_B32 1; {call}; S_NOP 0, implicit $sgpr40");
    let check = |layout: &str| {
        let module =
            |lines: &String| format!("--- |\n  target datalayout = \"{layout}\"\n{}", file(KERNEL, lines));
        outcome([&before, &after].map(module))
    };
    assert_eq!(["e-p8:128:128-A5", "e-p8:128:128:128:48-A5"].map(check), [Outcome::Right, Outcome::Wrong]);
}

#[test]
fn a_load_of_a_low_half_is_tied() {
    let files =
        ["%0:vgpr_32 = DS_READ_U16_D16 $vgpr1, 0, 0, %0", "$vgpr5 = DS_READ_U16_D16 $vgpr1, 0, 0, $vgpr0"]
            .map(|lines| file(KERNEL, lines));
    let problem = translated(&files).0;
    assert_eq!(problem.all_operands()[0].constraint, Constraint::Tied(2));
}

#[test]
fn the_frame_pointer_is_reserved() {
    let files = ["SI_RETURN"; 2].map(|lines| file(CALLEE, lines));
    let problem = translated(&files).0;
    assert!(!problem.banks[File::Scalar.bank()].allocatable.contains(33));
}

#[test]
fn a_rematerialization_is_undecided_where_the_mode_may_have_changed() {
    let check = |between: &str| {
        let convert = "V_CVT_F32_I32_e32 77777777, implicit $mode, implicit $exec";
        let before = format!("%0:vgpr_32 = {convert}; S_NOP 1, implicit %0; {between}; S_NOP 2, implicit %0");
        let after = format!(
            "$vgpr0 = {convert}; S_NOP 1, implicit $vgpr0; {between}; $vgpr1 = {convert}; S_NOP 2, implicit $vgpr1"
        );
        allocated(KERNEL, &before, &after)
    };
    let lines = ["S_NOP 0", "S_ROUND_MODE 1, implicit-def $mode, implicit $mode"];
    assert_eq!(lines.map(check), [Outcome::Right, Outcome::Undecided]);
}

#[test]
fn only_some_opcodes_take_agprs() {
    let may_have_agpr = |opcode: &str| {
        let files = ["%0:av_32", "$vgpr0"].map(|it| file(KERNEL, &format!("{it} = {opcode} 1, 2")));
        let problem = translated(&files).0;
        let is_wide = |it: Constraint| matches!(it, Constraint::Class(id) if problem.classes[id].registers.contains(1024));
        problem.all_operands().iter().any(|it| is_wide(it.constraint))
    };
    assert_eq!(
        ["V_ADD_U32_e64", "V_MFMA_F32_4X4X1F32_e64", "DS_READ_B32"].map(may_have_agpr),
        [false, true, true]
    );
}

#[test]
fn exec_may_be_saved_in_stack_registers_that_a_kernel_is_done_with() {
    let destroyed = |field: &str, later: &str| {
        let fields = format!("{KERNEL}  {field}\n");
        let files = ["S_NOP 0".to_owned(), format!("S_NOP 0; {OPEN}; {CLOSE}")]
            .map(|first| file(&fields, &format!("{first}; bb.1:; {later}; S_ENDPGM 0")));
        // One edit is that of scc.
        translated(&files).1.edits.len() - 1
    };
    let (pointer, descriptor) =
        ("stackPtrOffsetReg: '$sgpr10'", "scratchRSrcReg: '$sgpr8_sgpr9_sgpr10_sgpr11'");
    let store = "BUFFER_STORE_DWORD_OFFSET 0 :: (store (s32), addrspace 5)";
    assert_eq!([store, "S_NOP 1, implicit $sgpr10"].map(|later| destroyed(pointer, later)), [1, 2]);
    assert_eq!(["S_NOP 1", store].map(|later| destroyed(descriptor, later)), [0, 2]);
}

#[test]
fn a_register_that_is_still_virtual_is_refused() {
    let before = "%0:sgpr_32 = S_GETREG_B32 1; S_NOP 0, implicit %0";
    let files = [before; 2].map(|lines| file(KERNEL, lines));
    let [before, after] = files.each_ref().map(|text| read(text));
    assert!(matches!(
        Pair::new(&before, &after, "gfx900").map_err(|it| it.error),
        Err(LowerError::Invalid(_))
    ));
}

#[test]
fn s34_is_owed_to_the_caller_unless_it_may_be_the_base_pointer() {
    let before = "%0:sgpr_32 = S_GETREG_B32 1; S_NOP 0, implicit %0; SI_RETURN";
    let body = "$sgpr34 = S_GETREG_B32 1; S_NOP 0, implicit $sgpr34";
    let realigned = format!("frameInfo:\n  maxAlignment: 64\n{CALLEE}");
    for (fields, after, expected) in [
        (CALLEE, format!("{body}; SI_RETURN"), Outcome::Wrong),
        (CALLEE, format!("$sgpr4 = COPY $sgpr34; {body}; $sgpr34 = COPY $sgpr4; SI_RETURN"), Outcome::Right),
        (&realigned, format!("$sgpr4 = COPY $sgpr34; {body}; SI_RETURN"), Outcome::Wrong),
    ] {
        assert_eq!(allocated(fields, before, &after), expected, "{after}");
    }
}
