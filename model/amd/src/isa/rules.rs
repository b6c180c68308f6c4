//! The rules that span several operands. Whether each operand fits its field is the encoder's to say.

use smallvec::SmallVec;
use wavecheck_core::lanes::WaveSize;

use super::{Inst, Modifier, Port, Role, Special, Type, code};
use crate::function::{Function, Logic};
use crate::op::{Cross, Kind, Unit};
use crate::target::{Feature, Target};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Rule {
    #[error("the constant bus takes {0} different scalar registers or literals, and this reads more")]
    ConstantBus(usize),
    #[error("the halves of a pair must read `{0}` from different banks: their numbers must differ modulo 4")]
    Banks(&'static str),
    #[error("these modifiers do not go together in an image instruction")]
    ImageModifiers,
    #[error("a tuple of registers runs past the last one")]
    PastTheEnd,
    #[error("in a wave of this size, a register has no such set of indexes")]
    IndexKey,
}

impl Inst {
    pub fn check_rules(&self, target: Target, wave: WaveSize) -> Result<(), Rule> {
        match (self.halves(), self.opcode.op.unit) {
            (Some(halves), _) => check_banks(halves, target),
            _ if !self.has_index_set(wave) => Err(Rule::IndexKey),
            (None, Unit::Vector) => self.check_constant_bus(target, wave),
            (None, _) => self.check_image(),
        }
    }

    /// Whether `index_key` names a set that exists. With twice the lanes, each has half as many indexes.
    pub(crate) fn has_index_set(&self, wave: WaveSize) -> bool {
        let key = || self.modifier(Modifier::IndexKey) as usize;
        self.opcode.op.matrix().is_none_or(|it| key() * usize::from(it.depth) < 2 * wave.lanes())
    }

    fn check_constant_bus(&self, target: Target, wave: WaveSize) -> Result<(), Rule> {
        let values = &self.values[..self.opcode.operands().len()];
        if values.iter().filter(|&&value| value < code::VGPRS.start).count() < 2 {
            return Ok(());
        }
        let mut scalars = SmallVec::<[(u32, u32); 4]>::new();
        for (spec, &value) in self.opcode.operands().iter().zip(&self.values) {
            let is_free = value >= code::VGPRS.start
                || code::INTS.contains(&value)
                || code::FLOATS.contains(&value)
                || [Special::Null, Special::LdsDirect].iter().any(|&it| it as u32 == value);
            if spec.role == Role::Read && !is_free && !matches!(spec.ty, Type::Imm(_)) {
                let read = (value, if value < code::INTS.start { spec.ty.dwords(wave) } else { 0 });
                scalars.extend((!scalars.contains(&read)).then_some(read));
            }
        }
        if scalars.len() < 2 {
            return Ok(());
        }
        // The number of the lane may come from m0 by another way.
        let exempt =
            self.opcode.op.kind == Kind::Cross(Cross::WriteLane) && self.values[2] == Special::M0 as u32;
        let most = self.opcode.op.constant_bus(target);
        if scalars.len() - usize::from(exempt) > most { Err(Rule::ConstantBus(most)) } else { Ok(()) }
    }

    /// The first two operands are the data and the address.
    pub(super) fn check_image(&self) -> Result<(), Rule> {
        if self.opcode.operands().first().is_none_or(|spec| spec.ty != Type::ImageData) {
            return Ok(());
        }
        if (0..2).any(|n| self.tuple_sizes(n).len() == 0) {
            return Err(Rule::ImageModifiers);
        }
        let fits = |(first, size): (u32, u32)| first % 256 + size <= 256;
        if (0..2).all(|n| self.tuples(n).all(fits)) { Ok(()) } else { Err(Rule::PastTheEnd) }
    }
}

fn check_banks(halves: [Inst; 2], target: Target) -> Result<(), Rule> {
    let is_move = |half: &Inst| half.opcode.op.function().and_then(Function::logic) == Some(Logic::Move);
    if target.has(Feature::VopdMovePort) && halves.iter().all(is_move) {
        return Ok(());
    }
    let vgpr = |half: Inst, port| {
        let n = half.opcode.position(port)?;
        // A register that follows the literal, as in `v_dual_fmamk_f32`, is read as a third source.
        let is_third = half.opcode.position(Port::K).is_some_and(|literal| literal < n);
        (code::VGPRS.contains(&half.values[n]) && !is_third).then_some(half.values[n])
    };
    let clash = |x: u32, y: u32| x % 4 == y % 4 && (x != y || !target.has(Feature::VopdSharesSources));
    let clashes = |port| matches!(halves.map(|half| vgpr(half, port)), [Some(x), Some(y)] if clash(x, y));
    let clash = [(Port::Src0, "src0"), (Port::Src1, "src1")].into_iter().find(|it| clashes(it.0));
    clash.map_or(Ok(()), |(_, name)| Err(Rule::Banks(name)))
}
