//! The text form of programs, which `docs/language.md` describes.

mod lexer;
mod literal;
mod parse;
mod print;

pub use parse::parse;
pub use print::print;
