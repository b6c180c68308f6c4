//! Frame lowering: small functions that are right, each beside ways to get it wrong.

use wavecheck_driver::foreign::Extras;
use wavecheck_driver::foreign::llvm::{Files, Stage};
use wavecheck_driver::report::Source;

use crate::common;

const CALLEE: &str = "machineFunctionInfo:\n  stackPtrOffsetReg: '$sgpr32'\n  frameOffsetReg: '$sgpr33'\n";
const KERNEL: &str = "machineFunctionInfo:\n  isEntryFunction: true\n  stackPtrOffsetReg: '$sgpr32'\n";
const DESCRIPTOR: &str = "$sgpr0_sgpr1_sgpr2_sgpr3";
const CALL: &str = "dead $sgpr30_sgpr31 = SI_CALL undef $sgpr8_sgpr9, 0, csr_amdgpu_gfx90ainsts";

/// A function before and after lowering. Its lines have `;` between them.
#[derive(Clone)]
struct Pair {
    cpu: &'static str,
    ir: String,
    fields: String,
    before: String,
    after: String,
}

impl Pair {
    /// `objects` are the entries of `stack`, with their offsets.
    fn new(cpu: &'static str, info: &str, objects: &[&str], before: &str, after: &str) -> Pair {
        let entry = |(id, fields)| format!("  - {{ id: {id}, {fields} }}\n");
        let stack: String = objects.iter().enumerate().map(entry).collect();
        let descriptor = if cpu == "gfx900" && !info.contains("RSrc") {
            format!("  scratchRSrcReg: '{DESCRIPTOR}'\n")
        } else {
            String::new()
        };
        let fields = format!("frameInfo:\n  stackSize: 64\nstack:\n{stack}{info}{descriptor}");
        Pair { cpu, ir: String::new(), fields, before: before.to_owned(), after: after.to_owned() }
    }

    /// `holds`, `undecided`, or the code of the report.
    fn verdict(&self) -> String {
        let file = |lines: &str| {
            format!(
                "{}---\nname: f\n{}body: |\n  bb.0:\n    {}\n",
                self.ir,
                self.fields,
                lines.replace(';', "\n    ")
            )
        };
        let texts = [file(&self.before), file(&self.after)];
        let [before, after] = texts.each_ref().map(|text| Source { name: "f.mir", text });
        let files = Files { stage: Stage::FrameLowering, before, after, cpu: Some(self.cpu), passes: None };
        match files.check(Extras::default()).map(|mut functions| functions.remove(0).report) {
            Ok(None) => "holds".to_owned(),
            Ok(Some(report)) if report.status.exit_code() == 3 => "undecided".to_owned(),
            Ok(Some(report)) | Err(report) => report.code,
        }
    }

    /// It must hold, and give each verdict once the first `old` of the lowered function or its frame is `new`.
    #[track_caller]
    fn with_changes(&self, changes: &[(&str, &str, &str)]) {
        assert_eq!(self.verdict(), "holds");
        for &(old, new, verdict) in changes {
            let mut changed = self.clone();
            let text = if self.after.contains(old) { &mut changed.after } else { &mut changed.fields };
            assert!(text.contains(old), "{old}");
            *text = text.replacen(old, new, 1);
            assert_eq!(changed.verdict(), verdict, "with `{new}` for `{old}`");
        }
    }
}

fn store(register: &str, base: &str, offset: i32) -> String {
    format!("SCRATCH_STORE_DWORD_SADDR {register}, {base}, {offset}, 0, implicit $exec, implicit $flat_scr")
}

fn load(register: &str, base: &str, offset: i32) -> String {
    format!("{register} = SCRATCH_LOAD_DWORD_SADDR {base}, {offset}, 0, implicit $exec, implicit $flat_scr")
}

