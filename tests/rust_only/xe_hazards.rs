//! Intel's scoreboard: the checker on small cases, and the annotator against the checker.

use proptest::prelude::*;
use wavecheck_check::hazards::xe::check;
use wavecheck_impl::xe::annotate::annotate;
use wavecheck_impl::xe::asm::assemble;
use wavecheck_impl::xe::encode::encode;
use wavecheck_xe::isa::{Inst, Op, decode_all};
use wavecheck_xe::target::Target::{self, *};

use crate::common;

const LOAD: &str = "send.dc1 (8) r4 r2 null 0x0 0x02106E00";

/// The wait that mends each hazard, with `?` before one that is in doubt.
fn mends(target: Target, text: &str) -> Vec<String> {
    let findings = check(target, &assemble(target, text).unwrap());
    assert_eq!(findings.undecided, []);
    let short = |it: &wavecheck_check::hazards::Hazard| {
        it.mend.replace("sync.nop null ", if it.doubt.is_some() { "?" } else { "" })
    };
    findings.hazards.iter().map(short).collect()
}

#[track_caller]
fn assert_holds(target: Target, text: &str) {
    assert_eq!(mends(target, text), [""; 0]);
}

#[test]
fn a_distance_counts_in_the_pipe_of_the_writer() {
    let text = |wait: &str| {
        format!("mov (8) r1:f r9:f; mov (8) r2:d r9:d; mov (8) r3:f r9:f; add (8) r4:d r1:d r9:d {{{wait}}}")
    };
    assert_holds(XeHp, &text("F@2"));
    assert_holds(XeHp, &text("A@1"));
    for wait in ["", "F@3", "I@1", "@1"] {
        assert_eq!(mends(XeHp, &text(wait)), ["{F@2}"]);
    }
    assert_eq!(mends(Gen12Lp, &text("")), ["{@3}"]);
}

#[test]
fn a_result_far_enough_back_needs_no_wait() {
    let text = |gap| format!("mov (8) r1:d r9:d; {} mov (8) r2:d r1:d", "mov (8) r3:d r9:d;".repeat(gap));
    assert_eq!(mends(Gen12Lp, &text(9)), ["{@7}"]);
    assert_holds(Gen12Lp, &text(10));
}

#[test]
fn bytes_count_and_not_registers() {
    assert_holds(XeHpc, "mov (8) r1.0<2>:w r9:w; mov (8) r2:w r1.1<2;1,0>:w");
    assert_eq!(mends(XeHpc, "mov (8) r1.0<2>:w r9:w; mov (1) r2:b r1.29:b"), ["{I@1}"]);
}

#[test]
fn an_overwrite_needs_a_wait_only_across_units() {
    assert_holds(XeHp, "mov (8) r1:d r2:d; mov (8) r2:d r9:d; mov (8) r1:d r9:d");
    assert_eq!(mends(XeHp, "mov (8) r1:d r2:d; mov (8) r2:f r9:f"), ["{I@1}"]);
    assert_eq!(mends(XeHp, "mov (8) acc0:d r2:d; mov (8) r3:d acc0:d; mov (8) r4:f acc0:d"), ["{I@2}"]);
    assert_eq!(mends(XeHp, &format!("{LOAD} {{$1}}; mov (8) r2:d r9:d")), ["{$1.src}"]);
}

#[test]
fn a_write_of_cr0_waits_for_all_and_all_wait_for_it() {
    let text = |first: &str, second: &str| {
        format!(
            "mov (8) r1:f r2:f; or (1) cr0.0:ud cr0.0:ud 0x4C0:uw {{{first}}}; mov (8) r3:f r2:f {{{second}}}"
        )
    };
    assert_holds(XeHp, &text("A@1", "A@1"));
    assert_eq!(mends(XeHp, &text("", "A@1")), ["{F@1}"]);
    assert_eq!(mends(XeHp, &text("A@1", "F@1")), ["{I@1}"]);
}

#[test]
fn a_wait_for_sources_is_not_one_for_the_result() {
    assert_eq!(mends(XeHp, &format!("{LOAD} {{$1}}; mov (8) r2:d r4:d {{$1.src}}")), ["{$1.dst}"]);
    assert_holds(XeHp, &format!("{LOAD} {{$1}}; sync.allwr ($0,$1); mov (8) r2:d r4:d"));
}

