//! The command line: one module a command, each a thin layer over the library.

mod alloc;
mod arguments;
mod asm;
mod check;
mod code;
mod compile;
mod completions;
mod diff;
mod disasm;
mod exec;
mod expected;
mod files;
mod findings;
mod flags;
mod fuzz;
mod fuzz_ir;
mod hazards;
mod mapped;
mod memory;
mod npy;
mod prove;
mod radv;
mod reduce;
mod reduce_ir;
mod run;
mod signals;
mod verify;

use std::io;
use std::process::ExitCode;
use std::time::Duration;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use wavecheck_driver::report::{Diagnostic, Outcome, Report, Status};
use wavecheck_interop::tool;

/// Shows whether a GPU back end is right, with no GPU.
#[derive(Parser)]
#[command(version, after_help = "Exit status: 0 it holds, 1 a fault, 2 bad input or usage, 3 undecided.")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Give up on llc or another outside program after this long [default: 600, or the patience of `fuzz`]
    #[arg(long, global = true, value_name = "SECONDS", display_order = 100, value_parser = clap::value_parser!(u32).range(1..))]
    tool_timeout: Option<u32>,
}

#[derive(Subcommand)]
enum Command {
    Verify(verify::Verify),
    Check(check::Check),
    Compile(compile::Compile),
    Alloc(alloc::Alloc),
    Run(run::Run),
    Exec(exec::Exec),
    Diff(diff::Diff),
    Hazards(hazards::Hazards),
    Asm(asm::Asm),
    Disasm(disasm::Disasm),
    Fuzz(fuzz::Fuzz),
    Reduce(reduce::Reduce),
    Prove(prove::Prove),
    Completions(completions::Completions),
    #[command(hide = true)]
    StillFails(reduce_ir::StillFails),
    #[command(hide = true)]
    CompileShaders(radv::CompileShaders),
}

impl Command {
    fn run(self) -> anyhow::Result<Outcome> {
        match self {
            Command::Verify(command) => command.run(),
            Command::Check(command) => command.run(),
            Command::Compile(command) => command.run(),
            Command::Alloc(command) => command.run(),
            Command::Run(command) => command.run(),
            Command::Exec(command) => command.run(),
            Command::Diff(command) => command.run(),
            Command::Hazards(command) => command.run(),
            Command::Asm(command) => command.run(),
            Command::Disasm(command) => command.run(),
            Command::Fuzz(command) => command.run(),
            Command::Reduce(command) => command.run(),
            Command::Prove(command) => command.run(),
            Command::Completions(command) => command.run(),
            Command::StillFails(command) => command.run(),
            Command::CompileShaders(command) => command.run(),
        }
    }
}

/// An error that is a [`Report`] carries its own status; any other means bad input.
fn report_of(error: anyhow::Error) -> Report {
    error
        .downcast()
        .unwrap_or_else(|error| Diagnostic::new(Status::BadInput, "input", format!("{error:#}")).finish())
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// `WAVECHECK_LOG=debug`, or a filter in `env_logger`'s syntax, traces the passes to standard error.
fn start_logging() {
    const FILTER: &str = "WAVECHECK_LOG";
    if std::env::var_os(FILTER).is_some() {
        env_logger::Builder::from_env(FILTER).init();
    }
}

pub(crate) fn main() -> ExitCode {
    let matches = Arguments::command().get_matches();
    let Arguments { command, tool_timeout } =
        Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    start_logging();
    tool::before_each_start(signals::watch);
    if let Some(seconds) = tool_timeout {
        tool::choose_timeout(Duration::from_secs(seconds.into()));
    }
    let allowed = matches.subcommand().map_or(Ok(()), |(name, own)| files::check_command_line(name, own));
    let status = match allowed.and_then(|()| command.run()) {
        Ok(outcome) => outcome.status(),
        // The work is cut short, so it is no pass, but whoever closed the pipe needs no message.
        Err(error) if is_closed_pipe(&error) => Status::BadInput,
        Err(error) => {
            let report = report_of(error);
            files::complain(&report);
            report.status
        }
    };
    signals::obey();
    tool::end_all();
    exec::exit_code(status.max(files::status_of_output()))
}
