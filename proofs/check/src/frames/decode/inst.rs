//! The effect of each instruction.

use smallvec::SmallVec;
use wavecheck_amd::banks::{DWORD, File, VCC};
use wavecheck_amd::machine::{
    self, AGPRS, CallMask, Exit, LOW_VGPRS, Preserved, Role, Semantics, SpillTo, Traits, TruthTable,
};

use super::Reader;
use super::operand::Operands;
use crate::frames::code::{Effect, Inst, RegisterFile, RegisterMask, Registers, Slot, Source};
use crate::refusal::Refusal;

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

/// The field `ME_ID` of `HW_ID2`, as `s_getreg` names it. It is 0 on the graphics queue.
const MICRO_ENGINE: i64 = 24 | 8 << 6 | 1 << 11;

/// Bit 25 of the mode register, which the prologue of a gfx1250 kernel sets. It bears on no value.
const REPLAY_MODE: i64 = 1 | 25 << 6;

impl<'a, 'f> Reader<'a, 'f> {
    pub(super) fn inst(&mut self, inst: &machine::Inst<'a>) -> Result<Inst<'a>, Refusal> {
        let operands = self.operands(inst)?;
        let known = if operands.has_other_result && inst.opcode.semantics != Semantics::SetHardwareRegister {
            None
        } else {
            self.known(inst, &operands)?
        };
        let (opcode, Meaning { effect, results, sources }) =
            match (known, super::access::read(inst.opcode, &operands)) {
                (Some(known), _) => ([inst.name, ""], known),
                (None, Some(access)) => (inst.name_without_form(), access),
                (None, None) => ([inst.name, ""], self.opaque(inst, &operands)?),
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
                .chain([self.abi.stack_pointer, Registers::EXEC])
                .any(|other| other.overlaps(*it))
        };
        let defined =
            operands.results.iter().chain(&operands.implicit_results).filter(|it| !results.contains(it));
        let undefines = defined.flat_map(|&it| each_register(it)).filter(|it| !is_kept(it)).collect();
        Ok(Inst {
            text: inst.text,
            opcode,
            effect,
            is_inline_assembly: inst.role() == Role::InlineAsm,
            is_frame_setup: inst.is_frame_setup,
            results,
            sources,
            undefines,
        })
    }

    /// The exit of a whole-wave function, as a move to exec and the exit of any other function.
    pub(super) fn whole_wave_exit(&mut self, inst: &machine::Inst<'a>) -> Result<[Inst<'a>; 2], Refusal> {
        let mut exit = self.inst(inst)?;
        if exit.sources.is_empty() {
            return Err(self.unsupported(inst.text, "this does not say which exec it restores"));
        }
        let (results, sources) = ([self.abi.exec()][..].into(), [exit.sources.remove(0)][..].into());
        let restore = Inst { effect: Effect::Move, results, sources, ..exit.clone() };
        exit.opcode = [if exit.effect == Effect::Return { "SI_RETURN" } else { "SI_TCRETURN_GFX" }, ""];
        Ok([restore, exit])
    }

    fn opaque(&mut self, inst: &machine::Inst<'a>, operands: &Operands<'a>) -> Result<Meaning<'a>, Refusal> {
        let effect = match (inst.role(), operands.mask) {
            (Role::Unlowered | Role::Unknown, _) => {
                return Err(self.unsupported(inst.name, "this opcode is not known here"));
            }
            (Role::Return(Exit::EndProgram), _) => Effect::Opaque,
            (Role::Return(_), None) => Effect::Return,
            (Role::Return(_), Some(_)) => Effect::TailCall,
            (_, Some(mask)) => Effect::Call(self.mask(mask)?),
            (Role::SetInactive, _) => Effect::OpaqueInAllLanes,
            _ => Effect::Opaque,
        };
        let results = operands.results.iter().chain(&operands.implicit_results).copied().collect();
        let implicit = operands.implicit_sources.iter().map(|&it| Source::Registers(it));
        Ok(Meaning { effect, results, sources: operands.sources.iter().copied().chain(implicit).collect() })
    }

