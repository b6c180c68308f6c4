//! An assembler for LLVM's AMDGPU syntax.
//!
//! A line is read once for each row that goes by its mnemonic, shortest form first, since what an
//! operand may look like depends on the row. The first that fits is taken. If none does, the error is
//! that of the row that got furthest.

mod cursor;
mod directives;
mod error;
pub(crate) mod given;
mod immediates;
mod instruction;
mod modifiers;
mod operands;

use rustc_hash::FxHashMap;
use wavecheck_amd::isa::{Inst, Operand};
use wavecheck_amd::target::Target;
use wavecheck_core::lanes::WaveSize;
use wavecheck_core::source::{ParseError, Span};

use crate::encode::{branch_offset, encode};
use cursor::{Cursor, Symbols};
use error::{Misfit, Why};

/// The code of `text`, or an error for each line that is wrong.
pub fn assemble(target: Target, wave: WaveSize, text: &str) -> Result<Vec<u8>, Vec<ParseError>> {
    let mut assembler = Assembler::new(target, wave);
    let (mut errors, mut at) = (Vec::new(), 0);
    while at < text.len() {
        let (end, result) = assembler.line(text, at);
        errors.extend(result.err().map(|misfit| misfit.into_error(text)));
        at = end + 1;
    }
    errors.extend(assembler.fill_in_branches());
    if errors.is_empty() { Ok(assembler.code) } else { Err(errors) }
}

struct Assembler<'a> {
    target: Target,
    wave: WaveSize,
    code: Vec<u8>,
    symbols: Symbols<'a>,
    labels: FxHashMap<&'a str, usize>,
    branches: Vec<Branch<'a>>,
}

/// One whose label may come later.
struct Branch<'a> {
    inst: Inst,
    address: usize,
    label: &'a str,
    span: Span,
}

impl<'a> Assembler<'a> {
    fn new(target: Target, wave: WaveSize) -> Assembler<'a> {
        let (code, symbols, labels, branches) = Default::default();
        Assembler { target, wave, code, symbols, labels, branches }
    }

    /// Takes the line that starts at `at`, and returns where it ends.
    fn line(&mut self, text: &'a str, at: usize) -> (usize, Result<(), Misfit>) {
        let symbols = std::mem::take(&mut self.symbols);
        let mut cursor = Cursor::new(text, at, &symbols);
        let result = self.statement(&mut cursor);
        let end = cursor.end_of_line();
        self.symbols = symbols;
        (end, result.map(|defined| self.symbols.extend(defined)))
    }

    /// Returns the symbol that it defines, if any.
    fn statement(&mut self, cursor: &mut Cursor<'a, '_>) -> Result<Option<(&'a str, i64)>, Misfit> {
        while !cursor.is_at_end() {
            let (start, name) = (cursor.at, cursor.word());
            if name.is_empty() {
                return Err(cursor.expected("an instruction, a label or a directive"));
            } else if cursor.eat(b':') {
                if self.labels.insert(name, self.code.len()).is_some() {
                    return Err(Misfit::new(start, Why::Other("this label is defined twice")));
                }
            } else if cursor.eat(b'=') {
                return directives::definition(name, cursor).map(Some);
            } else if name.starts_with('.') {
                return self.directive(start, name, cursor);
            } else {
                let (inst, label) =
                    instruction::read(self.target, self.wave, start, name, cursor, &mut self.code)?;
                let (address, text) = (self.code.len() - inst.size(), cursor.text);
                self.branches.extend(label.map(|label| Branch {
                    inst,
                    address,
                    label,
                    span: Span::of(label, text),
                }));
            }
        }
        Ok(None)
    }

    fn fill_in_branches(&mut self) -> Vec<ParseError> {
        let mut fill_in = |Branch { mut inst, address, label, .. }: Branch| {
            let to = *self.labels.get(label).ok_or("there is no such label")?;
            let (words, reaches) = branch_offset((address + inst.size()) as u64, to as u64);
            let mut bytes = Vec::new();
            let is_set =
                inst.set_operand(inst.opcode.operands().len() - 1, Operand::Imm(words as i32)).is_ok();
            if !(reaches && is_set && encode(&inst, self.wave, &mut bytes).is_ok()) {
                return Err("a branch reaches only whole words, and 128 KiB each way");
            }
            self.code[address..][..bytes.len()].copy_from_slice(&bytes);
            Ok(())
        };
        let failed = std::mem::take(&mut self.branches).into_iter().map(|it| (it.span, fill_in(it)));
        failed.filter_map(|(span, result)| Some(ParseError::new(span, result.err()?))).collect()
    }
}
