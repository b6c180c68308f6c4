//! Why two machine functions cannot be compared.

use wavecheck_amd::machine::Function;
use wavecheck_amd::machine::lower::LowerError;
use wavecheck_core::source::ParseError;

/// Which of the two functions: the one that a pass was given, or the one that it made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    Before,
    After,
}

impl Side {
    pub(crate) const BOTH: [Side; 2] = [Side::Before, Side::After];
}

/// A reason, and the file that it points into.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub side: Side,
    pub error: LowerError,
}

impl Refusal {
    pub(crate) fn unsupported(side: Side, function: &Function, text: &str, message: &str) -> Refusal {
        Refusal { side, error: LowerError::Unsupported(ParseError::new(function.span(text), message)) }
    }

    pub(crate) fn invalid(side: Side, function: &Function, text: &str, message: &str) -> Refusal {
        Refusal { side, error: LowerError::Invalid(ParseError::new(function.span(text), message)) }
    }
}

pub(crate) fn same_blocks(before: &Function, after: &Function) -> Result<(), Refusal> {
    if before.body.has_edges_of(&after.body) {
        return Ok(());
    }
    let mut blocks = before.body.blocks.iter().zip(&after.body.blocks);
    let text = blocks
        .find(|(ours, theirs)| ours.successors != theirs.successors)
        .map_or(after.name, |(_, it)| it.label);
    let message = "the two files have different blocks here, so more than allocation lies between them";
    Err(Refusal::invalid(Side::After, after, text, message))
}

/// Refuses a function that has a virtual register.
pub(crate) fn all_allocated(side: Side, function: &Function) -> Result<(), Refusal> {
    let message = "this register is not allocated: stop llc after its last allocator";
    let unallocated = function.body.operands.iter().find(|it| it.virtual_number().is_some());
    unallocated.map_or(Ok(()), |operand| Err(Refusal::invalid(side, function, operand.text, message)))
}
