//! Lets values that are smaller than a register share one.
//!
//! A narrow value becomes a part of an earlier one's register, if both are written once, in one block, and
//! the earlier is still needed. The register is then live exactly while one of them is, so packing never
//! raises the pressure. Operands keep their order, so an allocation of the result is one of the original.

use cranelift_entity::{EntityRef, SecondaryMap};
use wavecheck_core::problem::{
    Access, Constraint, InstId, Kind, Layout, Operand, Part, Problem, Value, ValueId,
};

/// How many of the latest registers with room are tried.
const CANDIDATES: usize = 8;

/// What the operands of a value ask for.
#[derive(Clone, Copy, Default)]
struct Needs {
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
    let needs = needs(problem);
    let mut places = SecondaryMap::<ValueId, Option<(ValueId, u16)>>::new();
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
            let Needs { is_alone: false, align, writes: 1, first_read, last_read: Some(last_read) } =
                needs[id]
            else {
                continue;
            };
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
            (host.filled, host.last_read) = (offset + bytes, host.last_read.max(last_read));
            (places[id], places[host.value]) = (Some((host.value, offset)), Some((host.value, 0)));
            sizes.push((host.value, problem.banks[bank].register_bytes));
        }
    }
    sizes.first()?;
    let mut packed = problem.clone();
    sizes.into_iter().for_each(|(host, bytes)| packed.values[host].bytes = bytes);
    for operand in packed.all_operands_mut() {
        let Some((host, offset)) = places[operand.part.value] else { continue };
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

fn needs(problem: &Problem) -> SecondaryMap<ValueId, Needs> {
    let mut all = SecondaryMap::<ValueId, Needs>::with_capacity(problem.values.len());
    for inst in (0..problem.insts().len()).map(InstId::new) {
        for operand in problem.operands(inst) {
            let needs = &mut all[operand.part.value];
            // A copy is free only between whole registers, and a repeat or a call fills one.
            needs.is_alone |=
                problem.kind(inst) != Kind::Opaque || !matches!(operand.access, Access::Read | Access::Write);
            if operand.access.writes() {
                needs.writes += 1;
            } else {
                (needs.first_read, needs.last_read) = (needs.first_read.or(Some(inst)), Some(inst));
            }
            match operand.constraint {
                Constraint::Class(class) => needs.align = needs.align.max(problem.classes[class].align),
                Constraint::Tied(read) => [operand, &problem.operands(inst)[usize::from(read)]]
                    .iter()
                    .for_each(|it| all[it.part.value].is_alone = true),
                Constraint::Fixed(_) | Constraint::None => needs.is_alone = true,
            }
        }
    }
    all
}
