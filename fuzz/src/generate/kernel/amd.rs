//! Random instructions for AMD, from every row that has semantics, with any modifiers.
//!
//! A prologue fills the registers. Operands are then folded onto a few of those, so that instructions feed each
//! other, and most addresses are made valid. The sequence runs twice, in a loop.

use std::fmt;

use wavecheck_amd::descriptor::{Descriptor, Setting};
use wavecheck_amd::isa::Operand::{Agpr, Imm, Int, Literal, Sgpr, Ttmp, Vgpr, VgprHigh};
use wavecheck_amd::isa::{self, Inst, Modifier, Opcode, Operand, Port, Special};
use wavecheck_amd::object::{Argument, ArgumentKind, CodeObject, Kernel};
use wavecheck_amd::op::{Access, Control, Counter, Cross, Kind, Segment, Unit};
use wavecheck_amd::target::{Feature, Target};
use wavecheck_amd::timing::{Timing, Waits};
use wavecheck_core::lanes::WaveSize;
use wavecheck_impl::encode::encode;
use wavecheck_impl::engine::Memory;
use wavecheck_launch::Launch;

use super::{BUFFER_BYTES, Binary, LENGTH, data, launch, word};
use crate::generate::{Dice, Instruction};

/// An operand starts at one of so many registers. The longest tuple runs on for 32 more.
const POOL: u16 = 16;
const FILLED: u16 = POOL + 32;
/// The pool of SGPRs follows those that the launch sets.
const FIRST_SGPR: u16 = 16;

const BASE: u16 = 48;
const SMALL_OFFSET: u16 = 50;
const ROUNDS: u16 = 51;
const BUFFER_DESCRIPTOR: u16 = 52;
/// The low bits of a buffer descriptor's last dword: formats that most targets have, and the channels in order.
const FORMATS: [u32; 3] = [0x2_7fac, 0x2_4fac, 0x3_8fac];
/// Pairs of VGPRs. The first three are flat addresses, whose low halves serve as offsets.
const GLOBAL: u16 = 48;
const LDS: u16 = 50;
const SCRATCH: u16 = 52;
const INDEX_AND_OFFSET: u16 = 54;

struct Sequence {
    target: Target,
    wave: WaveSize,
    code: Vec<u8>,
}

pub(super) fn sequence(dice: &mut Dice, seed: u64) -> (Binary, Vec<Vec<u8>>, Launch) {
    let target = dice.pick(&Vec::from_iter(Target::all()));
    let mut it = Sequence { target, wave: dice.pick(target.wave_sizes()), code: Vec::new() };
    let (launch, denormal_modes) = (launch(dice, it.wave.lanes()), 15 - dice.below(16) as u64);
    it.set_flat_scratch();
    it.prologue(dice, seed);
    let start = it.code.len();
    it.body(dice);
    it.emit("s_sub_u32", &[Sgpr(ROUNDS), Sgpr(ROUNDS), Int(1)]);
    it.emit("s_cbranch_scc0", &[Imm((start as i32 - it.code.len() as i32) / 4 - 1)]);
    it.emit("s_endpgm", &[Imm(0)]);

    let descriptor = Descriptor::new(target, it.wave, [64, 56, it.agprs()], BUFFER_BYTES as u32, 128);
    let rare_modes =
        [(Setting::FLOAT_MODE, dice.below(16) as u64 | denormal_modes << 4), (Setting::FP16_OVERFLOW, 1)];
    let rare_modes = rare_modes.into_iter().chain([(Setting::IEEE_MODE, 0), (Setting::DX10_CLAMP, 0)]);
    let descriptor = (rare_modes.filter(|_| dice.one_in(4)))
        .fold(descriptor.with(Setting::FLOAT_MODE, denormal_modes << 4), |all, (setting, value)| {
            all.with(setting, value)
        });
    let kernel = Kernel {
        arguments: vec![Argument { offset: 0, size: 8, kind: ArgumentKind::Buffer, type_name: None }],
        max_group: 128,
        ..Kernel::bare(descriptor)
    };
    (Binary::Amd(CodeObject::of_code(target, it.code, kernel)), vec![data(seed, BUFFER_BYTES)], launch)
}

