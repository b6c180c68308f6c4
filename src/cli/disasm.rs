//! `wavecheck disasm`.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Args;
use wavecheck_amd::target::Target as AmdTarget;
use wavecheck_driver::disassembly::Lines;
use wavecheck_driver::report::Status;
use wavecheck_impl::target::Target;
use wavecheck_interop::code_object::labelled_code;
use wavecheck_xe::isa::Listing;
use wavecheck_xe::object::Module;
use wavecheck_xe::target::Target as IntelTarget;

use super::code::{CodeFile, Reading, Unit};
use super::files;

/// Text is written out in pieces of about this size.
const PIECE_BYTES: usize = 1 << 16;

/// Disassemble the GPU code in a file
///
/// In a library, `--target` picks the code objects for one GPU.
#[derive(Args)]
pub(super) struct Disasm {
    /// A code object, zebin, bundle, library, executable or archive; assembly text; or raw code
    input: PathBuf,
    #[command(flatten)]
    reading: Reading,
}

#[derive(Default)]
struct Output {
    text: String,
    has_code: bool,
    undecoded: usize,
}

impl Output {
    fn add(&mut self, mut lines: Lines) -> Result<()> {
        self.has_code |= !lines.bytes.is_empty();
        while let Some(is_instruction) = lines.write_next(&mut self.text) {
            self.undecoded += usize::from(!is_instruction);
            if self.text.len() >= PIECE_BYTES {
                self.flush()?;
            }
        }
        Ok(())
    }

    fn add_intel(&mut self, target: IntelTarget, code: &[u8], first_label: usize) -> Result<()> {
        let mut listing = Listing::new(target, code, first_label);
        self.has_code |= !code.is_empty();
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
            self.add_intel(module.target, &kernel.code, first_label)?;
            first_label += kernel.code.len() + 16;
        }
        Ok(())
    }

    fn add_code_object(&mut self, file: &CodeFile, target: AmdTarget, bytes: &[u8]) -> Result<()> {
        let functions = labelled_code(bytes)?;
        writeln!(self.text, "// {target}")?;
        for function in functions {
            let wave = file.wave(target, function.wave)?;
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
        let (file, mut output, mut unread) = (self.reading.open(&self.input)?, Output::default(), Vec::new());
        let listed = file.for_each_unit(&mut unread, |unit| match unit {
            Unit::CodeObject(target, bytes) => output.add_code_object(&file, target, bytes),
            Unit::Zebin(module) => output.add_module(&module),
            Unit::Raw(Target::Xe(target), bytes) => output.add_intel(target, bytes, 0),
            Unit::Raw(Target::Amd(target), bytes) => {
                output.add(Lines { target, wave: file.wave(target, None)?, bytes, address: None })
            }
        });
        let listed = listed.and_then(|()| output.flush());
        unread.iter().for_each(files::complain);
        listed?;
        if !output.has_code && unread.is_empty() {
            bail!(file.nothing_found());
        }
        if output.undecoded > 0 {
            files::remark(format_args!(
                "undecided: {} words are no instructions, and are given as data",
                output.undecoded
            ));
        }
        Ok(if output.undecoded > 0 || !unread.is_empty() { Status::Undecided } else { Status::Holds })
    }
}
