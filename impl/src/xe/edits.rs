//! The machine instructions of copies, spills and reloads. They leave the flags alone, and ignore exec.

use smallvec::{SmallVec, smallvec};
use wavecheck_core::problem::{Allocation, Edit, Location};
use wavecheck_xe::isa::{Base, Inst, Op, Operand, Reg, RegOperand, Strides, Type};

use super::banks::{DWORD, File, Geometry, STAGING};
use super::builder::scalar;
use super::messages::{self, Direction, HWORD};

/// Scratch memory has the slots of the rows first. Each scalar's slot is the least that a message can move.
#[derive(Clone, Copy)]
pub(super) struct Slots {
    geometry: Geometry,
    first_scalar: u32,
    pub(super) bytes: u32,
}

impl Slots {
    pub(super) fn new(geometry: Geometry, allocation: &Allocation) -> Slots {
        let [scalars, rows] = [File::Scalar, File::Rows].map(|file| allocation.slot_bytes[file.bank()]);
        Slots { geometry, first_scalar: rows, bytes: rows + scalars / u32::from(DWORD) * HWORD }
    }

    /// None for an edit that the allocator is not known to make, or a slot that is out of reach.
    pub(super) fn lower(self, edit: &Edit) -> Option<SmallVec<[Inst; 2]>> {
        let Edit::Move { to, from, bytes, .. } = *edit else { return None };
        let (geometry, is_scalar) = (self.geometry, to.bank() == File::Scalar.bank());
        // Two neighbouring scalars may be copied at once.
        let is_pair = is_scalar
            && bytes == 2 * DWORD
            && matches!((to, from), (Location::Register { .. }, Location::Register { .. }));
        (is_pair || bytes == if is_scalar { DWORD } else { geometry.row_bytes() }).then_some(())?;
        let (base, staging) =
            (|location| geometry.base(geometry.address(location)), Base::Direct { reg: STAGING, offset: 0 });
        let moved = |to, from| {
            let operand = |base, strides| {
                Operand::Reg(RegOperand { base, ..RegOperand::new(Reg::Null, 0, strides, Type::Ud) })
            };
            let source = operand(from, if bytes == DWORD { Strides::SCALAR } else { Strides::PACKED });
            Inst {
                exec_size: (bytes / DWORD) as u8,
                dst: operand(to, Strides::PACKED),
                src: [source, Operand::None, Operand::None],
                ..scalar(Op::Mov)
            }
        };
        let (direction, register, offset) = match (to, from) {
            (Location::Slot { offset, .. }, _) => (Direction::Store, base(from), offset),
            (_, Location::Slot { offset, .. }) => (Direction::Load, base(to), offset),
            _ => return Some(smallvec![moved(base(to), base(from))]),
        };
        if let (Base::Direct { reg, .. }, false) = (register, is_scalar) {
            return Some(smallvec![messages::scratch(geometry, direction, reg, offset, bytes)?]);
        }
        let offset = self.first_scalar + offset / u32::from(DWORD) * HWORD;
        let message = messages::scratch(geometry, direction, STAGING, offset, HWORD as u16)?;
        Some(match direction {
            Direction::Store => smallvec![moved(staging, register), message],
            Direction::Load => smallvec![message, moved(register, staging)],
        })
    }
}
