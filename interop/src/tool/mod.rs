//! The one way to run an outside program.

pub mod clock;
mod guard;

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::OnceLock;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use clock::Instant;
use guard::ProcessGroup;
pub use guard::{Descendants, TemporaryFolder, before_each_start, end_all, suspend_all};
use rustix::process::Signal;
use wavecheck_amd::target::Target;

const LLVM_VERSION: u32 = 22;
/// Long enough for llc to compile the largest real kernels on a busy machine.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
/// How much of a program's standard error a message repeats.
const QUOTED_LINES: usize = 12;
const MAX_OUTPUT_BYTES: u64 = 2 << 30;

static CHOSEN_TIMEOUT: OnceLock<Duration> = OnceLock::new();
static PROCESSOR_LIMIT: OnceLock<u64> = OnceLock::new();

/// Sets the timeout of every [`Tool`] that is not given its own. The first choice stands.
pub fn choose_timeout(timeout: Duration) {
    CHOSEN_TIMEOUT.get_or_init(|| timeout);
}

/// Has the system interrupt each [`Tool`] that has computed for so many seconds. Unlike a timeout this does not depend on the
/// machine's load, and LLVM's programs then say where they were. They are also spared the search for their own
/// symbols, which takes longer than most of their runs. The first choice stands.
pub fn choose_processor_limit(seconds: u64) {
    PROCESSOR_LIMIT.get_or_init(|| seconds);
}

/// An outside program with its arguments.
#[derive(Clone, Debug)]
pub struct Tool {
    program: PathBuf,
    package: String,
    arguments: Vec<OsString>,
    environment: Vec<(&'static str, String)>,
    timeout: Duration,
    working_folder: Option<PathBuf>,
    temporary_folder: Option<PathBuf>,
    complains_on_stdout: bool,
}

/// What a program printed before it succeeded.
#[derive(Clone, Debug)]
pub struct Output {
    pub stdout: Vec<u8>,
    pub stderr: String,
}

#[derive(Debug, thiserror::Error)]
pub enum ToolError {
    #[error("cannot find {program}: install the Debian package {package}")]
    Missing { program: String, package: String },
    #[error("cannot run {program}: {cause}")]
    Io { program: String, cause: io::Error },
    #[error("{program} did not finish within {timeout:?}")]
    TimedOut { program: String, timeout: Duration },
    /// A signal ended it.
    #[error("{program} crashed ({status}){}", quoted(stderr))]
    Crashed { program: String, status: ExitStatus, stderr: String },
    #[error("{program} failed ({status}){}", quoted(stderr))]
    Failed { program: String, status: ExitStatus, stderr: String },
}

impl ToolError {
    /// Has the program's complaints about its standard input name the file that this came from.
    pub fn in_file(mut self, name: impl ToString) -> ToolError {
        if let ToolError::Crashed { stderr, .. } | ToolError::Failed { stderr, .. } = &mut self {
            *stderr = stderr.replace("<stdin>", &name.to_string());
        }
        self
    }

    /// All that the program complained of.
    pub fn stderr(&self) -> &str {
        if let ToolError::Crashed { stderr, .. } | ToolError::Failed { stderr, .. } = self {
            stderr
        } else {
            ""
        }
    }
}

fn quoted(stderr: &str) -> String {
    stderr
        .lines()
        .filter(|line| !line.is_empty())
        .take(QUOTED_LINES)
        .flat_map(|line| ["\n  ", line])
        .collect()
}

impl Tool {
    /// `program` is a path, or a name to look for in `PATH`. The Debian `package` supplies it.
    pub fn new(program: impl Into<PathBuf>, package: impl Into<String>) -> Tool {
        Tool {
            program: program.into(),
            package: package.into(),
            arguments: Vec::new(),
            environment: Vec::new(),
            timeout: *CHOSEN_TIMEOUT.get().unwrap_or(&DEFAULT_TIMEOUT),
            working_folder: None,
            temporary_folder: None,
            complains_on_stdout: false,
        }
    }

