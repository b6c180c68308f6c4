//! Vector arithmetic, with its modifiers.

use super::{Decoded, both, scalar_move};
use crate::exec::step::{Action, Compute, Destination, EXEC, Shuffle, Source, Storage};
use crate::function::{Conversion, Function, IntegerOp, Meaning, OutputModifiers, VectorOp, Width};
use crate::isa::{Modifier, Port, Role, Type};
use crate::op::Half;
use crate::target::Feature;

impl Decoded {
    pub(super) fn vector(&self, function: Function) -> Option<Action> {
        // No meaning is known for the modifiers that rearrange operands which are used whole.
        let modifiers = [Modifier::OpSel, Modifier::OpSelHi, Modifier::NegLo, Modifier::NegHi];
        let is_plain =
            !self.inst.opcode.has(Modifier::NegLo) || modifiers.iter().all(|&it| self.inst.has_default(it));
        self.compute(function).filter(|_| is_plain).map(Action::Vector)
    }

    pub(super) fn mixed_sign_dot(&self, function: Function) -> Option<Action> {
        let signs = [1, 2].map(|n| self.inst.operand_has(n, Modifier::NegLo));
        self.compute(function.with_signs(signs)).map(Action::Vector)
    }

    pub(super) fn compare_to_exec(&self, function: Function) -> Option<Action> {
        let compare = self.compute(function)?;
        let copy = scalar_move(compare.flags_to, Source::new(Storage::Scalar(EXEC), 64), Width::B64);
        let compare = Action::Vector(Compute { flags_to: Some(EXEC), ..compare });
        let writes_only_exec = self.target.has(Feature::CmpxWritesOnlyExec);
        Some(if writes_only_exec { compare } else { both(compare, copy) })
    }

    pub(super) fn swap(&self, mov: Function) -> Option<Action> {
        let width = Meaning::of(mov).result.width;
        let copy = |to, from| {
            let start = self.named(to, width)?.start;
            self.copy(
                mov,
                Destination { start, width, ..Destination::whole(self.vgpr(to)?) },
                self.named(from, width)?,
            )
        };
        pair([copy(Port::Vdst, Port::Src0), copy(Port::Src0, Port::Vdst)])
    }

    pub(super) fn packed_move(&self) -> Option<Action> {
        pair([0, 1].map(|n| {
            let from = self.packed_source(1 + n, 32, self.inst.operand_has(1 + n, Modifier::OpSel))?;
            self.copy(Function::copy(Width::B32), Destination::whole(self.vgpr(Port::Vdst)? + n), from)
        }))
    }

    fn copy(&self, mov: Function, to: Destination, from: Source) -> Option<Compute> {
        Some(Compute { sources: [from, Source::NONE, Source::NONE], result: Some(to), ..self.compute(mov)? })
    }

    /// The function and the modifiers that `clamp` and `omod` make of it. An integer result ignores `omod`.
    pub(super) fn modified(&self, function: Function) -> Option<(Meaning, OutputModifiers)> {
        use Conversion::*;
        let meaning = Meaning::of(function.with_table(self.inst.modifier(Modifier::Bitop3) as u8));
        let (clamp, omod) = (self.inst.modifier(Modifier::Clamp) != 0, self.inst.modifier(Modifier::Omod));
        Some(match function {
            _ if meaning.result.float => {
                (meaning, OutputModifiers { scale: [0, 1, 2, -1][omod as usize], clamp })
            }
            Function::Convert(F32Bf16 | PackedF16F32 | PackedBf16F32) if omod != 0 => return None,
            _ if clamp => (Meaning::of(meaning.function.clamped()?), OutputModifiers::NONE),
            _ => (meaning, OutputModifiers::NONE),
        })
    }

    /// With no operands yet.
    pub(super) fn bare(&self, function: Function) -> Option<Compute> {
        let ((meaning, modifiers), sources) = (self.modified(function)?, [Source::NONE; 3]);
        let shuffles =
            Vec::from_iter(self.shuffle().map(|shuffle| (self.shuffled_source(function), shuffle)));
        Some(Compute {
            meaning,
            sources,
            flags_from: Source::NONE,
            result: None,
            flags_to: None,
            modifiers,
            shuffles,
        })
    }

    /// The reversed integer operations swap their sources before DPP moves the first. The guides do not say so: Mesa
    /// measured it, and LLVM's pull request 216835 confirms it.
    fn shuffled_source(&self, function: Function) -> usize {
        usize::from(match function {
            Function::Integer(IntegerOp::SubRev, _) => true,
            Function::Vector(VectorOp::SubRevBorrowOut | VectorOp::SubRevWithBorrow) => true,
            Function::Integer(IntegerOp::ShlRev | IntegerOp::ShrRev, _) => {
                self.target.has(Feature::DppMovesShiftedValue)
            }
            _ => false,
        })
    }

