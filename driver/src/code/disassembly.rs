//! Machine code as text.

use std::fmt::Write;

use wavecheck_amd::exec::prepare::is_supported;
use wavecheck_amd::isa::decode;
use wavecheck_amd::target::Target;
use wavecheck_core::lanes::WaveSize;
use wavecheck_impl::target::Target as AnyTarget;
use wavecheck_interop::code_object::labelled_code;
use wavecheck_xe::isa::Listing;
use wavecheck_xe::object::Module;
use wavecheck_xe::target::Target as IntelTarget;

use super::{CodeFile, Unit, UnitError};
use crate::report::{Diagnostic, Outcome, Report, Status};

/// Text is written out in chunks of about this size.
const CHUNK_BYTES: usize = 1 << 16;
/// The comments of a listing start here.
const COMMENT_COLUMN: usize = 60;

/// What a listing leaves undecided.
pub struct Disassembled {
    /// How many words are no instructions, and are given as data.
    pub undecoded: usize,
    /// How many instructions the model does not run. They are counted only if they alone are listed.
    pub unsupported: usize,
}

/// Which instructions a listing has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Listed {
    All,
    /// Those that the model does not run.
    Unsupported,
}

/// Hands the text of all the code in `file` to `write`, a chunk at a time. `on_unread` is then told of each entry of a
/// container that could not be read, even if `write` has failed.
pub fn disassemble<E: From<Report>>(
    file: &CodeFile,
    listed: Listed,
    write: impl FnMut(&[u8]) -> Result<(), E>,
    on_unread: impl FnMut(&Report),
) -> Result<Outcome<Disassembled>, E> {
    let (counts, mut unread) = (Disassembled { undecoded: 0, unsupported: 0 }, Vec::new());
    let mut output = Output { write, listed, text: String::new(), has_code: false, counts };
    let written = file.for_each_unit(&mut unread, |unit| output.add_unit(file, unit));
    let written = written.and_then(|()| output.flush());
    unread.iter().for_each(on_unread);
    written?;
    if !output.has_code && unread.is_empty() {
        return Err(file.nothing_found().into());
    }
    let is_whole = output.counts.undecoded + output.counts.unsupported == 0 && unread.is_empty();
    Ok(Outcome::new(if is_whole { Status::Holds } else { Status::Undecided }, output.counts))
}

struct Output<W> {
    write: W,
    listed: Listed,
    /// What is yet to be written.
    text: String,
    has_code: bool,
    counts: Disassembled,
}

impl<E: From<Report>, W: FnMut(&[u8]) -> Result<(), E>> Output<W> {
    fn add_unit(&mut self, file: &CodeFile, unit: Unit) -> Result<(), UnitError<E>> {
        match unit {
            Unit::CodeObject(target, bytes) => return self.add_code_object(file, target, bytes),
            Unit::Zebin(_) | Unit::Raw(AnyTarget::Xe(_), _) if self.listed == Listed::Unsupported => {
                Err(Diagnostic::bad_input("`--unsupported` takes only AMD's code").finish().into())
            }
            Unit::Zebin(module) => self.add_module(&module),
            Unit::Raw(AnyTarget::Xe(target), bytes) => self.add_intel(target, bytes, 0),
            Unit::Raw(AnyTarget::Amd(target), bytes) => {
                self.add(Lines { target, wave: file.wave(target, None)?, bytes, address: None })
            }
        }
        .map_err(UnitError::Fatal)
    }

    fn add(&mut self, mut lines: Lines) -> Result<(), E> {
        self.has_code |= !lines.bytes.is_empty();
        loop {
            if self.listed == Listed::Unsupported {
                lines.skip_supported();
            }
            let Some(is_instruction) = lines.write_next(&mut self.text) else { return Ok(()) };
            self.counts.unsupported += usize::from(is_instruction && self.listed == Listed::Unsupported);
            self.counts.undecoded += usize::from(!is_instruction);
            if self.text.len() >= CHUNK_BYTES {
                self.flush()?;
            }
        }
    }

