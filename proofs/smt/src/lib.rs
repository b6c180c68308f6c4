//! Proofs with z3 about the code that wavecheck ships.
//!
//! A [`Property`] is ordinary Rust that calls the shipping code, generic over its bit vectors. Run on
//! terms it gives the query, and run on numbers it replays a counterexample.

pub mod encodings;
mod property;
mod term;

pub use property::{Claim, Outcome, Proof, Property, Settings};
