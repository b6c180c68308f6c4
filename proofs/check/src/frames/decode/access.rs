//! Buffer and scratch accesses, with their addresses taken apart. Frame lowering moves a part from one operand to
//! another, and changes the opcode to suit.

use wavecheck_amd::machine::{Opcode, Semantics};

use super::inst::Meaning;
use super::operand::Operands;
use crate::frames::code::{Access, Effect, Registers, Source};

const ZERO: Source = Source::Constant(0);

/// None for any other instruction.
pub(super) fn read<'a>(opcode: Opcode, operands: &Operands<'a>) -> Option<Meaning<'a>> {
    let Semantics::Access { mode, is_store, plain_bytes } = opcode.semantics else { return None };
    let (data, mut modifiers) = operands.sources.split_at_checked(is_store.into())?;
    let mut take = |is_there: bool, otherwise| {
        if is_there { modifiers.split_off_first().copied() } else { Some(otherwise) }
    };
    let lane = take(mode.has_vgpr, ZERO)?;
    let base = take(mode.has_descriptor, Source::Registers(Registers::FLAT_SCRATCH))?;
    let address = [lane, take(mode.has_sgpr, ZERO)?, take(true, ZERO)?, base];
    let bytes = plain_bytes.map(u16::from);
    let moved = match (data, &operands.results[..]) {
        ([data], []) => data.named_registers(),
        ([], [result]) => Some(*result),
        _ => None,
    };
    // After the cache policy come the swizzle bit of a buffer access, and the old value of a result that is written in part.
    let is_plain = moved.is_some_and(|it| it.file.is_vector() && Some(it.bytes) == bytes)
        && matches!(modifiers, [Source::Constant(_)] | [Source::Constant(_), ZERO]);
    // A load that reports failures has its result tied to an implicit source.
    let tied = operands.implicit_sources.iter().filter(|&it| !is_plain && operands.results.contains(it));
    let sources = address
        .iter()
        .chain(data)
        .chain(modifiers)
        .copied()
        .chain(tied.map(|&it| Source::Registers(it)))
        .collect();
    Some(Meaning { effect: Effect::Access(Access { is_plain }), results: operands.results.clone(), sources })
}
