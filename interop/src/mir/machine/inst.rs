//! The effect of each MIR instruction.

use smallvec::SmallVec;
use wavecheck_amd::banks::{DWORD, File, VCC};
use wavecheck_amd::exec::Form;
use wavecheck_amd::machine::{Effect, Inst, RegisterFile, RegisterMask, Registers, Slot, Source, TruthTable};

use super::Reader;
use super::operand::Operands;
use crate::mir::body;
use crate::mir::convention::Preserved;
use crate::mir::opcode::Role;
use crate::mir::pair::Refusal;
use crate::mir::register::{AGPRS, LOW_VGPRS, Physical};

/// What an instruction does, with the operands that take part.
pub(super) struct Meaning<'a> {
    pub(super) effect: Effect,
    pub(super) results: SmallVec<[Registers; 2]>,
    pub(super) sources: SmallVec<[Source<'a>; 3]>,
}

impl<'a> Meaning<'a> {
    pub(super) fn new(effect: Effect, results: &[Registers], sources: &[Source<'a>]) -> Meaning<'a> {
        Meaning { effect, results: results.into(), sources: sources.into() }
    }
}

/// The hardware registers that hold the halves of `flat_scr` on gfx10, as `s_setreg` names all 32 bits of each.
const FLAT_SCRATCH_IDS: [u16; 2] = [20 | 31 << 11, 21 | 31 << 11];

/// Bit 25 of the mode register, which the prologue of a gfx1250 kernel sets. It bears on no value.
const REPLAY_MODE: i64 = 1 | 25 << 6;

impl<'a> Reader<'a, '_> {
    pub(super) fn inst(&mut self, inst: &body::Inst<'a>) -> Result<Inst<'a>, Refusal> {
        let operands = self.operands(inst)?;
        let known = if operands.has_other_result && !inst.opcode.starts_with("S_SETREG_") {
            None
        } else {
            self.known(inst, &operands)?
        };
        let (opcode, Meaning { effect, results, sources }) =
            match (known, super::access::read(inst.opcode, &operands)) {
                (Some(known), _) => ([inst.opcode, ""], known),
                (None, Some(access)) => access,
                (None, None) => ([inst.opcode, ""], self.opaque(inst, &operands)?),
            };
        // The other definitions only tell LLVM's liveness that a tuple starts its life here.
        let is_kept = |it: &Registers| {
            let reads = operands
                .sources
                .iter()
                .filter_map(|it| it.registers())
                .chain(operands.implicit_sources.iter().copied());
            reads
                .chain(results.iter().copied())
                .chain([self.abi.stack_pointer])
                .any(|other| other.overlaps(*it))
        };
        let defined =
            operands.results.iter().chain(&operands.implicit_results).filter(|it| !results.contains(it));
        let undefines = defined.flat_map(|&it| pieces(it)).filter(|it| !is_kept(it)).collect();
        Ok(Inst { text: inst.text, opcode, effect, results, sources, undefines })
    }

    fn opaque(&mut self, inst: &body::Inst<'a>, operands: &Operands<'a>) -> Result<Meaning<'a>, Refusal> {
        let effect = match (inst.role, operands.mask) {
            (Role::Unlowered | Role::Unknown, _) => {
                return Err(self.unsupported(inst.opcode, "this opcode is not known here"));
            }
            (Role::Return, _) if inst.opcode.starts_with("S_ENDPGM") => Effect::Opaque,
            (Role::Return, None) => Effect::Return,
            (Role::Return, Some(_)) => Effect::TailCall,
            (_, Some(mask)) => Effect::Call(self.mask(mask)?),
            (Role::SetInactive, _) => Effect::OpaqueInAllLanes,
            _ => Effect::Opaque,
        };
        let results = operands.results.iter().chain(&operands.implicit_results).copied().collect();
        let implicit = operands.implicit_sources.iter().map(|&it| Source::Registers(it));
        Ok(Meaning { effect, results, sources: operands.sources.iter().copied().chain(implicit).collect() })
    }

    /// The meaning of a move, a spill or arithmetic.
    fn known(&self, inst: &body::Inst<'a>, operands: &Operands<'a>) -> Result<Option<Meaning<'a>>, Refusal> {
        let (results, sources) = (&operands.results[..], &operands.sources[..]);
        let whole = |effect| Some(Meaning::new(effect, results, sources));
        let nothing = || Some(Meaning::new(Effect::Nothing, &[], &[]));
        let lane = |lane: i64| u8::try_from(lane).ok().filter(|&it| usize::from(it) < self.abi.wave.lanes());
        let is_vector = |source: &Source| source.named_registers().is_some_and(|it| it.file.is_vector());
        Ok(match (inst.opcode, results, sources) {
            _ if matches!(inst.role, Role::Undefine | Role::Kill) => nothing(),
            ("COPY", _, [Source::Undefined(_)]) => nothing(),
            ("ADJCALLSTACKUP" | "ADJCALLSTACKDOWN", ..) => {
                if sources.first() != Some(&Source::Constant(0)) {
                    return Err(self
                        .unsupported(inst.text, "a call that takes more stack for itself is not supported"));
                }
                nothing()
            }
            (_, &[to], &[from]) if is_move(inst) => {
                can_move(to, from).then(|| Meaning::new(Effect::Move, results, sources))
            }
            ("SI_SPILL_S32_TO_VGPR", [_], &[value, Source::Constant(number), _]) if !is_vector(&value) => {
                lane(number).and_then(|lane| whole(Effect::WriteLane(lane)))
            }
            ("SI_RESTORE_S32_FROM_VGPR", [_], &[vector, Source::Constant(number)]) if is_vector(&vector) => {
                lane(number).and_then(|lane| whole(Effect::ReadLane(lane)))
            }
            _ if matches!(inst.role, Role::Spill | Role::Reload) => Some(self.spill(inst, operands)?),
            ("V_READFIRSTLANE_B32", [_], [_]) => whole(Effect::ReadFirstLane),
            ("S_GETPC_B64" | "S_GETPC_B64_pseudo", [to], []) if to.bytes == 2 * DWORD => {
                whole(Effect::ProgramCounter)
            }
            ("S_LOAD_DWORDX2_IMM" | "S_LOAD_DWORDX4_IMM", [_], [_, _, _])
                if inst.memory().is_some_and(|it| it.contains("invariant")) =>
            {
                whole(Effect::LoadConstant)
            }
            ("S_SETREG_IMM32_B32", [], &[Source::Constant(1), Source::Constant(REPLAY_MODE)]) => nothing(),
            ("S_SETREG_B32", [], &[value, Source::Constant(id)]) => {
                let half = FLAT_SCRATCH_IDS.iter().position(|&it| it == id as u16);
                half.map(|half| {
                    Meaning::new(Effect::Move, &[Registers::FLAT_SCRATCH.dword(half as u16)], &[value])
                })
            }
            // Strict WQM turns on lanes that are inactive, so it too may write the caller's.
            ("ENTER_STRICT_WWM" | "ENTER_STRICT_WQM", &[saved], _) => {
                let results = [saved, self.abi.exec(), Registers::SCC];
                (saved.bytes == results[1].bytes).then(|| {
                    Meaning::new(Effect::SaveExec(TruthTable::ONES), &results, &[Source::Constant(0)])
                })
            }
            _ => super::arithmetic::read(inst, operands),
        })
    }

