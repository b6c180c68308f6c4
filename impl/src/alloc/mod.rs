//! The register allocator.
//!
//! It knows only [`Problem`]s, so it serves any front end and any register file. Values are sorted
//! into groups, scalars first, and each group goes through the same passes: its instructions become
//! steps over register-sized pieces, liveness is found, registers are booked for the hard pieces, and
//! one walk assigns, moves and spills.

mod finish;
mod flow;
mod group;
mod lists;
mod liveness;
pub mod parallel;
mod plan;
pub mod regset;
mod steps;
mod walk;

use cranelift_entity::SecondaryMap;
use wavecheck_core::problem::{Allocation, BankId, InstId, Part, Problem, Spills};

use finish::Assigned;
use flow::Flow;
use liveness::Liveness;
use regset::{MAX_REGISTERS, Reg, RegSet};
use steps::{Steps, Stream};
use walk::Walk;

/// Why a problem has no allocation.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AllocError {
    #[error("the allocator cannot take this instruction: {reason}")]
    Unsupported { inst: InstId, reason: &'static str },
    /// The instruction needs more registers at once than a bank has, even with all else spilled.
    #[error("this instruction does not fit the {registers} `{prefix}` registers that it may use")]
    DoesNotFit { inst: InstId, prefix: &'static str, registers: usize, parts: Vec<Part> },
    #[error("the `{prefix}` registers do not suffice, and there is nowhere to spill them")]
    CannotSpill { prefix: &'static str },
    #[error("a bank has more than {MAX_REGISTERS} registers")]
    BankTooLarge,
}

impl AllocError {
    /// The instruction at fault, if one is.
    pub fn inst(&self) -> Option<InstId> {
        match *self {
            AllocError::Unsupported { inst, .. } | AllocError::DoesNotFit { inst, .. } => Some(inst),
            AllocError::CannotSpill { .. } | AllocError::BankTooLarge => None,
        }
    }

    fn does_not_fit(problem: &Problem, inst: InstId, bank: BankId, registers: usize) -> AllocError {
        let parts = problem.operands(inst).iter().map(|operand| operand.part);
        let parts = parts.filter(|part| problem.values[part.value].bank == bank).collect();
        AllocError::DoesNotFit { inst, prefix: problem.banks[bank].prefix, registers, parts }
    }
}

/// What the groups so far have taken of one bank.
#[derive(Clone, Default)]
struct Taken {
    registers: RegSet,
    slots: u32,
    /// The registers of another bank whose lanes are those slots.
    hosts: Vec<Reg>,
}

/// Whether the allocator takes its short cuts. Without them it is slower and its code is worse, but a
/// small test reaches what otherwise only a crowded function does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FastPaths {
    #[default]
    On,
    /// No register is booked ahead, and every step goes through the general repair.
    Off,
}

/// Allocates a problem that passes [`Problem::validate_for_allocation`].
pub fn allocate(problem: &Problem) -> Result<Allocation, AllocError> {
    allocate_with(problem, FastPaths::On)
}

pub fn allocate_with(problem: &Problem, fast_paths: FastPaths) -> Result<Allocation, AllocError> {
    if problem.banks.values().any(|bank| usize::from(bank.registers) > MAX_REGISTERS) {
        return Err(AllocError::BankTooLarge);
    }
    let flow = Flow::new(problem);
    let Steps { streams, transfers, mut locations } = steps::build(problem, &flow)?;
    let mut taken = SecondaryMap::<BankId, Taken>::new();
    let mut groups = Vec::new();
    for stream in streams.iter().filter(|stream| !stream.windows.is_empty()) {
        let bank = stream.group.bank;
        let others = streams.iter().filter(|other| other.group.bank == bank && other.group != stream.group);
        let mut usable = others.fold(allocatable(problem, bank) - taken[bank].registers, |usable, other| {
            usable - other.fixed_registers()
        });
        for guest in guests(problem, bank) {
            usable = usable - taken[guest].hosts.iter().copied().collect();
        }
        let live = Liveness::new(stream, flow.graph_for(stream.group.reach));
        let outcome = Walk::run(problem, &flow, stream, &live, usable, fast_paths, &mut locations)?;
        taken[bank].registers = taken[bank].registers | outcome.used;
        groups.push(Assigned::new(stream, &live, outcome, &mut taken[bank].slots));
        reserve_hosts(problem, &streams, bank, &mut taken, Choice::Highest)?;
    }
    // Now that the hosts' bank is assigned, they can move down to where they add least to its size.
    problem
        .banks
        .keys()
        .try_for_each(|bank| reserve_hosts(problem, &streams, bank, &mut taken, Choice::Lowest))?;

    let mut allocation = finish::finish(problem, &groups, |bank| &taken[bank].hosts, &transfers, locations);
    for (id, bank) in problem.banks.iter().filter(|(_, bank)| bank.spills == Spills::ToSlots) {
        allocation.slot_bytes[id] = taken[id].slots * u32::from(bank.register_bytes);
    }
    Ok(allocation)
}

fn allocatable(problem: &Problem, bank: BankId) -> RegSet {
    RegSet::from(&problem.banks[bank].allocatable)
}

/// The banks that spill to the lanes of `host`.
fn guests(problem: &Problem, host: BankId) -> impl Iterator<Item = BankId> {
    problem.banks.keys().filter(move |&bank| problem.banks[bank].spills == Spills::ToLanes(host))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Choice {
    Lowest,
    Highest,
}

/// Finds the registers whose lanes hold the slots of `bank`. Nothing else may ever touch them.
fn reserve_hosts(
    problem: &Problem,
    streams: &[Stream],
    bank: BankId,
    taken: &mut SecondaryMap<BankId, Taken>,
    choice: Choice,
) -> Result<(), AllocError> {
    let cannot_spill = AllocError::CannotSpill { prefix: problem.banks[bank].prefix };
    let host = match problem.banks[bank].spills {
        Spills::Never if taken[bank].slots > 0 => return Err(cannot_spill),
        Spills::ToLanes(host) if taken[bank].slots > 0 => host,
        _ => return Ok(()),
    };
    let mut open = allocatable(problem, host) - taken[host].registers;
    for stream in streams.iter().filter(|stream| stream.group.bank == host) {
        open = open - stream.fixed_registers() - stream.clobbered(problem);
    }
    for other in guests(problem, host).filter(|other| *other != bank) {
        open = open - taken[other].hosts.iter().copied().collect();
    }
    let needed = (taken[bank].slots as usize).div_ceil(problem.wave.lanes());
    let spare = open.len().checked_sub(needed).ok_or(cannot_spill)?;
    taken[bank].hosts =
        open.iter().skip(if choice == Choice::Highest { spare } else { 0 }).take(needed).collect();
    Ok(())
}
