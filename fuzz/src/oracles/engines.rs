//! The fast engine against the reference executor.

use arbitrary::Unstructured;
use wavecheck_core::value::Value;
use wavecheck_impl::engine::{EngineKind, Monitor, Observer, Settings};
use wavecheck_launch::{Register, Site, Stop};

use crate::generate::Sample;

/// How many times an instruction that stops the run is taken out, to reach those after it.
const RETRIES: usize = 8;

/// Both leave the same memory and registers, down to which bits are undefined, and stop for the same fault.
pub fn engines(bytes: &[u8]) {
    endings(bytes);
}

/// How each run that was compared ended.
fn endings(bytes: &[u8]) -> Vec<Result<u64, Stop>> {
    let (mut sample, mut endings) = (Sample::any(&mut Unstructured::new(bytes)), Vec::new());
    if bytes.len() % 4 == 1 {
        sample.weaken_waits(&mut Unstructured::new(&bytes[bytes.len() / 2..]));
    }
    // A monitor that perturbs nothing changes nothing, though it takes the engine down other paths.
    let monitor = (bytes.len() % 4 == 2).then(Monitor::default);
    loop {
        let reference =
            Observed::run(&sample, Settings { engine: EngineKind::Reference, ..Settings::default() });
        let engine = Observed::run(&sample, Settings { monitor: monitor.as_ref(), ..Settings::default() });
        if let Some(difference) = reference.difference(&engine) {
            panic!(
                "the reference and the engine differ in {difference}\nthe first ends as {:x?}\n{sample}",
                reference.ending
            );
        }
        let site = reference.ending.as_ref().err().and_then(|stop| Some(stop.site.as_ref()?.address));
        endings.push(reference.ending);
        if endings.len() > RETRIES || !site.is_some_and(|address| sample.blank(address)) {
            return endings;
        }
    }
}

/// All that can be seen of a run.
struct Observed {
    ending: Result<u64, Stop>,
    turns: Vec<(Site, Vec<Register>)>,
    /// Each word of the buffers, and each that was stored outside them, by its address.
    memory: Vec<(u64, Value)>,
}

/// The bits under an undefined one mean nothing.
fn canonical(value: Value) -> Value {
    Value { bits: value.bits & !value.undefined, ..value }
}

impl Observed {
    fn run(sample: &Sample, Settings { engine, monitor, .. }: Settings) -> Observed {
        let ((mut memory, buffers, launch), mut turns) = (sample.inputs(), Vec::new());
        let mut record = |site, registers| turns.push((site, registers));
        let settings = Settings { engine, monitor, observer: Some(Observer::Turns(&mut record)) };
        let ending = sample.kernels().executable(0).run_with(&launch, &mut memory, settings);
        let mut words = Vec::from_iter(memory.take_seeded().iter().flat_map(|seeded| seeded.stored()));
        words.sort_by_key(|&(address, _)| address);
        for address in buffers {
            let bytes = memory.contents(address).expect("no kernel frees a buffer");
            let values = bytes.as_chunks().0.iter().map(|&word| Value::new(u32::from_le_bytes(word).into()));
            words.extend((address..).step_by(4).zip(values));
        }
        Observed {
            ending,
            turns,
            memory: words.into_iter().map(|(at, value)| (at, canonical(value))).collect(),
        }
    }

    fn difference(&self, other: &Observed) -> Option<String> {
        for ((site, ours), (other_site, theirs)) in self.turns.iter().zip(&other.turns) {
            if site != other_site || ours.len() != theirs.len() {
                return Some(format!("where a turn ends: {site:x?} and {other_site:x?}"));
            }
            for (ours, theirs) in ours.iter().zip(theirs) {
                let values =
                    |register: &Register| Vec::from_iter(register.values.iter().copied().map(canonical));
                if ours != theirs
                    && let Some(difference) = first_difference(&values(ours), &values(theirs))
                {
                    return Some(format!("{} at {site:x?}, lane {difference}", ours.name));
                }
            }
        }
        if self.ending != other.ending || self.turns.len() != other.turns.len() {
            return Some(format!("how they end: {:x?} and {:x?}", self.ending, other.ending));
        }
        first_difference(&self.memory, &other.memory).map(|difference| format!("memory, word {difference}"))
    }
}

fn first_difference<T: PartialEq + std::fmt::Debug>(ours: &[T], theirs: &[T]) -> Option<String> {
    let at = (0..ours.len().max(theirs.len())).find(|&at| ours.get(at) != theirs.get(at))?;
    Some(format!("{at}: {:x?} and {:x?}", ours.get(at), theirs.get(at)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::generate::bytes_of;

    #[test]
    fn most_kernels_are_compared_to_their_ends_and_some_on_a_fault() {
        let all = Vec::from_iter((0..24).map(|seed| endings(&bytes_of(seed))));
        assert!(all.iter().filter(|endings| endings.last().is_some_and(Result::is_ok)).count() >= 20);
        assert!(all.iter().flatten().any(|ending| ending.as_ref().is_err_and(|stop| stop.cause.is_fault())));
    }
}
