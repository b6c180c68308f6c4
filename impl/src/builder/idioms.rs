//! Short sequences that every generator needs, and that differ between register files or targets.

use std::panic::Location;
use wavecheck_amd::target::Feature;

use wavecheck_amd::isa::Counts;

use super::{BuildError, Builder};
use crate::values::{BitField, Kind, Value};

impl Builder {
    /// Copies a value register by register, so either may be scattered. A bitfield is extended to a whole
    /// register, by its sign if its type has one. A scalar one changes `scc`.
    #[track_caller]
    pub fn copy(&mut self, to: &Value, from: &Value) -> Result<(), BuildError> {
        let origin = Location::caller();
        let refuse = |why: &str| {
            let why = format!("{} and {} {why}", to.description(), from.description());
            Err(BuildError::Instruction { origin, mnemonic: "copy".to_owned(), operand: None, why })
        };
        if to.register_count() != from.register_count() {
            return refuse("differ in size");
        } else if to.intersects(from) && !to.has_same_registers(from) {
            return refuse("overlap");
        } else if to.is_negated() || from.is_negated() {
            return refuse("must not be negated, since a copy moves bits");
        }
        if let Some(BitField { offset, width }) = from.field() {
            let (whole, sign) =
                (from.whole_registers(), if from.data_type().is_signed() { 'i' } else { 'u' });
            return match to.kind() {
                Kind::Scalar => self.emit(&format!("s_bfe_{sign}32"), &[to, &whole, &(width << 16 | offset)]),
                _ => self.emit(&format!("v_bfe_{sign}32"), &[to, &whole, &offset, &width]),
            };
        }
        for at in 0..to.register_count() {
            self.emit(move_between(to.kind(), from.kind()), &[&to.subset([at])?, &from.subset([at])?])?;
        }
        Ok(())
    }

    /// Sets every register of a value to `bits`. Accumulators take inline constants only.
    #[track_caller]
    pub fn fill(&mut self, to: &Value, bits: u32) -> Result<(), BuildError> {
        for at in 0..to.register_count() {
            self.emit(move_between(to.kind(), Kind::Literal), &[&to.subset([at])?, &bits])?;
        }
        Ok(())
    }

    /// Waits for this wave's accesses to LDS, and then for the workgroup's other waves. A bare
    /// `s_barrier` does only the second, and no register shows that the first is needed.
    #[track_caller]
    pub fn barrier(&mut self) -> Result<(), BuildError> {
        const WORKGROUP: i32 = -1;
        let target = self.config.target;
        if target.has(Feature::SeparateWaits) {
            self.emit("s_wait_dscnt", &[&0])?;
            self.emit("s_barrier_signal", &[&WORKGROUP])?;
            return self.emit("s_barrier_wait", &[&WORKGROUP]);
        }
        self.emit(
            "s_waitcnt",
            &[&target.table().wait_for(Counts { shared_and_scalar: Some(0), ..Counts::default() })],
        )?;
        self.emit("s_barrier", &[])
    }
}

fn move_between(to: Kind, from: Kind) -> &'static str {
    match (to, from) {
        (Kind::Scalar, _) => "s_mov_b32",
        (Kind::Accumulator, Kind::Accumulator) => "v_accvgpr_mov_b32",
        (Kind::Accumulator, _) => "v_accvgpr_write_b32",
        (_, Kind::Accumulator) => "v_accvgpr_read_b32",
        _ => "v_mov_b32",
    }
}
