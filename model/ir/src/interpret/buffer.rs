//! The intrinsics that reach memory through a buffer resource.

use super::access::Need;
use super::compute::packed;
use super::{BufferAccess, Reason, Stopped, Turn};
use crate::{AddressSpace, BufferForm, Instruction, Leaf, Scalar, Transfer, low_bits};

impl Turn<'_, '_> {
    pub(super) fn make_buffer_resource(&mut self, instruction: &Instruction) {
        self.frame.define(instruction, |frame, _, lane| {
            match [0, 1, 2, 3].map(|n| frame.operand(instruction, n, 0, lane).exact()) {
                [Some(base), Some(stride), Some(records), Some(flags)] => Scalar::Exact(
                    base & low_bits(48) | stride << 48 | (records & low_bits(32)) << 64 | flags << 96,
                ),
                _ => Scalar::Unknown,
            }
        });
    }

    pub(super) fn buffer(
        &mut self,
        instruction: &Instruction,
        transfer: Transfer,
        form: BufferForm,
    ) -> Result<(), Stopped> {
        let data = match transfer {
            Transfer::Load => 0,
            Transfer::Store | Transfer::Update(_) => 1,
            Transfer::CompareExchange => 2,
        };
        let (Some(first), Some([resource, offsets @ .., _policy])) =
            (instruction.operands.first(), instruction.operands.get(data..))
        else {
            return Err((Reason::Unsupported("this form of buffer access".into()), self.frame.exec));
        };
        let ty = if transfer == Transfer::Store { &first.ty } else { &instruction.ty };
        let bytes = ty.store_bytes();
        // The hardware ignores the low bits of a scalar load's address, and some GPUs those of any wide access.
        let need = Need {
            bytes,
            align: bytes.next_power_of_two().min(if data > 0 && transfer != Transfer::Store { 8 } else { 4 }),
            writes: data > 0,
        };
        self.transfer(instruction, transfer, ty, 0, |turn, lane| {
            let number = |operand| {
                packed(turn.frame, operand, lane).exact().ok_or(Reason::Open("a buffer or an offset in it"))
            };
            let operands = match (form, offsets) {
                (BufferForm::Scalar, [offset]) => [0, number(offset)?, 0],
                (BufferForm::Raw, [offset, scalar]) => [0, number(offset)?, number(scalar)?],
                (BufferForm::Structured, [index, offset, scalar]) => {
                    [number(index)?, number(offset)?, number(scalar)?]
                }
                _ => return Err(Reason::Unsupported("this form of buffer access".into())),
            };
            match turn.group.host.buffer(number(resource)?, form, operands.map(|it| it as u32), bytes) {
                BufferAccess::At(address) => turn
                    .group
                    .place((address.into(), Leaf::Pointer(AddressSpace::Global)), turn.item(lane), need)
                    .map(Some),
                BufferAccess::OutOfBounds => Ok(None),
                BufferAccess::Unclear => Err(Reason::Open("whether a buffer access is in bounds")),
            }
        })
    }
}
