//! The command line: one module a command, each a thin layer over the library.

mod alloc;
mod arguments;
mod asm;
mod check;
mod compile;
mod diff;
mod disasm;
mod expected;
mod files;
mod findings;
mod flags;
mod fuzz;
mod hazards;
mod intel;
mod mapped;
mod prove;
mod reduce;
mod reduce_ir;
mod run;
mod verify;

use clap::{Parser, Subcommand};
use wavecheck::report::{Draft, Report, Status};

/// Shows whether a GPU back end is right, with no GPU.
#[derive(Parser)]
#[command(version, after_help = "Exit status: 0 it holds, 1 a fault, 2 bad input or usage, 3 undecided.")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Verify(verify::Verify),
    Check(check::Check),
    Compile(compile::Compile),
    Alloc(alloc::Alloc),
    Run(run::Run),
    Diff(diff::Diff),
    Hazards(hazards::Hazards),
    Asm(asm::Asm),
    Disasm(disasm::Disasm),
    Fuzz(fuzz::Fuzz),
    Reduce(reduce::Reduce),
    Prove(prove::Prove),
    #[command(hide = true)]
    StillFails(reduce_ir::StillFails),
}

impl Command {
    fn run(self) -> anyhow::Result<Status> {
        match self {
            Command::Verify(command) => command.run(),
            Command::Check(command) => command.run(),
            Command::Compile(command) => command.run(),
            Command::Alloc(command) => command.run(),
            Command::Run(command) => command.run(),
            Command::Diff(command) => command.run(),
            Command::Hazards(command) => command.run(),
            Command::Asm(command) => command.run(),
            Command::Disasm(command) => command.run(),
            Command::Fuzz(command) => command.run(),
            Command::Reduce(command) => command.run(),
            Command::Prove(command) => command.run(),
            Command::StillFails(command) => command.run(),
        }
    }
}

/// An error that is a [`Report`] carries its own status; any other means bad input.
fn report_of(error: anyhow::Error) -> Report {
    error
        .downcast()
        .unwrap_or_else(|error| Draft::new(Status::BadInput, "input", format!("{error:#}")).finish())
}

pub(crate) fn main() -> Status {
    Arguments::parse().command.run().map_err(report_of).unwrap_or_else(|report| {
        files::complain(&report);
        report.status
    })
}