#[test]
fn an_address_may_be_computed_in_any_way() {
    let objects = ["offset: 0, size: 16, alignment: 4", "offset: 16, size: 16, alignment: 16"];
    let before = "liveins: $vgpr1; $vgpr0 = V_ADD_U32_e64 %stack.1, $vgpr1, 0; SI_RETURN implicit $vgpr0";
    let shift = "$vgpr2 = V_LSHRREV_B32_e64 6, $sgpr32; $vgpr0 = V_ADD_U32_e32 $vgpr1, $vgpr2";
    let after = format!("{shift}; $vgpr0 = V_ADD_U32_e32 16, $vgpr0; SI_RETURN implicit $vgpr0");
    let multiply = "$vgpr2 = V_MAD_U32_U24_e64 8, 64, $sgpr32, 0; $vgpr2 = V_LSHRREV_B32_e64 6, $vgpr2;
        $vgpr2 = V_SUBREV_U32_e32 8, $vgpr2; $vgpr0 = V_ADD_U32_e32 $vgpr2, $vgpr1";
    Pair::new("gfx900", CALLEE, &objects, before, &after).with_changes(&[
        (shift, multiply, "holds"),
        ("e64 6,", "e64 5,", "overwritten"),
        ("e32 16,", "e32 0,", "overwritten"),
        ("$sgpr32;", "$sgpr33;", "overwritten"),
        ("$vgpr2 = V_LSHRREV", "$vgpr1 = V_LSHRREV", "overwritten"),
        ("offset: 0, size: 16", "offset: 0, size: 17", "holds"),
        ("offset: 16, size: 16", "offset: 16, size: 52", "misplaced-object"),
        ("alignment: 16", "alignment: 32", "misplaced-object"),
    ]);
}

#[test]
fn objects_do_not_overlap() {
    let objects = ["offset: 8, size: 8, local-offset: 0", "offset: 16, size: 4, local-offset: 8"];
    let info = format!("fixedStack:\n  - {{ id: 0, offset: 0, size: 8 }}\n{CALLEE}");
    let before = format!("liveins: $vgpr0; {}; SI_RETURN", store("$vgpr0", "%stack.0", 8));
    let after = format!("{}; SI_RETURN", store("$vgpr0", "$sgpr32", 16));
    Pair::new("gfx942", &info, &objects, &before, &after).with_changes(&[
        ("$sgpr32, 16", "$sgpr32, 8", "wrong-address"),
        ("SADDR $vgpr0", "SADDR $vgpr1", "overwritten"),
        ("offset: 16", "offset: 20", "holds"),
        ("offset: 8, size: 8", "offset: 8, size: 12", "misplaced-object"),
        ("offset: 0, size: 8", "offset: 0, size: 12", "misplaced-object"),
    ]);
}

#[test]
fn objects_that_share_a_base_register_stay_together() {
    let objects = ["offset: 0, size: 8, local-offset: 0", "offset: 8, size: 4, local-offset: 8"];
    let function = |base| {
        format!("liveins: $vgpr0; $sgpr4 = S_MOV_B32 {base}; {}; SI_RETURN", store("$vgpr0", "$sgpr4", 8))
    };
    Pair::new("gfx942", CALLEE, &objects, &function("%stack.0"), &function("$sgpr32")).with_changes(&[(
        "offset: 8,",
        "offset: 12,",
        "undecided",
    )]);
}