    fn spill(&self, inst: &body::Inst<'a>, operands: &Operands<'a>) -> Result<Meaning<'a>, Refusal> {
        let is_store = inst.role == Role::Spill;
        let (stored, place) = operands.sources.split_at(usize::from(is_store).min(operands.sources.len()));
        let data = stored.first().and_then(|it| it.named_registers()).or(operands.results.first().copied());
        let (object, offset) = match *place {
            [Source::Object(object)] => (Some(object), 0),
            [Source::Object(object), _, Source::Constant(offset)] => (Some(object), offset),
            _ => (None, 0),
        };
        let slot = object.zip(data).and_then(|(object, data)| {
            let offset =
                u32::try_from(offset).ok().filter(|it| it % u32::from(data.bytes.min(DWORD)) == 0)?;
            let is_whole_wave = inst.opcode.starts_with("SI_SPILL_WWM_");
            self.objects.can_spill(object, offset, data.bytes).then_some(Slot {
                object,
                offset,
                is_whole_wave,
            })
        });
        let slot = slot.ok_or_else(|| {
            self.unsupported(inst.text, "this is not within a slot that only spills and reloads use")
        })?;
        Ok(if is_store {
            Meaning::new(Effect::Spill(slot), &[], stored)
        } else {
            Meaning::new(Effect::Reload(slot), &operands.results, &[])
        })
    }

    /// The index of what a call with this register mask preserves.
    fn mask(&mut self, text: &'a str) -> Result<usize, Refusal> {
        if let Some(&known) = self.mask_indices.get(text) {
            return Ok(known);
        }
        let mut mask = match text.strip_prefix("CustomRegMask(") {
            Some(list) => {
                let names =
                    list.trim_end_matches(')').split(',').map(|name| name.trim().trim_start_matches('$'));
                names
                    .filter_map(|name| Physical::parse(name)?.tuple())
                    .filter(|it| it.bytes.len == DWORD)
                    .map(Registers::from)
                    .collect()
            }
            None => {
                let preserved = self.function.preserved_by(text);
                preserved_registers(
                    preserved
                        .ok_or_else(|| self.unsupported(text, "this calling convention is not supported"))?,
                )
            }
        };
        mask.extend(super::abi::always_preserved(self.abi.descriptor.is_some()));
        mask.extend([Registers::EXEC]);
        self.masks.push(mask);
        self.mask_indices.insert(text, self.masks.len() - 1);
        Ok(self.masks.len() - 1)
    }
}

