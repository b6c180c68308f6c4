//! A signal ends the program, but leaves no file half written, no finding untold and no child behind.
//!
//! Commands print their results in the order of their input, whatever the threads do, and so only once all
//! are in. Until then they [`hold`] each finding here, and an early end prints those to standard error.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, Once, PoisonError, mpsc};
use std::thread;
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGTSTP};
use signal_hook::iterator::Signals;
use signal_hook::{flag, low_level};
use wavecheck_driver::report::{OnFault, Report, printable_lines};
use wavecheck_interop::tool;

/// `timeout` sends its signal twice, to the process and to its group. A repeat as soon as this is the same request.
const ECHO: Duration = Duration::from_millis(10);

/// The last signal that asked for the end, or zero. Its handler sets this, so no thread can miss it.
static PENDING: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
static ENDS_AT_ONCE: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
/// Each text under its subject. The program does not end while somebody has the lock.
static FINDINGS: Mutex<Findings> = Mutex::new(BTreeMap::new());

type Findings = BTreeMap<String, String>;

fn findings() -> MutexGuard<'static, Findings> {
    FINDINGS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// From here on a thread acts on signals. Until there is something to lose they keep their usual effect, which costs nothing.
pub(super) fn watch() {
    static STARTED: Once = Once::new();
    // On a system that gives no thread, the work is still worth doing.
    STARTED.call_once(|| drop(start_watching()));
}

fn start_watching() -> io::Result<()> {
    let (sender, receiver) = mpsc::channel::<Signals>();
    // A handler cannot be taken back, so none is installed until the thread is there.
    thread::Builder::new().spawn(move || {
        for signal in receiver.recv().iter_mut().flat_map(Signals::forever) {
            match signal {
                SIGTSTP => tool::suspend_all(|| drop(low_level::emulate_default_handler(SIGTSTP))),
                _ => obey(),
            }
        }
    })?;
    let signals = Signals::new::<_, c_int>([])?;
    for signal in [SIGHUP, SIGINT, SIGTERM, SIGTSTP].into_iter().filter(|&signal| !is_ignored(signal)) {
        if signal != SIGTSTP {
            flag::register_usize(signal, PENDING.clone(), signal as usize)?;
            flag::register_conditional_default(signal, ENDS_AT_ONCE.clone())?;
        }
        signals.add_signal(signal)?;
    }
    sender.send(signals).map_err(io::Error::other)
}

/// As `nohup` has it for `SIGHUP`, and a shell for the Ctrl-C of its background jobs.
#[expect(unsafe_code)]
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills that in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Ends the program if a signal has asked for that.
pub(super) fn obey() {
    let signal = PENDING.load(SeqCst);
    if signal == 0 {
        return;
    }
    let findings = findings();
    tool::end_all();
    if !findings.is_empty() {
        thread::sleep(ECHO);
        // Standard error may be a pipe that nobody reads, so a second signal must not wait for it.
        ENDS_AT_ONCE.store(true, SeqCst);
        tell(&findings);
    }
    let _ = low_level::emulate_default_handler(signal as c_int);
}

/// Returns whether there were any. This allocates nothing.
fn tell(findings: &Findings) -> bool {
    let mut stream = io::stderr();
    for (index, text) in findings.values().enumerate() {
        let heading = if index == 0 { "cut short, with this found so far:\n" } else { "" };
        let _ = writeln!(stream, "{heading}{}", text.trim_end());
    }
    !findings.is_empty()
}

/// A request to end that comes during `work` takes effect after it.
pub(super) fn deferred(work: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    watch();
    let findings = findings();
    let result = work();
    drop(findings);
    obey();
    result
}

/// Has `text` printed if the program is cut short. It replaces any earlier text on the same subject.
pub(super) fn hold(subject: &str, text: String) {
    watch();
    findings().insert(subject.to_owned(), printable_lines(&text));
    obey();
}

/// Holds each fault that it is told of.
pub(super) fn hold_faults() -> OnFault<'static> {
    OnFault(Some(&|report: &Report| hold(&report.rendered, report.rendered.clone())))
}

/// For a finding that has been printed or saved.
pub(super) fn release(subject: &str) {
    findings().remove(subject);
    obey();
}

/// For an end that no signal brings. Returns whether there were any findings, and allocates nothing.
pub(super) fn tell_findings() -> bool {
    // The caller may be the very thread that has the lock.
    FINDINGS.try_lock().is_ok_and(|findings| tell(&findings))
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::process::Command;

    use super::*;

    /// The test runs itself again, as the process that is interrupted.
    #[test]
    fn an_interrupt_waits_for_the_work_and_no_longer() {
        const FOLDER: &str = "WAVECHECK_TEST_FOLDER";
        if let Some(folder) = std::env::var_os(FOLDER) {
            let touch = |name| std::fs::write(std::path::Path::new(&folder).join(name), "");
            deferred(|| low_level::raise(SIGTERM).and_then(|()| touch("during"))).unwrap();
            return touch("after").unwrap();
        }
        let (folder, mut own) =
            (tempfile::tempdir().unwrap(), Command::new(std::env::current_exe().unwrap()));
        let ended = own.arg("an_interrupt_waits").env(FOLDER, folder.path()).output().unwrap();
        assert_eq!(ended.status.signal(), Some(SIGTERM));
        assert_eq!(["during", "after"].map(|name| folder.path().join(name).exists()), [true, false]);
    }
}
