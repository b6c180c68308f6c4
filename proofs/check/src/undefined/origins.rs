//! Follows each half of each register through the copies of a block, back to where it comes from.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};
use wavecheck_amd::banks::File;
use wavecheck_amd::machine::{Body, Flags, HALF, Inst, Operand, Register, Role, predecessors};

/// What a half is a part of.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Whole {
    Virtual(u32),
    File(File),
}

/// A half of a register, by its index there.
pub(super) type Half = (Whole, u16);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Origin {
    Undefined,
    /// It is what this half was when the block was entered.
    Entry(Half),
    /// The instruction with this index computes it.
    Made(usize),
}

type Operands = SmallVec<[Origin; 2]>;

pub(super) struct Origins {
    /// By the index of the operand. It is empty for all but reads of general registers.
    pub(super) sources: Vec<Operands>,
    /// For each block, what it leaves in the halves that it writes.
    exits: Vec<FxHashMap<Half, Origin>>,
    pub(super) predecessors: Vec<SmallVec<[usize; 2]>>,
}

fn halves(body: &Body, operand: &Operand) -> impl Iterator<Item = Half> + use<> {
    let whole = match operand.register().map(|it| it.register) {
        Some(Register::Virtual { number, .. }) => Some(Whole::Virtual(number)),
        _ => operand.tuple().map(|it| Whole::File(it.file)),
    };
    let named = whole.zip(body.bytes(operand)).into_iter();
    named.flat_map(|(whole, bytes)| (bytes.offset / HALF..bytes.end() / HALF).map(move |half| (whole, half)))
}

impl Origins {
    pub(super) fn of(body: &Body) -> Origins {
        let mut origins = Origins {
            sources: vec![smallvec![]; body.operands.len()],
            exits: Vec::new(),
            predecessors: predecessors(body.blocks.iter().map(|block| &block.successors[..])),
        };
        for block in &body.blocks {
            let mut state = FxHashMap::default();
            for at in block.insts.clone() {
                let inst = &body.insts[at];
                if !inst.role().is_inert() {
                    origins.read(body, inst, &state);
                    origins.write(body, at, &mut state);
                }
            }
            origins.exits.push(state);
        }
        origins
    }

    pub(super) fn at_exit(&self, block: usize, half: Half) -> Origin {
        self.exits[block].get(&half).copied().unwrap_or(Origin::Entry(half))
    }

    /// Follows an origin in `block` back over all paths, to the instructions and the arguments that it may be.
    pub(super) fn roots(&self, block: usize, origin: Origin) -> Vec<Origin> {
        let (mut roots, mut pending, mut seen) = (Vec::new(), vec![(block, origin)], FxHashSet::default());
        while let Some((block, origin)) = pending.pop() {
            match origin {
                Origin::Made(_) => roots.push(origin),
                Origin::Entry((Whole::File(_), _)) if block == 0 => roots.push(origin),
                Origin::Entry(half) if seen.insert((block, half)) => {
                    pending.extend(self.predecessors[block].iter().map(|&it| (it, self.at_exit(it, half))));
                }
                Origin::Entry(_) | Origin::Undefined => {}
            }
        }
        roots
    }

    fn read(&mut self, body: &Body, inst: &Inst, state: &FxHashMap<Half, Origin>) {
        for (index, source) in body.operand_indices(inst).zip(body.operands(inst)) {
            let origin = |half| match source.has(Flags::UNDEF) {
                true => Origin::Undefined,
                false => state.get(&half).copied().unwrap_or(Origin::Entry(half)),
            };
            if !source.has(Flags::DEF) {
                self.sources[index] = halves(body, source).map(origin).collect();
            }
        }
    }

    fn write(&self, body: &Body, at: usize, state: &mut FxHashMap<Half, Origin>) {
        let inst = &body.insts[at];
        let results = body.operands(inst).iter().enumerate().filter(|(_, it)| it.has(Flags::DEF));
        for (_, result) in results.clone().filter(|(_, it)| it.has(Flags::UNDEF)) {
            let whole = result.without_subregister().into_iter();
            state.extend(whole.flat_map(|whole| halves(body, &whole)).map(|half| (half, Origin::Undefined)));
        }
        let copied = copy_source(body, inst).map(|index| &self.sources[index]);
        for (position, result) in results {
            let origin = |half: usize| match (position, inst.role()) {
                (0, Role::Undefine) => Origin::Undefined,
                (0, Role::Copy) => copied.and_then(|it| it.get(half).copied()).unwrap_or(Origin::Made(at)),
                _ => Origin::Made(at),
            };
            state.extend(halves(body, result).enumerate().map(|(index, half)| (half, origin(index))));
        }
    }
}

/// The index of the source of a copy to a general register, which is no use of it but only a new name.
pub(super) fn copy_source(body: &Body, inst: &Inst) -> Option<usize> {
    let [to, _, ..] = body.operands(inst) else { return None };
    (inst.role() == Role::Copy && body.bytes(to).is_some()).then_some(body.operand_indices(inst).start + 1)
}
