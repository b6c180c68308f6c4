//! Lets values that are smaller than a register share one.
//!
//! A narrow value becomes a sub-register of an earlier one, its *host*, if both are written once, in one
//! block, and the host is still live. Guarantees that the register's live range is the union of theirs
//! with no hole, so packing never raises the pressure. Operands keep their order, so an allocation of
//! the result is one of the original.
//!
//! It is a greedy pass of our own, which keeps sub-register interference out of all later passes. The
//! price is that the values in one register are spilled and moved together.

use cranelift_entity::{EntityRef, SecondaryMap};
use log::trace;
use wavecheck_core::problem::{
    Access, Constraint, InstId, Kind, Layout, Operand, Part, Problem, Value, ValueId,
};

/// How many of the latest registers with room are tried.
const CANDIDATES: usize = 8;

/// What the operands of a value ask for.
#[derive(Clone, Copy, Default)]
struct Usage {
    /// Whether it must have a register to itself.
    is_alone: bool,
    align: u16,
    writes: u32,
    first_read: Option<InstId>,
    last_read: Option<InstId>,
}

/// A value whose register others may join.
struct Host {
    value: ValueId,
    filled: u16,
    last_read: InstId,
}

fn is_narrow(problem: &Problem, value: &Value) -> bool {
    let bank = &problem.banks[value.bank];
    value.bytes < bank.register_bytes
        && bank.layout != Layout::Along
        && value.home.is_none()
        && !value.whole_wave
}

/// None if no two values can share.
pub(super) fn packed(problem: &Problem) -> Option<Problem> {
    problem.values.values().filter(|value| is_narrow(problem, value)).nth(1)?;
    let usage = usage(problem);
    let mut packed_in = SecondaryMap::<ValueId, Option<(ValueId, u16)>>::new();
    let mut sizes = Vec::new();
    for block in problem.blocks.values() {
        let mut hosts = Vec::<Host>::new();
        for inst in block.insts() {
            // Lanes that come or go between two writes would make the register live for longer.
            if problem.changes_exec(inst) {
                hosts.clear();
            }
            let mut results = problem
                .operands(inst)
                .iter()
                .filter(|it| it.access.writes() && is_narrow(problem, &problem.values[it.part.value]));
            let (Some(result), None) = (results.next(), results.next()) else { continue };
            let (id, Value { bank, bytes, .. }) = (result.part.value, problem.values[result.part.value]);
            let Usage { is_alone: false, align, writes: 1, first_read, last_read: Some(last_read) } =
                usage[id]
            else {
                continue;
            };
            // A read above the write is fed by a back edge, and a partial write keeps older bytes.
            if first_read <= Some(inst) || result.part.bytes < bytes {
                continue;
            }
            let has_room = |host: &&mut Host| {
                let end = usize::from(host.filled.next_multiple_of(align)) + result.extent();
                problem.values[host.value].bank == bank
                    && host.last_read > inst
                    && end <= problem.banks[bank].register_bytes.into()
            };
            let Some(host) = hosts.iter_mut().rev().take(CANDIDATES).find(has_room) else {
                hosts.push(Host { value: id, filled: bytes, last_read });
                continue;
            };
            let offset = host.filled.next_multiple_of(align);
            trace!("packs {id} into the register of {}, at byte {offset}", host.value);
            (host.filled, host.last_read) = (offset + bytes, host.last_read.max(last_read));
            (packed_in[id], packed_in[host.value]) = (Some((host.value, offset)), Some((host.value, 0)));
            sizes.push((host.value, problem.banks[bank].register_bytes));
        }
    }
    sizes.first()?;
    let mut packed = problem.clone();
    sizes.into_iter().for_each(|(host, bytes)| packed.values[host].bytes = bytes);
    for operand in packed.all_operands_mut() {
        let Some((host, offset)) = packed_in[operand.part.value] else { continue };
        let part = Part::new(host, offset + operand.part.offset, operand.extent() as u16);
        *operand = Operand {
            part,
            fresh: operand.access.writes() && host == operand.part.value,
            excess: 0,
            ..*operand
        };
    }
    Some(packed)
}

fn usage(problem: &Problem) -> SecondaryMap<ValueId, Usage> {
    let mut all = SecondaryMap::<ValueId, Usage>::with_capacity(problem.values.len());
    for inst in (0..problem.insts().len()).map(InstId::new) {
        for operand in problem.operands(inst) {
            let usage = &mut all[operand.part.value];
            // A copy is free only between whole registers, and a rematerialization or a call fills one.
            usage.is_alone |=
                problem.kind(inst) != Kind::Opaque || !matches!(operand.access, Access::Read | Access::Write);
            if operand.access.writes() {
                usage.writes += 1;
            } else {
                (usage.first_read, usage.last_read) = (usage.first_read.or(Some(inst)), Some(inst));
            }
            match operand.constraint {
                Constraint::Class(class) => usage.align = usage.align.max(problem.classes[class].align),
                Constraint::Tied(read) => [operand, &problem.operands(inst)[usize::from(read)]]
                    .iter()
                    .for_each(|it| all[it.part.value].is_alone = true),
                Constraint::Fixed(_) | Constraint::None => usage.is_alone = true,
            }
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use super::super::testing;
    use super::*;

    /// For each result in turn, the byte of its register at which it starts.
    fn offsets(body: &str) -> Option<Vec<u16>> {
        let packed = packed(&testing::problem(body))?;
        packed.validate().unwrap();
        Some(packed.all_operands().iter().filter(|it| it.access.writes()).map(|it| it.part.offset).collect())
    }

    #[test]
    fn narrow_values_that_are_live_together_share_a_register() {
        for (values, expected) in [
            (&["%h0:half", "%h1:half"][..], &[0, 2][..]),
            (&["%h0:half", "%h1:half", "%h2:half", "%h3:half"], &[0, 2, 0, 2]),
            (&["%b0:byte", "%b1:byte", "%h0:half"], &[0, 1, 2]),
            (&["%b0:byte", "%h0:half"], &[0, 2]),
            (&["%h0:any", "%h1:half"], &[0, 2]),
        ] {
            let lines = |access| values.iter().map(|it| format!("inst {access} {it};")).collect::<String>();
            assert_eq!(
                offsets(&format!("{}{} return", lines("def"), lines("use"))).unwrap(),
                expected,
                "{values:?}"
            );
        }
    }

    #[test]
    fn a_value_stays_alone_where_sharing_could_cost_or_break() {
        for (why, middle) in [
            ("the host is dead by then", "inst def %h1:half, use %h0:half; inst use %h1:half; return"),
            ("its class needs byte 0", "inst def %h1:any; BOTH"),
            ("its excess would spill over", "inst def %h1:half excess-bytes(2); BOTH"),
            ("it is written twice", "inst def %h1:half; inst def %h1:half; BOTH"),
            ("it is fixed", "inst def %h1:fixed(v1); BOTH"),
            ("it is an early clobber", "inst early-def %h1:half; BOTH"),
            ("it can be rematerialized", "pure(k) def %h1:half; BOTH"),
            ("exec changes in between", "inst; mask exec = ?; inst def %h1:half; BOTH"),
        ] {
            let rest = middle.replace("BOTH", "inst use %h0:half, use %h1:half; return");

            assert_eq!(offsets(&format!("inst def %h0:half; {rest}")), None, "{why}");
        }
    }
}
