//! When a campaign passes, and what its findings hold.

use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use super::{Folder, common};

#[test]
fn llcs_flags_choose_the_gpu_and_the_wave_size() {
    let folder = Folder::with(&[]);
    for flags in ["-mcpu=gfx942", "-mattr=+wavefrontsize32"] {
        folder.says(
            &format!("fuzz --backend llc --programs 3 --jobs 1 -- {flags}"),
            0,
            "0 faults, 0 undecided",
        );
    }
}

#[test]
fn a_campaign_in_which_most_cases_are_undecided_is_no_pass() {
    let script = "case \"$*\" in *gfx900*-filetype*|*gfx906*-filetype*) echo 'ran out of registers' >&2; exit 1 ;; esac
                  exec llc-22 \"$@\"";
    let folder = Folder::with(&[]).with_llc(script);
    let campaign =
        |targets: &str| format!("fuzz --backend llc --llc ./llc --programs 3 --jobs 1 --target {targets}");
    folder.says(&campaign("gfx900,gfx906,gfx942"), 3, "too few cases reached a verdict");
    folder.says(&campaign("gfx900,gfx90a,gfx942"), 0, "1 undecided");
    folder.says("fuzz --programs 0", 3, "too few cases");
    folder.says("fuzz --backend llc --programs 1 -- -enable-new-pm -mcpu=gfx942", 3, "emits no code");
}

#[test]
fn a_suspended_campaign_reports_no_hang() {
    let folder = Folder::with(&[]);
    let mut command = Command::new(env!("CARGO_BIN_EXE_wavecheck"));
    command.args("fuzz --json --seconds 2 --patience 3 --jobs 1".split(' ')).current_dir(&folder.0);
    let campaign = command.stdout(Stdio::piped()).spawn().unwrap();
    let send = |signal: &str| {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -{signal} {}", campaign.id())])
                .status()
                .unwrap()
                .success()
        );
    };
    // The folder is made just before the first case.
    while !folder.has("findings") {
        sleep(Duration::from_millis(10));
    }
    sleep(Duration::from_millis(200));
    send("STOP");
    sleep(Duration::from_secs(4));
    send("CONT");
    let totals: serde_json::Value =
        serde_json::from_slice(&campaign.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(totals["status"], "holds", "{totals}");
}

#[test]
fn no_name_or_message_breaks_a_finding_or_its_replay() {
    let folder = Folder::with(&[]).with_llc(r"printf 'one\rstore\033[2J\302\205\n' >&2; kill -SEGV $$");
    let out = "-two\nlines\r 'and\x1b";
    let mut fuzz = common::wavecheck("fuzz --backend llc --llc ./llc --programs 1 --target gfx900");
    fuzz.arg(format!("--out={out}")).current_dir(&folder.0).assert().code(1);
    let text = common::text(&common::files(folder.0.path().join(out), "wave")[0]);
    assert!(text.contains("one␍store") && !text.contains(|c: char| c.is_control() && c != '\n'), "{text:?}");
    let replay = text.lines().next().unwrap().strip_prefix("# replay: wavecheck").unwrap();
    let mut shell = assert_cmd::Command::new("bash");
    shell.args(["-c", &format!("\"$0\"{replay}"), env!("CARGO_BIN_EXE_wavecheck")]).current_dir(&folder.0);
    assert!(common::stderr(&shell.assert().code(1)).contains("error[crash]"));
}
