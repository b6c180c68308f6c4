//! Generators and oracles for GPU back ends.
