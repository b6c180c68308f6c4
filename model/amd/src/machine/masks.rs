//! What an instruction does to exec, and to the lane masks that may reach it.

use smallvec::{SmallVec, smallvec};

use super::{Body, Flags, Inst, OperandKind, Physical, Role, Traits};
use crate::function::Logic;

/// In each lane, the bit of `result` becomes a function of that lane's bits of `inputs`, as they were before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MaskUpdate {
    pub result: MaskOperand,
    pub function: Logic,
    pub inputs: [MaskOperand; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MaskOperand {
    Exec,
    /// The instruction's operand at this position, if that is a scalar register as wide as the wave.
    Operand(usize),
    /// The same bit in every lane.
    Constant(bool),
    Unknown,
}

impl Body<'_> {
    /// The masks that `inst` computes lane by lane, in a wave whose masks have `mask_bytes`.
    pub fn mask_updates(&self, inst: &Inst, mask_bytes: u16) -> SmallVec<[MaskUpdate; 2]> {
        use MaskOperand::{Constant, Exec, Unknown};
        let operands = self.operands(inst);
        let mask = |position: usize| match operands.get(position).map(|it| (it.kind, it.physical())) {
            Some((OperandKind::Immediate(value @ (0 | -1)), _)) => Constant(value != 0),
            Some((_, Some(Physical::Exec(bytes)))) if bytes.offset == 0 && bytes.len >= mask_bytes => Exec,
            Some((OperandKind::Register(_), _)) => MaskOperand::Operand(position),
            _ => Unknown,
        };
        let update = |result, function, inputs| MaskUpdate { result, function, inputs };
        let save_exec = || update(mask(0), Logic::Move, [Exec, Unknown]);
        match inst.role() {
            Role::Bitwise { function, bytes } if bytes == mask_bytes => {
                smallvec![update(mask(0), function, [mask(1), mask(2)])]
            }
            Role::SaveExec { function, bytes } if bytes == mask_bytes => {
                smallvec![save_exec(), update(Exec, function, [mask(1), Exec])]
            }
            Role::EnterWholeWave => smallvec![save_exec(), update(Exec, Logic::Or, [Constant(true), Exec])],
            // Which lanes share a quad with an active one, a single lane's bits do not tell.
            Role::EnterWholeQuad => smallvec![save_exec(), update(Exec, Logic::Or, [Unknown, Exec])],
            Role::WholeQuads => smallvec![update(mask(0), Logic::Or, [Unknown, mask(1)])],
            Role::Copy | Role::LeaveWholeWave | Role::LeaveWholeQuad => {
                smallvec![update(mask(0), Logic::Move, [mask(1), Unknown])]
            }
            // A shader that is told how many lanes to run computes exec from that number.
            Role::Plain if mask(0) == Exec && operands[0].has(Flags::LEADING) => {
                smallvec![update(Exec, Logic::Move, [Unknown, Unknown])]
            }
            Role::VectorAlu if inst.is(Traits::LANE_MASK) => {
                let results = (0..operands.len()).filter(|&position| operands[position].has(Flags::DEF));
                results.map(|position| update(mask(position), Logic::And, [Exec, Unknown])).collect()
            }
            _ => SmallVec::new(),
        }
    }

    /// Whether `inst` changes exec, in a way that [`Body::mask_updates`] knows or in any other.
    pub fn writes_exec(&self, inst: &Inst) -> bool {
        // A copy of exec claims to write it, only so that the scheduler leaves the copy in place.
        let only_claims = matches!(inst.role(), Role::Copy | Role::IncomingExec);
        let claims = if only_claims { Flags::IMPLICIT } else { Flags::empty() };
        self.registers(inst)
            .any(|it| it.is_exec() && it.flags.contains(Flags::DEF) && !it.flags.intersects(claims))
    }
}
