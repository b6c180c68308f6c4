//! One description of each operation, which the executors, the checkers and the back end all read.
//!
//! The build script resolves each table row to an [`Op`], in `build/resolve/`. No other code looks at the
//! letters of a mnemonic. An `Op` is the same on every target: a fact that differs takes the target.

mod demand;
pub(crate) mod kind;
mod mir;

use self::kind::OtherHalf;
pub use self::kind::{
    Access, Class, Coefficient, Control, Counter, Cross, Data, Direction, Element, Event, Extension, Factors,
    Fence, Float8, Fork, Half, Implicit, Kind, Matrix, Op, Parameter, Part, Segment, Setting, Tested, Unit,
    Wait,
};
use crate::function::{Function, Meaning};
use crate::target::{Feature, Target};

impl Op {
    /// What an arithmetic operation does in one lane, before any modifier.
    pub fn function(&self) -> Option<Function> {
        match self.kind {
            Kind::Scalar(function)
            | Kind::SaveExec(function)
            | Kind::Vector(function)
            | Kind::MixedSignDot(function)
            | Kind::CompareToExec(function)
            | Kind::Packed(function)
            | Kind::Mixed(function, _) => Some(function),
            _ => None,
        }
    }

    pub fn memory(&self) -> Option<Access> {
        if let Kind::Memory(access) = self.kind { Some(access) } else { None }
    }

    pub fn control(&self) -> Option<Control> {
        if let Kind::Control(control) = self.kind { Some(control) } else { None }
    }

    pub fn matrix(&self) -> Option<Matrix> {
        if let Kind::Matrix(matrix) = self.kind { Some(matrix) } else { None }
    }

    /// Whether it tells the workgroup's barrier that the wave has arrived.
    pub fn signals_barrier(&self) -> bool {
        matches!(
            self.control(),
            Some(Control::Barrier | Control::BarrierSignal | Control::BarrierSignalIsFirst)
        )
    }

    pub fn ends_program(&self) -> bool {
        matches!(self.control(), Some(Control::End | Control::SpecialEnd))
    }

    /// Whether a lane's result may depend on another lane.
    pub fn crosses_lanes(&self) -> bool {
        self.extension == Some(Extension::Dpp)
            || matches!(self.kind, Kind::Cross(_) | Kind::Matrix(_) | Kind::Interpolate { .. } | Kind::Other)
            || matches!(self.kind, Kind::Parameter(_))
            || matches!(
                self.memory().and_then(|it| it.data),
                Some(Data::Transposed { .. } | Data::Counted { .. })
            )
    }

    /// Whether all that it does is give results, which depend only on its operands in its own lane and on the
    /// float mode.
    pub fn is_pure(&self) -> bool {
        let computes = self.function().is_some()
            || matches!(
                self.kind,
                Kind::PackedMove | Kind::Recode { .. } | Kind::Sliding(_) | Kind::Arithmetic
            );
        computes && !self.writes.exec && !self.crosses_lanes()
    }

    /// The size of each of the two elements that a packed operation works on.
    pub fn packed_element_bytes(&self) -> Option<u16> {
        match self.kind {
            Kind::Packed(function) => Some(Meaning::of(function).result.width as u16 / 8),
            Kind::PackedMove => Some(4),
            _ => None,
        }
    }

    /// The registers that it reads without naming them.
    pub fn reads(&self) -> Implicit {
        Implicit {
            scc: self.reads.scc || self.scalar_meaning().is_some_and(|it| it.reads_flag),
            ..self.reads
        }
    }

    /// The registers that it writes without naming them.
    pub fn writes(&self) -> Implicit {
        Implicit {
            scc: self.writes.scc || self.scalar_meaning().is_some_and(|it| it.writes_flag),
            ..self.writes
        }
    }

    fn scalar_meaning(&self) -> Option<Meaning> {
        self.function().filter(|_| self.unit == Unit::Scalar).map(Meaning::of)
    }

    /// Whether the write of a 16-bit result leaves the other half of its register alone. Otherwise it clears
    /// that. Memory that can have error correction is taken to have it.
    pub fn keeps_other_half(&self, target: Target) -> bool {
        match self.other_half {
            OtherHalf::Kept => true,
            OtherHalf::Cleared => false,
            OtherHalf::ClearedUnlessTargetKeeps => target.has(Feature::KeepsHighHalf),
            OtherHalf::KeptUnlessMacClears => !target.has(Feature::MacClearsHighHalf),
            OtherHalf::ClearedWithEcc => !target.has(Feature::SramEcc),
        }
    }

    /// How many different SGPRs and literals it can read.
    pub fn constant_bus(&self, target: Target) -> usize {
        match self.unit {
            Unit::Vector => 1 + usize::from(target.has(Feature::WideConstantBus) && !self.has_narrow_bus),
            _ => usize::MAX,
        }
    }
}

impl Matrix {
    /// For how many times four cycles an MFMA keeps its pipe busy. `is_narrow` says that both factors are
    /// chosen to have 6 bits or 4.
    pub fn passes(&self, target: Target, is_narrow: bool) -> u32 {
        let is_twice_as_fast = match self.factors {
            _ if !target.has(Feature::Cdna3Matrix) => false,
            Factors::Of(Element::F32) => false,
            Factors::Chosen => is_narrow,
            _ => self.named_blocks == 1,
        };
        match (self.result, self.size) {
            (Element::F64, 4) => 4,
            (Element::F64, _) => 8 << u32::from(target.has(Feature::Cdna4Matrix)),
            (_, 4) => 2,
            (_, size) => (u32::from(size) / 2) >> u32::from(is_twice_as_fast),
        }
    }
}

impl Element {
    pub fn width(self) -> u32 {
        match self {
            Element::F16 | Element::Bf16 => 16,
            Element::F32 | Element::Xf32 => 32,
            Element::F64 => 64,
            Element::Integer { width, .. } => width,
        }
    }
}

#[cfg(test)]
mod tests;
