//! `wavecheck exec`.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use anyhow::{Context, Result};
use clap::Args;
use serde::Serialize;
use wavecheck_amd::target::Target;
use wavecheck_driver::report::{Outcome, Status, counted};
use wavecheck_interop::tool::Descendants;
use wavecheck_runtime::{Options, Server, Summary};

use super::files;
use super::flags::Jobs;

/// What the command ends with if it has found nothing itself.
static PROGRAM_STATUS: AtomicU8 = AtomicU8::new(0);

pub(super) fn exit_code(status: Status) -> ExitCode {
    if status == Status::Holds { PROGRAM_STATUS.load(Relaxed).into() } else { status.into() }
}

/// Run a HIP or Triton program with the model as its GPU, and check every launch
#[derive(Args)]
#[command(
    after_help = "Exit status: 1 a fault, 2 bad input or usage, 3 undecided, and otherwise the program's own."
)]
pub(super) struct Exec {
    /// The GPU [default: the first that the program has code for, or gfx1100]
    #[arg(long)]
    target: Option<Target>,
    /// Write the results to this file
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Keep each failing launch in this folder, for `run` to replay
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// Give up on a launch after this many instructions
    #[arg(long, value_name = "N", default_value_t = Options::DEFAULT_STEP_LIMIT)]
    max_steps: u64,
    /// Let races on global memory pass
    #[arg(long)]
    allow_races: bool,
    #[command(flatten)]
    jobs: Jobs,
    /// For the Python package: print a program's variables as JSON, and serve until standard input closes
    #[arg(long, hide = true, conflicts_with = "command")]
    serve: bool,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required_unless_present = "serve", trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(Serialize)]
struct Results {
    /// As a shell gives it: 128 and its number for a signal.
    program_status: u8,
    #[serde(flatten)]
    summary: Summary,
}

impl Exec {
    pub(super) fn run(self) -> Result<Outcome> {
        self.save.as_deref().map(files::make_folder).transpose()?;
        let server = Server::start(Options {
            target: self.target,
            jobs: self.jobs.count(),
            step_limit: self.max_steps,
            allows_races: self.allow_races,
            save: self.save.clone(),
            on_finding: if self.serve { |_| {} } else { files::complain },
        })
        .context("cannot start the model's server")?;
        let Some((program, arguments)) = self.command.split_first() else {
            let variables =
                server.environment().into_iter().map(|(name, value)| (name, value.display().to_string()));
            files::say(serde_json::Value::from_iter(variables));
            io::copy(&mut io::stdin(), &mut io::sink())?;
            return Ok(Outcome::DONE);
        };
        files::protect(program.as_ref());
        let mut command = Command::new(program);
        command.args(arguments).envs(server.environment());
        let (mut child, descendants) =
            Descendants::spawn(&mut command).with_context(|| format!("cannot run {}", program.display()))?;
        let ended = child.wait()?;
        if let Some(signal) = ended.signal() {
            files::remark(format_args!("wavecheck: {} was ended by signal {signal}", program.display()));
        } else {
            server.wait_for_clients();
        }
        drop(descendants);
        let program_status = ended.code().unwrap_or_else(|| 128 + ended.signal().unwrap_or(0)) as u8;
        PROGRAM_STATUS.store(program_status, Relaxed);
        let outcome = server.summary().map(|summary| Results { program_status, summary });
        files::remark(format_args!("wavecheck: {}", in_words(&outcome.details.summary)));
        if let Some(path) = &self.json {
            files::carry_on(files::write(path, format!("{:#}\n", serde_json::json!(outcome)).as_bytes()));
        }
        Ok(outcome.map(drop))
    }
}

fn in_words(Summary { target, launches, findings, .. }: &Summary) -> String {
    let launched = match (launches, target) {
        (0, _) | (_, None) => "no kernel was launched".to_owned(),
        (1, Some(target)) => format!("1 launch on {target}"),
        (_, Some(target)) => format!("{launches} launches on {target}"),
    };
    let count = |status| findings.iter().filter(|it| it.report.status == status).count();
    let mut parts = vec![launched, counted(count(Status::Fault), "fault")];
    for (status, what) in [(Status::BadInput, "refused"), (Status::Undecided, "undecided")] {
        parts.extend((count(status) > 0).then(|| format!("{} {what}", count(status))));
    }
    parts.join(", ")
}
