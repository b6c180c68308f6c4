//! The rules that span several operands. Whether each operand fits its field is the encoder's to say.

use smallvec::SmallVec;
use wavecheck_core::lanes::WaveSize;

use super::{Inst, Role, Special, Type, code};
use crate::target::{Family, Target};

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
}

impl Inst {
    pub fn check_rules(&self, target: Target, wave: WaveSize) -> Result<(), Rule> {
        if let Some(halves) = self.halves() {
            let bank = |half: &Inst, name: &str| {
                let code = half.values[half.opcode.position(name)?];
                code::VGPRS.contains(&code).then_some(code % 4)
            };
            // From gfx12 on, the second of two moves takes its source by another port.
            if target.family() >= Family::Gfx1201
                && halves.iter().all(|it| it.opcode.operation == "v_mov_b32")
            {
                return Ok(());
            }
            let [x, y] = &halves;
            // `v_dual_fmamk_f32` reads its second register as a third source.
            let is_second =
                |name: &str| name == "src0" || halves.iter().all(|it| !it.opcode.name.contains("fmamk"));
            let clashes =
                |name: &&str| is_second(name) && bank(x, name).is_some() && bank(x, name) == bank(y, name);
            return ["src0", "src1"].into_iter().find(clashes).map_or(Ok(()), |name| Err(Rule::Banks(name)));
        }
        match self.opcode.format.as_bytes()[0..2] {
            [b'V', b'O'] => self.check_constant_bus(target, wave),
            _ => self.check_image(),
        }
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
        let exempt = self.opcode.operation == "v_writelane_b32" && self.values[2] == Special::M0 as u32;
        let most = target.constant_bus(self.opcode.operation);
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
