//! What each instruction of a run changes, in words.

use std::fmt;

use wavecheck_core::lanes::LaneMask;
use wavecheck_core::value::Value;

use super::step::{EXEC, M0, SCALARS, SCC, VCC};
use super::stop::Site;
use super::wave::Wave;

/// One instruction that has run.
#[derive(Clone, Debug)]
pub struct Traced {
    pub site: Site,
    /// As it was before.
    pub exec: LaneMask,
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug)]
pub struct Change {
    pub register: String,
    /// The new value in each lane where it is another, or the one value of a scalar. `None` is undefined.
    pub values: Vec<(Option<usize>, Option<u32>)>,
}

/// `first_agpr` is the place of `a0` among the vector registers.
pub(super) fn changes(before: &Wave, after: &Wave, first_agpr: usize) -> Vec<Change> {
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
        let register = if at < first_agpr { format!("v{at}") } else { format!("a{}", at - first_agpr) };
        (!values.is_empty()).then_some(Change { register, values })
    });
    scalars.chain(vectors).collect()
}

/// Neighbouring lanes with one value are written once, as in `0-31:0x7`.
impl fmt::Display for Traced {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Site { address, instruction, group: [x, y, z], wave } = &self.site;
        write!(out, "{x},{y},{z}/{wave}  {address:#06x}  exec={:#x}  {instruction}", self.exec.0)?;
        for Change { register, values } in &self.changes {
            write!(out, "\n    {register} =")?;
            for run in values.chunk_by(|a, b| a.0.map(|lane| lane + 1) == b.0 && a.1 == b.1) {
                match (run[0].0, run.len()) {
                    (None, _) => out.write_str(" ")?,
                    (Some(lane), 1) => write!(out, " {lane}:")?,
                    (Some(lane), count) => write!(out, " {lane}-{}:", lane + count - 1)?,
                }
                match run[0].1 {
                    Some(bits) => write!(out, "{bits:#x}")?,
                    None => out.write_str("undefined")?,
                }
            }
        }
        Ok(())
    }
}
