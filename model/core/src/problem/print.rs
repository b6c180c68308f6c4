//! Problems and allocations as text, for people to read.

use std::fmt::{self, Display, Formatter};

use super::{Allocation, Constraint, Edit, Location, Operand, Problem};

impl Display for Problem {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write(out, self, None)
    }
}

impl Allocation {
    /// The problem's text, with each operand's place and the edits. The allocation must be valid.
    pub fn beside<'a>(&'a self, problem: &'a Problem) -> impl Display + 'a {
        fmt::from_fn(move |out| write(out, problem, Some(self)))
    }
}

impl Edit {
    pub fn text(&self, problem: &Problem) -> String {
        match *self {
            Edit::Move { to, from, bytes, lanes } => {
                format!("{} = {}, {bytes} bytes, {lanes:?}", to.name(problem), from.name(problem))
            }
            Edit::Destroy { at, bytes, lanes } => {
                format!("destroy {}, {bytes} bytes, {lanes:?}", at.name(problem))
            }
            Edit::Swap { bank, offsets, bytes, lanes } => {
                let [a, b] = offsets.map(|offset| Location::Register { bank, offset }.name(problem));
                format!("swap {a} and {b}, {bytes} bytes, {lanes:?}")
            }
            Edit::Repeat { inst, ref locations } => {
                format!(
                    "repeat {inst} in {}",
                    locations.iter().map(|it| it.name(problem)).collect::<Vec<_>>().join(", ")
                )
            }
        }
    }
}

fn write(out: &mut Formatter<'_>, problem: &Problem, allocation: Option<&Allocation>) -> fmt::Result {
    for bank in problem.banks.values() {
        let allocatable = bank.allocatable.count_ones(..);
        writeln!(
            out,
            "bank {}: {:?}, {allocatable} of {} registers, spills {:?}",
            bank.prefix, bank.layout, bank.registers, bank.spills
        )?;
    }
    for (id, block) in &problem.blocks {
        writeln!(out, "{id}: the wave goes to {:?}, lanes to {:?}", block.successors, block.lane_successors)?;
        for inst in block.insts() {
            allocation
                .iter()
                .flat_map(|it| it.edits_before(inst))
                .try_for_each(|(_, edit)| writeln!(out, "    + {}", edit.text(problem)))?;
            write!(out, "  {inst} {:?}", problem.kind(inst))?;
            for (at, it) in problem.operands(inst).iter().enumerate() {
                write!(out, "{} {}", if at == 0 { ':' } else { ',' }, operand(problem, it))?;
                allocation
                    .and_then(|it| it.locations(problem, inst)[at])
                    .iter()
                    .try_for_each(|it| write!(out, " in {}", it.name(problem)))?;
            }
            writeln!(out, "{}", if problem.changes_exec(inst) { "; changes exec" } else { "" })?;
        }
    }
    Ok(())
}

fn operand(problem: &Problem, it: &Operand) -> String {
    let value = problem.values[it.part.value];
    let notes = [
        (it.constraint != Constraint::None).then(|| format!(" {:?}", it.constraint)),
        it.fresh.then(|| " fresh".to_owned()),
        (it.excess > 0).then(|| format!(" +{}", it.excess)),
        value.whole_wave.then(|| format!(" whole-wave {:?}", it.lanes)),
        it.stride.map(|stride| format!(" <{};{}>", stride.pitch, stride.element)),
    ];
    let (prefix, notes) =
        (&problem.banks[value.bank].prefix, notes.into_iter().flatten().collect::<String>());
    format!("{:?} {prefix}{}[{:?}/{}]{notes}", it.access, it.part.value, it.part.range(), value.bytes)
}
