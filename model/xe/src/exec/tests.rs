use wavecheck_core::lanes::WaveSize;
use wavecheck_core::value::Value;
use wavecheck_launch::{Launch, Refusal, Update};

use super::*;
use crate::isa::Type::{Bf, Bf8, D, F, Hf, Q, Tf32, Ud, Uq, Uw, W};
use crate::isa::{
    Condition, Detail, Form, MathFn, Named, Op, Operand, Reg, RegOperand, Strides, SyncFn, Type,
};
use crate::object::Kernel;
use crate::target::Target;

/// The destination is only there for its type.
fn inst(op: Op, result: Type, sources: &[Type]) -> Inst {
    let operand = |&ty: &Type| Operand::Imm { ty, bits: 0 };
    let src = std::array::from_fn(|n| sources.get(n).map_or(Operand::None, operand));
    Inst { dst: operand(&result), src, ..Inst::new(op, 1) }
}

#[test]
fn one_lane_functions_give_what_the_manuals_say() {
    let saturated = |inst: Inst| Inst { saturate: true, ..inst };
    let on = |condition, inst: Inst| Inst { condition: Some(condition), ..inst };
    let with = |detail, inst: Inst| Inst { detail, ..inst };
    let (float, minus) = (|it: f32| u64::from(it.to_bits()), |it: i32| u64::from(-it as u32));
    let cases = [
        (inst(Op::Dp4a, D, &[D, D, Ud]), [10, 0x0100_02ff, 0x8000_0304], 140),
        (on(Condition::Lt, inst(Op::Cmpn, F, &[F, F])), [float(1.0), float(f32::NAN), 0], u64::MAX),
        (on(Condition::Lt, inst(Op::Cmpn, F, &[F, F])), [float(f32::NAN), float(1.0), 0], 0),
        (inst(Op::Madm, F, &[F, F, F]), [float(1.0), float(2.0), float(3.0)], float(7.0)),
        (inst(Op::Mov, Bf, &[F]), [0x3f81_8000, 0, 0], 0x3f82),
        (inst(Op::Mov, Bf8, &[Hf]), [0x7bff, 0, 0], 0x7c),
        (inst(Op::Mov, Tf32, &[F]), [0x3f80_1000, 0, 0], 0x3f80_0000),
        (inst(Op::Srnd, Hf, &[F, F]), [0xbf80_1000, 0xe000_1000, 0], 0xbc01),
        (inst(Op::Srnd, Bf8, &[Hf, Hf]), [0x3c80, 0x7f, 0], 0x3c),
        (inst(Op::Add, W, &[W, W]), [0x7fff, 1, 0], 0x8000),
        (saturated(inst(Op::Add, W, &[W, W])), [0x7fff, 1, 0], 0x7fff),
        (saturated(inst(Op::Add, Uq, &[Uq, Uq])), [u64::MAX, 2, 0], u64::MAX),
        (saturated(inst(Op::Mov, Uw, &[D])), [minus(5), 0, 0], 0),
        (inst(Op::Mul, Q, &[D, Ud]), [minus(2), 0xffff_ffff, 0], -0x1_ffff_fffe_i64 as u64),
        (inst(Op::Mad, D, &[D, W, W]), [10, 0xffff, 3], 7),
        (inst(Op::Avg, Ud, &[Ud, Ud]), [0xffff_ffff, 0xffff_fffe, 0], 0xffff_ffff),
        (inst(Op::Shl, Ud, &[Ud, Ud]), [3, 33, 0], 6),
        (inst(Op::Shr, Ud, &[W, Ud]), [0x8000, 16, 0], 0xffff),
        (inst(Op::Asr, Q, &[Q, Ud]), [1 << 63, 63, 0], u64::MAX),
        (inst(Op::Rol, Uw, &[Uw, Uw]), [0x8001, 17, 0], 3),
        (inst(Op::Ror, Uq, &[Uq, Ud]), [3, 1, 0], 1 << 63 | 1),
        (inst(Op::Bfrev, Ud, &[Ud]), [6, 0, 0], 0x6000_0000),
        (inst(Op::Lzd, Ud, &[Ud]), [0, 0, 0], 32),
        (inst(Op::Fbh, Ud, &[D]), [minus(2), 0, 0], 31),
        (inst(Op::Fbl, Ud, &[Ud]), [0, 0, 0], minus(1)),
        (inst(Op::Bfe, D, &[D, D, D]), [4, 4, 0x90], minus(7)),
        (inst(Op::Bfe, D, &[D, D, D]), [32, 4, 0x90], 0),
        (inst(Op::Bfi1, Ud, &[Ud, Ud]), [4, 8, 0], 0xf00),
        (inst(Op::Bfi2, Ud, &[Ud, Ud, Ud]), [0xf00, 0x15, 0xffff], 0xf5ff),
        (with(Detail::Bfn(0xca), inst(Op::Bfn, Ud, &[Ud, Ud, Ud])), [0x0f, 0xaa, 0x3c], 0x2b),
        (with(Detail::Math(MathFn::IntRemainder), inst(Op::Math, D, &[D, D])), [minus(7), 2, 0], minus(1)),
        (on(Condition::Lt, inst(Op::Cmp, Ud, &[D, Ud])), [minus(1), 0, 0], u64::MAX),
        (on(Condition::Lt, inst(Op::Sel, F, &[F, F])), [float(0.0), float(-0.0), 0], float(-0.0)),
        (on(Condition::Ge, inst(Op::Sel, F, &[F, F])), [float(f32::NAN), float(-1.0), 0], float(-1.0)),
        (inst(Op::Mov, D, &[F]), [float(-3e9), 0, 0], 1 << 31),
        (inst(Op::Mov, Hf, &[D]), [2049, 0, 0], 0x6800),
        (saturated(inst(Op::Add, F, &[F, F])), [float(0.75), float(0.5), 0], float(1.0)),
        (inst(Op::Add, F, &[F, F]), [0x7f80_0001, float(1.0), 0], 0x7fc0_0001),
    ];
    for (inst, sources, expected) in cases {
        let [found, ..] = Alu::new(Target::XeHp, &inst, 0).unwrap().on_bits(sources);
        assert_eq!(found, expected, "`{}` of {sources:x?}", inst.op);
    }
}

