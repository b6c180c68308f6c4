//! Child processes and temporary folders that end with this process, however that ends.
//!
//! No code of ours runs after `SIGKILL`. So each of them has a guard: a shell in a process group of its own, which
//! reads a pipe from us and cleans up when that closes. Closing the pipe is also how we clean up ourselves.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use rustix::process::{Pid, Signal, kill_process_group};

/// A guard keeps our standard error open, so whoever reads that to its end finds nothing left behind.
const PREAMBLE: &str = "trap '' HUP INT TERM TSTP; exec 3>&2 2>/dev/null";

/// With the guard's id after it, a variable that marks the program and all that it starts.
const MARK: &str = "WAVECHECK_GUARD_";

/// It is told if the program has ended by itself. If not, descendants may have left the group, as `timeout` does, and lost
/// their parents too. Linux still shows their mark, and one may start another while the first are ended.
const END_PROCESSES: &str = r#"
    read -r finished || for round in 1 2 3 4 5; do
        marked=$(command -p grep -lzx "$1$$=" /proc/[0-9]*/environ)
        [ -n "$marked" ] || break
        for file in $marked; do file=${file#/proc/}; kill -KILL "${file%/environ}"; done
    done
    kill -KILL 0"#;

/// A program that is being ended by another guard may add a file meanwhile.
const REMOVE_FOLDER: &str =
    r#"read -r nothing; command -p rm -rf -- "$1" || { command -p sleep 1; command -p rm -rf -- "$1"; }"#;

/// Processes go first, since they may be writing to a folder.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Duty {
    Processes,
    Folder,
}

fn shells() -> MutexGuard<'static, BTreeMap<(Duty, u32), Child>> {
    static SHELLS: Mutex<BTreeMap<(Duty, u32), Child>> = Mutex::new(BTreeMap::new());
    SHELLS.lock().unwrap_or_else(PoisonError::into_inner)
}

static BEFORE_EACH: OnceLock<fn()> = OnceLock::new();

/// Has `prepare` called before any program is started or folder made: to handle signals only from then on, say.
pub fn before_each_start(prepare: fn()) {
    BEFORE_EACH.get_or_init(|| prepare);
}

struct Guard {
    duty: Duty,
    id: u32,
}

impl Guard {
    fn start(duty: Duty, script: &str, argument: impl AsRef<OsStr>) -> io::Result<Guard> {
        BEFORE_EACH.get().into_iter().for_each(|prepare| prepare());
        let mut command = Command::new("/bin/sh");
        command.args(["-c", &format!("{PREAMBLE}; {script}"), "wavecheck-guard"]).arg(argument);
        let shell = command.stdin(Stdio::piped()).stdout(Stdio::null()).process_group(0).spawn()?;
        let id = shell.id();
        shells().insert((duty, id), shell);
        Ok(Guard { duty, id })
    }

    fn tell(&self, line: &str) {
        if let Some(pipe) = shells().get_mut(&(self.duty, self.id)).and_then(|shell| shell.stdin.as_mut()) {
            // This fails only if somebody has killed the guard, and the work can go on without it.
            let _ = pipe.write_all(line.as_bytes());
        }
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        let shell = shells().remove(&(self.duty, self.id));
        shell.into_iter().for_each(dismiss);
    }
}

/// `wait` closes the pipe first.
fn dismiss(mut shell: Child) {
    let _ = shell.wait();
}

/// A program and all its descendants, which are killed when this is dropped.
pub(super) struct ProcessGroup(Guard);

impl ProcessGroup {
    pub(super) fn new() -> io::Result<ProcessGroup> {
        Guard::start(Duty::Processes, END_PROCESSES, MARK).map(ProcessGroup)
    }

    pub(super) fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        command.process_group(self.0.id as i32).env(format!("{MARK}{}", self.0.id), "").spawn()
    }

    /// For when the program has been waited for.
    pub(super) fn finish(self) {
        self.0.tell("\n");
    }
}

/// A program that keeps our terminal and our process group, and all its descendants. On Linux those that are left
/// are killed when this is dropped.
pub struct Descendants {
    _guard: Guard,
}

impl Descendants {
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Descendants)> {
        let guard = Guard::start(Duty::Processes, END_PROCESSES, MARK)?;
        Ok((command.env(format!("{MARK}{}", guard.id), "").spawn()?, Descendants { _guard: guard }))
    }
}

/// A new folder, which is removed when this is dropped or the process ends.
pub struct TemporaryFolder {
    path: PathBuf,
    _guard: Guard,
}

impl TemporaryFolder {
    pub fn new() -> io::Result<TemporaryFolder> {
        let folder = tempfile::Builder::new().prefix("wavecheck-").tempdir()?;
        let _guard = Guard::start(Duty::Folder, REMOVE_FOLDER, folder.path())?;
        Ok(TemporaryFolder { path: folder.keep(), _guard })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

/// Ends every outside program and removes every temporary folder, just before the process ends. A thread that was
/// using one then waits for ever, and so cannot take the end of its program for a crash.
pub fn end_all() {
    let mut shells = shells();
    std::mem::take(&mut *shells).into_values().for_each(dismiss);
    std::mem::forget(shells);
}

/// Suspends every outside program during `pause`. The terminal's Ctrl-Z does not reach their process groups.
pub fn suspend_all(pause: impl FnOnce()) {
    let shells = shells();
    let send = |signal| {
        for (_, shell) in shells.iter().filter(|((duty, _), _)| *duty == Duty::Processes) {
            // A group that has just ended needs no signal.
            let _ = kill_process_group(Pid::from_child(shell), signal);
        }
    };
    send(Signal::TSTP);
    pause();
    send(Signal::CONT);
}
