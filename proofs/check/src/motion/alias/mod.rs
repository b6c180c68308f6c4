//! Whether two accesses may touch the same bytes, by what the IR says of their pointers.
//!
//! LLVM's alias analysis is not asked. This one is smaller, and so has a third answer for what it cannot tell.

mod linear;
mod objects;
mod tags;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use wavecheck_amd::machine::{AddressSpace, MemoryAccess, MemoryFlags, Pointer};
use wavecheck_ir::{Function, Instruction, Module, Operation, Phi, Source};

use self::linear::Linear;
use self::objects::Objects;
use self::tags::Tags;

/// A function as instruction selection got it.
#[derive(Clone, Copy)]
pub struct Ir<'m> {
    pub module: &'m Module,
    pub function: &'m Function,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Alias {
    No,
    Unknown,
    /// Some input makes them overlap, or nothing in the IR rules that out.
    May,
}

impl Alias {
    /// For pointers that may each be one of several: the answer that all pairs agree on.
    fn common(mut answers: impl Iterator<Item = Alias>) -> Alias {
        answers.next().filter(|&first| answers.all(|it| it == first)).unwrap_or(Alias::Unknown)
    }
}

#[derive(Clone, Copy)]
enum Definition<'m> {
    Parameter(usize),
    Phi(&'m Phi),
    Instruction(&'m Instruction),
}

/// What the IR says of the pointers of one function.
pub(super) struct Pointers<'m> {
    ir: Ir<'m>,
    /// By slot.
    definitions: Vec<Option<Definition<'m>>>,
    /// By the pointer, the instructions that may access memory through it.
    users: FxHashMap<Key, Vec<&'m Instruction>>,
    escaping: RefCell<Option<Vec<usize>>>,
    allocas: usize,
}

/// A pointer that is a value, or one into a global.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Key {
    Slot(usize),
    Global(u32, i64),
    Absolute(i64),
    /// To access memory through it is undefined behaviour.
    Invalid,
}

impl Key {
    fn of(source: &Source) -> Key {
        use wavecheck_ir::Scalar;
        match source {
            Source::Slot(slot) => Key::Slot(*slot),
            Source::Constant(leaves) => match leaves[..] {
                [Scalar::Address { object, offset }] => Key::Global(object, offset),
                [Scalar::Exact(bits)] => Key::Absolute(bits as i64),
                _ => Key::Invalid,
            },
        }
    }
}

/// What is known of where a memory operand points.
pub(super) struct Place {
    /// With its xors as they are, and expanded.
    addresses: [Linear; 2],
    objects: Objects,
    tags: Tags,
}

/// A memory operand, with its place if it names a pointer of the IR and that is at hand.
#[derive(Clone)]
pub(super) struct Located<'f> {
    pub(super) operand: &'f MemoryAccess<'f>,
    place: Option<Rc<Place>>,
    /// Whether it is in memory that the IR has no pointer to, such as a spill slot.
    is_hidden: bool,
}

impl<'m> Pointers<'m> {
    pub(super) fn new(ir: Ir<'m>) -> Pointers<'m> {
        let (function, mut users) = (ir.function, FxHashMap::<_, Vec<_>>::default());
        let mut definitions = vec![None; function.slots];
        for (index, parameter) in function.parameters.iter().enumerate() {
            definitions[parameter.slot] = Some(Definition::Parameter(index));
        }
        function
            .blocks
            .iter()
            .flat_map(|it| &it.phis)
            .for_each(|it| definitions[it.slot] = Some(Definition::Phi(it)));
        for inst in function.instructions() {
            definitions[inst.slot] = Some(Definition::Instruction(inst));
            for pointer in objects::accessed_by(inst) {
                users.entry(Key::of(&pointer.source)).or_default().push(inst);
            }
        }
        let allocas =
            function.instructions().filter(|it| matches!(it.operation, Operation::Allocate { .. })).count();
        Pointers { ir, definitions, users, escaping: RefCell::default(), allocas }
    }

    fn instruction(&self, slot: usize) -> Option<&'m Instruction> {
        if let Definition::Instruction(inst) = self.definitions[slot]? { Some(inst) } else { None }
    }

