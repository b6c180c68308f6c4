//! Whether two builds of a kernel store the same.

use std::collections::BTreeSet;
use std::time::Instant;

use wavecheck_amd::object::ArgumentKind;
use wavecheck_amd::target::Feature;
use wavecheck_core::bits::Truth;
use wavecheck_interop::convention::Kind;
use wavecheck_ir::interpret::GLOBAL_MEMORY;
use wavecheck_launch::Space;

use super::claims::{Claim, Memories, separations};
use super::counterexample::{Replayer, Run, own_place};
use super::decide::Problem;
use super::launch::{Launches, Wave};
use super::machine::{Code, Machine};
use super::memory::{self, Access, Place, Promises};
use super::value::{Object, Origin};
use super::{Budget, Limits, Verdict};
use crate::expr::{Expr, with_arena};
use crate::solve::samples::samples;

/// What the buffers that a kernel is given may have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Buffers {
    MayOverlap,
    AreApart,
}

pub struct Equivalence<Fault> {
    pub verdict: Verdict<Fault>,
    /// What a proof holds for.
    pub buffers: Buffers,
    /// For each build, where the kernel and all that it calls start.
    pub entries: [BTreeSet<u64>; 2],
}

/// Decides whether the second build stores what the first does, wherever the first has no fault and no race. Their
/// arguments must lie at one address, and their images at two.
pub fn equivalent<Fault>(
    builds: [&Code; 2],
    launches: &Launches,
    limits: Limits,
    run: Run<Fault>,
) -> Equivalence<Fault> {
    let (started, mut entries) = (Instant::now(), Default::default());
    let mut under = |buffers, patience| {
        let budget = Budget::new(Limits { patience, ..limits });
        with_arena(builds[0].dispatch.wave, || {
            decide(builds, launches, (buffers, &budget), run, &mut entries)
        })
        .unwrap_or_else(Verdict::Unknown)
    };
    // A compiler that is told of no overlap makes use of that, so the weaker claim comes first, and the other gets little time.
    let (mut verdict, mut buffers) = (under(Buffers::AreApart, limits.patience), Buffers::AreApart);
    let left = limits.patience.saturating_sub(started.elapsed()).min(limits.patience / 5);
    if let Verdict::Proved { .. } = verdict
        && let stronger @ Verdict::Proved { .. } = under(Buffers::MayOverlap, left)
    {
        (verdict, buffers) = (stronger, Buffers::MayOverlap);
    }
    Equivalence { verdict, buffers, entries }
}

fn decide<Fault>(
    builds: [&Code; 2],
    launches: &Launches,
    (buffers, budget): (Buffers, &Budget),
    run: Run<Fault>,
    entries: &mut [BTreeSet<u64>; 2],
) -> Result<Verdict<Fault>, String> {
    let dispatch = builds[0].dispatch;
    let wave = Wave::new(
        launches,
        Kind::Kernel,
        builds.iter().any(|it| it.dispatch.object.target.has(Feature::GroupIdsInTtmps)),
    );
    let [mut reference, mut other] = builds.map(|it| Machine::new(it, budget));
    let mut claims = Vec::new();
    for (machine, code) in [&mut reference, &mut other].into_iter().zip(builds) {
        let end = machine.run(code.start(&wave, &machine.memory))?;
        claims.extend(machine.claims(wave.stack_pointer).into_iter().chain([Claim::that(
            "it ends",
            true.into(),
            end.map_or(false.into(), |it| it.path),
        )]));
    }
    *entries = [&reference, &other].map(|it| it.entries.clone());
    if reference.atomic_modes.iter().any(|own| other.atomic_modes.iter().any(|it| it != own)) {
        return Err("their atomic operations on floats are in different modes".to_owned());
    }
    let pointer = |(number, argument): (usize, &wavecheck_amd::object::Argument)| {
        let space = match argument.kind {
            ArgumentKind::Buffer => Space::Global,
            ArgumentKind::Shared { .. } => Space::Shared,
            _ => return None,
        };
        let address = Expr::constant(64, (dispatch.arguments + u64::from(argument.offset)).into());
        let bits =
            reference.memory.place(Space::Global, address, true.into()).initial(argument.size.clamp(1, 8));
        Some((bits, own_place(bits, space, number, dispatch.lds_bytes as u64)))
    };
    let pointers = Vec::from_iter(dispatch.kernel.explicit_arguments().enumerate().filter_map(pointer));
    let mut assumptions = wave.assumptions.clone();
    assumptions.extend(reference.memory.accesses.iter().filter_map(|it| is_valid(it, builds[0])));
    // A scalar load needs this, and no code object says what alignment its source has promised.
    assumptions.extend(pointers.iter().flat_map(|it| [2, 4].map(|align| super::is_aligned(it.0, align))));
    if buffers == Buffers::AreApart {
        let based = |access: &Access| {
            let is_base = |it: &(Expr, Expr)| {
                it.0.width() == access.place.base.width() && access.place.base.is_based_on(it.0)
            };
            let origin =
                Origin { object: pointers.iter().position(is_base).map(Object::Parameter), space: None };
            Access { promises: Promises { origin, ..access.promises }, ..*access }
        };
        let accesses =
            Vec::from_iter(reference.memory.accesses.iter().chain(&other.memory.accesses).map(based));
        assumptions.extend(separations(&accesses, |a, b| {
            a.origin.object.zip(b.origin.object).is_some_and(|(a, b)| a != b)
        }));
    }
    let loaded = reference.memory.accesses.iter().map(|it| it.value.bits).collect();
    let arguments = Vec::from_iter(pointers.iter().map(|it| it.0));
    let mut replayer = Replayer {
        wave: &wave,
        launches,
        stack_pointer: 0,
        arguments,
        pointers,
        may_alias: false,
        loaded,
        run,
    };
    let typical = replayer.typical();
    let memories =
        Memories { wanted: &reference.memory, found: &other.memory, stack_pointer: wave.stack_pointer };
    let [of_memory, when_inactive] = memories.claims(budget, &mut samples(&typical))?;
    let lds_lost = builds[1].dispatch.lds_bytes as u128..dispatch.lds_bytes as u128;
    let in_lds =
        other.memory.accesses.iter().filter(|it| it.place.space == Space::Shared && !lds_lost.is_empty());
    claims.extend(in_lds.map(|it| {
        let (address, room) = (it.place.address(), (lds_lost.start + 1).saturating_sub(it.bytes().into()));
        // What lies past the first build's is dynamic.
        let is_there = address.below(address.like(room)) | !address.below(address.like(lds_lost.end));
        Claim::that("it stays in its LDS", it.guard, is_there)
    }));
    claims.extend(of_memory);
    let (is_active, beyond) = (wave.is_active, [reference.beyond, other.beyond]);
    Ok(Problem {
        assumptions,
        is_active,
        claims: [claims, when_inactive],
        beyond,
        is_bounded: false,
        typical,
    }
    .decide(budget, &mut replayer))
}

/// That an access of the first build stays in the memory that it has. Scalar loads may be widened past that.
fn is_valid(access: &Access, code: &Code) -> Option<Expr> {
    let Place { space, .. } = access.place;
    let end = match space {
        Space::Global if access.kind != memory::Kind::Load => GLOBAL_MEMORY.end,
        Space::Scratch => code.dispatch.scratch_bytes as u64,
        Space::Global | Space::Shared => return None,
    };
    let (address, room) = (access.place.address(), (end + 1).saturating_sub(access.bytes().into()));
    Some(access.guard.implies(address.below(address.like(room.into()))))
}
