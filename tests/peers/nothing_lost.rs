//! No input is replaced, no process or folder is left behind, and what comes from files is printed as text.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use assert_cmd::assert::Assert;
use tempfile::TempDir;

use crate::common::{self, file, json, stderr, stdout, wavecheck};

const PROGRAM: &str = "corpus/programs/collatz.wave";
const IR: &str = "define amdgpu_kernel void @k() \"target-cpu\"=\"gfx1100\" {\n  ret void\n}\n";
/// Starts a child, a grandchild in a process group of its own, and an orphan. Each adds its id to `ids`.
const FAMILY: &str = "stay='echo $$ >>\"$IDS\"; exec sleep 600'
    sh -c \"$stay\" & timeout 600 sh -c \"$stay\" & (setsid sh -c \"$stay\" &); echo $$ >>\"$IDS\"; wait";

fn run(folder: &TempDir, words: &str) -> Assert {
    wavecheck(words).current_dir(folder.path()).assert()
}

#[test]
fn no_spelling_of_an_input_is_an_output() {
    let (folder, program) = (TempDir::new().unwrap(), common::text(PROGRAM));
    let input = file(&folder, "p.wave", &program);
    symlink("p.wave", folder.path().join("link.wave")).unwrap();
    symlink(".", folder.path().join("here")).unwrap();
    std::fs::hard_link(&input, folder.path().join("hard.wave")).unwrap();
    for output in ["p.wave", "./p.wave", "here/p.wave", "link.wave", "hard.wave", input.to_str().unwrap()] {
        for command in
            ["compile --emit program -o", "reduce -o", "verify --html", "check --html", "alloc -o", "asm -o"]
        {
            let said = stderr(&run(&folder, &format!("{command} {output} p.wave")).code(2));
            assert!(said.contains("would replace the input p.wave"), "{command} {output}: {said}");
        }
    }
    let mut redirected = Command::new(env!("CARGO_BIN_EXE_wavecheck"));
    redirected
        .args(["compile", "-", "--emit=program", "-o"])
        .arg(&input)
        .stdin(std::fs::File::open(&input).unwrap());
    assert_eq!(redirected.output().unwrap().status.code(), Some(2));
    assert_eq!(common::text(input), program);
}

#[test]
fn an_input_that_is_read_late_is_no_output_either() {
    let folder = TempDir::new().unwrap();
    let included = file(&folder, "k.mac", "s_nop 0\n");
    file(&folder, "k.s", ".include \"k.mac\"\n");
    let said = stderr(&run(&folder, "asm k.s --target gfx900 -o k.mac").code(2));
    assert!(said.contains("would replace the input"), "{said}");
    assert_eq!(common::text(included), "s_nop 0\n");

    let source = "kernel void k(global int* out, int n) { *out = n; }";
    file(&folder, "k.hsaco", common::build_opencl("gfx900", source, &[]));
    let launch = "run k.hsaco --grid 1 --group 1 --arg i32[1] --save 0=gold.npy";
    run(&folder, &format!("{launch} --arg i32=1")).success();
    for expected in ["gold.npy", "0=gold.npy"] {
        let said = stderr(&run(&folder, &format!("{launch} --arg i32=2 --expect {expected}")).failure());
        assert!(said.contains("would replace the input"), "{said}");
    }
}

#[test]
fn a_forgotten_output_name_destroys_no_source() {
    let (folder, program) = (TempDir::new().unwrap(), common::text(PROGRAM));
    for name in ["a.wave", "b.wave", "a.log"] {
        file(&folder, name, &program);
    }
    symlink("a.wave", folder.path().join("link")).unwrap();
    for command in ["verify --html a.wave", "verify --html a.log", "compile -o a.wave", "compile -o link"] {
        let said = stderr(&run(&folder, &format!("{command} b.wave")).code(2).stdout(""));
        assert!(said.contains("a file of another kind"), "{said}");
    }
    assert_eq!(["a.wave", "a.log"].map(|name| common::text(folder.path().join(name))), [&*program; 2]);
    for command in [
        "verify --html page",
        "compile -o k.hsaco",
        "compile --emit asm -o k.s",
        "compile --emit program -o a.wave",
    ] {
        for _ in 0..2 {
            run(&folder, &format!("{command} b.wave")).success();
        }
    }
    assert!(stderr(&run(&folder, "alloc b.wave -o both --html ./both").code(2)).contains("two outputs"));
}

