//! The disassembly that follows a shader's dumps.

use wavecheck_amd::aco::{Emitted, FinalCode};
use wavecheck_amd::function::{Function, Width};
use wavecheck_amd::isa;
use wavecheck_amd::op::{Kind, Op};
use wavecheck_amd::target::Target;
use wavecheck_core::lanes::WaveSize;
use wavecheck_core::source::Span;

use super::log::DISASSEMBLY;
use super::read::block_number;

/// An instruction of the final code, or several that are the same.
pub(crate) struct Listed<'a> {
    span: Span,
    /// The last block whose label came before it.
    block: usize,
    /// What the disassembler made of it.
    text: &'a str,
    pub(crate) bytes: Vec<u8>,
}

/// The final code of a shader.
pub struct Listing<'a> {
    labels: Vec<usize>,
    pub(crate) insts: Vec<Listed<'a>>,
}

impl<'a> Listing<'a> {
    /// Reads the first disassembly in `text`, which is part of `file`. None if there is none, or a line is not known.
    pub(crate) fn read(file: &'a str, text: &'a str) -> Option<Listing<'a>> {
        let mut lines = text.lines().skip_while(|it| it.trim() != DISASSEMBLY);
        let mut listing = Listing { labels: Vec::new(), insts: Vec::new() };
        lines.next()?;
        for line in lines.map(str::trim).take_while(|it| !it.is_empty()) {
            if let Some(count) = line.strip_prefix("(then repeated ") {
                let (last, count) = (listing.insts.last_mut()?, count.strip_suffix(" times)")?);
                last.bytes = last.bytes.repeat(usize::from(count.parse::<u16>().ok()?) + 1);
            } else if let Some(label) = line.strip_suffix(':') {
                listing.labels.push(block_number(label)?);
            } else {
                let (text, words) = line.rsplit_once(';')?;
                let words = words.split_whitespace().map(|word| u32::from_str_radix(word, 16).ok());
                let bytes =
                    words.collect::<Option<Vec<_>>>()?.into_iter().flat_map(u32::to_le_bytes).collect();
                let (text, block) = (text.trim_end(), listing.labels.last().copied().unwrap_or(0));
                listing.insts.push(Listed { span: Span::of(text, file), block, text, bytes });
            }
        }
        Some(listing)
    }

    /// The code as this GPU reads it, or else the first line that it does not read as the log does.
    pub fn decode(&self, target: Target, wave: WaveSize) -> Result<FinalCode, Span> {
        let mut insts = Vec::new();
        for line in &self.insts {
            let mut rest = &line.bytes[..];
            while !rest.is_empty() {
                let inst =
                    isa::decode(target, wave, rest).ok().filter(|it| line.agrees_with(it, target, wave));
                let inst = inst.ok_or(line.span)?;
                insts.push(Emitted { span: line.span, block: line.block, inst });
                rest = &rest[inst.size()..];
            }
        }
        Ok(FinalCode { target, labels: self.labels.clone(), insts })
    }
}

impl Listed<'_> {
    /// RADV's disassembler is whichever LLVM it was linked with, so only a move's text is sure to be ours.
    fn agrees_with(&self, inst: &isa::Inst, target: Target, wave: WaveSize) -> bool {
        let is_move = |op: &Op| {
            [Width::B32, Width::B64].map(Function::copy).into_iter().any(|it| op.function() == Some(it))
                || op.kind == Kind::Swap(Function::copy(Width::B32))
        };
        let mut rows = target.table().opcodes(self.text.split(' ').next().unwrap_or_default()).peekable();
        match rows.peek().copied() {
            Some(row) if is_move(&row.op) && row.op.extension.is_none() => {
                let registers = |text: &str| {
                    Vec::from_iter(
                        text.split([' ', ','])
                            .skip(1)
                            .filter(|it| it.starts_with(['s', 'v', 'e', 'm']))
                            .map(str::to_owned),
                    )
                };
                row.op.kind == inst.opcode.op.kind
                    && registers(self.text) == registers(&inst.printed(target, wave).to_string())
            }
            Some(_) => rows.any(|row| row.op.kind == inst.opcode.op.kind),
            None => true,
        }
    }
}
