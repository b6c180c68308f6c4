//! `wavecheck completions`.

use anyhow::Result;
use clap::{Args, CommandFactory};
use clap_complete::Shell;
use wavecheck_driver::report::Outcome;

use super::{Arguments, files};

/// Print a script that completes commands and flags in a shell
///
/// For bash, add `source <(wavecheck completions bash)` to `~/.bashrc`.
#[derive(Args)]
pub(super) struct Completions {
    shell: Shell,
}

impl Completions {
    pub(super) fn run(self) -> Result<Outcome> {
        // The generator would offer hidden commands too, and panics if it cannot write.
        let (all, mut script) = (Arguments::command(), Vec::new());
        let shown = all.get_subcommands().filter(|command| !command.is_hide_set());
        let mut command = clap::Command::new("wavecheck")
            .version(env!("CARGO_PKG_VERSION"))
            .args(all.get_arguments())
            .subcommands(shown);
        clap_complete::generate(self.shell, &mut command, "wavecheck", &mut script);
        files::write("-".as_ref(), &script).map(|()| Outcome::DONE)
    }
}
