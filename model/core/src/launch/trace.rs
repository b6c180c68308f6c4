//! The record of one instruction of a run.

use std::fmt;

use super::Site;
use crate::lanes::LaneMask;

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
