//! Why a line is no instruction. Most rows that are tried fail, so saying why must cost nothing.

use wavecheck_amd::isa::{Opcode, Rule};
use wavecheck_amd::target::Target;
use wavecheck_core::source::{ParseError, Span};

#[derive(Clone, Copy, Debug)]
pub(super) struct Misfit {
    /// Where in the text reading stopped.
    pub(super) at: usize,
    /// Where the cause starts.
    pub(super) start: usize,
    pub(super) why: Why,
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(super) enum Why {
    #[error("expected {0}")]
    Expected(&'static str),
    #[error("{0} has no such instruction")]
    UnknownMnemonic(Target),
    #[error("`{0}` takes {1} operands, not {2}")]
    OperandCount(Opcode, usize, usize),
    #[error("`{1}` of `{0}` cannot be {2}")]
    Class(Opcode, &'static str, &'static str),
    #[error("`{1}` of `{0}` takes {2} register{s}", s = if *.2 == 1 { "" } else { "s" })]
    Width(Opcode, &'static str, u32),
    #[error("alignment: this tuple must start at a multiple of {0}")]
    Alignment(u32),
    #[error("this is out of range: it must be from {0} to {1}")]
    Range(i64, i64),
    #[error("`{0}` does not take this modifier here")]
    Modifier(Opcode),
    #[error("`{0}` needs `{1}` with these operands")]
    MissingModifier(Opcode, &'static str),
    #[error(transparent)]
    Rule(Rule),
    #[error("{0}")]
    Other(&'static str),
}

impl Misfit {
    pub(super) fn new(at: usize, why: Why) -> Misfit {
        Misfit { at, start: at, why }
    }

    /// Of two that stop at one place, the one that names a rule says more.
    pub(super) fn merit(&self) -> (usize, bool) {
        (
            self.at,
            !matches!(
                self.why,
                Why::Expected(_)
                    | Why::Class(..)
                    | Why::Modifier(_)
                    | Why::Width(..)
                    | Why::Rule(Rule::ImageModifiers)
            ),
        )
    }

    pub(super) fn into_error(self, text: &str) -> ParseError {
        let rest = &text[self.start..];
        let length = rest.find(|c: char| c.is_whitespace() || c == ',').unwrap_or(rest.len());
        ParseError::new(Span::of(&rest[..length], text), self.why.to_string())
    }
}