    /// The amount of an alignment may be a high half. What `op_sel` does to its words is not known.
    fn aligned_source(&self, n: usize) -> Option<Source> {
        let (word, is_amount) = (self.source(n, 32)?, self.inst.opcode.operands()[n].port == Port::Src2);
        match self.start(n, 16) {
            0 => Some(word),
            start => is_amount.then_some(Source { start, part: Some((16, false)), ..word }),
        }
    }

    pub(super) fn compute(&self, function: Function) -> Option<Compute> {
        let bare @ Compute { meaning, .. } = self.bare(function)?;
        let mask =
            |role| self.inst.opcode.operands().iter().position(|it| it.ty == Type::Mask && it.role == role);
        Some(Compute {
            sources: self.sources(&meaning, |n, width| match function {
                Function::Vector(VectorOp::AlignBit | VectorOp::AlignByte) => self.aligned_source(n),
                _ => self.source(n, width),
            })?,
            flags_from: if meaning.reads_flag {
                self.source(mask(Role::Read)?, self.mask_width())?
            } else {
                Source::NONE
            },
            result: if meaning.result.width > 0 {
                Some(self.destination(meaning.result.width)?)
            } else {
                None
            },
            flags_to: mask(Role::Write).and_then(|n| self.scalar_register(n)),
            ..bare
        })
    }

    pub(super) fn packed_half(&self, function: Function, is_high: bool) -> Option<Compute> {
        let compute = self.compute(function).filter(|compute| compute.meaning.result.width <= 32)?;
        let (select, negate) =
            if is_high { (Modifier::OpSelHi, Modifier::NegHi) } else { (Modifier::OpSel, Modifier::NegLo) };
        let sources = self.sources(&compute.meaning, |n, width| {
            let from_high =
                if self.inst.opcode.has(select) { self.inst.operand_has(n, select) } else { is_high };
            Some(Source { neg: self.inst.operand_has(n, negate), ..self.packed_source(n, width, from_high)? })
        })?;
        let (register, width) = (compute.result?.register, compute.meaning.result.width);
        let result = match width {
            32 => Destination::whole(register + usize::from(is_high)),
            _ => Destination { start: 16 * u32::from(is_high), width, ..Destination::whole(register) },
        };
        Some(Compute { sources, result: Some(result), ..compute })
    }

    /// One half of operand `n`, which has two values of `width` bits.
    fn packed_source(&self, n: usize, width: u32, is_high: bool) -> Option<Source> {
        let source = self.source(n, width)?;
        let storage = match source.storage {
            _ if width == 16 => return Some(Source { start: 16 * u32::from(is_high), ..source }),
            storage if !is_high => storage,
            Storage::Vector(register) => Storage::Vector(register + 1),
            Storage::Scalar(register) => Storage::Scalar(register + 1),
            Storage::Constant(bits) => Storage::Constant(bits >> 32),
        };
        Some(Source { storage, ..source })
    }

    pub(super) fn mixed(&self, function: Function, half: Half) -> Option<Action> {
        let compute = self.compute(function)?;
        let sources =
            self.sources(&compute.meaning, |n, _| match self.inst.operand_has(n, Modifier::OpSelHi) {
                true => Some(Source { widen: true, ..self.source(n, 16)? }),
                false => Some(Source { storage: self.storage_as(n, Type::B32)?, ..self.source(n, 32)? }),
            })?;
        let result = Destination { start: 16 * half as u32, ..compute.result? };
        Some(Action::Vector(Compute { sources, result: Some(result), ..compute }))
    }

    /// Lanes 0, 1 and 2 of a quad hold the value at the first vertex, and its differences to the other two.
    pub(super) fn interpolate(&self, function: Function, is_first: bool, has_halves: bool) -> Option<Action> {
        let mut compute = self.compute(function)?;
        let parameters: &[(usize, u32)] = if is_first { &[(0, 1), (2, 0)] } else { &[(0, 2)] };
        for &(n, in_quad) in parameters {
            if has_halves {
                compute.sources[n] = Source { widen: true, ..self.source(1 + n, 16)? };
            }
            let shuffle = Shuffle { read_inactive: true, ..Shuffle::by(|lane| Some(lane & !3 | in_quad)) };
            compute.shuffles.push((n, shuffle));
        }
        Some(Action::Vector(compute))
    }
}

pub(super) fn pair([first, second]: [Option<Compute>; 2]) -> Option<Action> {
    Some(Action::Pair(Box::new([first?, second?])))
}