#[test]
fn vector_code_stays_on_its_side_of_a_change_of_exec() {
    let (narrow, widen) = ("$sgpr4_sgpr5 = S_AND_SAVEEXEC_B64 $vcc", "$exec = S_OR_B64 $exec, $sgpr4_sgpr5");
    let function = |save: &str, address: &str, restore: &str| {
        format!(
            "liveins: $vcc; {save}; {narrow}; $vgpr40 = V_NOT_B32_e32 0; {widen}; {address}; {restore}; SI_RETURN implicit $vgpr0"
        )
    };
    let (save, address, restore) =
        (store("$vgpr40", "$sgpr32", 4), "$vgpr0 = V_MOV_B32_e32 $sgpr32", load("$vgpr40", "$sgpr32", 4));
    let before = function("", "$vgpr0 = V_MOV_B32_e32 %stack.0", "");
    Pair::new("gfx942", CALLEE, &["offset: 0, size: 4"], &before, &function(&save, address, &restore))
        .with_changes(&[
            (&format!("{widen}; {address}"), &format!("{address}; {widen}"), "stale-lanes"),
            (&format!("{save}; {narrow}"), &format!("{narrow}; {save}"), "not-restored"),
            (
                &format!("{widen}; {address}; {restore}"),
                &format!("{restore}; {widen}; {address}"),
                "not-restored",
            ),
        ]);
}

#[test]
fn a_kernel_may_use_s33_for_something_else() {
    let function = |address| {
        format!(
            "$sgpr33 = S_MOV_B32 16; $vgpr0 = V_MOV_B32_e32 {address}; S_ENDPGM 0, implicit $vgpr0, implicit $sgpr33"
        )
    };
    Pair::new("gfx942", KERNEL, &["offset: 4, size: 4"], &function("%stack.0"), &function("4"))
        .with_changes(&[("e32 4", "e32 20", "overwritten")]);
}

#[test]
fn nothing_is_owed_after_a_trap() {
    let verdict = |id| {
        let lines = format!("$sgpr0 = S_GETREG_B32 1; S_TRAP {id}, implicit $sgpr0; SI_RETURN");
        Pair::new("gfx900", CALLEE, &[], &lines, &lines).verdict()
    };
    assert_eq!([2, 3].map(verdict), ["holds", "not-restored"]);
}

#[test]
fn scc_may_be_kept_in_the_low_bit_of_an_address() {
    let around = |lines: &str| {
        format!(
            "liveins: $sgpr4; S_CMP_EQ_U32 $sgpr4, 1, implicit-def $scc; {lines}; S_NOP 0, implicit $scc, implicit $sgpr5; SI_RETURN"
        )
    };
    let after = "$sgpr5 = S_ADDC_U32 $sgpr32, 8, implicit-def $scc, implicit $scc; S_BITCMP1_B32 $sgpr5, 0, implicit-def $scc;
        $sgpr5 = S_BITSET0_B32 0, $sgpr5";
    Pair::new(
        "gfx942",
        CALLEE,
        &["offset: 8, size: 4"],
        &around("$sgpr5 = S_MOV_B32 %stack.0"),
        &around(after),
    )
    .with_changes(&[
        ("S_BITCMP1_B32 $sgpr5, 0", "S_BITCMP1_B32 $sgpr5, 1", "overwritten"),
        ("$sgpr5 = S_BITSET0_B32 0, $sgpr5", "", "overwritten"),
        (after, "$sgpr5 = S_ADD_I32 $sgpr32, 8, implicit-def $scc", "overwritten"),
    ]);
}

