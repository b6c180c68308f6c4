//! The register allocator: a tree scan with repairing, which spills as it assigns.
//!
//! It knows only [`Problem`]s, so it serves any front end and any register file. It never splits an
//! edge and never backtracks. `docs/allocator.md` has the design, and says how to read its trace.
//!
//! | Pass | Gives |
//! |---|---|
//! | `pack` | One register for several 8- and 16-bit values |
//! | `cfg` | The order of the blocks, and their loops |
//! | `masked_writes` | The writes of WWM values that are kills, although exec masks them |
//! | `group`, `lower` | For each group of values, a stream of steps over register units |
//! | `liveness` | Live ranges, kills and pressure |
//! | `precolour` | Hints for tuples, fixed operands and units with several definitions |
//! | `assign` | A register for each operand, with the copies, spills and reloads that this takes |
//! | `banks` | The registers of one bank that hold another's spills |
//! | `emit` | Spill slots, and the edits in order |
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

mod assign;
mod banks;
mod cfg;
mod emit;
mod error;
mod group;
mod limits;
mod lists;
mod liveness;
mod lower;
mod masked_writes;
mod pack;
pub mod parallel_copy;
mod precolour;
pub mod regset;
#[cfg(test)]
mod testing;
mod trace;

use std::time::{Duration, Instant};

use log::debug;
use wavecheck_core::problem::{Allocation, Problem};

use assign::Assigner;
use banks::Banks;
use cfg::Cfg;
use emit::AssignedGroup;
pub use error::AllocError;
use group::{Grouping, Wwm};
use liveness::Liveness;
use lower::Lowered;

/// Whether the allocator takes its short cuts. Without them it is slower and its code is worse, but a
/// small test reaches what otherwise only a function under high pressure does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FastPaths {
    #[default]
    On,
    /// Only fixed operands are pre-coloured, and every step goes through the general repair.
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
    debug!("allocating {} instructions in {} blocks", problem.insts().len(), problem.blocks.len());
    limits::check(problem)?;
    let packed = pack::packed(problem);
    let problem = packed.as_ref().unwrap_or(problem);
    let cfg = Cfg::new(problem);
    let grouping = Grouping::new(problem, Wwm::Apart);
    let has_wwm_apart = grouping.has_wwm_apart();
    allocate_groups(problem, &cfg, grouping, fast_paths).or_else(|error| {
        if !has_wwm_apart {
            return Err(error);
        }
        debug!("tries again with one group for WWM values and the others, since {error}");
        allocate_groups(problem, &cfg, Grouping::new(problem, Wwm::Shared), fast_paths)
    })
}

fn allocate_groups(
    problem: &Problem,
    cfg: &Cfg,
    grouping: Grouping,
    fast_paths: FastPaths,
) -> Result<(Allocation, Duration), AllocError> {
    let Lowered { streams, explicit_moves, mut locations } = lower::build(problem, cfg, grouping)?;

    let started = Instant::now();
    let used = streams.iter().filter(|stream| !stream.operands.is_empty());
    let lives: Vec<_> =
        used.map(|stream| (stream, Liveness::new(stream, cfg.graph_for(stream.group.reach)))).collect();
    let liveness_time = started.elapsed();

    let mut banks = Banks::new(problem, &streams);
    let mut groups = Vec::new();
    for (at, (stream, live)) in lives.iter().enumerate() {
        let (bank, usable) = (stream.group.bank, banks.usable_by(stream));
        let mut assign =
            |usable| Assigner::run(problem, cfg, stream, live, usable, fast_paths, &mut locations);
        // WWM values go above the next group's where there is room, so as not to fragment its registers.
        let next = lives.get(at + 1).filter(|(next, _)| next.group.bank == bank);
        let above = next.map(|(_, next)| usable - banks.allocatable(bank).lowest_few(next.max_pressure()));
        let apart = above.filter(|it| it.len() >= 2 * live.max_pressure()).and_then(|it| assign(it).ok());
        let mut assignment = apart.map_or_else(|| assign(usable), Ok)?;

        let first_spill = assignment.first_spill.take();
        let group = AssignedGroup::new(stream, live, assignment, banks.slot_count(bank));
        let explained =
            |error| first_spill.map_or(error, |it| AllocError::over_pressure(problem, stream, &it));
        banks.add(&group).map_err(explained)?;
        groups.push(group);
    }
    banks.place_spill_registers()?;
    Ok((emit::emit(problem, &groups, &banks, &explicit_moves, locations), liveness_time))
}