struct NoMemory;

impl GlobalMemory for NoMemory {
    fn load(&self, _: u64, _: usize, _: Option<usize>) -> Result<Value, Refusal> {
        Err(Refusal::OutOfBounds)
    }

    fn store(&self, _: u64, _: usize, _: Value, _: usize) -> Result<(), Refusal> {
        Err(Refusal::OutOfBounds)
    }

    fn update(&self, _: u64, _: usize, _: usize, _: Update) -> Result<Value, Refusal> {
        Err(Refusal::OutOfBounds)
    }

    fn describe(&self, _: u64) -> String {
        String::new()
    }
}

/// Asks the executor itself, with the types and operands that some form of each opcode takes.
fn has_semantics(target: Target, op: Op, detail: Detail) -> bool {
    let (kernel, launch) =
        (Kernel::new("k", Vec::new(), WaveSize::W16, 128), Launch::new([32, 1, 1], [32, 1, 1], Vec::new()));
    let dispatch = Dispatch::new(target, &kernel, &launch, &[]).unwrap();
    let null = |ty| Operand::from(RegOperand::new(Reg::Null, 0, Strides::PACKED, ty));
    let forms = [
        inst(op, D, &[D; 3]),
        Inst { condition: Some(Condition::Eq), ..inst(op, D, &[D; 3]) },
        inst(op, F, &[F; 3]),
        inst(op, Hf, &[F; 3]),
        Inst { src: [Operand::Label(16); 3], ..Inst::new(op, 1) },
        Inst { dst: null(F), src: [F, Hf, Hf].map(null), ..Inst::new(op, target.register_bytes() as u8 / 4) },
    ];
    forms.into_iter().any(|form| {
        let thread = &mut Thread { has_signalled: true, ..dispatch.threads([0; 3]).remove(0) };
        let around =
            &mut Surroundings { dispatch: &dispatch, memory: &NoMemory, group: &mut Workgroup::default() };
        let outcome = thread.step(&Inst { detail, ..form }, around);
        !outcome.is_err_and(|stop| matches!(*stop.cause, Cause::Unsupported(_)))
    })
}

#[test]
fn opcodes_without_semantics() {
    let line = |target: Target| {
        // What a `send` does is in its descriptor: see `message`.
        let plain = Op::ALL
            .iter()
            .filter(|op| op.is_on(target) && !matches!(op.form(), Form::Math | Form::Sync | Form::Send));
        let detail = |op: Op| match op.form() {
            Form::Dpas => Detail::Dpas { depth: 8, repeat: 8 },
            _ if op == Op::Bfn => Detail::Bfn(0),
            _ => Detail::None,
        };
        let plain = plain.map(|&op| (op, detail(op), op.to_string()));
        let math = MathFn::ALL
            .iter()
            .filter(|it| it.is_on(target))
            .map(|&it| (Op::Math, Detail::Math(it), format!("math.{it}")));
        let sync = SyncFn::ALL
            .iter()
            .filter(|it| it.is_on(target))
            .map(|&it| (Op::Sync, Detail::Sync(it), format!("sync.{it}")));
        let lacking =
            plain.chain(math).chain(sync).filter(|&(op, detail, _)| !has_semantics(target, op, detail));
        format!("{target}: {}\n", Vec::from_iter(lacking.map(|(.., name)| name)).join(" "))
    };
    insta::assert_snapshot!(Target::ALL.map(line).concat());
}
