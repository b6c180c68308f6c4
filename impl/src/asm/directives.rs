//! The directives that make sense in raw code.

use wavecheck_amd::isa::{Inst, Operand};

use super::Assembler;
use super::cursor::Cursor;
use super::error::{Misfit, Why};
use crate::encode::encode;

/// These say nothing about the bytes.
const IDLE: [&str; 12] = [
    ".text",
    ".globl",
    ".global",
    ".protected",
    ".hidden",
    ".weak",
    ".type",
    ".size",
    ".file",
    ".loc",
    ".amdgcn_target",
    ".amdhsa_code_object_version",
];
const LARGEST_ALIGNMENT_POWER: i64 = 16;
/// Padding is the one way in which a short text makes much code.
const MAX_PADDED_BYTES: usize = 1 << 28;

pub(super) fn definition<'a>(name: &'a str, cursor: &mut Cursor<'a, '_>) -> Result<(&'a str, i64), Misfit> {
    let value = cursor.expression()?;
    cursor.expect_end().map(|()| (name, value))
}

impl<'a> Assembler<'a> {
    /// Returns the symbol that it defines, if any.
    pub(super) fn directive(
        &mut self,
        start: usize,
        name: &str,
        cursor: &mut Cursor<'a, '_>,
    ) -> Result<Option<(&'a str, i64)>, Misfit> {
        match name {
            ".set" | ".equ" => {
                let (expected, name) = (cursor.expected("a symbol's name"), cursor.word());
                if !name.starts_with(|c: char| !c.is_ascii_digit()) {
                    return Err(expected);
                }
                cursor.expect(b',', "`,`")?;
                return definition(name, cursor).map(Some);
            }
            ".byte" => self.data(1, cursor)?,
            ".short" => self.data(2, cursor)?,
            ".long" | ".int" => self.data(4, cursor)?,
            ".quad" => self.data(8, cursor)?,
            ".p2align" => {
                let size = self.code.len().next_multiple_of(1 << cursor.within(0..=LARGEST_ALIGNMENT_POWER)?);
                if size > MAX_PADDED_BYTES {
                    return Err(Misfit::new(
                        start,
                        Why::Other("padding may take the code to at most 256 MiB"),
                    ));
                }
                self.code.resize(self.code.len().next_multiple_of(4).min(size), 0);
                let nop =
                    Inst::build(self.target, "s_nop", &[Operand::Imm(0)], &[]).expect("every target has it");
                let mut word = Vec::new();
                encode(&nop, self.wave, &mut word).expect("its operand fits");
                self.code.extend(word.repeat((size - self.code.len()) / word.len()));
            }
            _ if IDLE.contains(&name) => return Ok(None),
            _ => {
                return Err(Misfit::new(
                    start,
                    Why::Other("raw code has no place for this directive; `run` takes whole kernels"),
                ));
            }
        }
        cursor.expect_end().map(|()| None)
    }

    fn data(&mut self, bytes: usize, cursor: &mut Cursor) -> Result<(), Misfit> {
        loop {
            let least = i64::MIN >> (64 - 8 * bytes);
            let value = cursor.within(least..=least.saturating_mul(-2) - i64::from(bytes < 8))?;
            self.code.extend(&value.to_le_bytes()[..bytes]);
            if !cursor.eat(b',') {
                return Ok(());
            }
        }
    }
}
