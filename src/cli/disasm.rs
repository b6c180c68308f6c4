//! `wavecheck disasm`.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;
use wavecheck::disassembly::Lines;
use wavecheck::interop::code_object::code_in;
use wavecheck::kernel;
use wavecheck::report::Status;

use super::files;
use super::flags::Gpu;

/// Text is written out in pieces of about this size.
const PIECE_BYTES: usize = 1 << 16;

/// Disassemble raw code, a code object, or the offload bundles in a library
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

    fn flush(&mut self) -> Result<()> {
        files::write(Path::new("-"), self.text.as_bytes()).map(|()| self.text.clear())
    }
}

impl Disasm {
    pub(super) fn run(self) -> Result<Status> {
        let (name, bytes, mut output) =
            (self.input.display().to_string(), files::read(&self.input)?, Output::default());
        let mut status = Status::Holds;
        match code_in(&bytes).transpose().map_err(|error| kernel::refusal(&name, error).finish())? {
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
