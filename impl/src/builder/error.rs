//! Why a kernel cannot be built.

use super::Origin;
use crate::amd::EmitError;
use crate::values::ValueError;

/// Why an instruction, a label or a whole kernel is refused. A refused instruction leaves no trace.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BuildError {
    /// A value cannot be had.
    #[error(transparent)]
    Value(#[from] ValueError),
    /// The configuration is impossible, or does not suit the kernel.
    #[error("{0}")]
    Config(String),
    /// The target has no such instruction, or an operand may not be used so.
    #[error("{origin}: `{mnemonic}`{}: {why}", operand.as_ref().map(|(at, it)| format!(", operand {at}, {it}")).unwrap_or_default())]
    Instruction {
        /// Where it was emitted.
        origin: Origin,
        /// As it was given.
        mnemonic: String,
        /// The index and the description of the operand at fault, if one is.
        operand: Option<(usize, String)>,
        /// The rule that it breaks.
        why: String,
    },
    /// A label is placed twice, is never placed, or is another kernel's.
    #[error("the label `{0}` {1}")]
    Label(String, &'static str),
    /// A value that a loop reads in every round is dropped in it, and its registers are used again there.
    #[error(
        "{value} is dropped inside the loop `{label}`, whose next round reads it at {read}, but {register} is \
         overwritten at {overwritten}; keep it until after the branch"
    )]
    DroppedInLoop {
        /// Its name.
        value: String,
        /// The label at the top of the loop.
        label: String,
        /// One register that is lost.
        register: String,
        /// The instruction that needs it.
        read: Origin,
        /// One that writes another value there.
        overwritten: Origin,
    },
    /// A wave could run past the last instruction.
    #[error("a wave could run past the end of the kernel: end it with `s_endpgm`")]
    NoEnd,
    /// The finished code cannot be encoded.
    #[error(transparent)]
    Encoding(#[from] EmitError),
}

impl From<wavecheck_amd::isa::BuildError> for BuildError {
    fn from(error: wavecheck_amd::isa::BuildError) -> BuildError {
        BuildError::Encoding(error.into())
    }
}
