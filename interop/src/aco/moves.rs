//! The instructions of ACO that only move bytes: copies, and the building and splitting of vectors.

use rustc_hash::FxHashMap;

use super::opcode::Role;
use super::read::{self, Class, Dump, Inst, Temp};

/// So many bytes of a result, and where they come from.
#[derive(Clone, Copy)]
pub(super) struct Move {
    pub(super) to: (Temp, u16),
    pub(super) from: Origin,
    pub(super) bytes: u16,
}

#[derive(Clone, Copy)]
pub(super) enum Origin {
    Temp(Temp, u16),
    Constant,
    Undefined,
}

pub(super) type Classes = FxHashMap<u32, Class>;

pub(super) fn classes(dump: &Dump) -> Classes {
    let results = dump.insts().flat_map(|inst| &inst.results);
    results.filter(|(_, temp)| temp.number > 0).map(|&(class, temp)| (temp.number, class)).collect()
}

impl Inst<'_> {
    pub(super) fn origin(&self, n: usize) -> Origin {
        match self.operands.get(n).copied().flatten() {
            Some(temp) => Origin::Temp(temp, 0),
            None if self.operand_text(n).contains("undef") => Origin::Undefined,
            None => Origin::Constant,
        }
    }

    /// What a phi gets from the predecessor with this index.
    pub(super) fn incoming(&self, n: usize) -> Option<Move> {
        self.results.first().map(|&(class, temp)| Move {
            to: (temp, 0),
            from: self.origin(n),
            bytes: class.bytes,
        })
    }

    /// None if it does more than move, or if its text does not say which bytes go where.
    pub(super) fn moves(&self, classes: &Classes) -> Option<Vec<Move>> {
        self.moves_as(self.opcode.role, classes)
    }

    /// The same, for an instruction that does what one with this role would.
    pub(super) fn moves_as(&self, role: Role, classes: &Classes) -> Option<Vec<Move>> {
        let results = self.results.iter().enumerate();
        let within = |&(class, temp): &(Class, Temp), offset: u16| {
            let source = self.operands.first().copied().flatten()?;
            (offset.checked_add(class.bytes)? <= classes.get(&source.number)?.bytes).then_some(Move {
                to: (temp, 0),
                from: Origin::Temp(source, offset),
                bytes: class.bytes,
            })
        };
        match (role, &self.results[..]) {
            (Role::ParallelCopy, _) => Some(
                results
                    .map(|(n, &(class, temp))| Move {
                        to: (temp, 0),
                        from: self.origin(n),
                        bytes: class.bytes,
                    })
                    .collect(),
            ),
            (Role::SplitVector, all) => results
                .map(|(n, result)| within(result, all[..n].iter().map(|it| it.0.bytes).sum()))
                .collect(),
            (Role::ExtractVector, [result]) => Some(vec![within(
                result,
                self.operand_text(1).trim().parse::<u16>().ok()?.checked_mul(result.0.bytes)?,
            )?]),
            (Role::CreateVector, &[(class, temp)]) => {
                let size = |n: usize| match self.origin(n) {
                    Origin::Temp(source, _) => classes.get(&source.number).map(|it| it.bytes),
                    Origin::Undefined => {
                        read::class(self.operand_text(n).trim().split(':').next()?).map(|it| it.bytes)
                    }
                    Origin::Constant => None,
                };
                let sizes: Vec<Option<u16>> = (0..self.operands.len()).map(size).collect();
                // A constant does not show its size.
                let rest =
                    sizes.iter().flatten().try_fold(class.bytes, |rest, &size| rest.checked_sub(size))?;
                let each =
                    rest.checked_div(sizes.iter().filter(|it| it.is_none()).count() as u16).unwrap_or(0);
                let mut offset = 0;
                let element = |(n, size): (usize, &Option<u16>)| {
                    let bytes = size.unwrap_or(each);
                    offset += bytes;
                    Move { to: (temp, offset - bytes), from: self.origin(n), bytes }
                };
                let moves: Vec<Move> = sizes.iter().enumerate().map(element).collect();
                (offset == class.bytes && moves.iter().all(|it| it.bytes > 0)).then_some(moves)
            }
            _ => None,
        }
    }
}

/// What an allocation costs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Cost {
    /// Up to the last one that is used.
    pub sgprs: u16,
    pub vgprs: u16,
    /// The dwords that go from one register to another.
    pub copies: usize,
}

impl Dump<'_> {
    /// That of ACO's own allocation, if this is a dump from after it.
    pub fn cost(&self) -> Cost {
        let (classes, mut cost) = (classes(self), Cost::default());
        for inst in self.insts() {
            for (class, byte_offset) in
                inst.results.iter().filter_map(|(class, temp)| Some((class, temp.byte_offset?)))
            {
                match (byte_offset / 4, (byte_offset + class.bytes).div_ceil(4)) {
                    (read::FIRST_VGPR.., end) => cost.vgprs = cost.vgprs.max(end - read::FIRST_VGPR),
                    (..read::VCC, end) => cost.sgprs = cost.sgprs.max(end),
                    _ => {}
                }
            }
            let incoming =
                (0..inst.operands.len()).filter(|_| inst.opcode.is_phi()).filter_map(|n| inst.incoming(n));
            for Move { to: (to, at), from, bytes } in
                incoming.chain(inst.moves(&classes).into_iter().flatten())
            {
                let is_real = matches!(from, Origin::Temp(from, offset) if to.number > 0 && from.number > 0 && from.byte_offset.map(|it| it + offset) != to.byte_offset.map(|it| it + at));
                cost.copies += usize::from(is_real) * usize::from(bytes.div_ceil(4));
            }
        }
        cost
    }
}
