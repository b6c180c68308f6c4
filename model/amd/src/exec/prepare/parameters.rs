//! Instructions that read a pixel's parameters from LDS.

use wavecheck_launch::Space;

use super::Decoded;
use crate::exec::common::{Parameters, Rare};
use crate::exec::step::{Access, Action, Address, Compute, Source, Storage, Transfer};
use crate::function::{Function, Width};
use crate::isa::{Modifier, Notation, Port, Type};
use crate::op::{Coefficient, Parameter};

impl Decoded {
    pub(super) fn parameter(&self, parameter: Parameter) -> Option<Action> {
        let numbers = self.immediate_in(Notation::Attribute).unwrap_or(0);
        let (attribute, channel) = (numbers & 63, numbers >> 6 & 3);
        // Before RDNA 3, the first two parameters of all channels come first.
        let word = |coefficient| match coefficient {
            Coefficient::P0 => 2 * channel,
            Coefficient::P10 => 2 * channel + 1,
            Coefficient::P20 => 8 + channel,
        };
        let parameters = match parameter {
            Parameter::Load => Parameters::IntoQuads { attribute, channel, to: self.destination(32)? },
            Parameter::DirectLoad => Parameters::Broadcast { to: self.destination(32)? },
            Parameter::Move if self.inst.modifier(Modifier::Omod) != 0 => return None,
            Parameter::Move => {
                let choices = [Coefficient::P10, Coefficient::P20, Coefficient::P0];
                let chosen = *choices.get(self.immediate_in(Notation::Parameter)? as usize)?;
                let sources = [Source::new(Storage::Constant(0), 32), Source::NONE, Source::NONE];
                let compute = self.computing(Function::copy(Width::B32), sources)?;
                Parameters::Interpolate {
                    attribute,
                    words: [Some(word(chosen)), None, None],
                    compute: compute.into(),
                }
            }
            Parameter::Step { function, factor } => {
                let (compute, adds_p0) = self.step(function, factor)?;
                let words = [Some(word(factor)), None, adds_p0.then(|| word(Coefficient::P0))];
                Parameters::Interpolate { attribute, words, compute: Box::new(compute) }
            }
        };
        let transfer = Transfer::Rare(Box::new(Rare::Parameters(parameters)));
        Some(Action::Access(Access {
            space: Some(Space::Shared),
            address: Address::Sum([Source::NONE; 2]),
            transfer,
        }))
    }

    /// A parameter times a coordinate, plus an addend. Also whether that is P0, and no register.
    fn step(&self, function: Function, factor: Coefficient) -> Option<(Compute, bool)> {
        let (opcode, start) = (self.inst.opcode, 16 * self.inst.modifier(Modifier::High) as u32);
        let half = |source| Source { start, width: 16, widen: true, ..source };
        let whole = Source::new(Storage::Constant(0), 32);
        let from_lds = if opcode.has(Modifier::High) { half(whole) } else { whole };
        let addend = match (factor, self.named(Port::Src2, 32)) {
            (Coefficient::P20, None) => Some(self.named(Port::Vdst, 32)?),
            (Coefficient::P20, addend) => addend,
            (_, addend) => addend.map(half),
        };
        let coordinate = self.named(Port::Src0, 32).or_else(|| self.named(Port::Src1, 32))?;
        let compute = self.computing(function, [from_lds, coordinate, addend.unwrap_or(from_lds)])?;
        (self.inst.modifier(Modifier::OpSel) == 0).then_some((compute, addend.is_none()))
    }

    fn computing(&self, function: Function, sources: [Source; 3]) -> Option<Compute> {
        let bare = self.bare(function)?;
        Some(Compute { sources, result: Some(self.destination(bare.meaning.result.width)?), ..bare })
    }

    fn immediate_in(&self, notation: Notation) -> Option<u64> {
        let n = self.inst.opcode.operands().iter().position(|it| it.ty == Type::Imm(notation))?;
        Some(self.inst.values[n].into())
    }
}
