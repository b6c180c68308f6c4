//! Random instructions for Intel: any operation on numbers, with any types, regions and modifiers, and messages.
//!
//! The payload fills the registers. The sequence runs three times, since the engine plans only what it meets
//! again, and the back end's annotator adds the waits.

use std::fmt;

use wavecheck_core::lanes::WaveSize;
use wavecheck_core::value::low_bits;
use wavecheck_impl::engine::Memory;
use wavecheck_impl::xe::annotate::annotate;
use wavecheck_impl::xe::asm::assemble;
use wavecheck_impl::xe::encode::{encode, fits};
use wavecheck_launch::{Given, Launch};
use wavecheck_xe::exec::Alu;
use wavecheck_xe::isa::{
    self, Base, Condition, Descriptor, Detail, Distance, Flag, Form, Inst, MathFn, Message, Named, Op,
    Operand, Options, Predicate, PredicateControl, Reg, RegOperand, Sfid, Strides, Swsb, TokenUse, Type,
};
use wavecheck_xe::object::{Argument, Content, Kernel, Module, PayloadEntry};
use wavecheck_xe::target::{Feature, Target};

use super::{BUFFER_BYTES, Binary, LENGTH, data, launch, word};
use crate::generate::Dice;

/// The payload starts here, after `r0` and the local ids. An operand starts at one of its first [`POOL`] registers.
const DATA: u8 = 2;
const POOL: usize = 8;
/// Where the payload has an offset for each channel, and a flat address.
const OFFSETS: u8 = 40;
const ADDRESSES: u8 = 48;
const PAYLOAD_END: u8 = 56;

pub(super) fn sequence(dice: &mut Dice, seed: u64) -> (Binary, Vec<Vec<u8>>, Launch) {
    let target = dice.pick(&Target::ALL);
    let simd = dice.pick(&[WaveSize::W16, WaveSize::W32]);
    let (size, mut launch) = (target.register_bytes(), launch(dice, simd.lanes()));
    let values = payload(seed, size as usize);
    let bytes = values.len() as u32;
    launch.arguments.push(Given::Bytes(values));
    // What lies between the two stays undefined.
    let gap = dice.below(2 * POOL * size as usize) as u32;
    let entry = |from, end| PayloadEntry { place: from..end, content: Content::Argument { index: 1, from } };

    let mut code = Vec::new();
    let insts = annotate(target, &instructions(dice, target, simd)).expect("every label is an instruction");
    insts.iter().for_each(|inst| encode(target, inst, &mut code).expect("each was seen to fit"));
    let kernel = Kernel {
        arguments: vec![Argument::Buffer, Argument::Value { bytes, type_name: String::new() }],
        payload: vec![entry(0, gap), entry(gap + 3, bytes)],
        bindings: vec![(0, 0)],
        local_id_bytes: size,
        shared_bytes: 1024,
        scratch_bytes: 1024,
        ..Kernel::new("k", code, simd, 128)
    };
    let module = Module { target, kernels: vec![kernel], segments: Vec::new() };
    (Binary::Xe(module), vec![data(seed, BUFFER_BYTES)], launch)
}

fn payload(seed: u64, size: usize) -> Vec<u8> {
    let (mut bytes, base) =
        (data(!seed, usize::from(OFFSETS - DATA) * size), Memory::default().address_for(0));
    let offsets = (0..32_u32).map(|channel| 16 * channel).cycle();
    bytes.extend(offsets.clone().flat_map(u32::to_le_bytes).take(usize::from(ADDRESSES - OFFSETS) * size));
    let addresses = offsets.flat_map(|offset| (base + u64::from(offset)).to_le_bytes());
    bytes.extend(addresses.take(usize::from(PAYLOAD_END - ADDRESSES) * size));
    bytes
}

fn assembled(target: Target, text: &str) -> Vec<Inst> {
    let code = assemble(target, text).unwrap_or_else(|errors| panic!("{errors:?} in {text}"));
    code.chunks(16).map(|bytes| isa::decode(target, bytes).expect("it was just assembled")).collect()
}