/// Rows are drawn by family first, or else the many forms of vector arithmetic would crowd out the rest.
fn family(row: Opcode) -> Option<usize> {
    Some(match row.op.kind {
        _ if !row.stands_alone() => return None,
        Kind::Arithmetic | Kind::Other | Kind::Hint | Kind::Nop | Kind::Wait(_) => return None,
        Kind::Parameter(_) | Kind::Cross(Cross::Other) | Kind::Memory(Access { data: None, .. }) => {
            return None;
        }
        Kind::Control(Control::Barrier | Control::GetPc)
        | Kind::Setting(_)
        | Kind::Indexed { .. }
        | Kind::OtherIndexed => 0,
        Kind::Control(_) => return None,
        Kind::Scalar(_) | Kind::SaveExec(_) | Kind::WriteExec(_) => 1,
        Kind::Memory(_) if row.op.unit == Unit::ScalarMemory => 2,
        Kind::Memory(Access { segment: Segment::Lds, .. }) => 3,
        Kind::Memory(_) => 4,
        Kind::Cross(_) | Kind::Matrix(_) | Kind::Swap(_) => 5,
        Kind::Packed(_) | Kind::PackedMove | Kind::Mixed(..) | Kind::MixedSignDot(_) | Kind::Dual => 6,
        _ if row.op.writes_lane_mask => 7,
        _ => 8,
    })
}

const FAMILIES: [usize; 16] = [8, 8, 8, 8, 8, 7, 6, 5, 4, 4, 4, 3, 2, 1, 1, 0];

impl Sequence {
    fn agprs(&self) -> u16 {
        if self.target.has(Feature::Agprs) { FILLED } else { 0 }
    }

    fn push(&mut self, inst: &Inst) {
        encode(inst, self.wave, &mut self.code).unwrap_or_else(|error| panic!("{inst:?}: {error}"));
    }

    fn build(&self, operation: &str, operands: &[Operand]) -> Inst {
        Inst::build(self.target, operation, operands, &[]).unwrap_or_else(|error| panic!("{error}"))
    }

    fn emit(&mut self, operation: &str, operands: &[Operand]) {
        self.push(&self.build(operation, operands));
    }

    fn wait(&mut self, counters: &[Counter]) {
        let waits = counters.iter().fold(Waits::default(), |waits, &counter| waits.with(counter, 0));
        waits.instructions(self.target).expect("every target can wait").iter().for_each(|it| self.push(it));
    }

    fn set_flat_scratch(&mut self) {
        const WHOLE_FLAT_SCRATCH_LO: i32 = 31 << 11 | 20;
        if self.target.has(Feature::ArchitectedFlatScratch) {
            return;
        }
        for half in 0..2 {
            let base = Sgpr(Descriptor::SCRATCH_SGPRS[0] + half);
            if self.target.has(Feature::FixedSgprs) {
                self.emit("s_setreg_b32", &[Imm(WHOLE_FLAT_SCRATCH_LO + i32::from(half)), base]);
            } else {
                self.emit("s_mov_b32", &[Sgpr(self.target.sgprs() + half), base]);
            }
        }
    }

    fn prologue(&mut self, dice: &mut Dice, seed: u64) {
        // The first buffer's address has a low half of zero.
        let high = (Memory::default().address_for(BUFFER_BYTES as u64) >> 32) as u32;
        let (stride, records) = (dice.pick(&[0, 4, 16]), dice.pick(&[2048, 300, 20, 0]));
        let (swizzle, format) = (u32::from(dice.one_in(6)) << 31, dice.pick(&FORMATS));
        let descriptor =
            [0, high | stride << 16 | swizzle, records, (3 - dice.below(4) as u32) << 28 | format];
        let pool = (0..2 * POOL).map(|n| word(!seed, n.into()));
        for (register, bits) in (FIRST_SGPR..).zip(pool.chain([0, high, 16, 1]).chain(descriptor)) {
            self.emit("s_mov_b32", &[Sgpr(register), Literal(bits)]);
        }
        self.emit("s_mov_b32", &[Operand::Special(Special::M0), Int(dice.below(4) as i8)]);
        for (half, n) in [(Special::VccLo, 0), (Special::VccHi, 1)] {
            self.emit("s_mov_b32", &[Operand::Special(half), Sgpr(FIRST_SGPR + n)]);
        }
        self.emit("s_cmp_lt_i32", &[Sgpr(FIRST_SGPR), Int(0)]);

        self.emit("v_mov_b32", &[Vgpr(INDEX_AND_OFFSET), Vgpr(0)]);
        self.emit("v_and_b32", &[Vgpr(SCRATCH), Int(12), Vgpr(0)]);
        let pitch = dice.pick(&[4, 3, 2]);
        for offset in [GLOBAL, LDS, INDEX_AND_OFFSET + 1] {
            self.emit("v_lshlrev_b32", &[Vgpr(offset), Int(pitch), Vgpr(0)]);
        }
        self.emit("v_mov_b32", &[Vgpr(GLOBAL + 1), Literal(high)]);
        for (pair, aperture) in [(LDS, Special::SharedBase), (SCRATCH, Special::PrivateBase)] {
            self.emit("s_mov_b64", &[Sgpr(56), Operand::Special(aperture)]);
            self.emit("v_mov_b32", &[Vgpr(pair + 1), Sgpr(57)]);
        }

        // What is left out stays undefined.
        let left_out = dice.below(4 * usize::from(POOL)) as u16 & !3;
        for first in (0..FILLED).step_by(4).filter(|&first| first == 0 || first != left_out) {
            let load = self.build("global_load_b128", &[Vgpr(first), Vgpr(GLOBAL), Sgpr(BASE)]);
            self.push(&load.with(Modifier::Offset, 36 * i32::from(first)).expect("it has an offset"));
        }
        self.wait(&[Counter::Load]);
        for register in 0..self.agprs() {
            let row = self.target.table().opcodes("v_accvgpr_write_b32").next().expect("it has AGPRs");
            self.push(
                &Inst::new(row, &[Agpr(register), Vgpr(FILLED - 1 - register)])
                    .expect("those are its operands"),
            );
        }
        self.emit("ds_store_b128", &[Vgpr(LDS), Vgpr(0)]);
        self.wait(&[Counter::Lds]);
    }

