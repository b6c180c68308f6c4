//! The static check of waits against the executors' own.

use arbitrary::Unstructured;
use wavecheck_launch::Cause;

use crate::generate::Sample;

/// How many times an instruction with some other fault is taken out, to reach those after it.
const RETRIES: usize = 8;

/// `hazards` passes, so `run` finds no missing wait for a register.
///
/// It is stricter than that: a lack of wait states, which random code always has and no run can see, does not
/// count as `hazards` having found the missing wait.
pub fn waits(bytes: &[u8]) {
    misses_a_wait(bytes);
}

fn misses_a_wait(bytes: &[u8]) -> bool {
    let mut sample = Sample::any(&mut Unstructured::new(bytes));
    sample.weaken_waits(&mut Unstructured::new(&bytes[bytes.len() / 2..]));
    for _ in 0..=RETRIES {
        let (mut memory, _, launch) = sample.inputs();
        let Err(stop) = sample.kernels().executable(0).run(&launch, &mut memory) else { break };
        if matches!(*stop.cause, Cause::InFlight { .. } | Cause::NotAwaited { .. }) {
            let findings = sample.hazards();
            let is_found = findings.hazards.iter().any(|hazard| hazard.code == stop.cause.code());
            assert!(
                is_found || !findings.undecided.is_empty(),
                "`hazards` does not find that {stop}\n{sample}"
            );
            return true;
        }
        if !stop.site.is_some_and(|site| sample.blank(site.address)) {
            break;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::generate::bytes_of;

    #[test]
    fn some_weakened_waits_are_missed_and_some_are_not() {
        let missed = (0..40).filter(|&seed| misses_a_wait(&bytes_of(seed))).count();
        assert!((8..36).contains(&missed), "{missed}");
    }
}
