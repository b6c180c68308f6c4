//! The order that exports must keep. See the RDNA3 ISA guide, "Export: Position, Color/MRT".

use std::ops::RangeInclusive;

use super::table::is_among;
use crate::machine::{Body, Inst};

const POSITIONS: RangeInclusive<i64> = 12..=16;
const PRIMITIVE: i64 = 20;
const FIRST_PARAMETER: i64 = 32;

impl Body<'_> {
    pub fn export_target(&self, inst: &Inst) -> Option<i64> {
        inst.name.starts_with("EXP").then(|| self.operands(inst).first()?.immediate())?
    }

    /// Whether `export` must stay after `earlier`. The last of its kind says so, and a message asks for room for positions and primitives.
    pub fn export_follows(&self, export: &Inst, earlier: &Inst) -> bool {
        let kind = |inst| {
            self.export_target(inst)
                .map(|it| (POSITIONS.contains(&it), it == PRIMITIVE, it >= FIRST_PARAMETER))
        };
        match kind(export) {
            Some((true, ..) | (_, true, _)) if is_among(earlier.name, "S_SENDMSG*") => true,
            own => own.is_some() && own == kind(earlier) && is_among(export.name, "*_DONE*"),
        }
    }
}
