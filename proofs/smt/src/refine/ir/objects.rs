//! Where the IR's variables are, and which addresses a program may use.
//!
//! The IR lets a variable lie anywhere, so any places will do that are aligned and do not overlap. One in global memory
//! is put where the code object has it, and one in LDS where the machine code seems to.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;
use wavecheck_ir::interpret::GLOBAL_MEMORY;
use wavecheck_ir::{AddressSpace, Initial, Leaf, Scalar, Variable, cast};
use wavecheck_launch::Space;

use super::Ir;
use crate::expr::Expr;
use crate::refine::memory::Memory;
use crate::refine::value::{Object, Origin, Value};

/// Variables that the code object does not name are put from here on, so far apart.
const UNNAMED: u64 = 0x6000_0000_0000;
const DISTANCE: u64 = 1 << 24;
const MOST_LOCAL_BYTES: u64 = 1 << 16;
const MOST_CONSTANT_BYTES: u64 = 1 << 20;
/// As much as any GPU has.
const LDS_BYTES: u64 = 160 << 10;

/// None for a flat pointer.
pub(in crate::refine) fn space_of(space: AddressSpace) -> Option<Space> {
    match space {
        AddressSpace::Flat => None,
        AddressSpace::Shared => Some(Space::Shared),
        AddressSpace::Private => Some(Space::Scratch),
        _ => Some(Space::Global),
    }
}

#[derive(Clone)]
pub(in crate::refine) struct Objects<'a> {
    ir: &'a Ir<'a>,
    /// By its symbol, each variable that the function can reach, and its addresses.
    variables: BTreeMap<u32, (&'a Variable, Range<u64>)>,
    locals: Vec<Range<u64>>,
    stack_pointer: Expr,
    runtime: Range<u64>,
}

fn is_within(address: Expr, bytes: u64, range: &Range<u64>) -> Expr {
    let room = (range.end - range.start).checked_sub(bytes);
    room.map_or(false.into(), |it| {
        address.minus(address.like(range.start.into())).below(address.like(u128::from(it) + 1))
    })
}

impl<'a> Objects<'a> {
    /// The part of scratch memory that `alloca`s get. No stack reaches it.
    pub(super) const LOCALS: Range<u64> = 1 << 30..1 << 31;

