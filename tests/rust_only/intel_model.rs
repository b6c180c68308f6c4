//! The model of Intel's threads, on short pieces of code.

use wavecheck_core::lanes::WaveSize;
use wavecheck_impl::engine::{Kernels, Memory};
use wavecheck_impl::xe::asm::assemble;
use wavecheck_launch::{Given, Launch};
use wavecheck_xe::object::{Argument, Kernel, Module};
use wavecheck_xe::target::Target;

/// Loads `r11` from the buffer, whose offsets it leaves in `r10`. The load has the token 0.
const START: &str = "
    (W) mov (8|M0) r2.0<1>:uw 0x76543210:uv
    shl (8|M0) r10.0<1>:ud r2.0<1;1,0>:uw 2:w {I@1}
    send.dc1 (8|M0) r11 r10 null 0x0 0x02106E00 {A@1,$0}
";
/// Stores `r12` there.
const END: &str = "
    send.dc1 (8|M0) null r10 r12 0x40 0x02026E00 {A@1,$1}
    (W) mov (8|M0) r127.0<1>:ud r0.0<1;1,0>:ud
    (W) send.ts (8|M0) null r127 null 0x0 0x02000010 {EOT,A@1}
";

/// What `body` makes of the numbers 0 to 7 on XeHP, or the code of its stop.
fn run(body: &str) -> Result<Vec<i32>, &'static str> {
    let code = assemble(Target::XeHp, &[START, body, END].concat()).unwrap();
    let kernel = Kernel {
        arguments: vec![Argument::Buffer],
        bindings: vec![(0, 0)],
        ..Kernel::new("k", code, WaveSize::W8, 128)
    };
    let module = Module { target: Target::XeHp, kernels: vec![kernel], segments: Vec::new() };
    let mut memory = Memory::default();
    let buffer = memory.add("the buffer", (0..8).flat_map(i32::to_le_bytes).collect());
    let launch = Launch::new([8, 1, 1], [8, 1, 1], vec![Given::address(buffer)]);
    module.executable(0).run(&launch, &mut memory).map_err(|stop| stop.cause.code())?;
    Ok(memory.contents(buffer).unwrap().as_chunks().0.iter().map(|&it| i32::from_le_bytes(it)).collect())
}

#[test]
fn each_wait_that_the_scoreboard_needs_is_missed() {
    let body = "
        mov (8|M0) r13.0<1>:f r11.0<1;1,0>:d {$0.dst}
        mov (8|M0) r14.0<1>:d r13.0<1;1,0>:f {F@1}
        mov (8|M0) r13.0<1>:f 1.0:f {I@1}
        send.dc1 (8|M0) null r10 r14 0x40 0x02026E00 {$2}
        add (8|M0) r12.0<1>:d r14.0<1;1,0>:d 1:w
        mov (8|M0) r14.0<1>:d 0:w {$2.src}";
    assert_eq!(run(body), Ok((1..9).collect()));
    let too_weak = [
        ("{$0.dst}", "{$0.src}"),
        ("{$0.dst}", "{$3.dst}"),
        ("{F@1}", "{I@1}"),
        ("{F@1}", "{F@2}"),
        ("{I@1}", ""),
        ("{$2.src}", ""),
    ];
    for (wait, weaker) in too_weak {
        assert_eq!(run(&body.replace(wait, weaker)), Err("missing-wait"), "{weaker} for {wait}");
    }
}

#[test]
fn a_result_is_ready_once_its_pipe_has_moved_on() {
    let body = |others: usize| {
        let filler = "mov (8|M0) r20.0<1>:d 0:w\n".repeat(others);
        format!("mov (8|M0) r13.0<1>:d 5:w\n{filler}mov (8|M0) r12.0<1>:d r13.0<1;1,0>:d")
    };
    assert_eq!([9, 10].map(|others| run(&body(others))), [Err("missing-wait"), Ok(vec![5; 8])]);
}

#[test]
fn an_undefined_byte_is_a_fault_only_where_it_matters() {
    let low_words = "mov (8|M0) r13.0<2>:uw r11.0<2;1,0>:uw {$0.dst}\n";
    for (rest, expected) in [
        ("and (8|M0) r12.0<1>:ud r13.0<1;1,0>:ud 0xFFFF:uw {I@1}", Ok((0..8).collect())),
        ("mov (8|M0) r12.0<1>:ud r13.0<1;1,0>:ud {I@1}", Err("undefined-store")),
        ("mov (8|M0) r10.0<1>:ud r13.0<1;1,0>:ud {I@1}", Err("undefined-address")),
        (
            "cmp (8|M0) (eq)f0.0 null<1>:d r13.0<1;1,0>:d 0:w {I@1}\n(W&f0.0) jmpi L1\nL1:",
            Err("undefined-branch"),
        ),
    ] {
        assert_eq!(run(&format!("{low_words}{rest}")), expected, "{rest}");
    }
}

