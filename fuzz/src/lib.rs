//! Generators of programs, problems and instructions; the oracles that judge what is made of them;
//! and the reducer that shrinks what they find.

pub mod backend;
pub mod campaign;
pub mod corrupt;
pub mod corrupt_mir;
pub mod generate;
pub mod llc;
pub mod ocloc;
pub mod oracles;
pub mod pipeline;
pub mod reduce;
pub mod stages;
mod values;