#[test]
fn a_name_that_a_command_makes_up_replaces_no_input_either() {
    let folder = TempDir::new().unwrap();
    let input = file(&folder, "k.ll", IR);
    run(&folder, "check k.ll --save-mir saved").success();
    for saved in common::files(folder.path().join("saved"), "mir") {
        std::fs::remove_file(&saved).and_then(|()| symlink(&input, &saved)).unwrap();
    }
    assert!(stderr(&run(&folder, "check k.ll --save-mir saved").code(2)).contains("would replace the input"));
    assert_eq!(common::text(input), IR);
}

/// wavecheck, waiting for a mock of ocloc. That is run with a temporary folder.
struct Running {
    child: Child,
    folder: TempDir,
}

impl Running {
    /// `launcher` is a command that runs the rest of its line.
    fn start(launcher: &str, mock: &str, flags: &str) -> Running {
        let folder = TempDir::new().unwrap();
        let ocloc = file(&folder, "ocloc", format!("#!/bin/sh\n{mock}\n"));
        std::fs::set_permissions(ocloc, std::fs::Permissions::from_mode(0o755)).unwrap();
        std::fs::create_dir(folder.path().join("tmp")).unwrap();
        // A test that runs in the background inherits some signals as ignored.
        let mut command = Command::new("env");
        command
            .arg("--default-signal")
            .args(launcher.split_whitespace())
            .arg(env!("CARGO_BIN_EXE_wavecheck"));
        command.args(
            "verify --example --backend ocloc --target xehp".split(' ').chain(flags.split_whitespace()),
        );
        command.env("PATH", format!("{}:{}", folder.path().display(), std::env::var("PATH").unwrap()));
        command.env("TMPDIR", folder.path().join("tmp")).env("IDS", folder.path().join("ids"));
        Running { child: command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap(), folder }
    }

    /// Waits until the mock has listed so many processes.
    fn ids(&self, count: usize) -> Vec<String> {
        let ids = || std::fs::read_to_string(self.folder.path().join("ids")).unwrap_or_default();
        wait_until("the mock has started", || ids().lines().count() >= count);
        ids().lines().map(String::from).collect()
    }

    fn send(&self, signal: &str) {
        assert_cmd::Command::new("sh")
            .args(["-c", &format!("kill -{signal} {}", self.child.id())])
            .assert()
            .success();
    }
}

