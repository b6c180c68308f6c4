//! Catches a value that is dropped inside a loop whose next round still needs it.
//!
//! A generator runs once through code that a wave runs many times. So the last use in the generator need
//! not be the last on the GPU, and ownership alone cannot see that.

use wavecheck_amd::isa::Role;

use super::{BuildError, Builder};
use crate::values::{Label, Name, Storage, Value};

/// The most registers in one file.
const FILE: usize = 256;

/// Who wrote each register last, and what has been read across a label. Instructions count from 1.
pub(super) struct History {
    writes: Vec<Write>,
    /// In the order of the reads.
    carried: Vec<Carried>,
    /// How many instructions come before the latest label.
    label: Option<usize>,
}

#[derive(Clone, Copy, Default)]
struct Write {
    value: Option<u64>,
    at: usize,
    /// The latest label that it is known to be carried across.
    carried_across: Option<usize>,
}

/// A read of what was written before some label.
struct Carried {
    name: Name,
    storage: Storage,
    register: u16,
    write: Write,
    read_at: usize,
}

impl Default for History {
    fn default() -> History {
        History { writes: vec![Write::default(); 3 * FILE], carried: Vec::new(), label: None }
    }
}

fn slot(storage: Storage, register: u16) -> usize {
    storage as usize * FILE + usize::from(register)
}

impl History {
    pub(super) fn pass_label(&mut self, position: usize) {
        self.label = Some(position);
    }

    /// Takes in instruction `at`. What a wave starts with is written at 0.
    #[inline]
    pub(super) fn note<'a>(&mut self, at: usize, operands: impl Iterator<Item = (&'a Value, Role)> + Clone) {
        if let Some(label) = self.label {
            operands
                .clone()
                .filter(|(_, role)| *role != Role::Write)
                .for_each(|(value, _)| self.read(value, at, label));
        }
        for (value, _) in operands.filter(|(_, role)| *role != Role::Read) {
            let write = Write { value: Some(value.identity()), at, carried_across: None };
            value.registers().for_each(|register| self.writes[slot(value.storage(), register)] = write);
        }
    }

    fn read(&mut self, value: &Value, read_at: usize, label: usize) {
        let storage = value.storage();
        for register in value.registers() {
            let write = &mut self.writes[slot(storage, register)];
            if write.at <= label
                && write.carried_across != Some(label)
                && write.value == Some(value.identity())
            {
                write.carried_across = Some(label);
                self.carried.push(Carried {
                    name: value.known_as(),
                    storage,
                    register,
                    write: *write,
                    read_at,
                });
            }
        }
    }
}

impl Builder {
    /// For a branch to `label` that is about to be emitted.
    pub(super) fn check_loop(&self, label: &Label) -> Result<(), BuildError> {
        let Some(top) = self.flow.position(label) else { return Ok(()) };
        let History { writes, carried, .. } = &self.history;
        for it in &carried[carried.partition_point(|it| it.read_at <= top)..] {
            let (latest, register) = (writes[slot(it.storage, it.register)], u32::from(it.register));
            if it.write.at <= top && latest.value != it.write.value {
                let [read, overwritten] = [it.read_at, latest.at].map(|at| self.origins[at - 1].1);
                let (value, label) = (it.name.to_string(), label.to_string());
                let register = it.storage.place(register..register + 1).to_string();
                return Err(BuildError::DroppedInLoop { value, label, register, read, overwritten });
            }
        }
        Ok(())
    }
}
