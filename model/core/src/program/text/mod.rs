//! The text form of programs, which `docs/language.md` describes.

mod literal;
mod parse;
mod print;
mod tokens;

pub use parse::parse;