fn instructions(dice: &mut Dice, target: Target, simd: WaveSize) -> Vec<Inst> {
    let (mode, flags, pointer) =
        (dice.bits() & 0x4f0, dice.bits(), u32::from(DATA) * target.register_bytes());
    let mut insts = assembled(
        target,
        &format!(
            "(W) mov (1|M0) cr0.0<1>:ud {mode:#x}:ud
             (W) mov (1|M0) f0.0<1>:ud {:#x}:ud
             (W) mov (1|M0) f1.0<1>:ud {:#x}:ud
             (W) mov (16|M0) acc0.0<1>:d r4.0<1;1,0>:d
             (W) add (16|M0) a0.0<1>:uw r{OFFSETS}.0<2;1,0>:uw {pointer:#x}:uw
             (W) mov (1|M0) r60.0<1>:d 3:w",
            flags as u32,
            flags >> 32,
        ),
    );
    let start = insts.len();
    for _ in 0..dice.within(1..=LENGTH) {
        let draw = if dice.one_in(4) { message } else { arithmetic };
        let Some(inst) = (0..6).find_map(|_| draw(dice, target).filter(|inst| fits(target, inst))) else {
            continue;
        };
        if dice.one_in(6) {
            // The instruction runs in some channels only.
            let branch = |op| Inst::new(op, simd.lanes() as u8);
            let predicate =
                Some(Predicate { control: PredicateControl::Sequential, inverted: dice.one_in(2) });
            insts.push(Inst {
                predicate,
                src: [Operand::Label(32), Operand::Label(32), Operand::None],
                ..branch(Op::If)
            });
            insts.push(inst);
            insts.push(Inst { src: [Operand::Label(16), Operand::None, Operand::None], ..branch(Op::Endif) });
        } else {
            insts.push(inst);
        }
    }
    let ending = if target.has(Feature::ThreadSpawner) { Sfid::ThreadSpawner } else { Sfid::Gateway };
    let (back, mode_change) = (insts.len() + 2, dice.pick(&[0, 0x10, 0x30, 0x4c0]));
    insts.extend(assembled(
        target,
        &format!(
            "(W) xor (1|M0) cr0.0<1>:ud cr0.0<0;1,0>:ud {mode_change:#x}:ud
             (W) add (1|M0) (ne)f1.1 r60.0<1>:d r60.0<0;1,0>:d -1:w
             AGAIN:
             (W&f1.1) jmpi AGAIN
             (W) send.{ending} (1|M0) null r127 null 0x0 0x02000010 {{EOT}}"
        ),
    ));
    insts[back].src[0] = Operand::Label(-16 * (back - start) as i32);
    insts
}

/// An instruction with its channels, and maybe a predicate.
fn masked(dice: &mut Dice, op: Op) -> Inst {
    let exec_size = dice.pick(&[16, 8, 16, 32, 1, 4, 2]);
    let control =
        if dice.one_in(4) { dice.pick(PredicateControl::ALL) } else { PredicateControl::Sequential };
    let predicate = dice.one_in(4).then(|| Predicate { control, inverted: dice.one_in(2) });
    Inst {
        channel_offset: if dice.one_in(4) { exec_size.max(8) % 32 } else { 0 },
        no_mask: dice.one_in(4),
        flag: Flag(if predicate.is_some() { dice.below(4) as u8 } else { 0 }),
        predicate,
        ..Inst::new(op, exec_size)
    }
}

fn register(dice: &mut Dice, ty: Type, strides: Strides) -> RegOperand {
    let general = Reg::Grf(DATA + dice.below(POOL) as u8);
    let offset = if dice.one_in(3) { (dice.below(4) as u32 * ty.bytes()) as u8 } else { 0 };
    let direct = RegOperand::new(general, offset, strides, ty);
    match dice.below(24) {
        21 => RegOperand::new(Reg::Null, 0, strides, ty),
        22 => RegOperand::new(Reg::Acc(0), 0, strides, ty),
        23 => RegOperand {
            base: Base::Indirect { address: dice.below(4) as u8, offset: offset.into() },
            ..direct
        },
        _ => direct,
    }
}

/// `None` if the model has no semantics for what was drawn.
fn arithmetic(dice: &mut Dice, target: Target) -> Option<Inst> {
    use Type::*;
    let op = dice.pick(&Vec::from_iter(Op::ALL.iter().copied().filter(|op| op.computes())));
    let (mut inst, function) = (masked(dice, op), dice.pick(MathFn::ALL));
    let sources = match op.form() {
        Form::Unary => 1,
        Form::Binary => 2,
        Form::Math => function.sources(),
        _ => 3,
    };
    inst.detail = match op {
        Op::Math => Detail::Math(function),
        Op::Bfn => Detail::Bfn(dice.below(256) as u8),
        _ => Detail::None,
    };
    const TYPES: [Type; 14] = [D, Ud, F, D, Ud, F, W, Uw, Hf, Df, Q, Uq, B, Ub];
    let usual = dice.pick(&TYPES);
    let ty = |dice: &mut Dice| if dice.one_in(5) { dice.pick(&TYPES) } else { usual };
    let (result, pitch) = (ty(dice), dice.pick(&[1, 1, 2]));
    inst.dst = register(dice, result, Strides::linear(pitch)).into();
    for n in 0..sources {
        let ty = ty(dice);
        let regions = [
            Strides::PACKED,
            Strides::SCALAR,
            Strides::linear(2),
            Strides::new(8, 8, 1),
            Strides::new(4, 2, 1),
        ];
        let strides = dice.pick(&regions[..if sources == 3 { 3 } else { 5 }]);
        inst.src[n] = if n + 1 == sources && dice.one_in(4) {
            let ty = if dice.one_in(4) { dice.pick(&[V, Uv, Vf]) } else { ty };
            let bits = u64::from(word(dice.bits(), 0)) * 0x1_0000_0001;
            Operand::Imm { ty, bits: bits & low_bits(if matches!(ty, V | Uv) { 32 } else { ty.bits() }) }
        } else {
            RegOperand { negate: dice.one_in(8), abs: dice.one_in(12), ..register(dice, ty, strides) }.into()
        };
    }
    if matches!(op, Op::Cmp | Op::Csel) || dice.one_in(if op == Op::Sel { 2 } else { 6 }) {
        (inst.condition, inst.flag) = (Some(dice.pick(Condition::ALL)), Flag(dice.below(4) as u8));
    }
    inst.saturate = dice.one_in(8);
    inst.options.set(Options::ACC_WRITE, dice.one_in(12));
    Alu::new(target, &inst, 0).is_ok().then_some(inst)
}

/// The fields of descriptors are those of the model's `message`.
fn message(dice: &mut Dice, target: Target) -> Option<Inst> {
    let noise = dice.bits() as u32;
    let (sfid, function, is_flat) = if target.has(Feature::LoadStoreCache) {
        let (sfid, addressing, is_flat) = dice.pick(&[
            (Sfid::Ugm, 3 << 7, true),
            (Sfid::Slm, 2 << 7, false),
            (Sfid::Ugm, 3 << 29 | 2 << 7, false),
            (Sfid::Ugm, 2 << 29 | 2 << 7, false),
        ]);
        let operation = if dice.one_in(3) { dice.within(8..=26) } else { dice.pick(&[0, 4, 2, 6]) };
        let shape = (dice.within(2..=5) as u32) << 9 | noise & dice.pick(&[0x1000, 0xb000]);
        (sfid, addressing | operation as u32 | shape, is_flat)
    } else {
        let (sfid, kind) = if dice.one_in(3) {
            (Sfid::Dc0, dice.pick(&[0x00, 0x01, 0x03, 0x04, 0x07, 0x08, 0x0b, 0x0c]))
        } else {
            (Sfid::Dc1, dice.pick(&[0x01, 0x02, 0x09, 0x10, 0x11, 0x12, 0x14, 0x15, 0x19, 0x1a]))
        };
        (sfid, kind << 14 | noise & 0x3f00 | dice.pick(&[0, 0, 254, 255]), kind >= 0x10)
    };
    let (answer, pool) =
        (dice.pick(&[8, 8, 0, 2]), |dice: &mut Dice| Reg::Grf(DATA + dice.below(POOL) as u8));
    let desc = Descriptor::Imm(4 << 25 | answer << 20 | function);
    let addresses = Reg::Grf(if is_flat { ADDRESSES } else { OFFSETS });
    Some(Inst {
        detail: Detail::Send(Message { sfid, desc, ex_desc: Descriptor::Imm(0), src1_len: Some(8) }),
        dst: Operand::whole(if answer == 0 { Reg::Null } else { pool(dice) }),
        src: [Operand::whole(addresses), Operand::whole(pool(dice)), Operand::None],
        ..masked(dice, Op::Send)
    })
}

/// Each with its offset.
fn decoded(module: &Module) -> impl Iterator<Item = (usize, Inst)> {
    let (target, code) = (module.target, &module.kernels[0].code);
    let at = move |offset: usize| Some((offset, isa::decode(target, code.get(offset..)?).ok()?));
    std::iter::successors(at(0), move |(offset, inst)| at(offset + inst.size()))
}

fn overwrite(module: &mut Module, offset: usize, old: &Inst, new: &Inst) -> Option<()> {
    let mut bytes = Vec::new();
    encode(module.target, new, &mut bytes).ok().filter(|()| new.size() == old.size())?;
    module.kernels[0].code[offset..][..bytes.len()].copy_from_slice(&bytes);
    Some(())
}

pub(super) fn blank(module: &mut Module, address: u64) -> Option<()> {
    let (offset, old) = decoded(module).find(|(offset, _)| *offset as u64 == address)?;
    overwrite(module, offset, &old, &Inst::new(Op::Nop, 1))
}

pub(super) fn weaken_a_wait(module: &mut Module, dice: &mut Dice) -> Option<()> {
    let all = Vec::from_iter(decoded(module).filter(|(_, inst)| inst.swsb != Swsb::NONE));
    let (offset, old) = *all.get(dice.below(all.len().max(1)))?;
    let Swsb { distance, token } = old.swsb;
    let swsb = match (dice.below(4), distance, token) {
        (0 | 1, Some(Distance { pipe, count }), _) => {
            old.swsb.with_distance(pipe, count + dice.within(1..=2) as u8)
        }
        (2, Some(_), _) | (_, Some(_), None) => Swsb { distance: None, token },
        (0, _, Some(token)) => old.swsb.with_token(token.id, TokenUse::Src),
        (1, _, Some(token)) => old.swsb.with_token(token.id ^ 1, token.usage),
        _ => Swsb { distance, token: None },
    };
    overwrite(module, offset, &old, &Inst { swsb, ..old })
}

pub(super) fn print(module: &Module, out: &mut fmt::Formatter<'_>) -> fmt::Result {
    writeln!(out, "{}, SIMD{}", module.target, module.kernels[0].simd.lanes())?;
    decoded(module)
        .try_for_each(|(offset, inst)| writeln!(out, "{offset:#06x}  {}", inst.printed(module.target)))
}
