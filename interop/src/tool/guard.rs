//! Child processes and temporary folders that end with this process, however that ends.
//!
//! No code of ours runs after `SIGKILL`. So each of them has a guard: a shell in a process group of its own, which
//! reads a pipe from us and cleans up when that closes. Closing the pipe is also how we clean up ourselves.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use rustix::process::{Pid, Signal, kill_process_group};

/// A guard keeps our standard error open, so whoever reads that to its end finds nothing left behind.
const PREAMBLE: &str = "trap '' HUP INT TERM TSTP; exec 3>&2 2>/dev/null";

/// It is told the program's id, and then whether the program has been waited for, after which the id means nothing.
/// The group has the descendants whose parents are gone, and Linux lists those that left the group, as `timeout` does.
const END_PROCESSES: &str = r#"
    end() {
        kill -STOP "$1"
        for list in /proc/"$1"/task/*/children; do
            children=; read -r children <"$list"
            for child in $children; do end "$child"; done
        done
        kill -KILL "$1"
    }
    read -r program && ! read -r waited && end "$program"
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
    fn start(duty: Duty, script: &str, folder: Option<&Path>) -> io::Result<Guard> {
        BEFORE_EACH.get().into_iter().for_each(|prepare| prepare());
        let mut command = Command::new("/bin/sh");
        command.args(["-c", &format!("{PREAMBLE}; {script}"), "wavecheck-guard"]).args(folder);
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
        Guard::start(Duty::Processes, END_PROCESSES, None).map(ProcessGroup)
    }

    pub(super) fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let child = command.process_group(self.0.id as i32).spawn()?;
        self.0.tell(&format!("{}\n", child.id()));
        Ok(child)
    }

    /// For when the program has been waited for.
    pub(super) fn finish(self) {
        self.0.tell("\n");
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
        let _guard = Guard::start(Duty::Folder, REMOVE_FOLDER, Some(folder.path()))?;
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
