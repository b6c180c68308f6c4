//! Ctrl-C ends the program at once, except while a file is half written.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, PoisonError};

use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

struct Handlers {
    is_idle: Arc<AtomicBool>,
    /// The last signal that came, or zero.
    pending: Arc<AtomicUsize>,
}

impl Handlers {
    fn install() -> io::Result<Handlers> {
        let handlers = Handlers { is_idle: Arc::new(true.into()), pending: Arc::default() };
        for signal in [SIGINT, SIGTERM] {
            flag::register_usize(signal, handlers.pending.clone(), signal as usize)?;
            flag::register_conditional_default(signal, handlers.is_idle.clone())?;
        }
        Ok(handlers)
    }
}

/// A request to end that comes during `work` takes effect after it.
pub(super) fn deferred(work: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    static HANDLERS: Mutex<Option<Handlers>> = Mutex::new(None);
    let mut slot = HANDLERS.lock().unwrap_or_else(PoisonError::into_inner);
    let installed = slot.take().map_or_else(Handlers::install, Ok)?;
    let handlers = slot.insert(installed);
    handlers.is_idle.store(false, SeqCst);
    let result = work();
    handlers.is_idle.store(true, SeqCst);
    match handlers.pending.load(SeqCst) {
        0 => result,
        signal => low_level::emulate_default_handler(signal as i32),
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
