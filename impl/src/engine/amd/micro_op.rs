//! The usual arithmetic and branches in a compact form, with every question that does not depend on values answered once.
//!
//! A micro-op that meets an undefined bit, a NaN or an unusual float mode changes nothing, and leaves its step to [`Wave::step`].

use wavecheck_amd::exec::step::{Action, Compute, Condition, EXEC, M0, SCC, Scalar, Step, Storage};
use wavecheck_amd::function::OutputModifiers;
use wavecheck_core::lanes::LaneMask;
use wavecheck_core::value::Value;

use super::compute::Workspace;
use super::inputs::{Input, Uniform, Word};
use super::lanewise::{Column, Feed, Loop, code_of};
use super::wave::Wave;

#[repr(u8)]
pub(super) enum MicroOp {
    Nothing,
    Word([VectorOp<Word>; 1]),
    Words(Box<[VectorOp<Word>; 2]>),
    Vector(Box<[VectorOp<Feed>; 1]>),
    Pair(Box<[VectorOp<Feed>; 2]>),
    Scalar(ScalarOp),
    Jump(u64),
    /// Taken if so many bits of a scalar register are zero, or if they are not.
    Branch {
        register: usize,
        width: u32,
        zero: bool,
        to: u64,
    },
}

pub(super) struct VectorOp<I: Input> {
    code: Box<dyn Loop>,
    inputs: [I; 3],
    result: Option<I::Result>,
    flags_from: Option<u8>,
    flags_to: Option<u8>,
    has_floats: bool,
}

pub(super) struct ScalarOp {
    code: Box<dyn Loop>,
    inputs: [Uniform; 2],
    result: Option<u8>,
    /// Where exec goes, as it was before.
    save: Option<u8>,
    is_wide: bool,
    reads_flag: bool,
    writes_flag: bool,
}

impl MicroOp {
    pub(super) fn of(step: &Step) -> Option<MicroOp> {
        (step.issue.is_none() && step.ordering.is_none()).then_some(())?;
        Some(match &step.action {
            Action::Nothing => MicroOp::Nothing,
            Action::Vector(compute) if let Some(op) = VectorOp::of(compute) => MicroOp::Word([op]),
            Action::Vector(compute) => MicroOp::Vector(Box::new([VectorOp::of(compute)?])),
            Action::Pair(pair) if let Some(ops) = VectorOp::both(pair) => MicroOp::Words(ops),
            Action::Pair(pair) => MicroOp::Pair(VectorOp::both(pair)?),
            Action::Scalar(scalar) => MicroOp::Scalar(ScalarOp::of(scalar, None)?),
            Action::SaveExec { save, then } => MicroOp::Scalar(ScalarOp::of(then, *save)?),
            &Action::Branch { when: None, to } => MicroOp::Jump(to),
            &Action::Branch { when: Some(Condition { register: source, zero }), to } => {
                let (Storage::Scalar(register), 0) = (source.storage, source.start) else { return None };
                MicroOp::Branch { register, width: source.width, zero, to }
            }
            _ => return None,
        })
    }
}

impl<I: Input> VectorOp<I> {
    fn both([first, second]: &[Compute; 2]) -> Option<Box<[Self; 2]>> {
        Some(Box::new([VectorOp::of(first)?, VectorOp::of(second)?]))
    }

    fn of(compute @ Compute { meaning, sources, result, .. }: &Compute) -> Option<Self> {
        (compute.shuffles.is_empty() && compute.modifiers == OutputModifiers::NONE).then_some(())?;
        let flags_from = match Feed::of(&compute.flags_from) {
            _ if !meaning.reads_flag => None,
            Feed::Scalar(register) | Feed::Scalars(register) => Some(register as u8),
            _ => return None,
        };
        let [a, b, c] = sources.each_ref().map(|it| I::of(Feed::of(it)));
        Some(VectorOp {
            inputs: [a?, b?, c?],
            result: result.map_or(Some(None), |to| I::result(to).map(Some))?,
            code: code_of(meaning),
            flags_from,
            flags_to: compute.flags_to.map(|register| register as u8),
            has_floats: meaning.has_floats,
        })
    }
}

impl ScalarOp {
    fn of(
        Scalar { meaning, sources: [a, b, c], result, .. }: &Scalar,
        save: Option<usize>,
    ) -> Option<ScalarOp> {
        let inputs = [Uniform::of(a)?, Uniform::of(b)?];
        (!meaning.has_floats && c.width == 0).then(|| ScalarOp {
            code: code_of(meaning),
            inputs,
            result: result.map(|register| register as u8),
            save: save.map(|register| register as u8),
            is_wide: meaning.result.width > 32,
            reads_flag: meaning.reads_flag,
            writes_flag: meaning.writes_flag,
        })
    }
}

