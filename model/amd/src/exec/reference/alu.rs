//! Arithmetic, scalar and vector.

use wavecheck_core::value::Value;
use wavecheck_launch::Stop;

use super::wave::Wave;
use crate::exec::step::{Compute, SCC, Scalar};

impl Wave {
    pub(super) fn scalar(
        &mut self,
        Scalar { meaning, sources, result, modifiers }: &Scalar,
    ) -> Result<(), Stop> {
        self.mode.check(meaning)?;
        let [a, b, c] = sources.map(|source| self.read(&source, 0));
        let scc = if meaning.reads_flag { self.scalars.get(SCC, 1) } else { Value::new(0) };
        let [value, scc] = self.mode.apply(meaning, *modifiers, [a, b, c, scc]);
        self.write_scalar(meaning.writes_flag.then_some(SCC), 1, scc)?;
        self.write_scalar(*result, meaning.result.width, value)
    }

    pub(super) fn vector(&mut self, parts: &[Compute]) -> Result<(), Stop> {
        let mut outcomes = Vec::new();
        for part in parts {
            self.mode.check(&part.meaning)?;
            outcomes.push(Vec::from_iter(
                self.exec().iter().filter_map(|lane| Some((lane, self.in_lane(part, lane)?))),
            ));
        }
        for (part, outcome) in parts.iter().zip(outcomes) {
            // A lane that is not written has 0 in a mask.
            let mut mask = Value::new(0);
            for (lane, [value, flag]) in outcome {
                part.result.into_iter().for_each(|to| self.write(to, lane, value));
                mask = mask.with_field(lane as u32, 1, flag);
            }
            self.write_scalar(part.flags_to, self.size.lanes() as u32, mask)?;
        }
        Ok(())
    }

    /// The result and the flag of an active lane, unless DPP leaves it alone.
    fn in_lane(&self, part: &Compute, lane: usize) -> Option<[Value; 2]> {
        let mut sources = part.sources.map(|source| self.read(&source, lane));
        for (n, shuffle) in &part.shuffles {
            sources[*n] = self.shuffled(shuffle, &part.sources[*n], lane)?;
        }
        let ([a, b, c], flag) = (sources, self.read(&part.flags_from, lane).field(lane as u32, 1));
        Some(self.mode.apply(&part.meaning, part.modifiers, [a, b, c, flag]))
    }
}