    /// The meaning of a move, a spill or arithmetic.
    fn known(
        &self,
        inst: &machine::Inst<'a>,
        operands: &Operands<'a>,
    ) -> Result<Option<Meaning<'a>>, Refusal> {
        let (results, sources) = (&operands.results[..], &operands.sources[..]);
        let whole = |effect| Some(Meaning::new(effect, results, sources));
        let nothing = || Some(Meaning::new(Effect::Nothing, &[], &[]));
        let lane = |lane: i64| u8::try_from(lane).ok().filter(|&it| usize::from(it) < self.abi.wave.lanes());
        let is_vector = |source: &Source| source.named_registers().is_some_and(|it| it.file.is_vector());
        Ok(match (inst.role(), inst.opcode.semantics, results, sources) {
            (Role::Undefine | Role::Kill, ..) => nothing(),
            (Role::Copy, _, _, [Source::Undefined(_)]) => nothing(),
            (Role::IncomingExec, _, [_], []) => {
                Some(Meaning::new(Effect::Move, results, &[Source::IncomingExec]))
            }
            (Role::CallFrame, ..) => {
                if sources.first() != Some(&Source::Constant(0)) {
                    return Err(self
                        .unsupported(inst.text, "a call that takes more stack for itself is not supported"));
                }
                nothing()
            }
            (_, Semantics::Move, &[to], &[from]) => {
                can_move(to, from).then(|| Meaning::new(Effect::Move, results, sources))
            }
            (Role::Spill(SpillTo::Lane), _, [_], &[value, Source::Constant(number), _])
                if !is_vector(&value) =>
            {
                lane(number).and_then(|lane| whole(Effect::WriteLane(lane)))
            }
            (Role::Reload(SpillTo::Lane), _, [_], &[vector, Source::Constant(number)])
                if is_vector(&vector) =>
            {
                lane(number).and_then(|lane| whole(Effect::ReadLane(lane)))
            }
            (Role::Spill(_) | Role::Reload(_), ..) => Some(self.spill(inst, operands)?),
            (_, Semantics::GetHardwareRegister, &[to], [Source::Constant(MICRO_ENGINE), ..])
                if to == self.abi.frame_pointer =>
            {
                let is_compute = self.abi.dynamic_stack_start.map(|it| Source::Constant((it > 0).into()));
                is_compute.map(|it| Meaning::new(Effect::Move, results, &[it]))
            }
            (_, Semantics::MoveShortIfFlag, &[to], &[Source::Constant(value)]) => {
                let sources = [
                    Source::Constant((value as i16).into()),
                    Source::Registers(to),
                    Source::Registers(Registers::SCC),
                ];
                Some(Meaning::new(Effect::Compute(machine::Alu::Select), results, &sources))
            }
            (_, Semantics::ReadFirstLane, [_], [_]) => whole(Effect::ReadFirstLane),
            (_, Semantics::ProgramCounter, [to], []) if to.bytes == 2 * DWORD => {
                whole(Effect::ProgramCounter)
            }
            (_, Semantics::ScalarLoad, [_], [_, _, _]) if self.function.body.loads_invariant_memory(inst) => {
                whole(Effect::LoadConstant)
            }
            (
                _,
                Semantics::SetHardwareRegister,
                [],
                &[Source::Constant(1), Source::Constant(REPLAY_MODE)],
            ) => nothing(),
            (
                _,
                Semantics::SetHardwareRegister,
                [],
                &[value @ (Source::Registers(_) | Source::Undefined(_)), Source::Constant(id)],
            ) => {
                let half = FLAT_SCRATCH_IDS.iter().position(|&it| it == id as u16);
                half.map(|half| {
                    Meaning::new(Effect::Move, &[Registers::FLAT_SCRATCH.dword(half as u16)], &[value])
                })
            }
            // Strict WQM turns on lanes that are inactive, so it too may write the caller's.
            (Role::EnterWholeWave | Role::EnterWholeQuad, _, &[saved], _) => {
                let results = [saved, self.abi.exec(), Registers::SCC];
                (saved.bytes == results[1].bytes).then(|| {
                    Meaning::new(Effect::SaveExec(TruthTable::ONES), &results, &[Source::Constant(0)])
                })
            }
            _ => super::arithmetic::read(inst, operands),
        })
    }

    fn spill(&self, inst: &machine::Inst<'a>, operands: &Operands<'a>) -> Result<Meaning<'a>, Refusal> {
        let is_store = matches!(inst.role(), Role::Spill(_));
        let (stored, address) = operands.sources.split_at(usize::from(is_store).min(operands.sources.len()));
        let data = stored.first().and_then(|it| it.named_registers()).or(operands.results.first().copied());
        let (object, offset) = match *address {
            [Source::Object(object)] => (Some(object), 0),
            [Source::Object(object), _, Source::Constant(offset)] => (Some(object), offset),
            _ => (None, 0),
        };
        let slot = object.zip(data).and_then(|(object, data)| {
            let offset =
                u32::try_from(offset).ok().filter(|it| it % u32::from(data.bytes.min(DWORD)) == 0)?;
            let is_whole_wave = inst.is(Traits::ALL_LANES);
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
    fn mask(&mut self, (text, index): (&str, u32)) -> Result<usize, Refusal> {
        let declared: &'f CallMask = &self.function.body.call_masks[index as usize];
        if let Some(known) = self.masks.iter().position(|&(it, _)| it == declared) {
            return Ok(known);
        }
        let mut mask = match declared {
            CallMask::Convention(preserved) => preserved_registers(*preserved),
            CallMask::Listed(tuples) => tuples.iter().copied().map(Registers::from).collect(),
            CallMask::Unknown => {
                return Err(self.unsupported(text, "this calling convention is not supported"));
            }
        };
        mask.extend(super::abi::always_preserved(self.abi.descriptor.is_some()));
        mask.extend([Registers::EXEC]);
        self.masks.push((declared, mask));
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

fn each_register(registers: Registers) -> impl Iterator<Item = Registers> {
    let bytes = registers.bytes.min(DWORD);
    (registers.offset..registers.offset + registers.bytes)
        .step_by(bytes.into())
        .map(move |offset| Registers { offset, bytes, ..registers })
}

/// Any other copy converts what it copies.
fn can_move(to: Registers, from: Source) -> bool {
    let is_like = |from: Registers| from.bytes == to.bytes && (to.file.is_vector() || !from.file.is_vector());
    to != Registers::SCC
        && from.named_registers().map_or(to.bytes >= DWORD, |from| from != Registers::SCC && is_like(from))
}
