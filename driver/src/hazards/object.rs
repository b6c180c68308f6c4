//! The hazard check of the functions of one of AMD's code objects.

use std::collections::HashSet;

use rayon::prelude::*;
use wavecheck_amd::descriptor::Setting;
use wavecheck_amd::target::Target;
use wavecheck_check::hazards::rules::Selection;
use wavecheck_check::hazards::{Findings, amd};
use wavecheck_core::lanes::WaveSize;
use wavecheck_interop::code_object::{self, Function, ReadError};

use super::Origin;

pub(super) struct Object<'a> {
    /// Each as its file has it, and as the check takes it.
    functions: Vec<(Function<'a>, amd::Function<'a>)>,
}

impl<'a> Object<'a> {
    /// The jumps of `bytes` must be resolved. `wave` is told what a function's descriptor says, and has the last word.
    pub(super) fn read<E: From<ReadError>>(
        bytes: &'a [u8],
        mut wave: impl FnMut(Target, Option<WaveSize>) -> Result<WaveSize, E>,
    ) -> Result<Object<'a>, E> {
        let ((target, id), limits) = (code_object::target_id(bytes)?, code_object::group_limits(bytes)?);
        let xnack = id.split_once(":xnack").map(|(_, sign)| sign.starts_with('+'));
        let functions = code_object::functions(bytes)?;
        let splits_group =
            functions.iter().any(|it| it.descriptor.is_some_and(|it| it.has(Setting::SPLIT_GROUP)));
        let with_facts = |it: Function<'a>| {
            let (wave, max_group) = (wave(target, it.wave)?, limits.get(it.name).copied());
            let checked = amd::Function {
                target,
                wave,
                bytes: it.bytes,
                descriptor: it.descriptor,
                max_group,
                xnack,
                splits_group,
                has_tail_calls: false,
            };
            Ok((it, checked))
        };
        Ok(Object { functions: functions.into_iter().map(with_facts).collect::<Result<_, E>>()? })
    }

    /// Notes the functions whose computed jumps are known to be tail calls.
    pub(super) fn with_tail_calls_in(mut self, names: &HashSet<String>) -> Object<'a> {
        self.functions.iter_mut().for_each(|(it, checked)| checked.has_tail_calls = names.contains(it.name));
        self
    }

    pub(super) fn bare(target: Target, wave: WaveSize, bytes: &'a [u8]) -> Object<'a> {
        Object { functions: vec![(Function::bare(bytes), amd::Function::bare(target, wave, bytes))] }
    }

    pub(super) fn functions(&self) -> impl Iterator<Item = (Origin<'a>, &amd::Function<'a>)> {
        let origin = |(it, checked): &(Function<'a>, amd::Function)| Origin {
            function: it.name,
            target: checked.target.name(),
            address: it.address,
        };
        self.functions.iter().map(move |it| (origin(it), &it.1))
    }

    /// Checks the functions side by side. `on_checked` is told the bytes of each.
    pub(super) fn check(
        &self,
        rules: &Selection,
        on_checked: impl Fn(usize) + Sync,
    ) -> impl Iterator<Item = (Origin<'a>, Findings)> {
        let check = |(_, function): &(Function, amd::Function)| {
            let findings = amd::check_function(function, rules);
            on_checked(function.bytes.len());
            findings
        };
        let mut all: Vec<_> = self.functions.par_iter().map(check).collect();
        let is_callee = |at: usize| self.functions[at].0.descriptor.is_none();
        let follows_calls = (0..all.len())
            .any(|at| is_callee(at) && all[at].undecided.iter().any(|it| is_off_convention(&it.1)));
        let callers = if follows_calls { self.follow_calls(rules, &mut all) } else { Vec::new() };
        self.functions().map(|(origin, _)| origin).zip(all).chain(callers)
    }

    /// Checks each kernel again, with all that it calls. That decides the functions which count on their callers, unless
    /// some kernel cannot be followed. Gives what only this finds, whose offsets count from the start of the section.
    fn follow_calls(&self, rules: &Selection, all: &mut [Findings]) -> Vec<(Origin<'a>, Findings)> {
        let kernels =
            self.functions.iter().zip(self.functions()).filter(|((it, _), _)| it.descriptor.is_some());
        let follow = |((it, checked), (origin, _)): (&(Function, amd::Function), (Origin<'a>, _))| {
            let (findings, reached) =
                amd::check_with_callees(&amd::Function { bytes: it.section, ..*checked }, it.offset, rules)?;
            Some((
                Origin { address: it.address - it.offset as u64, ..origin },
                it.section.as_ptr(),
                findings,
                reached,
            ))
        };
        let Some(mut followed) = kernels.map(follow).collect::<Option<Vec<_>>>() else { return Vec::new() };
        for ((function, _), own) in self.functions.iter().zip(all) {
            for (_, _, findings, reached) in
                followed.iter_mut().filter(|it| it.1 == function.section.as_ptr())
            {
                if reached.contains(&function.offset) {
                    own.undecided.retain(|it| !is_off_convention(&it.1));
                }
                let is_known = |rule, offset| {
                    own.hazards
                        .iter()
                        .any(|it| (it.rule, it.second.offset + function.offset) == (rule, offset))
                };
                findings.hazards.retain(|it| !is_known(it.rule, it.second.offset));
            }
        }
        followed
            .into_iter()
            .filter(|it| !it.2.hazards.is_empty())
            .map(|(origin, _, findings, _)| (origin, findings))
            .collect()
    }
}

fn is_off_convention(why: &str) -> bool {
    why == amd::DEPENDS_ON_CALLER || why.ends_with(amd::AT_UNKNOWN_JUMP)
}
