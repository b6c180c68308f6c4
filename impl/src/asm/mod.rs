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

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> Result<Vec<u32>, String> {
        let code = assemble(Target::GFX1100, WaveSize::W32, text).map_err(|errors| errors[0].to_string())?;
        Ok(code.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect())
    }

    /// The words are those of llvm-mc 22.
    #[test]
    fn a_minus_is_a_modifier_only_where_llvm_takes_it_for_one() {
        let cases: [(&str, &[u32]); 7] = [
            ("v_cndmask_b32 v0, -n, v1, vcc_lo", &[0x0200_02c4]),
            ("v_add_f32 v0, -n, v1", &[0x0600_02c4]),
            ("s_add_i32 s0, s0, -n", &[0x8100_c400]),
            ("s_load_b32 s0, s[0:1], -n", &[0xf400_0000, 0xf81f_fffc]),
            ("v_add_f32 v0, - v2, v1", &[0xd503_0000, 0x2002_0302]),
            ("v_add_f32 v0, -vcc_lo, v1", &[0xd503_0000, 0x2002_026a]),
            ("v_add_f32 v0, -abs(v1), v1", &[0xd503_0100, 0x2002_0301]),
        ];
        for (line, expected) in cases {
            assert_eq!(words(&format!("n = 4\n{line}")).as_deref(), Ok(expected), "{line}");
        }
    }

    #[test]
    fn what_would_turn_into_something_else_is_refused() {
        for (line, why) in [
            ("v_add_f32 v0, -neg(v1), v1", "expected a number"),
            ("s_load_b32 s0, s[0:1], neg(4", "expected a number"),
            ("v_add_f32 v0, 1e50, v1", "does not fit a literal"),
            ("v_pk_add_f16 v0, 70000.0, v1", "does not fit a literal"),
            ("image_load v[0:3], [v0, v[1:17]], s[0:7] dmask:0xf dim:2D", "at most 16 registers"),
            (".set 5, 3", "a symbol's name"),
        ] {
            assert!(words(line).is_err_and(|said| said.contains(why)), "{line}: {:?}", words(line));
        }
    }

    #[test]
    fn many_comments_in_a_row_take_no_stack() {
        assert_eq!(words(&format!("s_nop {}0", "/**/ ".repeat(100_000))), Ok(vec![0xbf80_0000]));
    }
}