#[test]
fn a_later_token_of_one_unit_frees_earlier_sources() {
    let text = |unit| {
        format!(
            "{LOAD} {{$1}}; send.{unit} (8) r6 r3 null 0x0 0x02106E00 {{$2}}; mov (8) r2:d r9:d {{$2.src}}"
        )
    };
    assert_holds(XeHp, &text("dc1"));
    assert_eq!(mends(XeHp, &text("dc0")), ["{$1.src}"]);
}

#[test]
fn a_token_is_followed_past_a_branch_and_round_a_loop() {
    let skipped = format!("{LOAD} {{$1}}; (f0.0) jmpi L; sync.nop null {{$1.dst}}\nL: mov (8) r5:d r4:d");
    assert_eq!(mends(XeHp, &skipped), ["{$1.dst}"]);
    assert_eq!(
        mends(XeHp, &format!("L: mov (8) r5:d r4:d; {LOAD} {{A@1,$1}}; (f0.0) while (8) L")),
        ["{$1.dst}"]
    );
}

#[test]
fn a_join_is_not_skipped_by_the_channels_that_wait_there() {
    let text = |second: &str| {
        format!(
            "{LOAD} {{$1}}; (f0.0) goto (8) A A; mov (8) r5:d r4:d {{$1.dst}}; goto (8) A B
             A: join (8) B; mov (8) r5:d r9:d {{{second}}}
             B: join (8) C; C: mov (8) r6:d r4:d"
        )
    };
    assert_holds(XeHpg, &text("$1.dst"));
    assert_eq!(mends(XeHpg, &text("")), ["{$1.dst}"]);
}

#[test]
fn a_race_between_the_two_sides_of_a_branch_is_undecided() {
    let text = |side: &str, after: &str| {
        format!(
            "(f0.0) goto (8) A A; {LOAD} {{$1}}; goto (8) A B; A: join (8) B; {side}; B: join (8) C; C: {after}"
        )
    };
    assert_eq!(mends(XeHpg, &text("mov (8) r5:d r4:d", "nop")), ["?{$1.dst}"]);
    assert_eq!(mends(XeHpg, &text("nop", "mov (8) r5:d r4:d")), ["{$1.dst}"]);
}

#[test]
fn the_two_sides_of_a_uniform_branch_do_not_race() {
    let with = |source: &str, branches: [&str; 3]| {
        let [start, turn, end] = branches;
        let test = format!("cmp (8) (eq)f0.0 null:d r9.0<{source};1,0>:d 0:w");
        mends(
            XeHpg,
            &format!("{test}; {start}; {LOAD} {{$1}}; {turn} mov (8) r5:d r4:d; B: {end} (8) C; C: nop"),
        )
    };
    for branches in [
        ["(f0.0) goto (8) A A", "goto (8) A B; A: join (8) B;", "join"],
        ["(f0.0) if (8) A B", "else (8) B B; A:", "endif"],
    ] {
        assert_eq!([with("0", branches), with("1", branches)], [vec![], vec!["?{$1.dst}"]]);
    }
}

#[test]
fn the_thread_stops_at_a_join_only_if_channels_were_sent_there() {
    let text = |wait: &str| {
        format!(
            "{LOAD} {{$1}}; (f0.0) goto (8) A A; mov (8) r5:d r9:d {{{wait}}}; goto (8) A B
             A: join (8) B; (f0.1) goto (8) B C; mov (8) r5:d r9:d {{$1.dst}}
             B: join (8) C; mov (8) r6:d r4:d
             C: join (8) D; D: nop"
        )
    };
    assert_holds(XeHpg, &text("$1.dst"));
    assert_eq!(mends(XeHpg, &text("")), ["{$1.dst}"]);
}

#[test]
fn an_indirect_operand_may_touch_anything() {
    assert_eq!(mends(XeHp, &format!("{LOAD} {{$1}}; mov (1) r5:d r[a0.0]:d")), ["?{$1.dst}"]);
}

