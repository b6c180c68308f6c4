//! What `check` and `alloc` say of an allocation and of a frame lowering.

use wavecheck_driver::judge::Judged;
use wavecheck_driver::report::Source;
use wavecheck_interop::problem;

use super::Transcript;
use crate::common;

const MACHINE: &str = "\
wavecheck-problem 1
function f
wave 32
bank s scalar register-bytes(4) registers(4)
bank v across register-bytes(4) registers(8) allocatable(0-6)
class low align-bytes(4) registers(0-3)
class any align-bytes(4) registers(0-7)
class pair align-bytes(8) registers(0-5)
class single align-bytes(2) registers(0-5) max-registers(1)
class sgpr align-bytes(4) registers(0-3)
clobbers callee v(0-3)
value %a v bytes(4)
value %b v bytes(4)
value %wide v bytes(8)
value %wwm v bytes(4) whole-wave
value %saved s bytes(4)
value %scalar s bytes(4)
block entry
";

/// A function of one block, whose lines are parted by `/`.
fn problem(body: &str) -> String {
    format!("{MACHINE}  {}\n  return\nend\n", body.replace(" / ", "\n  "))
}

fn check_each(cases: &[(&str, &str)]) -> String {
    let mut transcript = Transcript::new();
    for (code, body) in cases {
        transcript.file("f.problem", problem(body)).run("check f.problem", 1, code);
    }
    transcript.text
}

#[test]
fn broken_constraints() {
    let text = check_each(&[
        ("malformed-allocation", "inst def %a:any @v0 / + swap v0, v1 bytes(4)"),
        ("wrong-class", "inst def %a:low @v4"),
        ("misaligned", "inst def %wide:pair @v1"),
        ("too-many-registers", "inst def %a:single @v0+2"),
        ("not-in-place", "inst def %a:fixed(v0) @v1"),
        ("broken-tie", "inst def %a:any @v0 / inst def %b:tied(%a) @v1, use %a:any @v0"),
        ("late-kill", "inst def %a:any @v0 / inst def %b:any @v0, late-use %a:any @v0"),
        ("overlapping-results", "inst def %a:any @v0, def %b:any @v0"),
        ("reserved-register", "inst def %a:any @v0 / + move v7 <- v0 bytes(4)"),
    ]);
    insta::assert_snapshot!(text);
}

#[test]
fn lost_values() {
    const NARROW: &str = "inst def %saved:sgpr @s0 /   mask %saved = exec /   mask exec = exec & ?";
    const WIDEN: &str = "inst use %saved:sgpr @s0 /   mask exec = %saved";
    let text = check_each(&[
        ("overwritten", "inst def %a:any @v0 / inst def %b:any @v0 / inst use %a:any @v0"),
        (
            "parked-lanes",
            &format!(
                "inst def %a:any @v0 / {NARROW} / inst def %wwm:any all-lanes @v0 / inst def %a:any @v0 / {WIDEN} / inst use %a:any @v0"
            ),
        ),
        (
            "stale-lanes",
            &format!(
                "inst def %a:any @v0 / {NARROW} / + move v1 <- v0 bytes(4) / {WIDEN} / inst use %a:any @v1"
            ),
        ),
        ("call-clobber", "inst def %a:any @v0 / call(callee) / inst use %a:any @v0"),
        ("early-clobber", "inst def %a:any @v0 / inst early-def %b:any @v0, use %a:any @v0"),
        ("never-arrives", "inst def %a:any @v0 / inst use %a:any @v1"),
        (
            "wrong-repeat",
            "inst def %b:any @v1 / sum: pure(add) def %a:any @v0, use %b:any @v1 / inst def %b:any @v1 / + remat sum @v2, @v1 / inst use %a:any @v2",
        ),
    ]);
    insta::assert_snapshot!(text);
}

#[test]
fn problems_without_a_verdict() {
    let both_in_v0 = "inst def %a:any, def %b:any / inst use %a:fixed(v0), use %b:fixed(v0)";
    let mut transcript = Transcript::new();
    transcript
        .file("f.problem", problem("inst def %a:any"))
        .run("check f.problem", 2, "no-allocation")
        .run("check f.problem --target gfx1100", 2, "input")
        .file("f.problem", problem("inst def %c:any @v0"))
        .run("check f.problem", 2, "malformed")
        .file("f.problem", problem(both_in_v0))
        .run("alloc f.problem -o -", 2, "out-of-registers");
    insta::assert_snapshot!(transcript.text);
}

