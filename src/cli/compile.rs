//! `wavecheck compile`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use wavecheck_driver::compile::Compilation;
use wavecheck_driver::report::{Diagnostic, Outcome, Source};
use wavecheck_impl::target::Options;

use super::files;
use super::flags::Machine;

/// Compile a program to a code object, or for Intel to a zebin. Its kernel is `main`
#[derive(Args)]
pub(super) struct Compile {
    /// A `.wave` program
    input: PathBuf,
    /// Where the result goes [default for text: standard output]
    #[arg(short, long, required_unless_present = "emit")]
    output: Option<PathBuf>,
    /// Give a stage as text, and no code object
    #[arg(long, value_name = "STAGE")]
    emit: Option<Stage>,
    /// For `--emit llvm`: the seed of a finding. An odd one adds atomics that change no output
    #[arg(long, default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    machine: Machine,
}

#[derive(Clone, Copy, ValueEnum)]
enum Stage {
    /// The program as it was read
    Program,
    /// Instructions on virtual registers, with exec masks
    Selected,
    /// The allocation problem with its solution, as `check` reads it
    Problem,
    /// With registers, copies and spills
    Allocated,
    /// With waits: the final code
    Asm,
    /// The program as LLVM IR, as `--backend llc` builds it
    Llvm,
    /// The program as OpenCL C, as `--backend ocloc` builds it
    Opencl,
    /// The program as a compute shader, as `--backend aco` builds it
    Glsl,
}

impl Compile {
    pub(super) fn run(self) -> Result<Outcome> {
        let (name, text) = (self.input.display().to_string(), files::read_text(&self.input)?);
        let bytes = self
            .compile(&text, self.machine.options()?)
            .map_err(|diagnostic| diagnostic.finish_in(Source { name: &name, text: &text }))?;
        files::write(self.output.as_deref().unwrap_or("-".as_ref()), &bytes)?;
        Ok(Outcome::DONE)
    }

    fn compile(&self, text: &str, options: Options) -> Result<Vec<u8>, Diagnostic> {
        let compilation = Compilation::new(text, options)?;
        let text = match self.emit {
            None => return compilation.code_object(),
            Some(Stage::Program) => compilation.program(),
            Some(Stage::Selected) => compilation.selected()?,
            Some(Stage::Problem) => compilation.problem()?,
            Some(Stage::Allocated) => compilation.allocated()?,
            Some(Stage::Asm) => compilation.assembly()?,
            Some(Stage::Llvm) => compilation.llvm_ir(self.seed)?,
            Some(Stage::Glsl) => compilation.glsl()?,
            Some(Stage::Opencl) => compilation.opencl(self.seed)?,
        };
        Ok(text.into_bytes())
    }
}
