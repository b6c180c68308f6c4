//! Generators of programs, problems and instructions; the oracles that judge what is made of them;
//! and the reducer that shrinks what they find.

pub mod campaign;
pub mod corrupt;
pub mod corrupt_mir;
pub mod generate;
pub mod ir;
pub mod oracles;
pub mod problem_text;
pub mod reduce;
mod values;
