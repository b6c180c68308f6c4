//! The back end for Intel GPUs.

pub mod encode;