#[test]
fn an_address_is_bounded_by_what_computes_it() {
    // The load has r4, which is bytes 128 to 159.
    let with = |address: &str| mends(XeHp, &format!("{address}\n{LOAD} {{A@1,$1}}; mov (1) r5:d r[a0.0]:d"));
    let masked = |mask: u32, base: u32| {
        format!(
            "and (1) r8:d r9:d {mask}:w; shl (1) r8:uw r8:uw 2:w {{I@1}}; add (1) a0.0:uw r8:uw {base}:uw {{I@1}}"
        )
    };
    let either =
        |other: u32| format!("mov (1) a0.0:uw 160:uw; (f0.0) jmpi L; mov (1) a0.0:uw {other}:uw\nL:");
    let first_channel = |channels: u32| {
        format!(
            "mov (1) f0.0:ud 0:ud; cmp ({channels}) (eq)f0.0 null:w r9.0<0;1,0>:w r9.0<0;1,0>:w; mov (1) r8:ud f0.0:ud
             fbl (1) r8:ud r8:ud {{I@1}}; mad (1) r8:d 96:w r8:w 4:w {{I@1}}; mov (1) a0.0:uw r8:uw {{I@1}}"
        )
    };
    let counting = "mov (1) a0.0:uw 0:uw\nL: add (1) a0.0:uw a0.0:uw 4:uw; (f0.0) jmpi L";
    for clear in ["mov (1) a0.0:uw 124:uw", &masked(7, 96), &masked(15, 160), &either(200), &first_channel(8)]
    {
        assert_eq!(with(clear), [""; 0], "{clear}");
    }
    let predicated = "(f0.0) mov (1) a0.0:uw 0:uw";
    for open in
        [&masked(15, 96), &masked(0x7fff, 160), &either(128), &first_channel(16), counting, predicated]
    {
        assert_eq!(with(open), ["?{$1.dst}"], "{open}");
    }
    assert_eq!(with("mov (1) a0.0:uw 156:uw"), ["{$1.dst}"]);
}

#[test]
fn a_descriptor_in_a0_gives_its_lengths() {
    let with = |used| {
        let descriptor = "and (1) r8:ud r9:ud 0xFF:uw; or (1) a0.0:ud r8:ud 0x02206E00:ud {I@1}";
        mends(
            XeHp,
            &format!("{descriptor}; send.dc1 (8) r4 r2 null 0x0 a0.0 {{A@1,$1}}; mov (8) r60:d r{used}:d"),
        )
    };
    assert_eq!([with(5), with(6)], [vec!["{$1.dst}"], vec![]]);
}

#[test]
fn a_sum_comes_out_of_the_systolic_array_after_enough_rows() {
    let chain = |target, between: usize| {
        let dpas = |sum: usize| {
            format!("dpas.8x8 ({}) r{sum}:f r{sum}:f r100:hf r110:hf", Target::register_bytes(target) / 4)
        };
        let others = String::from_iter((0..=between).map(|n| format!("{} {{Atomic}}\n", dpas(8 * n))));
        mends(target, &format!("{others}{} {{$1}}; mov (8) r120:f r8:f {{$1.dst}}", dpas(0))).len()
    };
    assert_eq!([chain(XeHpc, 2), chain(XeHpc, 3), chain(XeHpg, 3), chain(XeHpg, 4)], [1, 0, 1, 0]);
}

#[test]
fn the_errata_of_xehpc_need_waits_that_other_targets_do_not() {
    let flag = |wait| format!("mov (1) r4:ud f0.0:ud; cmp (16) (lt)f0.0 null:f r5:f 0.0:f {{{wait}}}");
    let store =
        |wait| format!("send.ugm (8) null r8 r11:1 0x0 0x62000504 {{$0}}; mov (4) r11:df r20:df {{{wait}}}");
    for (wrong, right, mend) in
        [(flag(""), flag("I@1"), "{I@1}"), (store("$0.src"), store("$0.dst"), "{$0.dst}")]
    {
        assert_eq!(mends(XeHpc, &wrong), [mend]);
        assert_holds(XeHpc, &right);
        assert_holds(XeHpg, &wrong);
        assert!(annotations(XeHpc, &wrong)[1].ends_with(mend.trim_matches(['{', '}'])));
    }
}

#[test]
fn a_call_through_a_register_must_leave_nothing_outstanding() {
    let undecided = |wait| {
        let text = format!(
            "{LOAD} {{$1}}; calla (8) r126.0 r9.0 {{{wait}}}; illegal; mov (8) r5:d r4:d; ret (8) r126.0"
        );
        check(XeHp, &assemble(XeHp, &text).unwrap()).undecided.len()
    };
    assert_eq!([undecided("$1.dst"), undecided("$1.src")], [0, 1]);
}