    /// A program of LLVM 22, by its name without the version: `llc`, `llvm-mc`, `clang`, `ld.lld`.
    pub fn llvm(name: &str) -> Tool {
        Tool::llvm_for(name, None)
    }

    /// The same, or that of an older LLVM if 22 no longer has `target`.
    pub fn llvm_for(name: &str, target: Option<Target>) -> Tool {
        let version = target.and_then(Target::older_llvm).unwrap_or(LLVM_VERSION);
        let package = match name {
            "clang" => "clang",
            "clang-offload-bundler" => "clang-tools",
            "ld.lld" => "lld",
            _ => "llvm",
        };
        Tool::new(format!("{name}-{version}"), format!("{package}-{version}"))
    }

    pub fn arg(self, argument: impl AsRef<OsStr>) -> Tool {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Tool {
        self.arguments.extend(arguments.into_iter().map(|argument| argument.as_ref().to_owned()));
        self
    }

    pub(crate) fn env(mut self, name: &'static str, value: &str) -> Tool {
        self.environment.push((name, value.to_owned()));
        self
    }

    /// Time for which this process is suspended does not count.
    pub fn timeout(self, timeout: Duration) -> Tool {
        Tool { timeout, ..self }
    }

    pub(crate) fn working_in(self, folder: impl Into<PathBuf>) -> Tool {
        Tool { working_folder: Some(folder.into()), ..self }
    }

    /// For a program that makes temporary files, which it cannot remove if it is killed.
    pub fn temporary_files_in(self, folder: impl Into<PathBuf>) -> Tool {
        Tool { temporary_folder: Some(folder.into()), ..self }
    }

    /// For a program that prints its errors to standard output, so that a failure quotes that too.
    pub(crate) fn complaining_on_stdout(self) -> Tool {
        Tool { complains_on_stdout: true, ..self }
    }

    /// Runs the program with `input` as its standard input. Any exit status but 0 is an error.
    /// Nothing that the program started outlives this call.
    pub fn run(&self, input: impl Into<Vec<u8>>) -> Result<Output, ToolError> {
        let program = self.program.display().to_string();
        match self.converse(input.into()) {
            Ok(Some((status, output))) if status.success() => Ok(output),
            // Somebody has asked it to stop, which is no crash of its own.
            Ok(Some((status, _))) if status.signal() == Some(Signal::INT.as_raw()) => {
                Err(ToolError::Io { program, cause: io::ErrorKind::Interrupted.into() })
            }
            Ok(Some((status, Output { stdout, mut stderr }))) => {
                if self.complains_on_stdout {
                    stderr.insert_str(0, &String::from_utf8_lossy(&stdout));
                }
                Err(match status.code() {
                    Some(_) => ToolError::Failed { program, status, stderr },
                    None => ToolError::Crashed { program, status, stderr },
                })
            }
            Ok(None) => Err(ToolError::TimedOut { program, timeout: self.timeout }),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                Err(ToolError::Missing { program, package: self.package.clone() })
            }
            Err(cause) => Err(ToolError::Io { program, cause }),
        }
    }

    /// Feeds the program and waits for it. If time runs out, ends it and gives `None`.
    fn converse(&self, input: Vec<u8>) -> io::Result<Option<(ExitStatus, Output)>> {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.envs(self.environment.iter().cloned());
        command.envs(PROCESSOR_LIMIT.get().map(|_| ("LLVM_DISABLE_SYMBOLIZATION", "1")));
        command.envs(self.temporary_folder.iter().map(|folder| ("TMPDIR", folder)));
        if let Some(folder) = &self.working_folder {
            command.current_dir(folder);
        }
        let group = ProcessGroup::new().map_err(|cause| io::Error::other(format!("/bin/sh: {cause}")))?;
        let mut child = group.spawn(&mut command)?;
        #[cfg(target_os = "linux")]
        limit_processor_time(&child);
        let outcome = outcome(&mut child, input, Instant::now() + self.timeout);
        if let Ok(Some(_)) = outcome {
            group.finish();
        } else {
            drop(group);
            child.kill()?;
            child.wait()?;
        }
        outcome
    }
}

/// Where this fails, and on other systems, the timeout still ends it.
#[cfg(target_os = "linux")]
fn limit_processor_time(child: &Child) {
    use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};
    if let Some(&seconds) = PROCESSOR_LIMIT.get() {
        let limit = Rlimit { current: Some(seconds), ..getrlimit(Resource::Cpu) };
        _ = prlimit(Some(Pid::from_child(child)), Resource::Cpu, limit);
    }
}

