//! Arithmetic, scalar and vector.

use wavecheck_amd::exec::step::{Compute, SCC, Scalar};
use wavecheck_amd::function::{Inputs, Meaning, Mode, OutputModifiers, Tolerance};
use wavecheck_launch::Cause;

use super::{Machine, State};
use crate::expr::{Expr, Sign, Source, SourceKind, Word};

/// All that an instruction does in one lane. One that only approximates gives any result within its bound, and the same
/// one each time.
pub(in crate::refine) fn computed(
    mode: Mode,
    meaning: &Meaning,
    modifiers: OutputModifiers,
    sources: [Expr; 3],
    flag: Expr,
) -> (Expr, Expr) {
    let (kind, inputs) = (meaning.result, Inputs { sources: sources.map(Expr::word), flag });
    let (exact, flag) = mode.unmodified(meaning, inputs);
    let mut result = exact.cut(kind.width.max(1));
    if let Some(tolerance) = meaning.function.tolerance() {
        let errors = Source::named(&format!("the error of {:?}", meaning.function), SourceKind::Disturbance);
        let operands = sources.iter().zip(meaning.sources).filter(|it| it.1.width > 0);
        let key = Expr::concat(operands.map(|(it, kind)| it.resized(kind.width)));
        let error = errors.read(key, Expr::zero(32), 0, kind.width);
        result = match tolerance {
            Tolerance::Ulps(ulps) => {
                // Zeros, infinities and NaNs are exact.
                let (size, most) = (result.magnitude(), result.magnitude().like(ulps.into()));
                let is_ordinary = !size.below(most)
                    & size.plus(most).below(size.like(kind.infinity().into()).plus(size.like(1)));
                let error = error.resized(ulps.ilog2() + 2).extended(Sign::Signed, size.width());
                let is_allowed =
                    is_ordinary & !size.is(kind.infinity().into()) & !most.plus(most).below(error.plus(most));
                Expr::concat([size.plus(is_allowed.select(error, error.like(0))), result.top_bit()])
            }
            Tolerance::UlpsOfTerms(_) | Tolerance::Absolute(_) => result ^ error,
        };
    }
    let Word(result) = mode.modify(meaning, modifiers, result.word());
    (result.extract(0, kind.width.max(1)), flag)
}

impl Machine<'_> {
    /// A result of 32 bits may be two floats.
    pub(super) fn note_float(&mut self, result: Expr) {
        let halves =
            [0, 16].into_iter().filter(|_| result.width() == 32).map(|start| result.extract(start, 16));
        self.floats.extend(halves.chain((result.width() > 1).then_some(result)));
    }

    fn compute(
        &mut self,
        mode: Mode,
        meaning: &Meaning,
        modifiers: OutputModifiers,
        inputs: ([Expr; 3], Expr),
    ) -> Result<(Expr, Expr), Cause> {
        mode.check(meaning)?;
        let (result, flag) = computed(mode, meaning, modifiers, inputs.0, inputs.1);
        if meaning.has_floats {
            self.note_float(result);
            self.note_float(computed(mode, meaning, OutputModifiers::NONE, inputs.0, inputs.1).0);
        }
        Ok((result, flag))
    }

    pub(super) fn scalar(
        &mut self,
        Scalar { meaning, sources, result, modifiers }: &Scalar,
        state: &mut State,
    ) -> Result<(), Cause> {
        let inputs = (sources.map(|it| state.read_scalar(&it)), state.scalars[SCC].given(state.path).bit(0));
        let (value, flag) = self.compute(state.mode, meaning, *modifiers, inputs)?;
        state.write_scalar(meaning.writes_flag.then_some(SCC), flag);
        state.write_scalar(*result, value);
        Ok(())
    }

    /// All parts read before any writes.
    pub(super) fn vector(&mut self, parts: &[Compute], state: &mut State) -> Result<(), Cause> {
        let (guard, mut outcomes) = (state.guard_of_lane(), Vec::new());
        for part in parts {
            let (mut sources, mut mask) = (part.sources.map(|it| state.read(&it, guard)), state.exec);
            for (n, shuffle) in &part.shuffles {
                let (value, is_written) = state.shuffled(shuffle, &part.sources[*n]);
                (sources[*n], mask) = (value, mask & is_written);
            }
            let flag = match part.meaning.reads_flag {
                true => state.read_scalar(&part.flags_from).lane_bit().simplest(guard),
                false => false.into(),
            };
            outcomes.push((mask, self.compute(state.mode, &part.meaning, part.modifiers, (sources, flag))?));
        }
        for (part, (mask, (value, flag))) in parts.iter().zip(outcomes) {
            part.result.into_iter().for_each(|to| state.write(to, mask, value));
            if part.flags_to.is_some() {
                state.write_scalar(part.flags_to, (mask & flag).ballot());
            }
        }
        Ok(())
    }
}