#[test]
fn a_channel_that_is_parked_wakes_at_its_own_place() {
    let structured = "
        mov (8|M0) r12.0<1>:d 0:w {$0.dst}
    Top:
        cmp (8|M0) (le)f0.0 null<1>:d r11.0<1;1,0>:d 0:w {I@1}
        (f0.0) break (8|M0) Back Back
        and (8|M0) (eq)f0.0 null<1>:d r11.0<1;1,0>:d 1:w
        add (8|M0) r11.0<1>:d r11.0<1;1,0>:d -1:w
        (f0.0) cont (8|M0) Back Back
        add (8|M0) r12.0<1>:d r12.0<1;1,0>:d 1:w
    Back:
        while (8|M0) Top
        cmp (8|M0) (lt)f0.0 null<1>:d r12.0<1;1,0>:d 2:w {I@1}
        (f0.0) if (8|M0) Else End
        add (8|M0) r12.0<1>:d r12.0<1;1,0>:d 10:w
        else (8|M0) End End
    Else:
        add (8|M0) r12.0<1>:d r12.0<1;1,0>:d 20:w {I@1}
    End:
        endif (8|M0) After
    After:";
    assert_eq!(run(structured), Ok(vec![10, 11, 11, 22, 22, 23, 23, 24]));
}

#[test]
fn rare_opcodes_run() {
    let branching = |branch: &str| {
        format!(
            "cmp (8|M0) (lt)f0.0 null<1>:d r11.0<1;1,0>:d 2:w {{$0.dst}}
            mov (8|M0) r12.0<1>:d 0:w
            (f0.0) {branch}
            mov (8|M0) r12.0<1>:d 1:w
            End:"
        )
    };
    for branch in ["brd (8|M0) End", "brc (8|M0) End End", "halt (8|M0) End End"] {
        assert_eq!(run(&branching(branch)), Ok(vec![0, 0, 1, 1, 1, 1, 1, 1]), "{branch}");
    }
    let reversed = "
        (W) mov (8|M0) r3.0<1>:uw 0x01234567:uv {$0.dst}
        (W) shl (8|M0) a0.0<1>:uw r3.0<1;1,0>:uw 2:w {I@1}
        movi (8|M0) r12.0<1>:d r[a0.0,352]<1;1,0>:d null<0;1,0>:d {I@1}";
    assert_eq!(run(reversed), Ok((0..8).rev().collect()));
    let divided = "
        mov (8|M0) r13.0<1>:d 3:w {$0.dst}
        math.idiv (8|M0) r20.0<1>:d r11.0<1;1,0>:d r13.0<1;1,0>:d {@1,$2}
        mad (8|M0) r12.0<1>:d r21.0<1;0>:d r20.0<1;0>:d 10:w {$2.dst}";
    assert_eq!(run(divided), Ok(vec![0, 1, 2, 10, 11, 12, 20, 21]));
}

#[test]
fn a_chain_of_dpas_needs_only_its_last_token_and_enough_rows_between_sums() {
    let chain = |between: usize, wait: &str| {
        let ones = (30..38).map(|it| format!("mov (8|M0) r{it}.0<1>:d 0x01010101:d\n")).collect::<String>();
        let others = (0..between)
            .map(|n| format!("dpas.8x8 (8|M0) r{}:d null:d r30:b r30:b {{Atomic}}\n", 40 + 8 * n));
        format!(
            "{ones} sync.allwr null {{A@1}}
            dpas.8x8 (8|M0) r12:d null:d r30:b r30:b {{Atomic}}
            {} dpas.8x8 (8|M0) r12:d r12:d r30:b r30:b {{$2}}
            mov (8|M0) r90.0<1>:d r40.0<1;1,0>:d {{{wait}}}",
            String::from_iter(others)
        )
    };
    assert_eq!(run(&chain(3, "$2.dst")), Ok(vec![64; 8]));
    assert_eq!(
        [chain(2, "$2.dst"), chain(3, "$2.src")].map(|it| run(&it)),
        [Err("missing-wait"), Err("missing-wait")]
    );
}

#[test]
fn what_the_model_lacks_or_the_message_forbids_is_said() {
    for (body, code) in [
        ("dpas.4x8 (8|M0) r20:d r20:d r30:b r40:b {$3}", "unsupported"),
        ("dpasw.8x8 (8|M0) r20:d r20:d r30:b r40:b {$3}", "unsupported"),
        ("(W) or (1|M0) cr0.0<1>:ud cr0.0<0;1,0>:ud 1:uw {A@1}", "unsupported"),
        ("(W) mov (1|M0) cr0.1<1>:ud 0x400:uw {A@1}", "unsupported"),
        ("(W) mov (1|M0) r20.0<1>:ud sr0.0<0;1,0>:ud {A@1}", "unsupported"),
        ("mov (8|M0) r12.0<1>:ud r0.4<0;1,0>:ud", "undefined-store"),
        ("send.smpl (8|M0) r20 r10 null 0x0 0x0243A000 {$3}", "unsupported"),
        ("send.dc1 (8|M0) r20 r10 null 0x0 0x02106C00 {$3}", "out-of-bounds"),
        ("send.dc1 (8|M0) null r10 null 0x0 0x02026E00 {$3}", "short-message"),
        ("mov (8|M0) r200.0<1>:d 0:w", "no-such-register"),
    ] {
        assert_eq!(run(body), Err(code), "{body}");
    }
}