fn outcome(child: &mut Child, input: Vec<u8>, deadline: Instant) -> io::Result<Option<(ExitStatus, Output)>> {
    if let Some(mut stdin) = child.stdin.take() {
        // A program may stop reading early; its exit status tells whether that was a failure.
        thread::Builder::new().spawn(move || stdin.write_all(&input))?;
    }
    let pipes = [drain(child.stdout.take())?, drain(child.stderr.take())?];
    let [Some(stdout), Some(stderr)] = pipes.map(|pipe| receive(&pipe, deadline)) else { return Ok(None) };
    let output = Output { stdout: stdout?, stderr: text(stderr?) };
    // The pipes close as the program ends, so this loop is short.
    while Instant::now() < deadline {
        if let Some(status) = child.try_wait()? {
            return Ok(Some((status, output)));
        }
        thread::sleep(Duration::from_micros(200));
    }
    Ok(None)
}

/// Dumps are large, so valid bytes are not copied.
pub(crate) fn text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|it| String::from_utf8_lossy(it.as_bytes()).into_owned())
}

fn receive<T>(receiver: &Receiver<T>, deadline: Instant) -> Option<T> {
    while Instant::now() < deadline {
        match receiver.recv_timeout(clock::TICK) {
            Err(RecvTimeoutError::Timeout) => {}
            received => return received.ok(),
        }
    }
    None
}

/// Reads `pipe` on a thread of its own, so that a full pipe never blocks the program.
fn drain(pipe: Option<impl Read + Send + 'static>) -> io::Result<Receiver<io::Result<Vec<u8>>>> {
    let (sender, receiver) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        let mut bytes = Vec::new();
        let read = pipe.map_or(Ok(0), |pipe| pipe.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes));
        let endless = || io::Error::other(format!("it prints more than {} GiB", MAX_OUTPUT_BYTES >> 30));
        sender.send(
            read.and_then(|count| if (count as u64) < MAX_OUTPUT_BYTES { Ok(bytes) } else { Err(endless()) }),
        )
    })?;
    Ok(receiver)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str) -> Tool {
        Tool::new("sh", "dash").args(["-c", script])
    }

    #[test]
    fn more_than_a_pipe_holds_passes_through() {
        let input = vec![b'x'; 1 << 20];
        assert_eq!(shell("cat").run(input.clone()).unwrap().stdout, input);
    }

    #[test]
    fn a_missing_program_names_its_package() {
        let error = Tool::new("wavecheck-no-such-program", "llvm-22").run("").unwrap_err();
        assert!(error.to_string().ends_with("install the Debian package llvm-22"));
    }

    #[test]
    fn failures_crashes_and_timeouts_are_told_apart() {
        let failure = shell("echo why >&2; exit 4").run("").unwrap_err();
        assert_eq!(failure.to_string(), "sh failed (exit status: 4)\n  why");
        assert!(matches!(shell("kill -9 $$").run(""), Err(ToolError::Crashed { .. })));
        assert!(matches!(
            shell("exec env --default-signal=INT sh -c 'kill -INT $$'").run(""),
            Err(ToolError::Io { .. })
        ));
        let slow = shell("exec sleep 60").timeout(Duration::from_millis(50));
        assert!(matches!(slow.run(""), Err(ToolError::TimedOut { .. })));
    }
}