impl Wave {
    /// Returns where the wave goes on. `after` is the address of the next instruction, and `exec` is kept equal to the wave's.
    #[inline(always)]
    pub(super) fn run_micro_op(
        &mut self,
        op: &MicroOp,
        after: u64,
        exec: &mut LaneMask,
        workspace: &mut Workspace,
    ) -> Option<u64> {
        match *op {
            MicroOp::Nothing => {}
            MicroOp::Word(ref part) => self.run_vector_ops(part, exec, workspace)?,
            MicroOp::Words(ref parts) => self.run_vector_ops(parts, exec, workspace)?,
            MicroOp::Vector(ref part) => self.run_vector_ops(part, exec, workspace)?,
            MicroOp::Pair(ref parts) => self.run_vector_ops(parts, exec, workspace)?,
            MicroOp::Scalar(ref op) => self.run_scalar_op(op, exec)?,
            MicroOp::Jump(to) => return Some(to),
            MicroOp::Branch { register, width, zero, to } => {
                if (self.scalars.get(register, width).defined()? == 0) == zero {
                    return Some(to);
                }
            }
        }
        Some(after)
    }

    #[inline(always)]
    fn run_vector_ops<I: Input, const N: usize>(
        &mut self,
        parts: &[VectorOp<I>; N],
        exec: &mut LaneMask,
        Workspace { sources, outcomes }: &mut Workspace,
    ) -> Option<()> {
        // Spelled out for each part, since the compiler would keep a loop.
        let (lanes, [first, second]) = (*exec, outcomes);
        let flags = self.evaluate_op(&parts[0], lanes, sources, &mut first.values)?;
        if let Some(part) = parts.get(1) {
            self.evaluate_op(part, lanes, sources, &mut second.values)?;
        }
        if let Some(to) = &parts[0].result {
            I::write(self, to, lanes, &first.values);
        }
        if let Some(VectorOp { result: Some(to), .. }) = parts.get(1) {
            I::write(self, to, lanes, &second.values);
        }
        if let Some(register) = parts[0].flags_to {
            self.set_words(register, self.mask_width() > 32, Value::new((flags & lanes).0), exec);
        }
        Some(())
    }

    /// Returns the flags.
    #[inline(always)]
    fn evaluate_op<I: Input>(
        &self,
        VectorOp { code, inputs, flags_from, has_floats, .. }: &VectorOp<I>,
        lanes: LaneMask,
        [a, b, c]: &mut [Column; 3],
        result: &mut Column,
    ) -> Option<LaneMask> {
        let mut old = LaneMask::NONE;
        if let Some(register) = *flags_from {
            let flags = self.words(register.into(), self.mask_width() > 32);
            old = (flags.undefined & lanes.0 == 0).then_some(LaneMask(flags.bits))?;
        }
        let mut tainted = LaneMask::NONE;
        let views = [
            inputs[0].view(self, a, &mut tainted),
            inputs[1].view(self, b, &mut tainted),
            inputs[2].view(self, c, &mut tainted),
        ];
        ((tainted & lanes).is_empty() && (!has_floats || self.mode.is_usual())).then_some(())?;
        let (new, has_nan) = code.lanes(&views, lanes, old, result);
        (!has_nan).then_some(new)
    }

    #[inline(always)]
    fn run_scalar_op(&mut self, op: &ScalarOp, exec: &mut LaneMask) -> Option<()> {
        let scc = if op.reads_flag { self.scalars.get(SCC, 1) } else { Value::default() };
        let (a, b) = (op.inputs[0].read(self), op.inputs[1].read(self));
        (a.undefined | b.undefined | scc.undefined == 0).then_some(())?;
        let (result, scc) = op.code.lane([a.bits, b.bits, 0], scc.bits != 0);
        let saved = op.save.map(|register| (register, self.words(EXEC, op.is_wide)));
        if op.writes_flag {
            self.scalars.set(SCC, 1, Value::new(scc.into()));
        }
        if let Some(register) = op.result {
            self.set_words(register, op.is_wide, Value::new(result), exec);
        }
        if let Some((register, old)) = saved {
            self.set_words(register, op.is_wide, old, exec);
        }
        Some(())
    }

    /// One scalar register or two. Each width is a constant, so that no mask need be computed.
    #[inline(always)]
    pub(super) fn words(&self, first: usize, is_wide: bool) -> Value {
        if is_wide { self.scalars.get(first, 64) } else { self.scalars.get(first, 32) }
    }

    #[inline(always)]
    fn set_words(&mut self, first: u8, is_wide: bool, value: Value, exec: &mut LaneMask) {
        self.scalars.set(first.into(), if is_wide { 64 } else { 32 }, value);
        if usize::from(first) >= M0 {
            *exec = self.exec();
        }
    }
}