#[test]
fn a_realigned_frame_is_covered_and_the_caller_gets_its_registers() {
    let before = format!(
        "liveins: $sgpr30, $sgpr31; $vgpr47 = SI_SPILL_S32_TO_VGPR $sgpr30, 0, $vgpr47; $vgpr47 = SI_SPILL_S32_TO_VGPR $sgpr31, 1, $vgpr47;
        $vgpr0 = V_MOV_B32_e32 %stack.0; {CALL}, implicit $vgpr0;
        $sgpr30 = SI_RESTORE_S32_FROM_VGPR $vgpr47, 0; $sgpr31 = SI_RESTORE_S32_FROM_VGPR $vgpr47, 1; SI_RETURN"
    );
    let (save, restore) = (store("$vgpr40", "$sgpr33", 32), load("$vgpr40", "$sgpr33", 32));
    let after = format!(
        "$sgpr4 = COPY $sgpr33; $sgpr33 = S_ADD_I32 $sgpr32, 31; $sgpr33 = S_AND_B32 $sgpr33, -32;
        $sgpr6_sgpr7 = S_OR_SAVEEXEC_B64 -1; {save}; $exec = S_MOV_B64 $sgpr6_sgpr7;
        $vgpr40 = SI_SPILL_S32_TO_VGPR $sgpr4, 2, $vgpr40; $sgpr32 = S_ADD_I32 $sgpr32, 64;
        $vgpr40 = SI_SPILL_S32_TO_VGPR $sgpr30, 0, $vgpr40; $vgpr40 = SI_SPILL_S32_TO_VGPR $sgpr31, 1, $vgpr40;
        $vgpr0 = V_MOV_B32_e32 $sgpr33; {CALL}, implicit $vgpr0;
        $sgpr30 = SI_RESTORE_S32_FROM_VGPR $vgpr40, 0; $sgpr31 = SI_RESTORE_S32_FROM_VGPR $vgpr40, 1;
        $sgpr32 = S_ADD_I32 $sgpr32, -64; $sgpr5 = SI_RESTORE_S32_FROM_VGPR $vgpr40, 2;
        $sgpr8_sgpr9 = S_OR_SAVEEXEC_B64 -1; {restore}; $exec = S_MOV_B64 $sgpr8_sgpr9; $sgpr33 = COPY $sgpr5; SI_RETURN"
    );
    let info = format!("{CALLEE}  wwmReservedRegs: ['$vgpr47']\n");
    Pair::new("gfx942", &info, &["offset: 0, size: 32, alignment: 32"], &before, &after).with_changes(&[
        ("$sgpr32, 31", "$sgpr32, 15", "misplaced-object"),
        ("$sgpr32, 64", "$sgpr32, 48", "wrong-stack-pointer"),
        ("$sgpr32, 64", "$sgpr32, 60", "wrong-stack-pointer"),
        ("$sgpr32, 64", "$sgpr32, 80", "wrong-stack-pointer"),
        ("$sgpr32, -64", "$sgpr32, -48", "not-restored"),
        ("$sgpr4, 2,", "$sgpr4, 1,", "not-restored"),
        ("$vgpr40, 1;", "$vgpr40, 0;", "not-restored"),
        ("$sgpr33 = COPY $sgpr5", "", "not-restored"),
        ("$sgpr8_sgpr9 = S_OR", "$sgpr8_sgpr9 = S_XOR", "not-restored"),
        ("$exec = S_MOV_B64 $sgpr6_sgpr7", "", "wrong-exec"),
        ("$exec = S_MOV_B64 $sgpr8_sgpr9", "$exec = S_MOV_B64 $sgpr6_sgpr7", "wrong-exec"),
        (&save, &store("$vgpr40", "$sgpr33", 28), "wrong-address"),
        (&save, &store("$vgpr40", "$sgpr33", 36), "not-restored"),
        (&restore, &load("$vgpr40", "$sgpr33", 1 << 12), "wrong-address"),
        ("stackSize: 64", "stackSize: 48", "wrong-stack-pointer"),
    ]);
}

#[test]
fn a_dynamic_allocation_starts_above_the_frame() {
    let allocate = "$sgpr5 = COPY $sgpr32; $sgpr32 = S_ADD_I32 $sgpr5, $sgpr4; S_NOP 0, implicit $sgpr5";
    let before =
        format!("liveins: $sgpr4, $vgpr0; {allocate}; {}; SI_RETURN", store("$vgpr0", "%stack.0", 0));
    let after = format!(
        "$sgpr6 = COPY $sgpr33; $sgpr33 = COPY $sgpr32; $sgpr32 = S_ADD_I32 $sgpr32, 16; {allocate}; {};
        $sgpr32 = COPY $sgpr33; $sgpr33 = COPY $sgpr6; SI_RETURN",
        store("$vgpr0", "$sgpr33", 0)
    );
    Pair::new("gfx942", CALLEE, &["offset: 0, size: 16", "type: variable-sized"], &before, &after)
        .with_changes(&[
            ("$sgpr32, 16", "$sgpr32, 0", "wrong-stack-pointer"),
            ("$sgpr32, 16", "$sgpr32, 18", "wrong-stack-pointer"),
            ("$sgpr32 = COPY $sgpr33", "$sgpr32 = S_ADD_I32 $sgpr32, -16", "not-restored"),
            ("$vgpr0, $sgpr33", "$vgpr0, $sgpr32", "wrong-address"),
        ]);
}

