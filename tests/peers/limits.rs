//! What `docs/limits.md` promises: input past a limit, damaged files, and a world that fails.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use assert_cmd::assert::Assert;
use rayon::prelude::*;
use tempfile::TempDir;
use wavecheck_core::seeded::Palette;

use crate::common::{self, file, stderr, stdout, wavecheck};

const MEMORY_CAP: &str = "ulimit -v 1000000";
/// No file can grow, as on a full disk.
const NO_ROOM: &str = "trap '' XFSZ; ulimit -f 0";
/// In a mock of llc. It stays until the command has ended, as an llc that hangs would.
const INTERRUPT: &str = "kill -INT $PPID; while kill -0 $PPID; do sleep 0.05; done; exit 1";
const START: &str = "output out[16]\n%x: i32 = lane_id\n%c: i1 = ne %x, 7\n";
const IR: &str = "define amdgpu_kernel void @k() \"target-cpu\"=\"gfx1100\" {\n  ret void\n}\n";

/// Runs a shell's command line in `folder`, with `wavecheck` as the command that is being tested.
fn shell(folder: &TempDir, line: &str) -> Assert {
    // A test that runs in the background inherits Ctrl-C as ignored.
    let mut command = assert_cmd::Command::new("env");
    command.args(["--default-signal=INT", "bash", "-c", &line.replace("wavecheck ", "exec \"$0\" ")]);
    command.arg(env!("CARGO_BIN_EXE_wavecheck")).current_dir(folder.path()).assert()
}

#[track_caller]
fn says(run: Assert, status: i32, cause: &str) -> String {
    let said = stderr(&run.code(status));
    assert!(said.contains(cause), "{said}");
    said
}

/// What a command that Ctrl-C ended has put on standard error. It must have left no part of a result.
#[track_caller]
fn interrupted(run: Assert) -> String {
    assert_eq!((run.get_output().status.signal(), &*stdout(&run)), (Some(2), ""), "{}", stderr(&run));
    stderr(&run)
}