    fn body(&mut self, dice: &mut Dice) {
        let mut families: [Vec<Opcode>; 9] = Default::default();
        for row in self.target.table().rows() {
            family(row).into_iter().for_each(|family| families[family].push(row));
        }
        let mut outstanding = Vec::new();
        for _ in 0..dice.within(1..=LENGTH) {
            let rows = &families[dice.pick(&FAMILIES)];
            let (row, mut bytes) = (dice.pick(rows), Vec::new());
            let inst = tamed(Instruction::of_row(dice.0, self.target, self.wave, row), dice);
            if encode(&inst, self.wave, &mut bytes).is_err() {
                continue;
            }
            // Accesses come in bursts, so that a wait has several to count.
            if row.op.event.is_none() || dice.one_in(3) {
                self.wait(&std::mem::take(&mut outstanding));
            }
            outstanding
                .extend(Timing::of(self.target).facts(row).tickets(&inst).map(|ticket| ticket.counter));
            if dice.one_in(12) {
                let branch = dice.pick(&["s_cbranch_scc0", "s_cbranch_vccz", "s_cbranch_execz"]);
                self.emit(branch, &[Imm(bytes.len() as i32 / 4)]);
            }
            self.code.extend(bytes);
        }
        self.wait(&outstanding);
    }
}

/// The same instruction on the pool's registers and, mostly, with an address that leads somewhere.
fn tamed(Instruction { mut inst, wave, .. }: Instruction, dice: &mut Dice) -> Inst {
    let segment = inst.opcode.op.memory().map(|access| access.segment).filter(|_| !dice.one_in(12));
    for (n, spec) in inst.opcode.operands().iter().enumerate() {
        let operand = match (inst.operand(n), segment, spec.port) {
            (Operand::Off, ..) => continue,
            (_, Some(Segment::Flat), Port::Vaddr) => Vgpr(dice.pick(&[GLOBAL, LDS, SCRATCH])),
            (_, Some(Segment::Scratch), Port::Vaddr) => Vgpr(SCRATCH),
            (_, Some(_), Port::Vaddr) if inst.modifier(Modifier::Idxen) != 0 => Vgpr(INDEX_AND_OFFSET),
            (_, Some(_), Port::Vaddr) => Vgpr(GLOBAL),
            (_, Some(Segment::Scratch), Port::Saddr) | (_, Some(_), Port::Soffset) => Sgpr(SMALL_OFFSET),
            (_, Some(_), Port::Srsrc) | (_, Some(Segment::Buffer), Port::Sbase) => Sgpr(BUFFER_DESCRIPTOR),
            (_, Some(_), Port::Saddr | Port::Sbase) => Sgpr(BASE),
            (Vgpr(index), ..) => Vgpr(index % POOL),
            (VgprHigh(index), ..) => VgprHigh(index % POOL),
            (Agpr(index), ..) => Agpr(index % POOL),
            (Sgpr(index) | Ttmp(index), ..) => Sgpr(FIRST_SGPR + index % POOL),
            // The model lacks most of the operands that stand for some state of the wave.
            (Operand::Special(special), ..) if special as u32 > Special::ExecHi as u32 && !dice.one_in(8) => {
                Sgpr(FIRST_SGPR)
            }
            // Each kind of operand is drawn as often as any other, which leaves few that differ from lane to lane.
            _ if matches!(spec.port, Port::Src0 | Port::Src1 | Port::Src2)
                && inst.opcode.op.unit == Unit::Vector =>
            {
                if dice.one_in(3) {
                    continue;
                }
                Vgpr(dice.below(POOL.into()) as u16 & !1)
            }
            _ => continue,
        };
        let mut changed = inst;
        if changed.set_operand(n, operand).is_ok() && encode(&changed, wave, &mut Vec::new()).is_ok() {
            inst = changed;
        }
    }
    // It also lacks these two on many operations, whose other forms would then seldom run.
    for modifier in [Modifier::Clamp, Modifier::Omod].into_iter().filter(|_| dice.one_in(2)) {
        inst = inst.with(modifier, 0).unwrap_or(inst);
    }
    let offset = dice.pick(&[0, 4, 8, 16, 32, 1, 2]);
    let usual = [(Modifier::Offset, offset), (Modifier::Offset0, 0), (Modifier::Offset1, 1)];
    let usual = usual.into_iter().chain([Modifier::Gds, Modifier::Tfe, Modifier::Lds].map(|it| (it, 0)));
    usual
        .filter(|_| segment.is_some())
        .fold(inst, |inst, (modifier, value)| inst.with(modifier, value).unwrap_or(inst))
}

