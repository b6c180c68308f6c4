//! `wavecheck disasm`.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use wavecheck::disassembly::Lines;
use wavecheck::interop::code_object::code_in;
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
    input: PathBuf,
    #[command(flatten)]
    gpu: Gpu,
}

#[derive(Default)]
struct Output {
    text: String,
    undecoded: usize,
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

    fn flush(&mut self) -> Result<()> {
        files::write(Path::new("-"), self.text.as_bytes()).map(|()| self.text.clear())
    }
}

impl Disasm {
    pub(super) fn run(self) -> Result<Status> {
        let (name, bytes, mut output) =
            (self.input.display().to_string(), files::read(&self.input)?, Output::default());
        let mut status = Status::Holds;
        let module = intel::module(&name, &bytes, self.gpu)?;
        let objects = if module.is_some() { None } else { code_in(&bytes) };
        match objects.transpose().map_err(|error| kernel::refusal(&name, error).finish())? {
            None if let Some(module) = module => output.add_module(&module)?,
            None if let Some(target) = self.gpu.intel() => {
                output.add_intel(Listing::new(target, &bytes, 0))?
            }
            None => {
                let (target, wave) = self.gpu.choose(None, None)?;
                output.add(Lines { target, wave, bytes: &bytes, address: None })?;
            }
            Some(mut objects) => {
                objects.retain(|code| {
                    self.gpu.target.is_none_or(|asked| code.target.map(Into::into) == Ok(asked))
                });
                ensure!(!objects.is_empty(), "{name} has no code for that target");
                for code in objects {
                    let Ok(target) = code.target.inspect_err(|machine| {
                        files::remark(format_args!(
                            "undecided: a code object is for GPU number {machine:#x}, which is not known"
                        ))
                    }) else {
                        status = Status::Undecided;
                        continue;
                    };
                    writeln!(output.text, "// {target}")?;
                    for function in code.functions {
                        let (_, wave) = self.gpu.choose(Some(target), function.wave)?;
                        writeln!(
                            output.text,
                            "{}{}",
                            function.name.escape_debug(),
                            if function.name.is_empty() { "" } else { ":" }
                        )?;
                        output.add(Lines {
                            target,
                            wave,
                            bytes: function.bytes,
                            address: Some(function.address),
                        })?;
                    }
                }
            }
        }
        output.flush()?;
        if output.undecoded > 0 {
            files::remark(format_args!(
                "undecided: {} words are no instructions, and are given as data",
                output.undecoded
            ));
            status = Status::Undecided;
        }
        Ok(status)
    }
}
