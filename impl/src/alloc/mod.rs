//! The register allocator.
//!
//! It knows only [`Problem`]s, so it serves any front end and any register file. Values are sorted
//! into groups, scalars first, and each group goes through the same passes: its instructions become
//! steps over register-sized pieces, liveness is found, registers are booked for the hard pieces, and
//! one walk assigns, moves and spills.
//!
//! Another compiler describes its registers and its code, and reads off the answer:
//!
//! ```
//! use wavecheck_core::lanes::WaveSize;
//! use wavecheck_core::problem::*;
//! use wavecheck_impl::alloc::allocate;
//!
//! // Two registers of four bytes in each lane, for three values that are live at once.
//! let mut problem = Problem::new(WaveSize::W32, Default::default());
//! let bank = problem.banks.push(Bank::new("r", Layout::Across, 4, 2));
//! let any = Constraint::Class(problem.classes.push(Class::new(4, (0..2).collect())));
//! let [a, b, c] = [(); 3].map(|()| Part::new(problem.values.push(Value::new(bank, 4)), 0, 4));
//! for value in [a, b, c] {
//!     problem.push(Kind::Opaque, &[Operand::write(value, any)], &[]);
//! }
//! problem.push(Kind::Opaque, &[Operand::read(b, any), Operand::read(c, any)], &[]);
//! let exit = problem.push(Kind::Branch(Decision::Opaque), &[Operand::read(a, Constraint::Fixed(4))], &[]);
//! problem.end_block();
//! problem.validate_for_allocation()?;
//!
//! let allocation = allocate(&problem)?;
//! assert_eq!(allocation.locations(&problem, exit), [Some(Location::Register { bank, offset: 4 })]);
//! // `a` is needed last, so it waits in a slot. The compiler emits each edit before its instruction.
//! let edits: Vec<String> = allocation.edits.iter().map(|(_, edit)| edit.text(&problem)).collect();
//! assert_eq!(edits, ["r.slot0 = r1, 4 bytes, Running", "r1 = r.slot0, 4 bytes, Running"]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod finish;
mod flow;
mod group;
mod lists;
mod liveness;
mod pack;
pub mod parallel;
mod plan;
pub mod regset;
mod steps;
mod walk;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use cranelift_entity::SecondaryMap;
use wavecheck_core::problem::{Allocation, BankId, InstId, Part, Problem, Spills, ValueId};

use finish::Assigned;
use flow::Flow;
use liveness::Liveness;
use regset::{MAX_REGISTERS, Reg, RegSet};
use steps::{Piece, Steps, Stream, Window};
use walk::Walk;

/// Why a problem has no allocation.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AllocError {
    #[error("the allocator cannot take this instruction: {reason}")]
    Unsupported { inst: InstId, reason: &'static str },
    /// The instruction needs more registers at once than a bank has, even with all else spilled.
    #[error("this instruction does not fit the {registers} `{prefix}` registers that it may use")]
    DoesNotFit { inst: InstId, prefix: String, registers: usize, parts: Vec<Part> },
    #[error("the `{prefix}` registers do not suffice, and there is nowhere to spill them")]
    CannotSpill { prefix: String },
    /// A bank that is never spilled has too few registers for what is `live` at the instruction.
    #[error("the `{prefix}` registers cannot hold all that is live here, and cannot be spilled")]
    Crowded { inst: InstId, prefix: String, live: Vec<Part> },
    #[error("a bank has more than {MAX_REGISTERS} registers")]
    BankTooLarge,
}

impl AllocError {
    /// The instruction at fault, if one is.
    pub fn inst(&self) -> Option<InstId> {
        match *self {
            AllocError::Unsupported { inst, .. }
            | AllocError::DoesNotFit { inst, .. }
            | AllocError::Crowded { inst, .. } => Some(inst),
            AllocError::CannotSpill { .. } | AllocError::BankTooLarge => None,
        }
    }

    /// The same error, about a problem in which the instructions have other numbers.
    pub fn renumbered(mut self, number: impl FnOnce(InstId) -> InstId) -> AllocError {
        if let AllocError::Unsupported { inst, .. }
        | AllocError::DoesNotFit { inst, .. }
        | AllocError::Crowded { inst, .. } = &mut self
        {
            *inst = number(*inst);
        }
        self
    }

    /// Where a piece first had to be spilled, with the pieces that were live there.
    fn crowded(problem: &Problem, stream: &Stream, (inst, pieces): &(InstId, Vec<Piece>)) -> AllocError {
        let owns = |window: &&Window| window.pieces().any(|piece| pieces.contains(&piece));
        let operands = stream
            .windows
            .iter()
            .filter(owns)
            .filter_map(|it| problem.all_operands().get(it.operand as usize));
        let values: BTreeSet<ValueId> = operands.map(|it| it.part.value).collect();
        let live = values.into_iter().map(|value| Part::new(value, 0, problem.values[value].bytes)).collect();
        AllocError::Crowded { inst: *inst, prefix: problem.banks[stream.group.bank].prefix.to_string(), live }
    }

    fn does_not_fit(problem: &Problem, inst: InstId, bank: BankId, registers: usize) -> AllocError {
        let parts = problem.operands(inst).iter().map(|operand| operand.part);
        let parts = parts.filter(|part| problem.values[part.value].bank == bank).collect();
        AllocError::DoesNotFit { inst, prefix: problem.banks[bank].prefix.to_string(), registers, parts }
    }
}