#[track_caller]
fn wait_until(what: &str, holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(30), "it is still not so that {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// The letter of Linux's, such as `T` for stopped. A process that is gone counts as a zombie.
fn state(id: &str) -> char {
    let stat = std::fs::read_to_string(format!("/proc/{id}/stat")).unwrap_or_default();
    stat.rsplit_once(") ").and_then(|(_, rest)| rest.chars().next()).unwrap_or('Z')
}

fn is_empty(folder: &Path) -> bool {
    folder.read_dir().unwrap().next().is_none()
}

#[test]
fn processes_and_temporary_folders_end_with_the_command() {
    for (signal, number) in [("HUP", 1), ("INT", 2), ("KILL", 9), ("TERM", 15)] {
        let mut running = Running::start("", FAMILY, "");
        let (ids, temporary) = (running.ids(4), running.folder.path().join("tmp"));
        assert!(!is_empty(&temporary));
        running.send(signal);
        assert_eq!(running.child.wait().unwrap().signal(), Some(number));
        assert!(signal == "KILL" || is_empty(&temporary), "SIG{signal} has left a folder");
        wait_until("all is gone", || is_empty(&temporary) && ids.iter().all(|id| state(id) == 'Z'));
    }
}

#[test]
fn a_timeout_ends_every_descendant() {
    let running = Running::start("", FAMILY, "--tool-timeout 2");
    let ids = running.ids(4);
    let said = running.child.wait_with_output().unwrap().stderr;
    assert!(String::from_utf8_lossy(&said).contains("did not finish"));
    wait_until("all have ended", || ids.iter().all(|id| state(id) == 'Z'));
}

#[test]
fn a_signal_that_is_ignored_stays_so() {
    let mut running = Running::start("env --ignore-signal=HUP", FAMILY, "");
    running.ids(4);
    running.send("HUP");
    std::thread::sleep(Duration::from_millis(200));
    running.send("TERM");
    assert_eq!(running.child.wait().unwrap().signal(), Some(15));
}

#[test]
fn time_spent_suspended_is_no_hang() {
    let mock =
        "echo $$ >>\"$IDS\"; until [ -e \"$IDS.go\" ]; do sleep 0.05; done; echo 'the mock is done'; exit 1";
    for signal in ["STOP", "TSTP"] {
        let running = Running::start("", mock, "--tool-timeout 2");
        let mock = running.ids(1).remove(0);
        running.send(signal);
        // The mock may be waiting for a `sleep` that was stopped as it started.
        wait_until("Ctrl-Z has stopped the mock too", || signal == "STOP" || "TD".contains(state(&mock)));
        std::thread::sleep(Duration::from_secs(3));
        running.send("CONT");
        std::thread::sleep(Duration::from_millis(200));
        file(&running.folder, "ids.go", "");
        let said = String::from_utf8(running.child.wait_with_output().unwrap().stderr).unwrap();
        assert!(said.contains("the mock is done"), "SIG{signal}: {said}");
    }
}

#[track_caller]
fn assert_is_text(run: &Assert) {
    for text in [stdout(run), stderr(run)] {
        assert!(!text.contains(['\x1b', '\r', '\u{9b}', '\u{202e}']), "{text:?}");
        assert!(!text.lines().any(|line| line.trim_start().starts_with("forged")), "{text}");
    }
}

#[test]
fn names_from_files_and_of_files_stay_text() {
    const NAME: &str = "k\x1b[2J\r\u{9b}\u{202e}\nforged";
    let folder = TempDir::new().unwrap();
    let escaped = String::from_iter(NAME.bytes().map(|byte| format!("\\{byte:02x}")));
    let ir = IR.replace("@k", &format!("@\"{escaped}\""));
    let llc = wavecheck_interop::tool::Tool::llvm("llc").args([
        "-mtriple=amdgcn-amd-amdhsa",
        "-mcpu=gfx1100",
        "-filetype=obj",
    ]);
    let object = file(&folder, &format!("{NAME}.o"), llc.run(&*ir).unwrap().stdout);
    let wrong = file(&folder, &format!("{NAME}.s"), "s_nope \x1b[2J \u{9b} \u{202e}\n");
    let (ir, missing) = (file(&folder, &format!("{NAME}.ll"), ir), folder.path().join(NAME));
    let mut said = String::new();
    for command in ["hazards", "disasm", "run --grid 1 --group 1 -k other", "asm -o -", "verify", "check"] {
        for path in [&object, &wrong, &ir, &missing] {
            let run = wavecheck(command)
                .args(["--target", "gfx1100"])
                .arg(path)
                .timeout(Duration::from_secs(60))
                .assert();
            assert!(run.get_output().status.code().is_some(), "{command} hangs");
            assert_is_text(&run);
            said += &stderr(&run);
        }
    }
    assert!(said.contains("the kernels are: k␛[2J␍\\u009b\\u202e␊forged"), "{said}");
    assert_is_text(&wavecheck("diff").args([&object, &object]).assert());
    let as_json = wavecheck("hazards --json").arg(&object).assert().success();
    assert_is_text(&as_json);
    assert_eq!(json(&as_json)["files"][0]["file"].as_str(), object.to_str());
}
