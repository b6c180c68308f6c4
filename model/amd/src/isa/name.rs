//! Names that can be shown and looked up, but whose letters cannot be tested.

use std::fmt;

use super::load::look_up;
use super::stored::{Index, Numbers};

/// A mnemonic, or the name of a format. What an instruction does is in its [`Op`](crate::op::Op).
///
/// ```compile_fail
/// fn is_scalar(row: wavecheck_amd::isa::Opcode) -> bool {
///     row.name.starts_with("s_")
/// }
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Name(&'static str);

impl Name {
    pub(super) fn new(text: &'static str) -> Name {
        Name(text)
    }

    /// As `Display`, without the cost of a formatter.
    pub(super) fn write(self, out: &mut impl fmt::Write) -> fmt::Result {
        out.write_str(self.0)
    }

    pub(super) fn look_up(self, index: Index<'static>) -> Option<Numbers<'static>> {
        look_up(index, self.0)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(self.0)
    }
}