pub(super) fn code(object: &CodeObject) -> &[u8] {
    &object.image[object.code.start as usize..object.code.end as usize]
}

fn decode_at(object: &CodeObject, address: u64) -> Option<Inst> {
    let bytes = object.image.get(address as usize..object.code.end as usize)?;
    isa::decode(object.target, object.kernels[0].descriptor.wave(), bytes).ok()
}

/// Each with its address. A word that is no instruction is skipped.
fn instructions(object: &CodeObject) -> impl Iterator<Item = (u64, Inst)> {
    let next = |&address: &u64| Some(address + decode_at(object, address).map_or(4, |it| it.size() as u64));
    let addresses =
        std::iter::successors(Some(object.code.start), next).take_while(|&it| it < object.code.end);
    addresses.filter_map(|address| Some((address, decode_at(object, address)?)))
}

/// `inst` has one word.
fn overwrite(object: &mut CodeObject, address: u64, inst: &Inst) -> Option<()> {
    let mut bytes = Vec::new();
    encode(inst, object.kernels[0].descriptor.wave(), &mut bytes).ok()?;
    object.image.get_mut(address as usize..)?.get_mut(..4)?.copy_from_slice(&bytes);
    Some(())
}

pub(super) fn blank(object: &mut CodeObject, address: u64) -> Option<()> {
    let nop = Inst::build(object.target, "s_nop", &[Imm(0)], &[]).ok()?;
    let size = decode_at(object, address)?.size() as u64;
    (address..address + size).step_by(4).try_for_each(|address| overwrite(object, address, &nop))
}

pub(super) fn weaken_a_wait(object: &mut CodeObject, dice: &mut Dice) -> Option<()> {
    let all =
        Vec::from_iter(instructions(object).filter(|(_, inst)| matches!(inst.opcode.op.kind, Kind::Wait(_))));
    let (address, inst) = *all.get(dice.below(all.len().max(1)))?;
    let old = Timing::of(object.target).facts(inst.opcode).waits(&inst, object.target)?;
    let counts = Counter::ALL.into_iter().filter_map(|counter| Some((counter, old.get(counter)?)));
    let new = counts
        .fold(Waits::default(), |new, (counter, count)| new.with(counter, count + dice.below(3) as u32));
    match new.instructions(object.target).as_deref() {
        Ok([weaker]) if new != old => overwrite(object, address, weaker),
        _ => blank(object, address),
    }
}

pub(super) fn print(object: &CodeObject, out: &mut fmt::Formatter<'_>) -> fmt::Result {
    let descriptor = object.kernels[0].descriptor;
    let (target, wave) = (object.target, descriptor.wave());
    writeln!(out, "{target}, {} lanes, float mode {:#x}", wave.lanes(), descriptor.get(Setting::FLOAT_MODE))?;
    instructions(object)
        .try_for_each(|(address, inst)| writeln!(out, "{address:#06x}  {}", inst.printed(target, wave)))
}
