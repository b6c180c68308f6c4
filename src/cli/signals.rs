//! Ctrl-C ends the program at once, unless that would leave a file half written or a finding untold.
//!
//! Commands print their results in the order of their input, whatever the threads do, and so only once all
//! are in. Until then they [`hold`] each finding here, and an early end prints those to standard error.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};
use wavecheck::report::{OnFault, Report};

/// A handler may only set a flag. While there are findings, a thread looks at that this often.
const WATCH_PERIOD: Duration = Duration::from_millis(10);

static STATE: Mutex<State> =
    Mutex::new(State { handlers: None, is_watched: false, findings: BTreeMap::new() });

struct State {
    handlers: Option<Handlers>,
    is_watched: bool,
    /// Each text under its subject.
    findings: BTreeMap<String, String>,
}

struct Handlers {
    ends_at_once: Arc<AtomicBool>,
    /// The last signal that came, or zero.
    pending: Arc<AtomicUsize>,
}

impl Handlers {
    fn install() -> io::Result<Handlers> {
        let handlers = Handlers { ends_at_once: Arc::new(true.into()), pending: Arc::default() };
        for signal in [SIGINT, SIGTERM] {
            flag::register_usize(signal, handlers.pending.clone(), signal as usize)?;
            flag::register_conditional_default(signal, handlers.ends_at_once.clone())?;
        }
        Ok(handlers)
    }
}

impl State {
    fn lock() -> MutexGuard<'static, State> {
        STATE.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// From here on a signal waits for [`State::obey`].
    fn put_off(&mut self) -> io::Result<()> {
        let installed = self.handlers.take().map_or_else(Handlers::install, Ok)?;
        self.handlers.insert(installed).ends_at_once.store(false, SeqCst);
        Ok(())
    }

    /// Ends the program if a signal has come.
    fn obey(&self) {
        let Some(Handlers { ends_at_once, pending }) = &self.handlers else { return };
        ends_at_once.store(self.findings.is_empty() || !self.is_watched, SeqCst);
        let signal = pending.load(SeqCst);
        if signal != 0 {
            // Standard error may be a pipe that nobody reads, so a second signal must not wait for it.
            ends_at_once.store(true, SeqCst);
            self.tell_findings();
            let _ = low_level::emulate_default_handler(signal as i32);
        }
    }

    /// Returns whether there were any. This allocates nothing.
    fn tell_findings(&self) -> bool {
        let mut stream = io::stderr();
        for (index, text) in self.findings.values().enumerate() {
            let heading = if index == 0 { "cut short, with this found so far:\n" } else { "" };
            let _ = writeln!(stream, "{heading}{}", text.trim_end());
        }
        !self.findings.is_empty()
    }
}

/// A request to end that comes during `work` takes effect after it.
pub(super) fn deferred(work: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let mut state = State::lock();
    state.put_off()?;
    let result = work();
    state.obey();
    result
}

/// Has `text` printed if the program is cut short. It replaces any earlier text on the same subject.
pub(super) fn hold(subject: &str, text: String) {
    let mut state = State::lock();
    state.findings.insert(subject.to_owned(), text);
    // On a system that gives no handler or no thread, the work is still worth finishing.
    if state.put_off().is_ok() && !state.is_watched {
        state.is_watched = thread::Builder::new().spawn(watch).is_ok();
    }
    state.obey();
}

/// Holds each fault that it is told of.
pub(super) fn hold_faults() -> OnFault<'static> {
    OnFault(Some(&|report: &Report| hold(&report.rendered, report.rendered.clone())))
}

/// For a finding that has been printed or saved.
pub(super) fn release(subject: &str) {
    let mut state = State::lock();
    state.findings.remove(subject);
    state.obey();
}

/// Ends the program if a signal has come that was put off.
pub(super) fn obey() {
    State::lock().obey();
}

/// For an end that no signal brings. Returns whether there were any findings, and allocates nothing.
pub(super) fn tell_findings() -> bool {
    // The caller may be the very thread that has the lock.
    STATE.try_lock().is_ok_and(|state| state.tell_findings())
}

fn watch() {
    loop {
        thread::sleep(WATCH_PERIOD);
        obey();
    }
}

#[cfg(all(test, unix))]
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
            deferred(|| low_level::raise(SIGINT).and_then(|()| touch("during"))).unwrap();
            return touch("after").unwrap();
        }
        let (folder, mut own) =
            (tempfile::tempdir().unwrap(), Command::new(std::env::current_exe().unwrap()));
        let ended = own.arg("an_interrupt_waits").env(FOLDER, folder.path()).output().unwrap();
        assert_eq!(ended.status.signal(), Some(SIGINT));
        assert_eq!(["during", "after"].map(|name| folder.path().join(name).exists()), [true, false]);
    }
}
