//! Machine instructions whose registers are not chosen yet, and how a value of 8 or 16 bits is found
//! at its offset in one.

use smallvec::SmallVec;
use wavecheck_amd::banks::{DWORD, File};
use wavecheck_amd::function::{Function, VectorOp};
use wavecheck_amd::isa::{BuildError, Inst, Modifier, Opcode, Operand, Port, Role};
use wavecheck_amd::op::{Kind, Part};
use wavecheck_amd::target::Target;
use wavecheck_core::problem::Location;

/// The values of an SDWA selector that pick the first byte and the first half.
pub(crate) const BYTE_0: i32 = 0;
pub(crate) const WORD_0: i32 = 4;

#[derive(Clone)]
pub struct Template {
    pub(super) inst: Inst,
    pub(super) bindings: SmallVec<[Binding; 4]>,
}

/// Operand `n` of a machine instruction starts `offset` bytes into operand `at` of the problem's.
#[derive(Clone, Copy)]
pub(super) struct Binding {
    pub(super) n: u8,
    pub(super) at: u8,
    pub(super) offset: u8,
}

/// How an operand can reach a part of a register.
#[derive(Clone, Copy)]
pub(crate) enum Reach {
    /// Any byte or half, by this SDWA selector.
    Selected(Modifier),
    /// Any byte, by the next operand, which is a number of bits.
    BitField,
    /// Either half, by its name.
    NamedHalf,
    /// Either half, by one of two instructions.
    TwinHalf,
    /// Only the start.
    Start,
}

impl Reach {
    pub(crate) fn of(opcode: Opcode, n: usize) -> Reach {
        let spec = &opcode.operands()[n];
        let is_field_extract =
            matches!(opcode.op.kind, Kind::Vector(Function::Vector(VectorOp::BfeU32 | VectorOp::BfeI32)));
        match spec.port {
            _ if spec.half => Reach::NamedHalf,
            Port::Vdst if opcode.has(Modifier::DstSel) => Reach::Selected(Modifier::DstSel),
            Port::Src0 if opcode.has(Modifier::Src0Sel) => Reach::Selected(Modifier::Src0Sel),
            Port::Src1 if opcode.has(Modifier::Src1Sel) => Reach::Selected(Modifier::Src1Sel),
            Port::Src0 if is_field_extract => Reach::BitField,
            Port::Vdata | Port::Data0 if spec.role == Role::Read => Reach::TwinHalf,
            Port::Vdst if opcode.op.memory().is_some_and(|it| it.part != Part::Whole) => Reach::TwinHalf,
            _ => Reach::Start,
        }
    }

    /// The alignment of a value of so many bytes, which is also how many a write of it fills.
    pub(super) fn stride(self, bytes: u16) -> u16 {
        match self {
            Reach::Selected(_) | Reach::BitField => bytes,
            Reach::NamedHalf | Reach::TwinHalf => 2,
            Reach::Start => DWORD,
        }
    }
}

/// The register that holds the first byte of `location`.
pub(super) fn register(location: Location) -> Operand {
    let number = location.offset() as u16 / DWORD;
    match File::of(location.bank()) {
        File::Scalar => Operand::from_code(number.into(), 0).unwrap_or(Operand::Sgpr(number)),
        File::Accumulator => Operand::Agpr(number),
        _ => Operand::Vgpr(number),
    }
}

impl Template {
    /// The instruction, with the problem's operands where `location` says.
    pub(super) fn placed(
        &self,
        target: Target,
        location: impl Fn(usize) -> Option<Location>,
    ) -> Result<Inst, BuildError> {
        let mut inst = self.inst;
        for &Binding { n, at, offset } in &self.bindings {
            let Some(location) = location(at.into()).map(|it| it.plus(offset.into())) else { continue };
            inst.set_operand(n.into(), register(location))?;
            if let byte @ 1.. = location.offset() as u16 % DWORD {
                inst = at_byte(inst, n.into(), byte as u8, target)?;
            }
        }
        Ok(inst)
    }
}

pub(crate) fn at_byte(mut inst: Inst, n: usize, byte: u8, target: Target) -> Result<Inst, BuildError> {
    let (opcode, operand) = (inst.opcode, inst.operand(n));
    let refusal = BuildError::Operand { opcode, name: opcode.operands()[n].name, operand };
    match (Reach::of(opcode, n), operand) {
        (Reach::Selected(selector), _) => {
            let first = inst.modifier(selector);
            inst = inst.with(selector, first + i32::from(if first == BYTE_0 { byte } else { byte / 2 }))?;
        }
        (Reach::BitField, _) => inst.set_operand(n + 1, Operand::Int(8 * byte as i8))?,
        (Reach::NamedHalf, Operand::Vgpr(number)) => inst.set_operand(n, Operand::VgprHigh(number))?,
        (Reach::TwinHalf, _) => {
            let mut twins = opcode.high_half_form.into_iter().flat_map(|it| target.table().forms_of(it));
            inst.opcode = twins.find(|it| it.format == opcode.format).ok_or(refusal)?;
        }
        _ => return Err(refusal),
    }
    Ok(inst)
}