#[test]
fn a_spill_may_go_to_an_agpr_and_be_undefined_on_some_path() {
    let function = |spill: &str, reload: &str| {
        format!(
            "successors: %bb.1; liveins: $vgpr0; bb.1:; successors: %bb.2, %bb.3; liveins: $vgpr0; S_CBRANCH_SCC1 %bb.3, implicit undef $scc;
            bb.2:; successors: %bb.3; liveins: $vgpr0; $vgpr1 = V_NOT_B32_e32 $vgpr0; {spill};
            bb.3:; successors: %bb.1, %bb.4; {reload}; $vgpr0 = V_NOT_B32_e32 $vgpr2; S_CBRANCH_SCC1 %bb.1, implicit undef $scc;
            bb.4:; S_ENDPGM 0"
        )
    };
    let before = function(
        "SI_SPILL_V32_SAVE $vgpr1, %stack.0, $sgpr32, 0",
        "$vgpr2 = SI_SPILL_V32_RESTORE %stack.0, $sgpr32, 0",
    );
    let after = function("$agpr5 = V_ACCVGPR_WRITE_B32_e64 $vgpr1", "$vgpr2 = V_ACCVGPR_READ_B32_e64 $agpr5");
    Pair::new("gfx942", KERNEL, &["type: spill-slot, size: 4"], &before, &after).with_changes(&[
        ("e64 $vgpr1", "e64 $vgpr0", "overwritten"),
        ("e64 $agpr5", "e64 $agpr4", "overwritten"),
        ("e64 $agpr5", "e64 $vgpr1", "holds"),
        ("$scc;", "$scc; $agpr9 = V_ACCVGPR_WRITE_B32_e64 $vgpr1;", "undecided"),
        // Only a later round of the loop that skips the spill reads this.
        ("$vgpr0 = V_NOT", "$agpr5 = V_ACCVGPR_WRITE_B32_e64 $vgpr0; $vgpr0 = V_NOT", "overwritten"),
    ]);
}

#[test]
fn a_scalar_goes_to_the_stack_through_the_lanes_of_a_live_register() {
    let around = |spill: &str, reload: &str| {
        format!(
            "liveins: $sgpr4, $vgpr0, $vcc; $exec = S_AND_B64 $exec, $vcc; {spill}; $sgpr4 = S_GETREG_B32 1; {reload};
            S_NOP 0, implicit $sgpr4, implicit $vgpr0; S_ENDPGM 0"
        )
    };
    let before = around("SI_SPILL_S32_SAVE $sgpr4, %stack.0", "$sgpr4 = SI_SPILL_S32_RESTORE %stack.0");
    let [save, spill] = [0, 4].map(|offset| format!("SCRATCH_STORE_DWORD_ST $vgpr0, {offset}, 0"));
    let [restore, reload] = [0, 4].map(|offset| format!("$vgpr0 = SCRATCH_LOAD_DWORD_ST {offset}, 0"));
    let flip = "$exec = S_NOT_B64 $exec";
    let in_one_lane = format!(
        "$sgpr6_sgpr7 = S_MOV_B64 $exec; $exec = S_MOV_B64 1; {save}; $vgpr0 = SI_SPILL_S32_TO_VGPR $sgpr4, 0, $vgpr0;
        {spill}; {restore}; $exec = S_MOV_B64 $sgpr6_sgpr7"
    );
    let in_both_halves = format!(
        "{save}; {flip}; {save}; {reload}; {flip}; {reload}; $sgpr4 = SI_RESTORE_S32_FROM_VGPR $vgpr0, 0; {restore}; {flip}; {restore}; {flip}"
    );
    Pair::new(
        "gfx942",
        KERNEL,
        &["type: spill-slot, size: 4"],
        &before,
        &around(&in_one_lane, &in_both_halves),
    )
    .with_changes(&[
        ("S_MOV_B64 1", "S_MOV_B64 2", "overwritten"),
        (&format!("{spill}; {restore}"), &spill, "overwritten"),
        (&format!("{flip}; {reload}"), flip, "overwritten"),
        (&format!("{restore}; {flip}; {restore}; {flip}"), &restore, "undecided"),
        // What is left in the slot was saved for other lanes.
        (&format!("{flip}; {save}"), flip, "undecided"),
    ]);
}