    fn add_intel(&mut self, target: IntelTarget, code: &[u8], first_label: usize) -> Result<(), E> {
        let mut listing = Listing::new(target, code, first_label);
        self.has_code |= !code.is_empty();
        self.flush()?;
        let mut text = Vec::with_capacity(2 * CHUNK_BYTES);
        while let Some(is_instruction) = listing.write_next(&mut text) {
            self.counts.undecoded += usize::from(!is_instruction);
            if text.len() >= CHUNK_BYTES {
                (self.write)(&text)?;
                text.clear();
            }
        }
        (self.write)(&text)
    }

    /// Labels are numbered on from one kernel to the next, so that the whole text assembles.
    fn add_module(&mut self, module: &Module) -> Result<(), E> {
        self.text += &format!("// {}\n", module.target);
        let mut first_label = 0;
        for kernel in &module.kernels {
            self.text += &format!("// {}\n", kernel.name.escape_debug());
            self.add_intel(module.target, &kernel.code, first_label)?;
            first_label += kernel.code.len() + 16;
        }
        Ok(())
    }

    fn add_code_object(&mut self, file: &CodeFile, target: Target, bytes: &[u8]) -> Result<(), UnitError<E>> {
        let functions = labelled_code(bytes)?;
        self.text += &format!("// {target}\n");
        for function in functions {
            let wave = file.wave(target, function.wave)?;
            let colon = if function.name.is_empty() { "" } else { ":" };
            self.text += &format!("{}{colon}\n", function.name.escape_debug());
            let lines = Lines { target, wave, bytes: function.bytes, address: Some(function.address) };
            self.add(lines).map_err(UnitError::Fatal)?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<(), E> {
        (self.write)(self.text.as_bytes()).map(|()| self.text.clear())
    }
}

/// Writes the lines of code one at a time, as text that assembles to the same instructions.
struct Lines<'a> {
    target: Target,
    wave: WaveSize,
    bytes: &'a [u8],
    /// If there is one, each line ends in a comment with its address and its words.
    address: Option<u64>,
}

impl Lines<'_> {
    fn skip_supported(&mut self) {
        while let Ok(inst) = decode(self.target, self.wave, self.bytes)
            && is_supported(inst, self.target, self.wave)
        {
            self.bytes = &self.bytes[inst.size()..];
            self.address = self.address.map(|address| address.wrapping_add(inst.size() as u64));
        }
    }

    /// Adds the next line to `text`, and says whether it is an instruction. Other bytes are given as data.
    #[inline]
    fn write_next(&mut self, text: &mut String) -> Option<bool> {
        let (start, inst) = (text.len(), decode(self.target, self.wave, self.bytes).ok());
        text.push_str(if self.bytes.is_empty() { "" } else { "\t" });
        let (size, written) = match (&inst, self.bytes.first_chunk()) {
            (Some(inst), _) => (inst.size(), inst.printed(self.target, self.wave).write(text)),
            (None, Some(&word)) => (4, write!(text, ".long {:#010x}", u32::from_le_bytes(word))),
            (None, None) => (1, write!(text, ".byte {:#04x}", self.bytes.first()?)),
        };
        written.expect("a string takes any text");
        let bytes = self.bytes.split_off(..size)?;
        if let Some(address) = &mut self.address {
            const SPACES: &str = "                                                             ";
            text.push_str(&SPACES[..COMMENT_COLUMN.saturating_sub(text.len() - start).max(1)]);
            text.push_str("// ");
            push_digits::<12>(text, *address);
            text.push(':');
            for &word in bytes.as_chunks().0 {
                text.push(' ');
                push_digits::<8>(text, u32::from_le_bytes(word).into());
            }
            *address = address.wrapping_add(size as u64);
        }
        text.push('\n');
        Some(inst.is_some())
    }
}

/// Formatting these the usual way would take longer than disassembling.
#[inline]
fn push_digits<const COUNT: usize>(text: &mut String, number: u64) {
    let digits: [u8; COUNT] =
        std::array::from_fn(|at| b"0123456789ABCDEF"[(number >> (4 * (COUNT - 1 - at)) & 15) as usize]);
    text.push_str(str::from_utf8(&digits).unwrap_or_default());
}
