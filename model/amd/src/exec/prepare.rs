//! From a decoded instruction to a step.

use wavecheck_core::lanes::WaveSize;

use super::step::Step;
use super::stop::Cause;
use crate::descriptor::Descriptor;
use crate::isa::Inst;
use crate::object::CodeObject;

pub(super) fn decode_at(_: &CodeObject, _: WaveSize, _: u64) -> Option<Inst> {
    None
}

pub(super) fn text_at(_: &CodeObject, _: WaveSize, _: u64) -> Option<String> {
    None
}

pub(super) fn step_at(_: &CodeObject, _: &Descriptor, address: u64) -> Result<Step, Cause> {
    Err(Cause::Unsupported(format!("the instruction at {address:#x}")))
}