#[test]
fn halves_of_a_register_are_followed_apart() {
    let around =
        |lines: &str| format!("liveins: $vgpr0, $vgpr1; {lines}; S_NOP 0, implicit $vgpr1; S_ENDPGM 0");
    let before = "SI_SPILL_V16_SAVE $vgpr0_hi16, %stack.0, $sgpr32, 0; $vgpr1_lo16 = SI_SPILL_V16_RESTORE %stack.0, $sgpr32, 0";
    let after =
        "SCRATCH_STORE_SHORT_ST_t16 $vgpr0_hi16, 6, 0; $vgpr1_lo16 = SCRATCH_LOAD_SHORT_D16_ST_t16 6, 0";
    Pair::new("gfx1100", KERNEL, &["type: spill-slot, size: 2"], &around(before), &around(after))
        .with_changes(&[
            ("$vgpr0_hi16", "$vgpr0_lo16", "overwritten"),
            ("$vgpr1_lo16 =", "$vgpr1_hi16 =", "overwritten"),
            ("t16 6, 0", "t16 4, 0", "overwritten"),
        ]);
}

#[test]
fn a_kernel_sets_up_its_scratch_memory() {
    let moved = "$sgpr20_sgpr21_sgpr22_sgpr23";
    let info = format!(
        "{KERNEL}  scratchRSrcReg: '{moved}'\n  argumentInfo:\n    privateSegmentBuffer: {{ reg: '{DESCRIPTOR}' }}\n    \
         flatScratchInit: {{ reg: '$sgpr4_sgpr5' }}\n    privateSegmentWaveByteOffset: {{ reg: '$sgpr7' }}\n"
    );
    let call = format!("{DESCRIPTOR} = COPY {moved}; {CALL}, implicit {DESCRIPTOR}; S_ENDPGM 0");
    let after = format!(
        "$sgpr32 = S_MOV_B32 0; $flat_scr_lo = S_ADD_U32 $sgpr4, $sgpr7; $flat_scr_hi = S_ADDC_U32 $sgpr5, 0;
        {moved} = COPY {DESCRIPTOR}; $sgpr20 = S_ADD_U32 $sgpr20, $sgpr7; $sgpr21 = S_ADDC_U32 $sgpr21, 0; {call}"
    );
    Pair::new("gfx900", &info, &[], &call, &after).with_changes(&[
        ("$sgpr32 = S_MOV_B32 0", "", "wrong-stack-pointer"),
        ("$sgpr4, $sgpr7", "$sgpr4, $sgpr6", "overwritten"),
        ("$sgpr21 = S_ADDC_U32 $sgpr21, 0", "", "overwritten"),
        ("S_ADDC_U32 $sgpr5", "S_ADD_U32 $sgpr5", "overwritten"),
    ]);
}

