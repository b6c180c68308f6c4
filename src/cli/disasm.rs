//! `wavecheck disasm`.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use wavecheck::disassembly::Lines;
use wavecheck::interop::code_object::{Code, code_in};
use wavecheck::kernel;
use wavecheck::report::Status;
use wavecheck::xe::isa::Listing;
use wavecheck::xe::object::Module;

use super::flags::Gpu;
use super::{files, intel};

/// Text is written out in pieces of about this size.
const PIECE_BYTES: usize = 1 << 16;

/// Disassemble raw code, a code object, a zebin, or the offload bundles in a library
///
/// In a library, `--target` picks the code objects for one GPU.
#[derive(Args)]
pub(super) struct Disasm {
    /// Raw code needs --target, unless it is for gfx1100
    input: PathBuf,
    #[command(flatten)]
    gpu: Gpu,
}

#[derive(Default)]
struct Output {
    text: String,
    undecoded: usize,
    has_unknown_gpu: bool,
}

impl Output {
    fn add(&mut self, mut lines: Lines) -> Result<()> {
        while let Some(is_instruction) = lines.write_next(&mut self.text) {
            self.undecoded += usize::from(!is_instruction);
            if self.text.len() >= PIECE_BYTES {
                self.flush()?;
            }
        }
        Ok(())
    }

    fn add_intel(&mut self, mut listing: Listing) -> Result<()> {
        self.flush()?;
        let mut text = Vec::with_capacity(2 * PIECE_BYTES);
        while let Some(is_instruction) = listing.write_next(&mut text) {
            self.undecoded += usize::from(!is_instruction);
            if text.len() >= PIECE_BYTES {
                files::write(Path::new("-"), &text)?;
                text.clear();
            }
        }
        files::write(Path::new("-"), &text)
    }

    /// Labels are numbered on from one kernel to the next, so that the whole text assembles.
    fn add_module(&mut self, module: &Module) -> Result<()> {
        writeln!(self.text, "// {}", module.target)?;
        let mut first_label = 0;
        for kernel in &module.kernels {
            writeln!(self.text, "// {}", kernel.name.escape_debug())?;
            self.add_intel(Listing::new(module.target, &kernel.code, first_label))?;
            first_label += kernel.code.len() + 16;
        }
        Ok(())
    }

    fn add_code(&mut self, code: Code, gpu: Gpu) -> Result<()> {
        let target = match code.target {
            Ok(target) => target,
            Err(machine) => {
                files::remark(format_args!(
                    "undecided: a code object is for GPU number {machine:#x}, which is not known"
                ));
                self.has_unknown_gpu = true;
                return Ok(());
            }
        };
        writeln!(self.text, "// {target}")?;
        for function in code.functions {
            let (_, wave) = gpu.choose(Some(target), function.wave)?;
            let colon = if function.name.is_empty() { "" } else { ":" };
            writeln!(self.text, "{}{colon}", function.name.escape_debug())?;
            self.add(Lines { target, wave, bytes: function.bytes, address: Some(function.address) })?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        files::write(Path::new("-"), self.text.as_bytes()).map(|()| self.text.clear())
    }
}

impl Disasm {
    pub(super) fn run(self) -> Result<Status> {
        let mut output = Output::default();
        self.list(&files::read(&self.input)?, &mut output)?;
        output.flush()?;
        if output.undecoded > 0 {
            files::remark(format_args!(
                "undecided: {} words are no instructions, and are given as data",
                output.undecoded
            ));
        }
        Ok(if output.undecoded > 0 || output.has_unknown_gpu { Status::Undecided } else { Status::Holds })
    }

    fn list(&self, bytes: &[u8], output: &mut Output) -> Result<()> {
        let name = self.input.display().to_string();
        if let Some(module) = intel::module(&name, bytes, self.gpu)? {
            return output.add_module(&module);
        }
        if let Some(objects) = code_in(bytes) {
            let mut objects = objects.map_err(|error| kernel::refusal(&name, error).finish())?;
            objects.retain(|code| self.gpu.picks(code));
            ensure!(!objects.is_empty(), "{name} has no code for that target");
            return objects.into_iter().try_for_each(|code| output.add_code(code, self.gpu));
        }
        if let Some(target) = self.gpu.intel() {
            return output.add_intel(Listing::new(target, bytes, 0));
        }
        let (target, wave) = self.gpu.choose(None, None)?;
        output.add(Lines { target, wave, bytes, address: None })
    }
}
