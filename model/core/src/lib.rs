//! What wave-masked programs and register allocations mean, with no vendor in it.

#![forbid(unsafe_code)]

pub mod bits;
pub mod float;
pub mod lanes;
pub mod memory;
pub mod minifloat;
pub mod number;
pub mod problem;
pub mod program;
pub mod registers;
pub mod seeded;
pub mod source;
pub mod value;