#[test]
fn the_command_tells_a_fault_from_what_it_cannot_follow() {
    let folder = tempfile::TempDir::new().unwrap();
    let run = |text: &str, code| {
        std::fs::write(folder.path().join("k.s"), text).unwrap();
        common::stderr(
            &common::wavecheck("hazards --target dg2").arg(folder.path().join("k.s")).assert().code(code),
        )
    };
    run("mov (8) r1:d r2:d\nmov (8) r3:d r1:d {I@1}", 0);
    let report = run("L0:\nmov (8) r1:d r2:d // first\n\nmov (8) r3:d r1:d", 1);
    assert!(report.contains("r1 is read too early") && report.contains("k.s:4:1"), "{report}");
    assert!(run("mov (8) r1:d", 2).contains("expected a register"));
    assert!(run("jmpi r4.0", 3).contains("address in a register"));
    assert!(run(".byte 127, 0, 0, 32, 0, 0, 0, 0", 3).contains("no opcode 0x7f"));
}

/// The annotation of each instruction that `text` becomes.
fn annotations(target: Target, text: &str) -> Vec<String> {
    let plain = decode_all(target, &assemble(target, text).unwrap()).unwrap();
    let short = |inst: &Inst| {
        let line = inst.printed(target).to_string();
        let annotation = line.split_once('{').map_or("", |it| it.1.trim_end_matches('}'));
        format!("{} {annotation}", inst.op).trim_end().to_owned()
    };
    annotate(target, &plain).unwrap().iter().map(short).collect()
}

#[test]
fn a_token_with_no_room_is_awaited_earlier_by_the_same_channels() {
    let with = |other: &str| {
        annotations(XeHpg, &format!("{LOAD}\nmov (8) r6:f r7:f\n{other} r9:d 0:d\nadd (8) r8:d r4:d r6:d"))
    };
    assert_eq!(with("mov (8)"), ["send $0", "mov", "mov $0.dst", "add F@1"]);
    assert_eq!(with("mov (8|M8)"), ["send $0", "mov $0.dst", "mov", "add F@1"]);
    assert_eq!(with("(f0.0) mov (8)"), ["send $0", "mov $0.dst", "mov", "add F@1"]);
}

#[test]
fn a_sync_for_some_sources_takes_all() {
    let stores = "send.dc0 (8) null r2 r3 0x40 0x020308FE\nsend.dc0 (8) null r4 r5 0x40 0x020308FE";
    let text = format!("mov (8) r9:d 0:d\n{stores}\nadd (8) r3:d r9:d 1:d\nadd (8) r5:d r3:d 1:d");
    assert_eq!(annotations(Gen12Lp, &text), ["mov", "send $0", "send $1", "sync", "add @1", "add @1"]);
}

/// Few registers, so that most instructions depend on others. Each line has a label for the branches.
fn any_code() -> impl Strategy<Value = String> {
    const LINES: usize = 40;
    let ty = prop::sample::select(&["d", "f", "q", "df", "w"][..]);
    let line =
        (0..16, [2..10_u8, 2..10, 2..10], ty, 0..LINES).prop_map(|(kind, [a, b, c], ty, to)| match kind {
            0 => format!("send.dc1 (8) r{a} r{b} null 0x0 0x04205E00"),
            1 => format!("send.dc0 (8) null r{a} r{b} 0x40 0x020308FE"),
            2 => format!("math.inv (8) r{a}:f r{b}:f"),
            3 => format!("(f0.0) jmpi L{to}"),
            4 => format!("mov (1) r{a}.1:w r[a0.0]:w"),
            5 => format!("mov (8) acc0:{ty} r{b}:{ty}"),
            6 => format!("mov (1) r{a}:uw f0.0:uw"),
            7 => format!("cmp (8) (lt)f0.0 null:{ty} r{b}:{ty} r{c}:{ty}"),
            _ => format!("add (8) r{a}:{ty} r{b}:{ty} r{c}:{ty}"),
        });
    prop::collection::vec(line, LINES)
        .prop_map(|lines| lines.iter().enumerate().map(|(n, line)| format!("L{n}: {line}\n")).collect())
}

fn code_of(target: Target, insts: &[Inst]) -> Vec<u8> {
    let mut code = Vec::new();
    insts.iter().for_each(|inst| encode(target, inst, &mut code).unwrap());
    code
}

proptest! {
    #[test]
    fn annotated_code_has_no_hazard(text in any_code(), target in prop::sample::select(&Target::ALL[..])) {
        let plain = decode_all(target, &assemble(target, &text).unwrap()).unwrap();
        let annotated = annotate(target, &plain).unwrap();
        let findings = check(target, &code_of(target, &annotated));
        prop_assert_eq!((findings.hazards, findings.undecided), (vec![], vec![]));
        prop_assert_eq!(annotated.iter().filter(|it| it.op != Op::Sync).count(), plain.len());
    }
}
