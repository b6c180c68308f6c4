//! Generators of programs and problems, and the oracles that judge what is made of them.

pub mod corrupt;
pub mod generate;
pub mod pipeline;