fn mock_llc(folder: &TempDir, script: &str) {
    let path = file(folder, "llc", format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
}

fn names_in(folder: impl AsRef<Path>) -> Vec<String> {
    let mut names = Vec::from_iter(
        std::fs::read_dir(folder).unwrap().map(|it| it.unwrap().file_name().into_string().unwrap()),
    );
    names.sort();
    names
}

fn sample(name: &str) -> Vec<u8> {
    std::fs::read(common::root().join("fuzz/tests/__fuzz__").join(name)).unwrap()
}

/// A log whose shader reads a register that it has overwritten.
fn faulty_log() -> String {
    String::from_utf8(sample("parse_aco/corpus/half-loop.aco")).unwrap().replace("%8:v[1]", "%8:v[0]")
}

#[test]
fn input_past_a_limit_is_refused_under_a_memory_cap() {
    let folder = TempDir::new().unwrap();
    std::fs::File::create(folder.path().join("huge")).unwrap().set_len(3 << 30).unwrap();
    file(&folder, "nested.wave", START.to_owned() + &"if %c {".repeat(100_000));
    file(&folder, "wide.wave", "output out[1000000]");
    file(&folder, "nested.s", format!("s_mov_b32 s0, {}1", "-(".repeat(100_000)));
    file(&folder, "padded.s", ".byte 1\n.p2align 16\n".repeat(100_000));
    file(&folder, "numbered.mir", "---\nname: k\nbody: |\n  bb.0:\n    %4000000000:vgpr_32 = IMPLICIT_DEF\n");
    file(&folder, "k.hsaco", sample("parse_code_object/corpus/if-else.hsaco"));
    for (command, status, cause) in [
        ("verify huge", 2, "at most 2 GiB"),
        ("check huge", 2, "at most 2 GiB"),
        ("verify nested.wave", 2, "at most 200 deep"),
        ("verify wide.wave", 2, "65536"),
        ("asm nested.s --target gfx1100 -o out", 2, "nested too deeply"),
        ("asm padded.s --target gfx1100 -o out", 2, "at most 256 MiB"),
        ("alloc numbered.mir --target gfx1100 -o out", 2, "must be below 8388608"),
        ("run k.hsaco --grid 1 --group 1 --arg u32[4000000000]", 2, "at most 1073741824 bytes"),
        ("run k.hsaco --grid 1 --group 1 --arg u32[268435456]", 3, "more memory"),
        ("verify - </dev/zero", 3, "more memory"),
    ] {
        let said = says(shell(&folder, &format!("{MEMORY_CAP}; wavecheck {command}")), status, cause);
        assert!(said.len() < 10_000, "{command} quotes too much");
    }
    assert!(!folder.path().join("out").exists());
}

#[test]
fn a_load_across_thousands_of_different_tests_fits_a_memory_cap() {
    let folder = TempDir::new().unwrap();
    let case = |n| format!("s_cmp_eq_u32 s4, {n}\ns_cbranch_scc1 past{n}\nv_not_b32 v5, v5\npast{n}:\n");
    let cases = String::from_iter((0..4000).map(case));
    file(&folder, "k.s", format!("global_load_dword v1, v[2:3], off\n{cases}v_mov_b32 v7, v1\ns_endpgm\n"));
    says(shell(&folder, "ulimit -v 2000000; wavecheck hazards k.s --target gfx942 --jobs 1"), 1, "vmcnt");
}

#[test]
fn a_system_that_gives_no_thread_causes_no_panic() {
    let folder = TempDir::new().unwrap();
    file(&folder, "k.ll", IR);
    let without_threads =
        |words| shell(&folder, &format!("{MEMORY_CAP}; RUST_MIN_STACK=4000000000 wavecheck {words}"));
    says(without_threads("check k.ll --jobs 1"), 2, "cannot run llc");
    says(without_threads("fuzz --programs 1"), 2, "cannot run a thread");
    shell(&folder, "wavecheck compile example:collatz -o k.hsaco").success();
    without_threads("run k.hsaco --grid 2 --group 1 --arg u32[8] --jobs 2").success();
}

#[test]
fn the_deepest_nesting_and_long_chains_fit_a_small_stack() {
    let folder = TempDir::new().unwrap();
    let chain = |ty: &str, first: &str, link: &str| {
        let links = (0..20_000).map(|n| format!("%v{}: {ty} = {link} %v{n}, {first}\n", n + 1));
        format!("{START}%v0: {ty} = copy {first}\n{}", String::from_iter(links))
    };
    file(
        &folder,
        "ifs.wave",
        [START, &"if %c {\n".repeat(200), "store out[0], %x\n", &"}\n".repeat(200)].concat(),
    );
    file(
        &folder,
        "loops.wave",
        [START, &"loop {\n".repeat(199), "store out[0], %x\n", &"if %c { break }\nbreak }\n".repeat(199)]
            .concat(),
    );
    file(&folder, "sums.wave", chain("i32", "%x", "add") + "store out[0], %v20000");
    file(&folder, "masks.wave", chain("i1", "%c", "xor") + "if %v20000 { store out[0], %x }");
    // That is the size of a worker thread's.
    let capped = |command| {
        shell(&folder, &format!("ulimit -s 2048; {MEMORY_CAP}; wavecheck {command} --jobs 1")).success()
    };
    capped("verify ifs.wave loops.wave sums.wave masks.wave");
    let blocks = (1..50_000)
        .map(|n| format!("  bb.{n}:\n    %{n}:vgpr_32 = V_NOT_B32_e32 %{}, implicit $exec\n", n - 1));
    let head = "---\nname: k\nmachineFunctionInfo:\n  isEntryFunction: true\nbody: |\n  bb.0:\n    %0:vgpr_32 = V_MOV_B32_e32 0, implicit $exec\n";
    file(
        &folder,
        "before.mir",
        [head, &String::from_iter(blocks), "    S_ENDPGM 0, implicit %49999\n"].concat(),
    );
    capped("alloc before.mir --target gfx1100 -o after.mir");
    capped("check before.mir after.mir");
}

#[test]
fn a_kernel_that_never_ends_is_undecided() {
    let folder = TempDir::new().unwrap();
    file(&folder, "p.wave", START.to_owned() + "loop { if false { break } store out[0], %x continue }");
    shell(&folder, "wavecheck compile p.wave -o p.hsaco").success();
    says(shell(&folder, "wavecheck verify p.wave"), 3, "did not end");
    says(
        shell(&folder, "wavecheck run p.hsaco --grid 1 --group 1 --arg u32[4] --max-steps 100000"),
        3,
        "did not end within 100000",
    );
}

#[test]
fn cut_and_corrupt_files_end_with_a_status_and_a_reason() {
    let mir = "parse_mir/corpus/tuples.mir";
    let made = |command: &str, input| {
        wavecheck(command).write_stdin(input).assert().success().get_output().stdout.clone()
    };
    let zebin = || made("compile example:collatz --target xehp -o -", Vec::new());
    let object = || sample("parse_code_object/corpus/if-else.hsaco");
    let cases = [
        ("verify -".to_owned(), sample("parse_wave/corpus/nested-loops.wave")),
        ("alloc - -o - --target gfx1100".to_owned(), sample(mir)),
        (format!("check fuzz/tests/__fuzz__/{mir} -"), made("alloc - -o - --target gfx1100", sample(mir))),
        ("check -".to_owned(), sample("parse_aco/corpus/half-loop.aco")),
        ("asm - -o - --target gfx1100".to_owned(), sample("parse_assembly/corpus/collatz-gfx1100.s")),
        ("run - --grid 1 --group 1 --arg u32[64] --arg u32[64] --max-steps 1000".to_owned(), object()),
        ("disasm -".to_owned(), object()),
        ("hazards -".to_owned(), object()),
        ("run - --grid 16 --group 16 --arg u32[64] --max-steps 1000".to_owned(), zebin()),
        ("hazards -".to_owned(), zebin()),
        ("asm - -o - --target xehp --auto-deps".to_owned(), made("disasm -", zebin())),
    ];
    cases.par_iter().for_each(|(command, whole)| {
        let mut refused = 0;
        for seed in 0..40 {
            let (mut bytes, place) = (whole.clone(), |n| Palette::Noise.word(seed, n) as usize % whole.len());
            match seed % 2 {
                0 => bytes.truncate(place(0)),
                _ => (0..4).for_each(|n| bytes[place(n)] = whole[place(n + 4)]),
            }
            let run = wavecheck(command).write_stdin(bytes).assert();
            let (status, said) = (run.get_output().status.code(), stderr(&run));
            assert!(
                status == Some(0) || matches!(status, Some(1..=3)) && !said.is_empty(),
                "`{command}`, seed {seed}: {status:?} {said}"
            );
            refused += u32::from(status == Some(2));
        }
        assert!(refused > 0, "{command}");
    });
}

#[test]
fn a_full_disk_leaves_the_old_output_and_nothing_else() {
    let folder = TempDir::new().unwrap();
    let output = file(&folder, "out", "as it was");
    says(
        shell(&folder, &format!("{NO_ROOM}; wavecheck compile example:collatz -o out")),
        2,
        "cannot write out",
    );
    assert_eq!((common::text(output), names_in(&folder)), ("as it was".to_owned(), vec!["out".to_owned()]));
    for command in ["verify --example", "asm - -o - --target gfx1100 <<<s_endpgm", "completions bash"] {
        says(shell(&folder, &format!("wavecheck {command} >/dev/full")), 2, "No space left");
    }
}

#[test]
fn a_fault_is_told_whichever_output_fails() {
    let folder = TempDir::new().unwrap();
    file(&folder, "log", faulty_log());
    for failing in [">/dev/full", "--json >/dev/full", "--html /dev/full"] {
        let said = says(shell(&folder, &format!("wavecheck check log {failing}")), 1, "error[overwritten]");
        assert!(said.contains("No space left"), "{said}");
    }
    shell(&folder, "wavecheck check log &>/dev/full").code(1);
    mock_llc(&folder, "kill -SEGV $$");
    let fuzz = "wavecheck fuzz --backend llc --llc ./llc --programs 1";
    assert!(
        says(shell(&folder, &format!("{NO_ROOM}; {fuzz}")), 1, "This is the finding")
            .contains("# replay: wavecheck verify")
    );
    assert_eq!(names_in(folder.path().join("findings")), [""; 0]);
}

#[test]
fn a_closed_pipe_changes_no_verdict_and_is_passed_over_in_silence() {
    let folder = TempDir::new().unwrap();
    file(&folder, "log", faulty_log());
    let with_closed_pipe = |words| shell(&folder, &format!("exec 3> >(:); wait $!; wavecheck {words} >&3"));
    with_closed_pipe("verify --example").code(0).stderr("");
    with_closed_pipe("compile example:collatz --emit asm").code(2).stderr("");
    says(with_closed_pipe("check log"), 1, "error[overwritten]");
}

#[test]
fn an_llc_that_crashes_or_hangs_is_undecided_in_a_check_and_a_finding_in_a_campaign() {
    for (script, seconds, cause, code) in [
        ("echo oh >&2; kill -SEGV $$", 600, "crashed", "crash-"),
        ("exec sleep 600", 1, "did not finish within 1s", "hang-"),
    ] {
        let folder = TempDir::new().unwrap();
        file(&folder, "k.ll", IR);
        mock_llc(&folder, script);
        for command in ["check --save-mir saved", "verify"] {
            says(
                shell(&folder, &format!("wavecheck {command} k.ll --llc ./llc --tool-timeout {seconds}")),
                3,
                cause,
            );
        }
        assert_eq!(names_in(&folder), ["k.ll", "llc"]);
        shell(
            &folder,
            &format!("wavecheck fuzz --backend llc --llc ./llc --programs 1 --patience {seconds}"),
        )
        .code(1);
        let findings = names_in(folder.path().join("findings"));
        assert!(matches!(&findings[..], [only] if only.starts_with(code)), "{findings:?}");
    }
}

#[test]
fn an_interrupted_campaign_keeps_all_that_it_has_seen() {
    let folder = TempDir::new().unwrap();
    // Ctrl-C comes once both findings are saved, and so before either is reduced.
    mock_llc(&folder, "[ $(ls findings | grep -c unreduced) = 2 ] && kill -INT $PPID; kill -SEGV $$");
    let run =
        shell(&folder, "wavecheck fuzz --backend llc --llc ./llc --programs 2 --jobs 1 --target gfx1100");
    assert_eq!(run.get_output().status.signal(), Some(2), "{}", stdout(&run));
    let findings = names_in(folder.path().join("findings"));
    assert_eq!(findings.len(), 2, "{findings:?}");
    for name in findings {
        shell(&folder, &format!("wavecheck compile findings/{name} --emit program")).success();
    }
}

#[test]
fn an_interrupted_verify_tells_the_faults_so_far() {
    let folder = TempDir::new().unwrap();
    for name in ["first.wave", "second.wave"] {
        file(&folder, name, START.to_owned() + "store out[0], %x");
    }
    file(&folder, "third.wave", "output out[16]\nstore out[0], 123456789");
    mock_llc(&folder, &format!("if grep -q 123456789; then {INTERRUPT}; fi; kill -SEGV $$"));
    for flags in ["", "--json"] {
        let words = "verify second.wave first.wave third.wave --jobs 1 --backend llc --llc ./llc";
        let said = interrupted(shell(&folder, &format!("wavecheck {words} {flags}")));
        assert_eq!(said.matches("error[crash]").count(), 2, "{said}");
        assert!(said.contains("in first.wave") && said.contains("in second.wave"), "{said}");
    }
}

#[test]
fn a_wrong_allocation_is_told_whatever_becomes_of_llc_afterwards() {
    let folder = TempDir::new().unwrap();
    file(&folder, "k.ll", common::text("corpus/findings/spill-before-exec-restore.ll"));
    let check = |then: &str| {
        mock_llc(
            &folder,
            &format!("case \"$*\" in *stop-before=prologepilog*) {then};; esac; exec llc-19 \"$@\""),
        );
        shell(&folder, "wavecheck check k.ll --target gfx900 --llc ./llc")
    };
    assert!(says(check("kill -SEGV $$"), 1, "error[stale-lanes]").contains("crashed"));
    assert_eq!(interrupted(check(INTERRUPT)).matches("error[stale-lanes]").count(), 1);
}

#[test]
fn hazards_that_wait_for_the_json_outlive_an_interrupt_and_a_lack_of_memory() {
    let folder = TempDir::new().unwrap();
    file(&folder, "k.s", common::text("corpus/hazards/early-sum.s"));
    // The pipe opens for writing once the command has got to it.
    let line = "mkfifo next; (exec 3>next; kill -INT $$; while kill -0 $$; do sleep 0.05; done) &>/dev/null & \
                wavecheck hazards --target gfx1100 --json --jobs 1 k.s next";
    assert!(interrupted(shell(&folder, line)).contains("v1 is read too early"));
    let starved = shell(
        &folder,
        &format!("{MEMORY_CAP}; wavecheck hazards --target gfx1100 --json --jobs 1 k.s - </dev/zero"),
    );
    assert!(says(starved, 1, "v1 is read too early").contains("more memory"));
}

#[test]
fn an_interrupted_reduction_leaves_its_smallest_case() {
    let folder = TempDir::new().unwrap();
    let stores = (0..4).map(|word| format!("store out[{word}], %x\n"));
    file(&folder, "p.wave", START.to_owned() + &String::from_iter(stores));
    // Every build crashes, so every candidate is taken.
    let reduce = |output: &str, is_time: &str| {
        mock_llc(&folder, &format!("if {is_time}; then {INTERRUPT}; fi; kill -SEGV $$"));
        interrupted(shell(&folder, &format!("wavecheck reduce p.wave --backend llc --llc ./llc -o {output}")))
    };
    let has_shrunk = "echo >>calls; [ -f small.wave ] && ! grep -q 'out.3' small.wave";
    assert_eq!(reduce("small.wave", has_shrunk), "");
    assert_eq!(names_in(&folder), ["calls", "llc", "p.wave", "small.wave"]);
    shell(&folder, "wavecheck compile small.wave --emit program").success();
    let saved = common::text(folder.path().join("small.wave"));
    assert!(saved.starts_with("# replay: wavecheck verify") && !saved.contains("out[3]"), "{saved}");
    // At the same call of llc, a pipe's case is the same.
    let said = reduce("-", "echo >>again; cmp -s calls again");
    assert!(said.ends_with(&(saved.replace("small.wave", "-").trim_end().to_owned() + "\n")), "{said}");
}
