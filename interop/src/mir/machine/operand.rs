//! MIR's operands as registers and sources.

use smallvec::SmallVec;
use wavecheck_amd::banks::{DWORD, File};
use wavecheck_amd::machine::{Caller, RegisterFile, Registers, Source};

use super::Reader;
use crate::mir::body::{Flags, Inst, Operand, OperandKind, Register};
use crate::mir::opcode::Role;
use crate::mir::pair::Refusal;
use crate::mir::register::{Physical, Tuple};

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

/// None for a register that is not followed, such as `$mode`. `text` ends with its name.
fn registers(physical: Physical, text: &str) -> Option<Registers> {
    match physical {
        Physical::Tuple(tuple) => Some(tuple.into()),
        Physical::Exec(bytes) => {
            Some(Registers { offset: bytes.offset, bytes: bytes.len, ..Registers::EXEC })
        }
        Physical::Scc => Some(Registers::SCC),
        Physical::M0 => Some(Registers::new(RegisterFile::M0, 0, 1)),
        Physical::Other => {
            match name(text).strip_prefix("$flat_scr")?.trim_end_matches("_ci").trim_end_matches("_vi") {
                "" => Some(Registers::FLAT_SCRATCH),
                "_lo" => Some(Registers::FLAT_SCRATCH.dword(0)),
                "_hi" => Some(Registers::FLAT_SCRATCH.dword(1)),
                _ => None,
            }
        }
    }
}

/// The flags of inline assembly have a comment after them.
fn leading_number(text: &str) -> Option<i64> {
    text.split(' ').next()?.parse().ok()
}

/// Without the flags before it.
fn name(text: &str) -> &str {
    text.rfind('$').map_or(text, |start| &text[start..])
}

fn registers_of(operand: &Operand) -> Option<Registers> {
    let Register::Physical(physical) = operand.register()?.register else { return None };
    registers(physical, operand.text)
}

/// The parts that an item of a live-in list names. A lane mask has two bits for each register: its high half, then its low one.
pub(super) fn live_in(physical: Physical, text: &str) -> SmallVec<[Registers; 2]> {
    let (name, mask) = text.split_once(":0x").unwrap_or((text, ""));
    let Some(whole) = registers(physical, name) else { return SmallVec::new() };
    let Ok(mask) = u64::from_str_radix(mask, 16) else { return [whole].into_iter().collect() };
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
    pub(super) mask: Option<&'a str>,
}

impl<'a> Reader<'a, '_> {
    pub(super) fn operands(&self, inst: &Inst<'a>) -> Result<Operands<'a>, Refusal> {
        let mut sorted = Operands::default();
        let mut is_clobber = false;
        for operand in self.function.body.operands(inst) {
            let (registers, is_explicit) = (registers_of(operand), operand.is_explicit());
            if inst.role == Role::InlineAsm && operand.kind == OperandKind::Immediate {
                is_clobber =
                    leading_number(operand.text).is_some_and(|flags| flags & ASM_KIND == ASM_CLOBBER);
            }
            match operand.kind {
                OperandKind::Annotation => {}
                // It is undefined for assembly to make use of such a clobber, so right code has kept the register.
                _ if is_clobber
                    && operand.has(Flags::DEF)
                    && registers.is_some_and(|it| self.is_reserved(it)) => {}
                OperandKind::RegisterMask => sorted.mask = Some(operand.text),
                // Reading MIR back renumbers its metadata.
                OperandKind::Other if operand.text.starts_with('!') => {}
                _ if operand.has(Flags::DEF) => {
                    (if is_explicit { &mut sorted.results } else { &mut sorted.implicit_results })
                        .extend(registers);
                    sorted.has_other_result |=
                        registers.is_none() && !name(operand.text).starts_with("$sgpr_null");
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
        Ok(match (operand.kind, registers_of(operand)) {
            (_, Some(registers)) if operand.has(Flags::UNDEF) => Source::Undefined(registers),
            (_, Some(registers)) => Source::Registers(registers),
            (OperandKind::Register(_), None) => match name(operand.text) {
                "$sgpr_null" | "$sgpr_null64" => Source::Constant(0),
                "$private_rsrc_reg" | "$fp_reg" | "$sp_reg" if !operand.has(Flags::UNDEF) => {
                    return Err(
                        self.unsupported(operand.text, "no register has been chosen for this placeholder")
                    );
                }
                name => Source::Named(name),
            },
            (OperandKind::Block(position), _) => Source::Constant(position.into()),
            (OperandKind::Stack(_) | OperandKind::FixedStack(_), _) => {
                let object = self.objects.index(self.side, operand.kind);
                Source::Object(object.ok_or_else(|| {
                    self.unsupported(operand.text, "this frame index has not been given an address")
                })?)
            }
            _ => leading_number(operand.text).map_or(Source::Named(operand.text), Source::Constant),
        })
    }
}
