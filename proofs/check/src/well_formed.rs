//! The rules that make an allocation something that can be run, rightly or wrongly.

use cranelift_entity::EntityRef;
use wavecheck_core::problem::{
    Allocation, Edit, InstId, Kind, Layout, Location, Operand, Problem, Site, Spills,
};

/// An allocation that names locations or moves that the machine does not have.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct Malformed {
    /// None if it is wrong as a whole.
    pub site: Option<Site>,
    pub reason: &'static str,
}

/// The reason, if a rule is broken.
type Rule = Result<(), &'static str>;

fn require(holds: bool, reason: &'static str) -> Rule {
    holds.then_some(()).ok_or(reason)
}

/// Checks that `allocation` is an allocation of `problem`, which must be valid. Whether it keeps the
/// constraints and the values is for [`crate::check`] to say.
pub fn well_formed(problem: &Problem, allocation: &Allocation) -> Result<(), Malformed> {
    let at = |site, rule: Rule| rule.map_err(|reason| Malformed { site, reason });
    at(None, check_whole(problem, allocation))?;
    for inst in problem.insts().keys() {
        at(Some(Site::Inst(inst)), check_inst(problem, allocation, inst))?;
    }
    let mut edits = allocation.edits.iter().enumerate();
    edits
        .try_for_each(|(index, (_, edit))| at(Some(Site::Edit(index)), check_edit(problem, allocation, edit)))
}

fn check_whole(problem: &Problem, allocation: &Allocation) -> Rule {
    let complete = allocation.locations.len() == problem.all_operands().len();
    require(complete, "there is not one location for each operand")?;
    require(allocation.edits.is_sorted_by_key(|(before, _)| *before), "the edits are out of order")?;
    let inside = allocation.edits.last().is_none_or(|(before, _)| before.index() < problem.insts().len());
    require(inside, "an edit comes after the last instruction")?;
    let modest = allocation.slot_bytes.values().all(|&bytes| bytes <= Allocation::MAX_SLOT_BYTES);
    require(modest, "a bank has more than 1 MiB of spill memory")
}

fn check_inst(problem: &Problem, allocation: &Allocation, inst: InstId) -> Rule {
    let kind = problem.kind(inst);
    if allocation.omitted.contains(inst) {
        return require(matches!(kind, Kind::Pure(_)), "an instruction that is not pure is left out");
    }
    if !kind.is_code() {
        return Ok(());
    }
    problem.operands(inst).iter().zip(allocation.locations(problem, inst)).try_for_each(
        |(operand, location)| {
            check_operand(problem, allocation, operand, location.ok_or("an operand has no location")?)
        },
    )
}

fn check_operand(problem: &Problem, allocation: &Allocation, operand: &Operand, location: Location) -> Rule {
    require(matches!(location, Location::Register { .. }), "an operand is not in a register")?;
    require(location.bank() == problem.values[operand.part.value].bank, "an operand is in the wrong bank")?;
    check_exists(problem, allocation, location, operand.extent())
}

fn check_edit(problem: &Problem, allocation: &Allocation, edit: &Edit) -> Rule {
    match *edit {
        Edit::Move { to, from, bytes, .. } => {
            check_exists(problem, allocation, to, bytes.into())?;
            check_exists(problem, allocation, from, bytes.into())?;
            route(problem, to, from)
        }
        Edit::Destroy { at, bytes, .. } => check_exists(problem, allocation, at, bytes.into()),
        Edit::Swap { bank, offsets, bytes, .. } => {
            let exists =
                |offset| check_exists(problem, allocation, Location::Register { bank, offset }, bytes.into());
            offsets.into_iter().try_for_each(exists)?;
            require(problem.banks[bank].can_swap, "the bank cannot swap")?;
            require(offsets[0].abs_diff(offsets[1]) >= bytes, "the sides of a swap overlap")
        }
        Edit::Rematerialize { inst, ref locations } => {
            let is_pure = problem.insts().get(inst).is_some_and(|inst| matches!(inst.kind, Kind::Pure(_)));
            require(is_pure, "an instruction that is not pure is rematerialized")?;
            let operands = problem.operands(inst);
            require(
                operands.len() == locations.len(),
                "a rematerialization has not one location for each operand",
            )?;
            operands
                .iter()
                .zip(locations)
                .try_for_each(|(operand, &at)| check_operand(problem, allocation, operand, at))
        }
    }
}

fn check_exists(problem: &Problem, allocation: &Allocation, location: Location, bytes: usize) -> Rule {
    let bank = problem.banks.get(location.bank()).ok_or("the bank does not exist")?;
    let end = location.offset() + bytes;
    require(bytes > 0, "an edit moves no bytes")?;
    if let Location::Slot { bank: id, .. } = location {
        require(bank.spills != Spills::Never, "the bank has no spill memory")?;
        return require(end <= allocation.slot_bytes[id] as usize, "the slot lies outside the spill memory");
    }
    if let Location::Lane { lane, .. } = location {
        require(usize::from(lane) < problem.wave.lanes(), "the lane does not exist")?;
        require(
            bank.registers_at(location.offset(), bytes).len() == 1,
            "a move to or from a lane spans registers",
        )?;
    }
    require(end <= bank.bytes(), "the register does not exist")
}

/// Whether the machine has a move between two such places.
fn route(problem: &Problem, to: Location, from: Location) -> Rule {
    use Location::{Lane, Register, Slot};
    let [to_layout, from_layout] = [to, from].map(|location| problem.banks[location.bank()].layout);
    match (to, from) {
        (Register { .. }, Register { .. }) => require(
            from_layout != Layout::Across || to_layout == Layout::Across,
            "a per-lane register is moved to a scalar one",
        ),
        (Register { .. }, Slot { .. }) | (Slot { .. }, Register { .. }) => {
            require(to_layout == from_layout, "the lanes of a slot and of its register lie differently")
        }
        (Register { bank, .. }, Lane { bank: host, .. })
        | (Lane { bank: host, .. }, Register { bank, .. }) => require(
            problem.banks[bank].spills == Spills::ToLanes(host),
            "the bank does not spill to those lanes",
        ),
        _ => Err("neither end of a move is a register"),
    }
}
