//! An assembler for IGA's syntax.
//!
//! It reads what iga64 prints. Where iga64 would drop a modifier or cut a number short, it refuses.

mod cursor;
mod instruction;
mod literal;
mod operand;

use std::ops::Range;

use rustc_hash::FxHashMap;
use wavecheck_core::source::{ParseError, Span};
use wavecheck_xe::isa::{Inst, Named, Op, Operand};
use wavecheck_xe::target::Target;

use super::encode::encode;
use cursor::{Cursor, Parsed};
use instruction::{Labels, Reader};

/// The code of `text`, or an error for each line that is wrong.
pub fn assemble(target: Target, text: &str) -> Result<Vec<u8>, Vec<ParseError>> {
    assemble_and_tell(target, text, |_, _| {})
}

/// The address of each instruction of `text`, and where it stands there.
pub fn statements(target: Target, text: &str) -> Result<Vec<(usize, Span)>, Vec<ParseError>> {
    let mut all = Vec::new();
    assemble_and_tell(target, text, |address, read| all.push((address, without_comment(text, read))))?;
    Ok(all)
}

fn without_comment(text: &str, read: Range<usize>) -> Span {
    let length = text[read.clone()].split("//").next().unwrap_or_default().trim_end().len();
    Span::from(read.start..read.start + length)
}

/// `tell` gets the address of each statement that gives code, and the text that was read for it.
fn assemble_and_tell(
    target: Target,
    text: &str,
    mut tell: impl FnMut(usize, Range<usize>),
) -> Result<Vec<u8>, Vec<ParseError>> {
    let (code, (labels, branches)) = (Vec::with_capacity(text.len() / 4), Default::default());
    let (mut assembler, mut cursor, mut errors) =
        (Assembler { target, text, code, labels, branches }, Cursor::new(text), Vec::new());
    while !cursor.is_done() {
        if cursor.is_at_end_of_statement() {
            cursor.at += 1;
            continue;
        }
        let (address, start) = (assembler.code.len(), cursor.at);
        if let Err(error) = assembler.statement(&mut cursor) {
            errors.push(*error);
            cursor.skip_line();
        } else if assembler.code.len() > address {
            tell(address, start..cursor.at);
        }
    }
    for branch in std::mem::take(&mut assembler.branches) {
        errors.extend(assembler.fill_in(branch).err());
    }
    if errors.is_empty() { Ok(assembler.code) } else { Err(errors) }
}

struct Assembler<'a> {
    target: Target,
    text: &'a str,
    code: Vec<u8>,
    labels: FxHashMap<&'a [u8], usize>,
    /// Those whose labels may come later, with their addresses.
    branches: Vec<(Inst, usize, Labels)>,
}

impl<'a> Assembler<'a> {
    #[inline]
    fn statement(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        let (start, has_predicate) = (cursor.at, cursor.eat(b'('));
        let mut reader = Reader::new(cursor, self.target);
        if has_predicate {
            reader.predicate()?;
            reader.cursor.skip();
        }
        let (name_start, name) = (reader.cursor.at, reader.cursor.word());
        if !has_predicate && !name.is_empty() && reader.cursor.eat(b':') {
            let is_new = self.labels.insert(name, self.code.len()).is_none();
            return if is_new {
                Ok(())
            } else {
                Err(cursor.error_since(start, "this label is defined twice"))
            };
        }
        match Op::from_name(name) {
            Some(op) => reader.rest(op)?,
            None if !has_predicate && name.is_empty() => return self.data(cursor),
            None => return Err(cursor.error_since(name_start, "there is no such instruction")),
        }
        let address = self.code.len();
        if let Err(why) = encode(self.target, &reader.inst, &mut self.code) {
            return Err(Box::new(ParseError::new(
                without_comment(self.text, start..cursor.at),
                why.to_string(),
            )));
        }
        if reader.labels != [None; 2] {
            self.branches.push((reader.inst, address, reader.labels));
        }
        Ok(())
    }

    /// `.byte`, in which `disasm` gives what is no instruction.
    fn data(&mut self, cursor: &mut Cursor) -> Parsed<()> {
        if !cursor.eat_text(".byte") {
            return Err(cursor.expected("an instruction, a label or `.byte`"));
        }
        loop {
            self.code.push(cursor.integer()?);
            if cursor.is_at_end_of_statement() {
                return Ok(());
            }
            cursor.expect(b',')?;
        }
    }

    fn fill_in(&mut self, (mut inst, address, labels): (Inst, usize, Labels)) -> Result<(), ParseError> {
        let (origin, mut last) = (inst.label_target(address, 0), Span::default());
        for (operand, span) in
            inst.src.iter_mut().zip(labels).filter_map(|(operand, span)| Some((operand, span?)))
        {
            let to = self
                .labels
                .get(self.text[span.range()].as_bytes())
                .ok_or_else(|| ParseError::new(span, "there is no such label"))?;
            let offset = i32::try_from(*to as i64 - origin)
                .map_err(|_| ParseError::new(span, "this label is too far away"))?;
            (*operand, last) = (Operand::Label(offset), span);
        }
        let mut bytes = Vec::new();
        encode(self.target, &inst, &mut bytes).map_err(|why| ParseError::new(last, why.to_string()))?;
        self.code[address..][..bytes.len()].copy_from_slice(&bytes);
        Ok(())
    }
}
