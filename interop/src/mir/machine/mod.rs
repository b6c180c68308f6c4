//! Runs allocated MIR symbolically, to check frame lowering.
