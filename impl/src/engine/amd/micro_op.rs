//! The usual arithmetic and branches in a compact form, with every question that does not depend on values answered once.
//!
//! A micro-op that meets an undefined bit, a NaN or an unusual float mode changes nothing, and leaves its step to [`Wave::step`].

use wavecheck_amd::exec::step::{
    Action, Compute, Condition, Destination, EXEC, M0, SCC, Scalar, Step, Storage,
};
use wavecheck_amd::function::OutputModifiers;
use wavecheck_core::lanes::LaneMask;
use wavecheck_core::value::Value;

use super::compute::Workspace;
use super::lanewise::{Feed, Loop, code_of};
use super::wave::Wave;

#[repr(u8)]
pub(super) enum MicroOp {
    Nothing,
    Vector([VectorOp; 1]),
    Pair(Box<[VectorOp; 2]>),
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

pub(super) struct VectorOp {
    code: Box<dyn Loop>,
    feeds: [Feed; 3],
    result: Option<Destination>,
    flags_from: Option<u8>,
    flags_to: Option<u8>,
    has_floats: bool,
}

pub(super) struct ScalarOp {
    code: Box<dyn Loop>,
    feeds: [Feed; 2],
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
            Action::Vector(compute) => MicroOp::Vector([VectorOp::of(compute)?]),
            Action::Pair(pair) => MicroOp::Pair(Box::new([VectorOp::of(&pair[0])?, VectorOp::of(&pair[1])?])),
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

impl VectorOp {
    fn of(compute @ Compute { meaning, sources, result, .. }: &Compute) -> Option<VectorOp> {
        (compute.shuffles.is_empty() && compute.modifiers == OutputModifiers::NONE).then_some(())?;
        let flags_from = match Feed::of(&compute.flags_from) {
            _ if !meaning.reads_flag => None,
            Feed::Scalar(register) | Feed::Scalars(register) => Some(register as u8),
            _ => return None,
        };
        Some(VectorOp {
            code: code_of(meaning),
            feeds: sources.each_ref().map(Feed::of),
            result: *result,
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
        (!meaning.has_floats && c.width == 0).then(|| ScalarOp {
            code: code_of(meaning),
            feeds: [a, b].map(Feed::of),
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
    fn run_vector_ops<const N: usize>(
        &mut self,
        parts: &[VectorOp; N],
        exec: &mut LaneMask,
        Workspace { sources, outcomes }: &mut Workspace,
    ) -> Option<()> {
        let (lanes, is_wide, mut flags) = (*exec, self.mask_width() > 32, [LaneMask::NONE; N]);
        for n in 0..N {
            let VectorOp { code, feeds, flags_from, has_floats, .. } = &parts[n];
            let old = flags_from.map_or(Value::default(), |register| self.words(register.into(), is_wide));
            let mut tainted = LaneMask(old.undefined);
            let views = self.views(feeds, sources, &mut tainted);
            ((tainted & lanes).is_empty() && (!has_floats || self.mode.is_usual())).then_some(())?;
            let (new, false) = code.lanes(&views, lanes, LaneMask(old.bits), &mut outcomes[n].values) else {
                return None;
            };
            flags[n] = new & lanes;
        }
        for n in 0..N {
            if let Some(to) = &parts[n].result {
                self.write_lanes(to, lanes, outcomes[n].values.view());
            }
        }
        if let Some(register) = parts[0].flags_to {
            self.set_words(register, is_wide, Value::new(flags[0].0), exec);
        }
        Some(())
    }

    #[inline(always)]
    fn run_scalar_op(&mut self, op: &ScalarOp, exec: &mut LaneMask) -> Option<()> {
        let scc = if op.reads_flag { self.scalars.get(SCC, 1) } else { Value::default() };
        let (a, b) = (self.uniform(&op.feeds[0]), self.uniform(&op.feeds[1]));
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
    fn words(&self, first: usize, is_wide: bool) -> Value {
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
