//! Catches a value that is dropped inside a loop whose next round still needs it.
//!
//! A generator runs once through code that a wave runs many times. So the last use in the generator need
//! not be the last on the GPU, and ownership alone cannot see that.

use std::ops::Range;

use wavecheck_amd::isa::{Role, code};

use super::{BuildError, Builder};
use crate::values::{Label, Name, Storage, Value};

/// An operand that is a value.
#[derive(Clone, Copy)]
pub(super) struct Use<'a> {
    pub(super) value: &'a Value,
    pub(super) role: Role,
    /// The [`code`] of its first register.
    pub(super) first: u32,
}

impl Use<'_> {
    fn codes(self) -> Range<usize> {
        self.first as usize..self.first as usize + self.value.register_count()
    }
}

/// Who wrote each register last, and what has been read across a label. Instructions count from 1.
pub(super) struct History {
    /// By the register's code.
    writes: Vec<Write>,
    /// In the order of the reads.
    carried: Vec<Carried>,
    /// How many instructions come before the latest label.
    label: Option<usize>,
}

#[derive(Clone, Copy, Default)]
struct Write {
    identity: u64,
    at: usize,
    /// The latest read of it that has been noted as carried.
    noted_at: usize,
}

/// A read of what was written before some label.
struct Carried {
    name: Name,
    storage: Storage,
    code: usize,
    write: Write,
}

impl Default for History {
    fn default() -> History {
        History { writes: vec![Write::default(); code::AGPRS.end as usize], carried: Vec::new(), label: None }
    }
}

impl History {
    pub(super) fn pass_label(&mut self, position: usize) {
        self.label = Some(position);
    }

    /// Takes in instruction `at`. What a wave starts with is written at 0.
    #[inline]
    pub(super) fn note(&mut self, at: usize, operands: &[Use]) {
        if let Some(label) = self.label {
            operands.iter().filter(|it| it.role != Role::Write).for_each(|&it| self.read(it, at, label));
        }
        for it in operands.iter().filter(|it| it.role != Role::Read) {
            self.writes[it.codes()].fill(Write { identity: it.value.identity(), at, noted_at: 0 });
        }
    }

    #[inline]
    fn read(&mut self, operand @ Use { value, .. }: Use, at: usize, label: usize) {
        for (code, write) in operand.codes().zip(&mut self.writes[operand.codes()]) {
            if write.at.max(write.noted_at) <= label && write.identity == value.identity() {
                write.noted_at = at;
                self.carried.push(Carried {
                    name: value.known_as(),
                    storage: value.storage(),
                    code,
                    write: *write,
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
        for it in &carried[carried.partition_point(|it| it.write.noted_at <= top)..] {
            let (latest, number) = (writes[it.code], it.code as u32 % code::VGPRS.start);
            if it.write.at <= top && latest.identity != it.write.identity {
                let [read, overwritten] = [it.write.noted_at, latest.at].map(|at| self.origins[at - 1].1);
                let (value, label) = (it.name.to_string(), label.to_string());
                let register = it.storage.place(number..number + 1).to_string();
                return Err(BuildError::DroppedInLoop { value, label, register, read, overwritten });
            }
        }
        Ok(())
    }
}
