//! The front end of the `.wave` language, which `docs/language.md` describes: its text and its static rules.

mod lexer;
mod literal;
mod parse;
mod print;
mod validate;

pub use parse::parse;
pub use print::print;
pub use validate::{has_signature, validate};
