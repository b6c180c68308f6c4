//! The text form of allocation problems and their allocations, which `docs/problems.md` describes.
//!
//! Any compiler can print it, so it is made of lines that need no escapes, no numbering and no order
//! among declarations.
//!
//! ```
//! use wavecheck_interop::problem;
//!
//! let text = "wavecheck-problem 1
//!     function increment
//!     wave 32
//!     bank v across register-bytes(4) registers(256)
//!     class vgpr align-bytes(4) registers(0-255)
//!     value %x v bytes(4)
//!     block entry
//!       inst def %x:fixed(v0) @v0  ; the argument
//!       + move v1 <- v0 bytes(4)
//!       return use %x:vgpr @v1
//!     end";
//! let [function] = &problem::parse(text)?[..] else { panic!("it has one function") };
//! assert_eq!(function.names.function, "increment");
//! assert_eq!(function.allocation.as_ref().map(|it| it.edits.len()), Some(1));
//! # Ok::<(), wavecheck_core::source::ParseError>(())
//! ```

mod body;
mod declarations;
mod keywords;
mod line;
mod mask;
mod names;
mod parse;
mod print;
#[cfg(test)]
mod tests;

use cranelift_entity::SecondaryMap;
use wavecheck_core::problem::{
    Allocation, BankId, BlockId, ClassId, ClobberId, InstId, Invalid, Problem, Subject, ValueId,
};
use wavecheck_core::source::{ParseError, Span};

pub use names::Names;
pub use parse::{is_problem, parse};
pub use print::{print, print_edit};

/// The first word of each problem.
const MAGIC: &str = "wavecheck-problem";
const VERSION: &str = "1";

/// One problem as it was read.
#[derive(Clone, Debug)]
pub struct Function {
    /// It passes [`Problem::validate`].
    pub problem: Problem,
    /// None if the text gives no locations. Whether those that it gives exist is for a checker to say.
    pub allocation: Option<Allocation>,
    pub names: Names,
    pub spans: Spans,
}

impl Function {
    /// [`Problem::validate_for_allocation`], with an error that points into the text.
    pub fn validate_for_allocation(&self) -> Result<(), ParseError> {
        self.problem.validate_for_allocation().map_err(|invalid| self.explain(&invalid))
    }

    fn explain(&self, &Invalid { subject, reason }: &Invalid) -> ParseError {
        let Function { problem, names, spans, .. } = self;
        let (span, what) = match subject {
            Subject::Problem => (spans.function, "function".to_owned()),
            Subject::Bank(id) => (spans.banks[id], format!("bank `{}`", problem.banks[id].prefix)),
            Subject::Class(id) => (spans.classes[id], format!("class `{}`", names.class(id))),
            Subject::Clobber(id) => (spans.clobbers[id], format!("clobber set `{}`", names.clobber(id))),
            Subject::Value(id) => (spans.values[id], format!("value `{}`", names.value(id))),
            Subject::Block(id) => (spans.blocks[id], format!("block `{}`", names.block(id))),
            Subject::Inst(id) => (spans.insts[id], "instruction".to_owned()),
            Subject::Operand(id, index) => {
                (spans.operands[problem.operand_indices(id)][index], "operand".to_owned())
            }
        };
        ParseError::new(span, format!("invalid {what}: {reason}"))
    }
}

/// Where each part of a problem is in its text. Comments are left out.
#[derive(Clone, Debug, Default)]
pub struct Spans {
    /// The version line.
    pub function: Span,
    pub insts: SecondaryMap<InstId, Span>,
    /// Beside [`Allocation::edits`].
    pub edits: Vec<Span>,
    banks: SecondaryMap<BankId, Span>,
    classes: SecondaryMap<ClassId, Span>,
    clobbers: SecondaryMap<ClobberId, Span>,
    values: SecondaryMap<ValueId, Span>,
    blocks: SecondaryMap<BlockId, Span>,
    /// Beside [`Problem::all_operands`].
    operands: Vec<Span>,
}
