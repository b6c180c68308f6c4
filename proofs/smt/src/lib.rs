//! Proofs with z3 about the code that wavecheck ships.
