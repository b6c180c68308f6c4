//! The command line: one module a command, each a thin layer over the library.

mod alloc;
mod files;
mod flags;

use std::io::{self, Write};

use clap::{Parser, Subcommand};
use wavecheck::report::{Report, Status};

/// Shows whether a GPU back end is right, with no GPU.
#[derive(Parser)]
#[command(version, after_help = "Exit status: 0 it holds, 1 a fault, 2 bad input or usage, 3 undecided.")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Alloc(alloc::Alloc),
}

impl Command {
    /// An error that is a [`Report`] carries its own status; any other means bad input.
    fn run(self) -> anyhow::Result<Status> {
        match self {
            Command::Alloc(command) => command.run(),
        }
    }
}

pub(crate) fn main() -> Status {
    Arguments::parse().command.run().unwrap_or_else(|error| {
        let (status, text) = match error.downcast::<Report>() {
            Ok(report) => (report.status, report.rendered),
            Err(error) => (Status::BadInput, format!("error: {error:#}\n")),
        };
        // With standard error closed there is nobody left to tell; the status still says it.
        let _ = io::stderr().write_all(text.as_bytes());
        status
    })
}
