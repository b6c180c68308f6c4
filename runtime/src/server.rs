//! The socket that programs connect to, and a thread for each of their processes.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::{UnixListener, UnixStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::thread;

use wavecheck_amd::target::Target;
use wavecheck_driver::report::{Diagnostic, Outcome, Report, Status};
use wavecheck_interop::tool::TemporaryFolder;

use crate::callers::Caller;
use crate::findings::{Finding, Log, Summary};
use crate::protocol::{self, Call, Reply, Request};
use crate::session::Session;

const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/libamdhip64.so"));
pub(crate) const LIBRARY_NAME: &str = "libamdhip64.so";
/// Programs ask for the library by its major version.
const VERSIONS: [u32; 3] = [5, 6, 7];
/// That of a main thread, on which other commands run kernels.
const STACK_BYTES: usize = 8 << 20;

pub struct Options {
    /// With none, the first code that is loaded decides.
    pub target: Option<Target>,
    pub jobs: usize,
    /// For each launch.
    pub step_limit: u64,
    pub allows_races: bool,
    /// The folder for failing launches.
    pub save: Option<PathBuf>,
    /// Is told of each finding at once, but not of its repeats.
    pub on_finding: fn(&Report),
}

impl Options {
    pub const DEFAULT_STEP_LIMIT: u64 = 2_000_000_000;
}

/// What all sessions share.
pub(crate) struct Common {
    pub(crate) options: Options,
    pub(crate) target: OnceLock<Target>,
    log: Mutex<Log>,
    clients: Mutex<Clients>,
    client_left: Condvar,
}

#[derive(Default)]
struct Clients {
    connected: usize,
    sessions: HashMap<u64, Weak<Mutex<Session>>>,
    last_session: u64,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// It serves until the process ends. Once it is dropped, no new client can find it.
pub struct Server {
    common: Arc<Common>,
    folder: TemporaryFolder,
}

impl Server {
    pub fn start(options: Options) -> io::Result<Server> {
        if LIBRARY.is_empty() {
            return Err(io::Error::other("HIP programs run only on 64-bit Linux with glibc"));
        }
        let folder = TemporaryFolder::new()?;
        install_library(folder.path())?;
        let listener = UnixListener::bind(protocol::socket_in(&File::open(folder.path())?))?;
        let target = options.target.map_or_else(OnceLock::new, OnceLock::from);
        let (log, clients, client_left) = Default::default();
        let common = Arc::new(Common { options, target, log, clients, client_left });
        let shared = common.clone();
        thread::Builder::new().spawn(move || shared.accept(listener))?;
        Ok(Server { common, folder })
    }

    /// The variables under which a program gets the library. It is preloaded because `DT_RPATH` comes before the search path.
    pub fn environment(&self) -> Vec<(&'static str, OsString)> {
        let old = |name| {
            let paths = std::env::var_os(name).unwrap_or_default();
            // An outer run's library would take the calls.
            let is_kept = |path: &PathBuf| !path.as_os_str().is_empty() && !path.ends_with(LIBRARY_NAME);
            Vec::from_iter(std::env::split_paths(&paths).filter(is_kept).map(OsString::from))
        };
        let joined = |parts: [Vec<OsString>; 2]| parts.concat().join(":".as_ref());
        let (library, folder) =
            (OsString::from(self.folder.path().join(LIBRARY_NAME)), self.folder.path().into());
        vec![
            ("LD_LIBRARY_PATH", joined([vec![folder], old("LD_LIBRARY_PATH")])),
            ("LD_PRELOAD", joined([old("LD_PRELOAD"), vec![library.clone()]])),
            ("TRITON_LIBHIP_PATH", library.clone()),
            ("WAVECHECK_HIP", library),
        ]
    }

    /// Until every process that has used the library has ended.
    pub fn wait_for_clients(&self) {
        drop(self.common.client_left.wait_while(locked(&self.common.clients), |it| it.connected > 0));
    }

    pub fn summary(&self) -> Outcome<Summary> {
        self.common.log().summary(self.common.target.get().copied())
    }
}

fn install_library(folder: &Path) -> io::Result<()> {
    if folder.as_os_str().as_encoded_bytes().iter().any(|byte| b" :;$".contains(byte)) {
        return Err(io::Error::other(format!("the loader cannot search {}: set TMPDIR", folder.display())));
    }
    // Whoever can reach the socket can have files read and written.
    fs::set_permissions(folder, fs::Permissions::from_mode(0o700))?;
    fs::write(folder.join(LIBRARY_NAME), LIBRARY)?;
    VERSIONS
        .iter()
        .try_for_each(|version| symlink(LIBRARY_NAME, folder.join(format!("{LIBRARY_NAME}.{version}"))))
}

impl Common {
    pub(crate) fn log(&self) -> MutexGuard<'_, Log> {
        locked(&self.log)
    }

    /// See [`Log::add`].
    pub(crate) fn found(
        &self,
        key: String,
        finding: Finding,
        complete: impl FnOnce(Finding) -> Finding,
    ) -> Finding {
        let (finding, is_new) = self.log().add(key, finding, complete);
        if is_new {
            (self.options.on_finding)(&finding.report);
        }
        finding
    }

    /// For a failure of our own, after which calls have gone unchecked.
    fn broke(&self, why: String) {
        let report = Diagnostic::new(Status::Undecided, "internal", &why).finish();
        self.found(why, report.into(), |it| it);
    }

    fn accept(self: Arc<Common>, listener: UnixListener) {
        for stream in listener.incoming() {
            let common = self.clone();
            locked(&self.clients).connected += 1;
            let serve = move |stream| {
                if catch_unwind(AssertUnwindSafe(|| common.serve(stream))).is_err() {
                    common.broke("the model has failed in a call".into());
                }
                common.part();
            };
            let started =
                stream.and_then(|it| thread::Builder::new().stack_size(STACK_BYTES).spawn(move || serve(it)));
            if let Err(error) = started {
                self.broke(format!("a process cannot be served, nor any later one: {error}"));
                return self.part();
            }
        }
    }

    fn part(&self) {
        locked(&self.clients).connected -= 1;
        self.client_left.notify_all();
    }

    /// Ends with an error when the process does.
    fn serve(self: &Arc<Common>, stream: UnixStream) -> io::Result<()> {
        let mut input = BufReader::new(&stream);
        let Request::Hello { process, session } = protocol::receive::<Call>(&mut input)?.request else {
            return Err(io::ErrorKind::InvalidData.into());
        };
        let (handle, session) = self.join(session);
        protocol::send(&stream, &Reply::Handle { handle })?;
        // The file of the latest shared allocation, which the process opens before its next call.
        let mut offered = None;
        loop {
            let Call { stack, request } = protocol::receive(&mut input)?;
            let reply = locked(&session).answer(request, &Caller { process, stack }, &mut offered);
            protocol::send(&stream, &reply.unwrap_or_else(|failure| Reply::Failed { failure }))?;
        }
    }

    /// The session with this number if it is still there, or else a new one.
    fn join(self: &Arc<Common>, number: u64) -> (u64, Arc<Mutex<Session>>) {
        let Clients { sessions, last_session, .. } = &mut *locked(&self.clients);
        if let Some(session) = sessions.get(&number).and_then(Weak::upgrade) {
            return (number, session);
        }
        let session = Arc::new(Mutex::new(Session::new(self.clone())));
        *last_session += 1;
        sessions.retain(|_, session| session.strong_count() > 0);
        sessions.insert(*last_session, Arc::downgrade(&session));
        (*last_session, session)
    }
}
