//! `wavecheck compile`.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};
use wavecheck_core::program;
use wavecheck_driver::backend::{Case, llc, ocloc};
use wavecheck_driver::program::Compiled;
use wavecheck_driver::report::{Draft, Source, Status};
use wavecheck_impl::target::{Options, Target};
use wavecheck_interop::{llvm_ir, opencl};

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
    /// Instructions on values, with exec masks
    Selected,
    /// With registers, copies and spills
    Allocated,
    /// With waits: the final code
    Asm,
    /// The program as LLVM IR, as `--backend llc` builds it
    Llvm,
    /// The program as OpenCL C, as `--backend ocloc` builds it
    Opencl,
}

impl Compile {
    pub(super) fn run(self) -> Result<Status> {
        let (name, text) = (self.input.display().to_string(), files::read_text(&self.input)?);
        let bytes = self
            .compile(&text, self.machine.options()?)
            .map_err(|draft| draft.finish_in(Source { name: &name, text: &text }))?;
        files::write(self.output.as_deref().unwrap_or("-".as_ref()), &bytes)?;
        Ok(Status::Holds)
    }

    fn compile(&self, text: &str, options: Options) -> Result<Vec<u8>, Draft> {
        let program = program::parse(text)?;
        if program.size() == 0 && program.buffers.is_empty() {
            return Err(Draft::new(Status::Undecided, "no-functions", "the program has nothing in it"));
        }
        let compiled = || Compiled::new(&program, options);
        let case = || Case { program: program.clone(), options, seed: self.seed };
        let printable = |obstacle: Option<&str>| {
            obstacle.map_or(Ok(()), |why| Err(Draft::new(Status::Undecided, "unsupported", why)))
        };
        let text = match self.emit {
            None => return compiled()?.code_object(),
            Some(Stage::Program) => program.to_string(),
            Some(Stage::Selected) => compiled()?.selected.to_string(),
            Some(Stage::Allocated) => {
                compiled().and_then(|it| Ok(it.selected.listing(&it.allocation)?))?.to_string()
            }
            Some(Stage::Llvm) => {
                let Target::Amd(target) = options.target else {
                    return Err(Draft::new(Status::BadInput, "target", "LLVM IR needs an AMD target"));
                };
                printable(llvm_ir::obstacle(&program, options.wave))?;
                llc::module(target, &[&case()])
            }
            Some(Stage::Opencl) => {
                let Target::Xe(_) = options.target else {
                    return Err(Draft::new(Status::BadInput, "target", "OpenCL C needs an Intel target"));
                };
                printable(opencl::obstacle(&program, options.wave))?;
                ocloc::source(&[&case()])
            }
            Some(Stage::Asm) => compiled()?.listing()?.to_string(),
        };
        Ok(text.into_bytes())
    }
}