    pub(in crate::refine) fn new(ir: &'a Ir<'a>, stack_pointer: Expr, runtime: Range<u64>) -> Objects<'a> {
        let module = ir.program.module();
        let reached =
            ir.program.reachable(ir.symbol).into_iter().filter_map(|it| Some((it, module.variable(it)?)));
        let placed = reached.zip(1..).map(|((symbol, variable), number): ((u32, &Variable), u64)| {
            let named = ir.variables.iter().find(|it| it.0 == symbol).map(|it| it.1);
            let start = match (variable.space, variable.bytes) {
                (AddressSpace::Shared, 0) => {
                    let start = ir.shared.start.next_multiple_of(variable.align);
                    return (symbol, (variable, start..LDS_BYTES.max(start)));
                }
                (AddressSpace::Shared, _) => number << 20,
                _ => named.unwrap_or(UNNAMED + number * DISTANCE),
            };
            // One that another module defines may be longer than its type says.
            let is_open = matches!(variable.initial, Initial::External) && variable.bytes == 0;
            (symbol, (variable, start..start + if is_open { MOST_CONSTANT_BYTES } else { variable.bytes }))
        });
        Objects { ir, variables: placed.collect(), locals: Vec::new(), stack_pointer, runtime }
    }

    /// The bytes of the variables that never change, each with its address.
    pub(in crate::refine) fn constants(&self) -> Vec<(u64, Vec<u8>)> {
        let bytes_of = |(variable, place): &(&Variable, Range<u64>)| {
            let Initial::Values(values) = &variable.initial else { return None };
            let is_known = variable.is_constant
                && variable.space != AddressSpace::Shared
                && variable.bytes <= MOST_CONSTANT_BYTES;
            let mut bytes = vec![0; is_known.then_some(variable.bytes)? as usize];
            for &(offset, leaf, value) in values {
                let bits = if matches!(value, Scalar::Address { .. }) {
                    None
                } else {
                    Some(value.exact().unwrap_or(0))
                }?;
                bytes
                    .iter_mut()
                    .skip(offset as usize)
                    .zip(bits.to_le_bytes())
                    .take(leaf.bytes() as usize)
                    .for_each(|it| *it.0 = it.1);
            }
            Some((place.start, bytes))
        };
        self.variables.values().filter_map(bytes_of).collect()
    }

    fn in_lds(&self) -> impl Iterator<Item = (u32, &'a Variable, u64)> {
        let all = self.variables.iter().map(|(&symbol, (variable, place))| (symbol, *variable, place.start));
        all.filter(|it| it.1.space == AddressSpace::Shared && it.1.bytes > 0)
    }

    pub(in crate::refine) fn has_unplaced_lds(&self) -> bool {
        self.in_lds().any(|it| it.2 >= LDS_BYTES)
    }

    /// Moves each variable in LDS to where most of its accesses meet one of the machine code's.
    pub(in crate::refine) fn place_lds(&mut self, own: &Memory, machine: &Memory) {
        let mut votes = FxHashMap::<(u32, u64), usize>::default();
        let theirs = Vec::from_iter(machine.accesses.iter().filter(|it| it.place.space == Space::Shared));
        for (symbol, variable, start) in self.in_lds() {
            for ours in
                own.accesses.iter().filter(|it| it.promises.origin.object == Some(Object::Variable(symbol)))
            {
                let alike = theirs.iter().filter(|it| {
                    it.kind == ours.kind && it.place.epoch.given(ours.guard) == ours.place.epoch
                });
                let places = alike.filter_map(|it| {
                    Some((start.checked_add_signed(ours.place.distance_to(it.place)?)?, it))
                });
                for (place, theirs) in places
                    .filter(|it| it.0 % variable.align == 0 && it.0 + variable.bytes <= self.ir.shared.start)
                {
                    *votes.entry((symbol, place)).or_default() +=
                        if theirs.value.bits == ours.value.bits { 4 } else { 1 };
                }
            }
            if self.ir.kind.is_called() || variable.bytes <= self.ir.shared.start {
                votes.entry((symbol, 0)).or_default();
            }
        }
        let mut votes = Vec::from_iter(votes);
        votes.sort_by_key(|&(choice, count)| (Reverse(count), choice));
        for ((symbol, start), _) in votes {
            let (variable, place) = self.variables[&symbol].clone();
            let is_apart =
                |it: (u32, &Variable, u64)| it.2 + it.1.bytes <= start || start + variable.bytes <= it.2;
            if place.start >= LDS_BYTES && self.in_lds().all(is_apart) {
                self.variables.insert(symbol, (variable, start..start + variable.bytes));
            }
        }
    }

    pub(super) fn pointer_to(&self, symbol: u32, offset: i64, ty: Leaf) -> Result<Value, String> {
        let (variable, place) = self.variables.get(&symbol).ok_or("the address of a function")?;
        let address = Expr::constant(variable.space.width(), place.start.wrapping_add_signed(offset).into());
        let moved = match ty {
            Leaf::Pointer(to) if to != variable.space => {
                cast::address_in(variable.space, to, address).map(|it| it.0)
            }
            _ => Some(address.resized(ty.width())),
        };
        let origin = Origin {
            object: Some(Object::Variable(symbol)),
            space: space_of(variable.space).or(Some(Space::Global)),
        };
        Ok(Value { origin, ..moved.ok_or("this cast of a variable's address")?.into() })
    }

    pub(super) fn allocate(&mut self, bytes: u64, align: u64) -> Result<Value, String> {
        let start = self
            .locals
            .last()
            .map_or(Objects::LOCALS.start, |it| it.end + MOST_LOCAL_BYTES)
            .next_multiple_of(align.max(256));
        (bytes <= MOST_LOCAL_BYTES && start + bytes < Objects::LOCALS.end)
            .then_some(())
            .ok_or("so large a private variable")?;
        self.locals.push(start..start + bytes);
        let origin =
            Origin { object: Some(Object::Local(self.locals.len() - 1)), space: Some(Space::Scratch) };
        Ok(Value { origin, ..Expr::constant(32, start.into()).into() })
    }

    /// Whether so many bytes at an address belong to the program. With none, the address may be just past them.
    pub(super) fn has(
        &self,
        space: Space,
        address: Expr,
        (bytes, writes): (u64, bool),
        origin: Origin,
    ) -> Expr {
        let within = |range: &Range<u64>| is_within(address, bytes, range);
        let variable = |(variable, place): &(&Variable, Range<u64>)| {
            let is_there = space_of(variable.space).unwrap_or(Space::Global) == space
                && !(writes && variable.is_constant);
            if is_there { within(place) } else { false.into() }
        };
        let others = match (origin.object, space) {
            (Some(Object::Variable(symbol)), _) => return variable(&self.variables[&symbol]),
            (Some(Object::Local(number)), Space::Scratch) => return within(&self.locals[number]),
            (_, Space::Global) => within(&GLOBAL_MEMORY) | within(&self.runtime) & (!writes).into(),
            (_, Space::Shared) if self.ir.kind.is_called() => within(&(0..LDS_BYTES)),
            (_, Space::Shared) => {
                within(&(self.ir.shared.start..self.ir.shared.end.max(self.ir.shared.start)))
            }
            (_, Space::Scratch) => {
                let (stack, past) = (self.stack_pointer, address.minus(self.stack_pointer));
                let is_callers = address.below(stack) & !stack.minus(address).below(stack.like(bytes.into()));
                let copies = self.ir.layout.copies.iter().map(|it| is_within(past, bytes, &it.1));
                // No argument leads to a variable that the function has yet to make.
                let locals = self.locals.iter().filter(|_| origin.object.is_none()).map(within);
                Expr::one_of(copies.chain(locals).chain([is_callers]))
            }
        };
        // Nor to LDS that only its kernel names.
        let is_reached = space == Space::Global || origin.object.is_none();
        others | Expr::one_of(self.variables.values().filter(|_| is_reached).map(variable))
    }
}
