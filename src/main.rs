//! The `wavecheck` command.

mod cli;

/// Fuzzing and allocation make many small, short-lived tables, for which the system's allocator is slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cli::main().into()
}
