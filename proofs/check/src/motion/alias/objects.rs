//! The objects that a pointer may be based on.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use wavecheck_ir::cast::Cast;
use wavecheck_ir::{AddressSpace, Elementwise, Instruction, Leaf, Operand, Operation, Transfer};

use super::{Alias, Definition, Key, Pointers};

/// A pointer that is made from more values than this is not followed.
const MAX_VISITED: usize = 256;

pub(super) struct Objects(SmallVec<[(Key, Kind); 1]>);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    /// An `alloca`, or a `noalias` argument. Only a pointer that is based on it leads there, which may have been stored somewhere.
    Own {
        escapes: bool,
    },
    Global,
    /// Another argument. Those that the host gives cannot point to LDS or scratch.
    Argument {
        is_from_host: bool,
    },
    /// It is loaded, returned by a call or made from an integer.
    Found {
        is_from_host: bool,
    },
    Unknown,
}

fn is_pointer(operand: &&Operand) -> bool {
    matches!(operand.leaf, Leaf::Pointer(_))
}

/// The one pointer that an instruction's result is based on.
pub(super) fn base_of(inst: &Instruction) -> Option<&Operand> {
    let keeps_object = match &inst.operation {
        Operation::Offset { .. } | Operation::Bitcast | Operation::MakeBufferResource => true,
        Operation::Elementwise(it) => matches!(it, Elementwise::Copy | Elementwise::Cast(Cast::AddressSpace)),
        _ => false,
    };
    inst.operands
        .first()
        .filter(|it| keeps_object && it.count == 1 && inst.ty.leaf_count() == 1)
        .filter(is_pointer)
}

/// The pointers through which an instruction may access memory.
pub(super) fn accessed_by(inst: &Instruction) -> impl Iterator<Item = &Operand> {
    let count = match inst.operation {
        Operation::Access { .. } => 1,
        Operation::Buffer(..) | Operation::CopyMemory { .. } | Operation::SetMemory | Operation::Lifetime => {
            usize::MAX
        }
        Operation::Instruction(_) | Operation::Unsupported(_) => usize::MAX,
        _ => 0,
    };
    inst.operands.iter().take(count).filter(is_pointer)
}

impl Pointers<'_> {
    pub(super) fn objects(&self, pointer: Key) -> Objects {
        Objects(self.roots(pointer).into_iter().map(|it| (it, self.kind(it))).collect())
    }

    fn roots(&self, pointer: Key) -> SmallVec<[Key; 1]> {
        let (mut roots, mut pending, mut seen) = (SmallVec::new(), vec![pointer], FxHashSet::default());
        while let Some(key) = pending.pop() {
            let slot = match key {
                Key::Slot(slot) if seen.len() < MAX_VISITED => slot,
                Key::Invalid => continue,
                _ => {
                    roots.push(if let Key::Global(symbol, _) = key { self.start_of(symbol) } else { key });
                    continue;
                }
            };
            let key_of = |it: &Operand| Key::of(&it.source);
            match self.definitions[slot] {
                _ if !seen.insert(slot) => {}
                Some(Definition::Phi(phi)) => pending.extend(phi.incoming.iter().map(|it| key_of(&it.1))),
                Some(Definition::Instruction(inst))
                    if inst.operation == Operation::Elementwise(Elementwise::Select) =>
                {
                    pending.extend(inst.operands[1..].iter().map(key_of));
                }
                Some(Definition::Instruction(inst)) if let Some(base) = base_of(inst) => {
                    pending.push(key_of(base))
                }
                _ => roots.push(key),
            }
        }
        roots
    }

    fn kind(&self, root: Key) -> Kind {
        let slot = match root {
            Key::Slot(slot) => slot,
            Key::Global(..) => return Kind::Global,
            Key::Absolute(_) | Key::Invalid => return Kind::Unknown,
        };
        match self.definitions[slot] {
            Some(Definition::Parameter(index)) => {
                let attributes = &self.ir.function.parameters[index].attributes;
                match attributes.is_noalias || attributes.by_value.is_some() {
                    true => Kind::Own { escapes: self.escapes(slot) },
                    false => Kind::Argument { is_from_host: self.ir.function.convention == "amdgpu_kernel" },
                }
            }
            Some(Definition::Instruction(inst)) => match inst.operation {
                Operation::Allocate { .. } => Kind::Own { escapes: self.escapes(slot) },
                Operation::Call { .. } => Kind::Unknown,
                Operation::Access { transfer: Transfer::Load, .. } => {
                    let is_from_host = matches!(
                        inst.operands[0].leaf,
                        Leaf::Pointer(AddressSpace::Constant | AddressSpace::Constant32)
                    );
                    Kind::Found { is_from_host }
                }
                Operation::Elementwise(Elementwise::Cast(Cast::Resize(_)))
                | Operation::ExtractElement
                | Operation::ExtractValue(_) => Kind::Found { is_from_host: false },
                _ => Kind::Unknown,
            },
            _ => Kind::Unknown,
        }
    }

    /// Whether a pointer to the object is used for more than accesses and other pointers.
    fn escapes(&self, object: usize) -> bool {
        let all =
            || {
                let leaks = |inst: &&Instruction| {
                    base_of(inst).is_none()
                        && !matches!(
                            inst.operation,
                            Operation::Elementwise(Elementwise::Select | Elementwise::Compare(_))
                        )
                };
                let leaked =
                    self.ir.function.instructions().filter(leaks).flat_map(|inst| {
                        inst.operands.iter().filter(is_pointer).skip(accessed_by(inst).count())
                    });
                let roots = leaked.flat_map(|it| self.roots(Key::of(&it.source)));
                let mut slots = Vec::from_iter(
                    roots.filter_map(|it| if let Key::Slot(slot) = it { Some(slot) } else { None }),
                );
                slots.sort_unstable();
                slots
            };
        self.escaping.borrow_mut().get_or_insert_with(all).binary_search(&object).is_ok()
    }
}

impl Objects {
    /// For pointers whose distance is not known. `is_local` says of each whether it accesses LDS or scratch.
    pub(super) fn alias(&self, other: &Objects, is_local: [bool; 2]) -> Alias {
        let is_from_host =
            |kind| matches!(kind, Kind::Argument { is_from_host: true } | Kind::Found { is_from_host: true });
        let pair = |(&(first, ours), &(second, theirs)): (&(Key, Kind), &(Key, Kind))| match [ours, theirs] {
            _ if first == second => Alias::Unknown,
            _ if is_local == [true, false] && is_from_host(theirs)
                || is_local == [false, true] && is_from_host(ours) =>
            {
                Alias::No
            }
            [Kind::Unknown, _] | [_, Kind::Unknown] => Alias::Unknown,
            [Kind::Own { escapes: true }, Kind::Found { is_from_host: false }]
            | [Kind::Found { is_from_host: false }, Kind::Own { escapes: true }] => Alias::Unknown,
            [Kind::Own { .. }, _] | [_, Kind::Own { .. }] | [Kind::Global, Kind::Global] => Alias::No,
            _ => Alias::May,
        };
        match self.0.is_empty() || other.0.is_empty() {
            true => Alias::No,
            false => Alias::common(
                self.0.iter().flat_map(|ours| other.0.iter().map(move |it| (ours, it))).map(pair),
            ),
        }
    }
}
