//! What it takes to write inactive lanes: a place to save exec in, and a list of the registers for which frame
//! lowering must save the caller's inactive lanes.

use wavecheck_amd::banks::{DWORD, File, VCC};
use wavecheck_amd::machine::lower::{LowerError, adds_lanes};
use wavecheck_amd::machine::{Bytes, Convention, Role, Tuple};
use wavecheck_core::source::ParseError;

use super::lines::{Code, Line};
use super::live::Halves;

fn number(register: &Tuple) -> u16 {
    register.bytes.offset / DWORD
}

impl Code<'_> {
    fn unsupported(&self, place: &str, message: impl Into<String>) -> LowerError {
        LowerError::Unsupported(ParseError::new(self.lowered.function.span(place), message))
    }

    /// The VGPR by way of which gfx908 copies and stores AGPRs.
    pub(super) fn agpr_temporary(&self) -> Option<Tuple> {
        self.lowered.function.reserved.temporaries.iter().copied().find(|it| it.file == File::Vector)
    }

    /// The general registers that the code names.
    pub(super) fn named(&self) -> Halves {
        let touches = self.lines.iter().flat_map(|&(line, _)| self.touches(line));
        touches.map(|it| it.tuple).chain(self.hosts.iter().copied()).collect()
    }

    /// The SGPRs that hold exec while a move reaches all lanes. Those that LLVM sets aside are the highest, and may
    /// cost occupancy, so they are the last choice.
    pub(super) fn choose_exec_copy(&self) -> Result<Option<Tuple>, LowerError> {
        if !self.lines.iter().any(|(line, _)| matches!(line, Line::EnterWholeWave)) {
            return Ok(None);
        }
        let (function, problem, named) = (&self.lowered.function, &self.lowered.problem, self.named());
        let is_free = |register: u16| {
            problem.banks[File::Scalar.bank()].allocatable.contains(register.into())
                && !function.abi.owes.is_some_and(|it| it.contains(File::Scalar, register))
                && !named.has_any(Tuple::sgpr(register))
        };
        let count = problem.mask_bytes() / DWORD;
        let free = (0..VCC).step_by(count.into()).find(|&first| (first..first + count).all(is_free));
        let set_aside = function.reserved.exec_copy.filter(|&it| {
            it.bytes.len == problem.mask_bytes()
                && function.reserved.stack_register_with(it).is_none()
                && !named.has_any(it)
        });
        let copy = free.map(|first| Tuple { file: File::Scalar, bytes: Bytes::dwords(first, count) });
        let lacking =
            || self.unsupported(function.name, "no SGPR is left to save exec in, for a move in WWM");
        copy.or(set_aside).map(Some).ok_or_else(lacking)
    }

    /// The vector registers, other than the hosts of SGPRs, that are written in lanes which are inactive in the caller.
    pub(super) fn written_in_inactive_lanes(&self) -> Result<Vec<Tuple>, LowerError> {
        let (function, mut written) = (&self.lowered.function, Halves::default());
        let (body, abi) = (&function.body, &function.abi);
        // Frame lowering saves all that a whole-wave function writes, unasked.
        if abi.is_entry || abi.takes_whole_wave || abi.convention == Convention::WholeWave {
            return Ok(Vec::new());
        }
        let (mut depth, mut results) = (u32::from(adds_lanes(body)), Vec::new());
        for &(line, _) in &self.lines {
            let role = self.role(line);
            match role {
                Some(Role::EnterWholeWave | Role::EnterWholeQuad) => depth += 1,
                Some(Role::LeaveWholeWave | Role::LeaveWholeQuad) => depth -= 1,
                Some(Role::Return(_)) => results.extend(self.touches(line)),
                _ if depth > 0 || role == Some(Role::SetInactive) => {
                    self.touches(line).iter().filter(|it| it.writes).for_each(|it| written.insert(it.tuple));
                    if let Some(clobber) = self.clobber(line) {
                        written = written.with(&Halves::destroyed_by(&self.lowered.problem, clobber));
                    }
                }
                _ => {}
            }
        }
        // A callee has no more registers than the attributes of its caller allow.
        let budget = self.lowered.uncapped;
        let exists = |it: &Tuple| match it.file {
            File::Vector => number(it) < budget.vgprs,
            File::Accumulator => number(it) < budget.agprs,
            File::Scalar | File::Condition => false,
        };
        let named = self.named();
        let saved: Vec<Tuple> = (written.registers())
            .filter(|it| it.file != File::Scalar && (exists(it) || named.has_any(*it)))
            .filter(|it| !self.hosts.contains(it))
            .collect();
        self.expect_restorable(&saved, &results.iter().map(|it| it.tuple).collect())?;
        Ok(saved)
    }

    /// Refuses what frame lowering would get wrong, in a function that passes `results` on.
    fn expect_restorable(&self, saved: &[Tuple], results: &Halves) -> Result<(), LowerError> {
        let function = &self.lowered.function;
        let is_restored_whole = |it: &Tuple| match function.abi.convention {
            Convention::Chain { preserves } => preserves,
            _ => function.abi.owes.is_some_and(|owes| owes.contains(it.file, number(it))),
        };
        for register in saved {
            let why = if results.has_any(*register) && is_restored_whole(register) {
                "llc would restore all its lanes, although it is passed on"
            } else if register.file == File::Accumulator && self.agpr_temporary().is_some() {
                "llc would save it by way of a VGPR that it does not save"
            } else {
                continue;
            };
            return Err(self.unsupported(function.name, format!("{register} is written in WWM, and {why}")));
        }
        Ok(())
    }

    /// The unused VGPRs below the WWM ones. Frame lowering would rename those to these, even out of a tuple.
    pub(super) fn gaps(&self) -> impl Iterator<Item = Tuple> {
        let vgprs = self.whole_wave.iter().filter(|it| it.file == File::Vector);
        let (end, named) = (vgprs.map(number).max().unwrap_or(0), self.named());
        let all = (0..end).map(|it| Tuple { file: File::Vector, bytes: Bytes::dwords(it, 1) });
        all.filter(move |&it| !named.has_any(it))
    }
}
