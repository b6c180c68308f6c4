//! From bytes to instructions.

use super::compact::Compaction;
use super::format::{self, COMPACTED, FirstMisfit, OPCODE, Slot, Values};
use super::{Inst, Named, Op, Options};
use crate::target::Target;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("the code ends inside an instruction")]
    Truncated,
    #[error("{1} has no opcode {0:#04x}")]
    Opcode(u8, Target),
    #[error("this is no compacted form of `{0}`")]
    Compaction(Op),
    #[error("{1} of `{0}` has a reserved value")]
    Reserved(Op, Slot),
}

/// How many bytes the instruction at the start of `bytes` takes, whether or not it is a valid one.
#[inline]
pub fn size_of_next(bytes: &[u8]) -> usize {
    match bytes.first_chunk() {
        Some(&word) if COMPACTED.get(&[u32::from_le_bytes(word)]) == 1 => 8,
        _ => 16,
    }
}

/// The instruction at the start of `bytes`. Bits that its format does not use are ignored.
pub fn decode(target: Target, bytes: &[u8]) -> Result<Inst, DecodeError> {
    let own = bytes.get(..size_of_next(bytes)).ok_or(DecodeError::Truncated)?.as_chunks().0;
    let word = |at: usize| u32::from_le_bytes(own[at]);
    let number = OPCODE.get(&[word(0)]);
    let op = Op::from_number(number)
        .filter(|op| op.is_on(target))
        .ok_or(DecodeError::Opcode(number as u8, target))?;
    let is_compacted = own.len() == 2;
    let words = if is_compacted {
        let expanded = Compaction::of(target, op).map(|it| it.expand([word(0), word(1)]));
        expanded.filter(|&(_, is_valid)| is_valid).ok_or(DecodeError::Compaction(op))?.0
    } else {
        [word(0), word(1), word(2), word(3)]
    };
    let (mut values, mut misfit) = (Values::default(), FirstMisfit::default());
    format::unpack(target, op, words, &mut values, &mut misfit);
    if let Some(slot) = misfit.0 {
        return Err(DecodeError::Reserved(op, slot));
    }
    let mut inst = values.inst(op).expect("the formats let only named values through");
    inst.options.set(Options::COMPACTED, is_compacted);
    Ok(inst)
}

pub fn decode_all(target: Target, mut code: &[u8]) -> Result<Vec<Inst>, DecodeError> {
    let mut insts = Vec::new();
    while !code.is_empty() {
        let inst = decode(target, code)?;
        code = &code[inst.size()..];
        insts.push(inst);
    }
    Ok(insts)
}
