//! Arithmetic that is done once for the wave.

use wavecheck_amd::exec::step::{SCC, Scalar};
use wavecheck_amd::function::Inputs;
use wavecheck_core::value::Value;
use wavecheck_launch::Stop;

use super::lanewise::Resolved;
use super::wave::Wave;
use crate::engine::Monitor;

impl Wave {
    #[inline(always)]
    pub(super) fn scalar(
        &mut self,
        scalar @ Scalar { meaning, result, .. }: &Scalar,
        function: &Resolved,
        monitor: Option<&Monitor>,
    ) -> Result<(), Stop> {
        let scc = if meaning.reads_flag { self.scalars.get(SCC, 1) } else { Value::default() };
        let [a, b, c] = &function.feeds;
        let inputs = [self.uniform(a), self.uniform(b), self.uniform(c), scc];
        let [value, scc] = if meaning.has_floats || monitor.is_some() {
            self.apply_in_mode(scalar, function, inputs, monitor)?
        } else {
            function.apply(meaning, inputs)
        };
        if meaning.writes_flag {
            self.scalars.set(SCC, 1, scc);
        }
        self.write_scalar(*result, meaning.result.width, value)
    }

    #[inline(never)]
    fn apply_in_mode(
        &self,
        Scalar { meaning, modifiers, .. }: &Scalar,
        function: &Resolved,
        mut inputs: [Value; 4],
        monitor: Option<&Monitor>,
    ) -> Result<[Value; 2], Stop> {
        let (mode, sources) = (self.mode, |inputs: [Value; 4]| [0, 1, 2].map(|n| inputs[n].bits));
        if meaning.has_floats {
            mode.check(meaning)?;
            (0..3).for_each(|n| inputs[n].bits = mode.source(meaning, n, inputs[n].bits));
        }
        let [mut value, scc] = function.apply(meaning, inputs);
        if meaning.has_floats {
            let correct = mode.correct(meaning, Inputs { sources: sources(inputs), flag: false }, value.bits);
            value.bits = mode.modify(meaning, *modifiers, mode.result(meaning, correct));
        }
        if let Some(monitor) = monitor {
            value.bits = function.latitude.monitored(meaning, monitor, sources(inputs), value.bits);
        }
        Ok([value, scc])
    }
}