#[test]
fn a_dead_register_is_free_but_not_one_that_the_lists_only_forget() {
    let function = |inserted: &str, read: &str| {
        format!(
            "successors: %bb.1; liveins: $sgpr4, $sgpr5; bb.1:; successors: %bb.2; liveins: $sgpr4; {inserted}; bb.2:; {read}; S_ENDPGM 0"
        )
    };
    let verdict = |read| {
        Pair::new("gfx942", KERNEL, &[], &function("", read), &function("$sgpr5 = S_MOV_B32 0", read))
            .verdict()
    };
    let reads = [
        "liveins: $sgpr4; S_NOP 0, implicit $sgpr4_sgpr5",
        "liveins: $sgpr5; S_NOP 0, implicit $sgpr5",
        "S_NOP 0, implicit $sgpr5",
    ];
    assert_eq!(reads.map(verdict), ["holds", "undecided", "overwritten"]);
}

#[test]
fn an_internal_function_may_leave_only_its_own_writes_to_its_callers() {
    let verdict = |linkage: &str, inserted: &str| {
        let lines = "$sgpr36 = S_GETREG_B32 1; $vgpr40 = V_NOT_B32_e32 0; SI_RETURN";
        let ir = format!("--- |\n  define {linkage} void @f() norecurse {{\n    ret void\n  }}\n...\n");
        Pair { ir, ..Pair::new("gfx942", CALLEE, &[], lines, &format!("{inserted}; {lines}")) }.verdict()
    };
    let verdicts = [verdict("internal", ""), verdict("internal", "$sgpr34 = COPY $sgpr32"), verdict("", "")];
    assert_eq!(verdicts, ["holds", "not-restored", "not-restored"]);
}

#[test]
fn an_internal_function_owes_a_register_that_it_saves_in_an_agpr() {
    let lines = "$vgpr40 = V_NOT_B32_e32 0";
    let after = format!(
        "liveins: $vgpr40; $agpr0 = V_ACCVGPR_WRITE_B32_e64 $vgpr40, implicit $exec; {lines}; \
         $vgpr40 = V_ACCVGPR_READ_B32_e64 $agpr0, implicit $exec; SI_RETURN"
    );
    let ir = "--- |\n  define internal void @f() norecurse {\n    ret void\n  }\n...\n".to_owned();
    Pair { ir, ..Pair::new("gfx942", CALLEE, &[], &format!("{lines}; SI_RETURN"), &after) }
        .with_changes(&[("$vgpr40 = V_ACCVGPR_READ", "$vgpr39 = V_ACCVGPR_READ", "not-restored")]);
}

#[test]
fn what_cannot_be_followed_is_undecided() {
    let lines = "S_BARRIER; S_NOP 0; SI_RETURN";
    Pair::new("gfx942", CALLEE, &[], lines, lines).with_changes(&[
        ("S_BARRIER", "", "undecided"),
        ("S_BARRIER", "S_BARRIER; $sgpr4 = S_GETREG_B32 1", "undecided"),
        ("S_BARRIER", "$sgpr4 = S_GETREG_B32 1; S_BARRIER", "undecided"),
        ("S_BARRIER", "%0:sgpr_32 = S_GETREG_B32 1", "malformed"),
    ]);
    let verdict = |kind| {
        let lines = format!("INLINEASM &\"\", 1, {kind}, implicit-def $sgpr33; SI_RETURN");
        Pair::new("gfx942", CALLEE, &[], &lines, &lines).verdict()
    };
    assert_eq!(["10 /* regdef */", "12 /* clobber */"].map(verdict), ["undecided", "holds"]);
}

#[test]
fn the_page_has_the_fault() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page.html");
    let files = "corpus/verdicts/frame-before.mir corpus/verdicts/frame-no-fp-restore.mir";
    common::wavecheck(&format!("check --frames {files} --html")).arg(&page).assert().code(1);
    assert!(common::text(page).contains("<b>$sgpr33 is not restored for the caller</b>"));
}