/// A command gets as far as the problem executor only if the checker has missed the fault.
#[test]
fn the_problem_executor() {
    let text = problem("inst def %a:any @v0 / inst def %b:any @v0 / inst use %a:any @v0");
    let function = &problem::parse(&text).unwrap()[0];
    let judged = Judged {
        problem: &function.problem,
        allocation: function.allocation.as_ref().unwrap(),
        origins: function,
    };
    let report = judged.execute(0).unwrap_err().finish_in(Source { name: "f.problem", text: &text });
    insta::assert_snapshot!(Transcript::new().add("Judged::execute", "wrong-input", &report.rendered).text);
}

#[test]
fn frame_lowering() {
    let mir = |name: &str| common::text(format!("corpus/verdicts/frame-{name}.mir"));
    let storing = |size: u32, address: &str| {
        format!(
            "---\nname: f\nframeInfo:\n  stackSize: 64\nfixedStack:\n  - {{ id: 0, offset: 0, size: 8 }}\nstack:\n  \
             - {{ id: 0, offset: 8, size: {size}, local-offset: 0 }}\n  - {{ id: 1, offset: 16, size: 4, local-offset: 8 }}\n\
             machineFunctionInfo:\n  stackPtrOffsetReg: '$sgpr32'\n  frameOffsetReg: '$sgpr33'\n\
             body: |\n  bb.0:\n    liveins: $vgpr0\n    \
             SCRATCH_STORE_DWORD_SADDR $vgpr0, {address}, 0, implicit $exec, implicit $flat_scr\n    SI_RETURN\n"
        )
    };
    let mut transcript = Transcript::new();
    for (code, before, after) in [
        ("not-restored", mir("before"), mir("no-fp-restore")),
        ("wrong-stack-pointer", mir("before"), mir("no-sp-bump")),
        ("wrong-exec", mir("before"), mir("exec-not-restored")),
        ("wrong-address", storing(8, "%stack.0, 8"), storing(8, "$sgpr32, 8")),
        ("misplaced-object", storing(12, "%stack.0, 8"), storing(12, "$sgpr32, 16")),
    ] {
        transcript.file("before.mir", before).file("after.mir", after);
        transcript.run("check --frames before.mir after.mir --target gfx942", 1, code);
    }
    transcript.file("after.mir", mir("before").replace("name:            f", "name: g"));
    transcript.run("check before.mir after.mir --target gfx942", 2, "not-a-pair");
    insta::assert_snapshot!(transcript.text);
}

#[test]
fn passes_that_move_values() {
    let mir = |lines: &[&str]| {
        format!("---\nname: f\nbody: |\n  bb.0:\n    liveins: $vgpr0\n    {}\n", lines.join("\n    "))
    };
    let (store, barrier) = ("DS_WRITE_B32 $vgpr0, $vgpr0, 0, 0, implicit $exec", "S_BARRIER");
    let mut transcript = Transcript::new();
    transcript.file("before.mir", mir(&[store, barrier]));
    for (code, after) in [("reordered", &[barrier, store][..]), ("wrong-path", &[barrier][..])] {
        transcript.file("after.mir", mir(after)).run("check --stage values before.mir after.mir", 1, code);
    }
    insta::assert_snapshot!(transcript.text);
}

const SWAP_AS_TWO_MOVES: &str = "After RA:
BB0
/* logical preds: / linear preds: / kind: uniform, top-level, */
\t v1: %1:v[0],  v1: %2:v[1] = p_startpgm
\tp_logical_start
\t v1: %3:v[1],  v1: %4:v[0] = p_parallelcopy %1:v[0], %2:v[1]
\tds_write_b32 %4:v[0], %3:v[1]
\tp_logical_end
\ts_endpgm

disasm:
BB0:
\tv_mov_b32_e32 v0, v1 ; 7e000301
\tv_mov_b32_e32 v1, v0 ; 7e020300
\tds_write_b32 v0, v1 ; d8340000 00000100
\ts_endpgm ; bf810000
";

#[test]
fn radv_logs() {
    let log = common::text("fuzz/tests/__fuzz__/parse_aco/corpus/half-loop.aco");
    let (input, output) = log.split_once("After RA:").unwrap();
    let other_operand = input.replace("(is24bit)%5", "(is24bit)%41");
    let mut transcript = Transcript::new();
    transcript
        .file("radv.log", format!("{other_operand}After RA:{output}"))
        .run("check radv.log", 1, "wrong-operand")
        .file("radv.log", input)
        .run("check radv.log", 3, "cut-short")
        .file("radv.log", log.replace("s_and_saveexec", "s_or_saveexec"))
        .run("check radv.log", 1, "wrong-exec")
        .file("radv.log", SWAP_AS_TWO_MOVES)
        .run("check --stage values radv.log", 1, "wrong-copy");
    insta::assert_snapshot!(transcript.text);
}