    /// All external arrays of no size in LDS start at one address, though LLVM takes them for other objects.
    fn start_of(&self, symbol: u32) -> Key {
        let is_dynamic =
            |it: &wavecheck_ir::Variable| it.space == wavecheck_ir::AddressSpace::Shared && it.bytes == 0;
        Key::Global(
            if self.ir.module.variable(symbol).is_some_and(is_dynamic) { u32::MAX } else { symbol },
            0,
        )
    }

    fn place(&self, operand: &MemoryAccess) -> Option<Place> {
        let source = match operand.pointer {
            Pointer::Value(name) => self.ir.function.pointers.get(&format!("%{name}")),
            Pointer::Constant(text) => self.ir.function.pointers.get(text),
            _ => None,
        };
        let key = Key::of(source?);
        Some(Place {
            addresses: [false, true].map(|it| self.linear(key, it)),
            objects: self.objects(key),
            tags: self.tags(key, operand),
        })
    }
}

impl<'f> Located<'f> {
    pub(super) fn new(operand: &'f MemoryAccess<'f>, pointers: Option<&Pointers>) -> Located<'f> {
        // The stack objects of `alloca` have the first numbers.
        let is_hidden = match operand.pointer {
            Pointer::Stack(number) => pointers.is_some_and(|it| number as usize >= it.allocas),
            pointer => matches!(pointer, Pointer::Special(_)),
        };
        Located { operand, place: pointers.and_then(|it| it.place(operand)).map(Rc::new), is_hidden }
    }

    pub(super) fn alias(&self, other: &Located) -> Alias {
        let (ours, theirs) = (self.operand, other.operand);
        let is_invalid = |it: &MemoryAccess| matches!(it.pointer, Pointer::Constant("undef" | "poison"));
        let never_changes = |it: &MemoryAccess| {
            it.flags.contains(MemoryFlags::INVARIANT)
                || it.may_be_constant() && ours.pointer != theirs.pointer
        };
        if !ours.may_alias(theirs) || [ours, theirs].into_iter().any(|it| is_invalid(it) || never_changes(it))
        {
            return Alias::No;
        }
        match (&self.place, &other.place, [ours.pointer, theirs.pointer]) {
            (Some(first), Some(second), _) => first.alias(second, [ours, theirs]),
            (.., [Pointer::Unknown, _] | [_, Pointer::Unknown]) => Alias::May,
            (.., [first, second]) if first == second => Alias::May,
            // A tail call puts its arguments where the function's own are.
            (
                ..,
                [Pointer::Argument(_) | Pointer::Special(_), Pointer::Argument(_) | Pointer::Special(_)],
            ) => Alias::Unknown,
            (.., [Pointer::Argument(_), Pointer::Stack(_)] | [Pointer::Stack(_), Pointer::Argument(_)]) => {
                Alias::No
            }
            _ if self.is_hidden || other.is_hidden => Alias::No,
            _ => Alias::Unknown,
        }
    }
}

impl Place {
    fn alias(&self, other: &Place, operands: [&MemoryAccess; 2]) -> Alias {
        let by_distance = |form: usize| self.addresses[form].alias(&other.addresses[form], operands);
        let by_address = match by_distance(0) {
            Some(Alias::Unknown) if by_distance(1) == Some(Alias::No) => Alias::No,
            Some(answer) => answer,
            None => {
                let is_local =
                    operands.map(|it| matches!(it.space, AddressSpace::Lds | AddressSpace::Scratch));
                self.objects.alias(&other.objects, is_local)
            }
        };
        if by_address == Alias::No { by_address } else { by_address.min(self.tags.alias(&other.tags)) }
    }
}