/// What the groups so far have taken of one bank.
#[derive(Clone, Default)]
struct Taken {
    registers: RegSet,
    slots: u32,
    /// The registers of another bank whose lanes are those slots, or that stand for the first of them.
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
    allocate_timed(problem, fast_paths).map(|(allocation, _)| allocation)
}

/// Also says how much of the time went into liveness, which some compilers count as a pass of its own.
pub fn allocate_timed(
    problem: &Problem,
    fast_paths: FastPaths,
) -> Result<(Allocation, Duration), AllocError> {
    if problem.banks.values().any(|bank| bank.allocatable.len().max(bank.registers.into()) > MAX_REGISTERS) {
        return Err(AllocError::BankTooLarge);
    }
    let packed = pack::packed(problem);
    let problem = packed.as_ref().unwrap_or(problem);
    let flow = Flow::new(problem);
    let Steps { streams, transfers, mut locations } = steps::build(problem, &flow)?;
    let mut taken = SecondaryMap::<BankId, Taken>::new();
    let mut groups = Vec::new();
    let started = Instant::now();
    let used = streams.iter().filter(|stream| !stream.windows.is_empty());
    let lives: Vec<_> =
        used.map(|stream| (stream, Liveness::new(stream, flow.graph_for(stream.group.reach)))).collect();
    let liveness = started.elapsed();
    for (at, (stream, live)) in lives.iter().enumerate() {
        let bank = stream.group.bank;
        let others = streams.iter().filter(|other| other.group.bank == bank && other.group != stream.group);
        let mut usable = others.fold(allocatable(problem, bank) - taken[bank].registers, |usable, other| {
            usable - other.fixed_registers()
        });
        for guest in guests(problem, bank) {
            usable = usable - taken[guest].hosts.iter().copied().collect();
        }
        // Whole-wave values go above the others where there is room, so as not to cut their registers in two.
        let later = lives.get(at + 1).filter(|(next, _)| next.group.bank == bank);
        let above =
            later.map(|(_, later)| usable - allocatable(problem, bank).lowest_few(later.peak() as usize));
        let mut walk = |usable| Walk::run(problem, &flow, stream, live, usable, fast_paths, &mut locations);
        let apart =
            above.filter(|above| above.len() >= 2 * live.peak() as usize).and_then(|above| walk(above).ok());
        let mut outcome = apart.map_or_else(|| walk(usable), Ok)?;
        taken[bank].registers = taken[bank].registers | outcome.used;
        let first_crowd = outcome.first_crowd.take();
        groups.push(Assigned::new(stream, live, outcome, &mut taken[bank].slots));
        let explained =
            |error| first_crowd.map_or(error, |crowd| AllocError::crowded(problem, stream, &crowd));
        reserve_hosts(problem, &streams, bank, &mut taken, Choice::Highest).map_err(explained)?;
    }
    settle_hosts(problem, &streams, &mut taken)?;
    let mut allocation = finish::finish(problem, &groups, |bank| &taken[bank].hosts, &transfers, locations);
    for (id, bank) in
        problem.banks.iter().filter(|(_, bank)| matches!(bank.spills, Spills::ToSlots | Spills::ToBank(_)))
    {
        allocation.slot_bytes[id] =
            (taken[id].slots - taken[id].hosts.len() as u32) * u32::from(bank.register_bytes);
    }
    Ok((allocation, liveness))
}

/// Gives slots their registers in other banks, once all values have theirs.
fn settle_hosts(
    problem: &Problem,
    streams: &[Stream],
    taken: &mut SecondaryMap<BankId, Taken>,
) -> Result<(), AllocError> {
    // Now that the hosts' bank is assigned, they can move down to where they add least to its size.
    problem.banks.keys().try_for_each(|bank| reserve_hosts(problem, streams, bank, taken, Choice::Lowest))?;

    for (id, bank) in &problem.banks {
        if let (Spills::ToBank(other), slots @ 1..) = (bank.spills, taken[id].slots) {
            taken[id].hosts =
                spare_registers(problem, streams, other, taken).iter().take(slots as usize).collect();
            taken[other].registers = taken[other].registers | taken[id].hosts.iter().copied().collect();
        }
    }
    Ok(())
}

/// The registers of `bank` that no value has had, and that no instruction can touch.
fn spare_registers(
    problem: &Problem,
    streams: &[Stream],
    bank: BankId,
    taken: &SecondaryMap<BankId, Taken>,
) -> RegSet {
    let own = streams.iter().filter(|stream| stream.group.bank == bank);
    own.fold(allocatable(problem, bank) - taken[bank].registers, |open, stream| {
        open - stream.fixed_registers() - stream.clobbered(problem)
    })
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
    let cannot_spill = AllocError::CannotSpill { prefix: problem.banks[bank].prefix.to_string() };
    let host = match problem.banks[bank].spills {
        Spills::Never if taken[bank].slots > 0 => return Err(cannot_spill),
        Spills::ToLanes(host) if taken[bank].slots > 0 => host,
        _ => return Ok(()),
    };
    let mut open = spare_registers(problem, streams, host, taken);
    for other in guests(problem, host).filter(|other| *other != bank) {
        open = open - taken[other].hosts.iter().copied().collect();
    }
    let needed = (taken[bank].slots as usize).div_ceil(problem.wave.lanes());
    let spare = open.len().checked_sub(needed).ok_or(cannot_spill)?;
    taken[bank].hosts =
        open.iter().skip(if choice == Choice::Highest { spare } else { 0 }).take(needed).collect();
    Ok(())
}
