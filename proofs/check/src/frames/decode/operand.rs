//! Operands as registers and sources.

use smallvec::SmallVec;
use wavecheck_amd::banks::{DWORD, File};
use wavecheck_amd::machine::{Flags, Inst, LiveIn, Operand, OperandKind, Physical, Role, Tuple};

use super::Reader;
use crate::frames::code::{Caller, RegisterFile, Registers, Source};
use crate::refusal::Refusal;

/// The field that says what a group of operands of inline assembly is, in the flags before it.
const ASM_KIND: i64 = 7;
const ASM_CLOBBER: i64 = 4;

impl From<Tuple> for Registers {
    fn from(Tuple { file, bytes }: Tuple) -> Registers {
        let file = match file {
            File::Scalar => RegisterFile::Sgpr,
            File::Vector => RegisterFile::Vgpr,
            File::Accumulator => RegisterFile::Agpr,
            File::Condition => return Registers::SCC,
        };
        let registers = Registers { file, offset: bytes.offset, bytes: bytes.len };
        // No instruction writes half of a scalar register.
        if file.is_vector() || bytes.len >= DWORD { registers } else { registers.dword(0) }
    }
}

/// None for a register that is not followed, such as `$mode`.
fn registers(physical: Physical) -> Option<Registers> {
    match physical {
        Physical::Tuple(tuple) => Some(tuple.into()),
        Physical::Exec(bytes) => {
            Some(Registers { offset: bytes.offset, bytes: bytes.len, ..Registers::EXEC })
        }
        Physical::Scc => Some(Registers::SCC),
        Physical::M0 => Some(Registers::new(RegisterFile::M0, 0, 1)),
        Physical::FlatScratch(bytes) => {
            Some(Registers { offset: bytes.offset, bytes: bytes.len, ..Registers::FLAT_SCRATCH })
        }
        Physical::Mode | Physical::Null | Physical::Placeholder | Physical::ReadOnly | Physical::Other => {
            None
        }
    }
}

/// The parts that an item of a live-in list names.
pub(super) fn live_in(live_in: &LiveIn) -> SmallVec<[Registers; 2]> {
    let Some(whole) = registers(live_in.register) else { return SmallVec::new() };
    let Some(mask) = live_in.halves else { return [whole].into_iter().collect() };
    let parts = whole.dwords().enumerate().filter_map(|(index, register)| {
        match mask.unbounded_shr(2 * index as u32) & 3 {
            0 => None,
            half @ (1 | 2) if whole.file.is_vector() => {
                Some(Registers { offset: register.offset + 2 * u16::from(half == 1), bytes: 2, ..register })
            }
            _ => Some(register),
        }
    });
    if whole.dwords().count() * 2 <= mask.trailing_ones() as usize {
        [whole].into_iter().collect()
    } else {
        parts.collect()
    }
}

/// An instruction's operands, sorted by their roles.
#[derive(Default)]
pub(super) struct Operands<'a> {
    pub(super) results: SmallVec<[Registers; 2]>,
    pub(super) sources: SmallVec<[Source<'a>; 8]>,
    pub(super) implicit_results: SmallVec<[Registers; 2]>,
    /// Without exec.
    pub(super) implicit_sources: SmallVec<[Registers; 2]>,
    /// Whether it writes a register that is not followed.
    pub(super) has_other_result: bool,
    /// The text and the index of a call's mask.
    pub(super) mask: Option<(&'a str, u32)>,
}

impl<'a> Reader<'a, '_> {
    pub(super) fn operands(&self, inst: &Inst<'a>) -> Result<Operands<'a>, Refusal> {
        let mut sorted = Operands::default();
        let mut is_clobber = false;
        for operand in self.function.body.operands(inst) {
            let (registers, is_explicit) = (operand.physical().and_then(registers), operand.is_explicit());
            if let (Role::InlineAsm, Some(flags)) = (inst.role(), operand.immediate()) {
                is_clobber = flags & ASM_KIND == ASM_CLOBBER;
            }
            match operand.kind {
                OperandKind::Annotation | OperandKind::Metadata => {}
                // It is undefined for assembly to make use of such a clobber, so right code has kept the register.
                _ if is_clobber
                    && operand.has(Flags::DEF)
                    && registers.is_some_and(|it| self.is_reserved(it)) => {}
                OperandKind::CallMask(index) => sorted.mask = Some((operand.text, index)),
                _ if operand.has(Flags::DEF) => {
                    (if is_explicit { &mut sorted.results } else { &mut sorted.implicit_results })
                        .extend(registers);
                    sorted.has_other_result |=
                        registers.is_none() && operand.physical() != Some(Physical::Null);
                }
                _ if is_explicit => sorted.sources.push(self.source(operand)?),
                _ if operand.has(Flags::UNDEF) || operand.is_exec() => {}
                _ => sorted.implicit_sources.extend(registers),
            }
        }
        Ok(sorted)
    }

    fn is_reserved(&self, registers: Registers) -> bool {
        let frame_pointer =
            matches!(self.abi.caller, Caller::Function { .. }).then_some(self.abi.frame_pointer);
        let reserved =
            [Some(self.abi.stack_pointer), frame_pointer, self.abi.descriptor.map(|[before, _]| before)];
        registers.dwords().all(|register| reserved.iter().flatten().any(|it| it.overlaps(register)))
    }

    fn source(&self, operand: &Operand<'a>) -> Result<Source<'a>, Refusal> {
        Ok(match (operand.kind, operand.physical().and_then(registers)) {
            (_, Some(registers)) if operand.has(Flags::UNDEF) => Source::Undefined(registers),
            (_, Some(registers)) => Source::Registers(registers),
            (OperandKind::Register(_), None) => match operand.physical() {
                Some(Physical::Null) => Source::Constant(0),
                Some(Physical::Placeholder) if !operand.has(Flags::UNDEF) => {
                    return Err(
                        self.unsupported(operand.text, "no register has been chosen for this placeholder")
                    );
                }
                _ => Source::Named(operand.register_name()),
            },
            (OperandKind::Block(position), _) => Source::Constant(position.into()),
            (OperandKind::Stack(_) | OperandKind::FixedStack(_), _) => {
                let object = self.objects.index(self.side, operand.kind);
                Source::Object(object.ok_or_else(|| {
                    self.unsupported(operand.text, "this frame index has not been given an address")
                })?)
            }
            _ => operand.immediate().map_or(Source::Named(operand.text), Source::Constant),
        })
    }
}