pub(super) fn preserved_registers(preserved: Preserved) -> RegisterMask {
    let files = [
        (File::Scalar, RegisterFile::Sgpr, VCC),
        (File::Vector, RegisterFile::Vgpr, LOW_VGPRS),
        (File::Accumulator, RegisterFile::Agpr, AGPRS),
    ];
    let all = files.into_iter().flat_map(|(bank, file, count)| {
        (0..count).map(move |number| (bank, Registers::new(file, number, 1)))
    });
    all.filter(|(bank, it)| preserved.contains(*bank, it.number())).map(|(_, it)| it).collect()
}

fn pieces(registers: Registers) -> impl Iterator<Item = Registers> {
    let bytes = registers.bytes.min(DWORD);
    (registers.offset..registers.offset + registers.bytes)
        .step_by(bytes.into())
        .map(move |offset| Registers { offset, bytes, ..registers })
}

fn is_move(inst: &body::Inst) -> bool {
    matches!(
        inst.role,
        Role::Copy | Role::VectorMove | Role::LeaveWholeWave | Role::Bitwise { function: Form::Move, .. }
    ) || ["V_ACCVGPR_READ_B32_e64", "V_ACCVGPR_WRITE_B32_e64", "V_ACCVGPR_MOV_B32", "EXIT_STRICT_WQM"]
        .contains(&inst.opcode)
}

/// Any other copy converts what it copies.
fn can_move(to: Registers, from: Source) -> bool {
    let is_like = |from: Registers| from.bytes == to.bytes && (to.file.is_vector() || !from.file.is_vector());
    to != Registers::SCC
        && from.named_registers().map_or(to.bytes >= DWORD, |from| from != Registers::SCC && is_like(from))
}
