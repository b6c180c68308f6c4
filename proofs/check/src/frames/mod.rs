//! Whether frame lowering has kept a function's meaning, and given it its contract with its caller.
//!
//! The function before lowering and the one after are executed side by side, on symbolic values. Moves, spills,
//! stack accesses and integer arithmetic are evaluated, whoever wrote them. Every other instruction must be in
//! both, in the same order, and must get the same exec and equal inputs in both; its results are then one new name
//! on both sides. A frame index is its object's address, so an address is right if it evaluates to the same term,
//! in whatever way it is computed. At a return, each register that the caller may count on must hold the term that it
//! had at entry. Loops are iterated until the equalities at their heads are stable, which makes those invariants.
//!
//! The first function means what MIR does: a write of a vector register ends the life of its old value in the lanes
//! that are active, and a lane follows the edges of the control-flow graph. Both functions must make each such write
//! under the same exec. Lanes that are inactive are followed apart.

mod access;
mod arithmetic;
pub mod code;
mod compare;
mod decode;
mod entry;
mod evaluate;
mod join;
mod lanes;
mod layout;
mod liveness;
mod lockstep;
pub(crate) mod matching;
mod state;
mod term;
mod units;
mod value;
mod verdict;

use std::collections::BTreeSet;

use smallvec::SmallVec;

use crate::order::postorder;
#[doc(inline)]
pub use code::FrameLowering;
use evaluate::Machine;
use liveness::Unlisted;
use lockstep::Lockstep;
use state::State;
pub use verdict::{Failure, Fault, Held, LayoutRule, Mismatch, Undecided};

/// How often a block may be run. Each round but the last drops an equality, and real loops take a handful.
const MAX_ROUNDS: u32 = 1000;

/// `partners` is a hint, and is not trusted: for each instruction of the first function, the last that it can be in the second.
pub fn check(lowering: &FrameLowering, partners: &[Option<u32>]) -> Result<(), Failure> {
    matching::verify(lowering, partners)?;
    match run(lowering, partners, Unlisted::Live) {
        Err(Failure::Fault(_)) if let Some(inst) = lowering.takes_frame_register => {
            Err(Undecided::TakesFrameRegister(inst).into())
        }
        Err(Failure::Fault(Fault::WrongInput(mismatch))) => {
            run(lowering, partners, Unlisted::Undefined)?;
            Err(Undecided::UndeclaredLiveIn { inst: mismatch.inst }.into())
        }
        outcome => outcome.and_then(|()| Ok(matching::changes_of_exec_are_paired(lowering, partners)?)),
    }
}

fn run(lowering: &FrameLowering, latest_partners: &[Option<u32>], unlisted: Unlisted) -> Result<(), Failure> {
    let (blocks, predecessors) = (&lowering.before.blocks, lowering.before.predecessors());
    let mut order = postorder(blocks.len(), |block| blocks[block].successors.iter().copied());
    order.reverse();
    let mut ranks = vec![usize::MAX; blocks.len()];
    order.iter().enumerate().for_each(|(rank, &block)| ranks[block] = rank);

    let mut machine = Machine::new(lowering);
    let live = liveness::live_ins(lowering, &mut machine.storage.units, &order, unlisted);
    machine.enter(&live[0])?;
    let entry = machine.storage.state.clone();
    let written = lowering.before.insts.iter().flat_map(|inst| &inst.results).chain(&blocks[0].live_ins);
    let ordinary =
        written.flat_map(|it| it.dwords()).filter(|&it| !lowering.whole_wave.contains(it)).collect();
    let mut lockstep = Lockstep { machine, latest_partners, ordinary };

    // A loop's head is joined with what it had the round before too, so that equalities only ever go.
    let [mut heads, mut ends]: [Vec<Option<State>>; 2] = [(); 2].map(|()| vec![None; blocks.len()]);
    let (mut pending, mut rounds, mut rank) = (BTreeSet::from([0]), vec![0; blocks.len()], 0);
    while let Some(&next) = pending.range(rank..).next().or(pending.first()) {
        rank = next;
        pending.remove(&rank);
        let block = order[rank];
        let incoming = predecessors[block].iter().map(|&it| &ends[it]).chain([&heads[block]]).flatten();
        let edges: SmallVec<[&State; 4]> =
            (block == 0).then_some(&entry).into_iter().chain(incoming).collect();
        let head = join::join(&mut lockstep.machine.storage.values, block, &edges, &live[block]);
        drop(edges);
        if heads[block].as_ref() == Some(&head) {
            continue;
        }
        if predecessors[block].iter().any(|&it| ranks[it] >= rank) {
            heads[block] = Some(head.clone());
        }
        rounds[block] += 1;
        if rounds[block] > MAX_ROUNDS {
            return Err(Undecided::TooComplex.into());
        }
        lockstep.machine.storage.state = head;
        lockstep.run_block(block)?;
        let end = Some(std::mem::take(&mut lockstep.machine.storage.state));
        if ends[block] != end {
            ends[block] = end;
            pending.extend(blocks[block].successors.iter().map(|&next| ranks[next]));
        }
    }
    lockstep.machine.doubt.map_or(Ok(()), |doubt| Err(doubt.into()))
}
