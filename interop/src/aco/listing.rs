//! The disassembly that follows a shader's dumps.

use wavecheck_amd::aco::{Emitted, FinalCode};
use wavecheck_amd::function::{Function, Width};
use wavecheck_amd::isa;
use wavecheck_amd::op::Kind;
use wavecheck_amd::target::Target;
use wavecheck_core::lanes::WaveSize;
use wavecheck_core::source::Span;

use super::log::{DISASSEMBLY, ends_program};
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
                let count = count.parse::<u16>().ok().filter(|_| last.bytes.len() <= 4 * isa::MAX_WORDS)?;
                last.bytes = last.bytes.repeat(usize::from(count) + 1);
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

    pub(super) fn is_whole(&self) -> bool {
        self.insts.iter().any(|it| ends_program(it.text))
    }

    /// The code as this GPU reads it. The log's own disassembler may have split an instruction that it did not know.
    pub fn decode(&self, target: Target, wave: WaveSize) -> Result<FinalCode, Misread> {
        let bytes = Vec::from_iter(self.insts.iter().flat_map(|it| it.bytes.iter().copied()));
        let (mut insts, mut at, mut line_start) = (Vec::new(), 0, 0);
        for line in &self.insts {
            let line_end = line_start + line.bytes.len();
            while at < line_end {
                let misread = |is_other_move| Misread { line: line.span, is_other_move };
                let inst = isa::decode(target, wave, &bytes[at..]).map_err(|_| misread(false))?;
                if at == line_start {
                    line.compare(&inst, target, wave).map_err(misread)?;
                }
                insts.push(Emitted { span: line.span, block: line.block, inst });
                at += inst.size();
            }
            line_start = line_end;
        }
        Ok(FinalCode { target, labels: self.labels.clone(), insts })
    }
}

/// A line whose words a GPU does not read as its text says.
#[derive(Clone, Copy)]
pub struct Misread {
    pub line: Span,
    /// It is the move that the text names, but of other registers.
    pub is_other_move: bool,
}

impl Listed<'_> {
    /// The text is from whichever LLVM RADV was linked with, so only a plain move's operands are sure to be spelled
    /// as ours are. The error is [`Misread::is_other_move`].
    fn compare(&self, inst: &isa::Inst, target: Target, wave: WaveSize) -> Result<(), bool> {
        let op = inst.opcode.op;
        let mut rows = target.table().opcodes(self.text.split(' ').next().unwrap_or_default()).peekable();
        if op.kind != Kind::Dual && rows.peek().is_some() && !rows.any(|row| row.op.kind == op.kind) {
            return Err(false);
        }
        let moves = [Width::B32, Width::B64].map(Function::copy);
        let is_move = moves.iter().any(|&it| op.function() == Some(it)) || op.kind == Kind::Swap(moves[0]);
        let is_plain = is_move && op.extension.is_none() && !self.text.starts_with('(');
        if is_plain && !registers(self.text).eq(registers(&inst.printed(target, wave).to_string())) {
            return Err(true);
        }
        Ok(())
    }
}

fn registers(text: &str) -> impl Iterator<Item = &str> {
    text.split([' ', ',']).skip(1).filter(|it| it.starts_with(['s', 'v', 'e', 'm']))
}
