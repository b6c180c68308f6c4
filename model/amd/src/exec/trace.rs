//! What each instruction of a run changes, in words.

use wavecheck_core::launch::Change;
use wavecheck_core::value::Value;

use super::step::{EXEC, M0, SCALARS, SCC, VCC};
use super::wave::Wave;

pub(super) fn changes(before: &Wave, after: &Wave) -> Vec<Change> {
    let differing = |lane, old: Value, new: Value| {
        let [old, new] = [old, new].map(|value| value.defined().map(|bits| bits as u32));
        (old != new).then_some((lane, new))
    };
    let scalars = (0..SCALARS).filter_map(|at| {
        let register = match at {
            VCC => "vcc_lo".to_owned(),
            EXEC => "exec_lo".to_owned(),
            M0 => "m0".to_owned(),
            SCC => "scc".to_owned(),
            _ if at == VCC + 1 => "vcc_hi".to_owned(),
            _ if at == EXEC + 1 => "exec_hi".to_owned(),
            _ if at > VCC => format!("ttmp{}", at - VCC - 2),
            _ => format!("s{at}"),
        };
        Some(Change {
            register,
            values: vec![differing(None, before.scalars.get(at, 32), after.scalars.get(at, 32))?],
        })
    });
    let vectors = before.vectors.iter().zip(&after.vectors).enumerate().filter_map(|(at, (old, new))| {
        let values: Vec<_> = (0..after.size.lanes())
            .filter_map(|lane| differing(Some(lane), old.get(lane), new.get(lane)))
            .collect();
        (!values.is_empty()).then(|| Change { register: after.vector_name(at), values })
    });
    scalars.chain(vectors).collect()
}
