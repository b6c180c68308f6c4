//! A function as the proof runs it.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use wavecheck_amd::function::Logic;
use wavecheck_amd::machine::{Body, Extent, Family};

use super::units::{Span, Unit, Units};
use super::verdict::{Fault, FaultKind};

/// Two functions, whose units and names are numbered alike.
pub(super) struct Pair<'f> {
    /// By [`crate::Side`].
    pub(super) sides: [Code<'f>; 2],
    pub(super) units: Units,
    /// As wide as the wave.
    pub(super) exec: Span,
    pub(super) has_virtual_registers: bool,
    /// Whether an `SI_IF_BREAK` is in another block afterwards. It reads exec, though LLVM moves it as if it did not.
    pub(super) moves_a_break: bool,
    /// The callee-saved registers that either names.
    pub(super) owed: Vec<Unit>,
}

pub(super) struct Code<'f> {
    pub(super) body: &'f Body<'f>,
    /// The first is the entry. A block of the body is cut after each conditional branch.
    pub(super) blocks: Vec<Block>,
    /// By the index of each call mask, the registers that it does not preserve.
    pub(super) clobbered: Vec<Vec<Unit>>,
}

#[derive(Default)]
pub(super) struct Block {
    /// What both functions know it by, if it starts a block of the body.
    pub(super) number: Option<u32>,
    /// The position in the body of the block that it is a part of.
    pub(super) position: usize,
    pub(super) phis: Vec<Phi>,
    pub(super) steps: Vec<Step>,
    pub(super) exit: Exit,
}

pub(super) struct Phi {
    pub(super) result: Span,
    /// By the position of each predecessor in the body.
    pub(super) sources: SmallVec<[(usize, Source); 2]>,
}

#[derive(Clone, Copy, Default)]
pub(super) enum Exit {
    Jump(usize),
    /// It goes the first way if `tested` is zero.
    Branch {
        tested: Span,
        is_undefined: bool,
        ways: [usize; 2],
        inst: usize,
    },
    /// To the caller, or on to a tail call.
    Return {
        inst: usize,
    },
    #[default]
    End,
}

pub(super) struct Step {
    /// Its instruction in the body.
    pub(super) inst: usize,
    pub(super) action: Action,
    pub(super) results: SmallVec<[Span; 2]>,
    pub(super) sources: SmallVec<[Source; 4]>,
    /// If it is a load or a store.
    pub(super) address: Option<Box<(Family, Option<Extent>)>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    Units(Span),
    /// With its size in bytes.
    Undefined(u16),
    Constant(i64),
    Symbol(Name),
}

/// An operation, a symbol or any other text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Name(pub(super) u32);

impl Name {
    /// The operations that the proof itself makes or looks into. The decoder numbers the rest from [`Name::FIRST_FREE`].
    pub(super) const SELECT: Name = Name(0);
    pub(super) const NOT_EQUAL: [Name; 2] = [Name(1), Name(2)];
    pub(super) const IS_NOT_ZERO: Name = Name(3);
    pub(super) const WHOLE_QUADS: Name = Name(4);
    pub(super) const MEMORY: Name = Name(5);
    pub(super) const EXEC: Name = Name(6);
    pub(super) const FIRST_FREE: u32 = 7;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    /// Each source goes to its result, all at once.
    Move {
        in_all_lanes: bool,
    },
    Undefine,
    /// A second result is `scc`.
    Bitwise(Logic),
    /// The same.
    WholeQuads,
    Operate(Operation),
    /// The call with this mask has returned.
    Clobber(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Operation {
    pub(super) name: Name,
    pub(super) effect: Effect,
    /// Whether exec is one of its inputs, and not just the lanes that it writes.
    pub(super) depends_on_exec: bool,
    pub(super) writes_all_lanes: bool,
    /// Whether its scalar results have a bit for each lane, which is 0 in inactive lanes.
    pub(super) gives_lane_mask: bool,
    /// Whether each lane takes just its own bit of a scalar source.
    pub(super) takes_lane_mask: bool,
    /// Whether it may be expanded to other operations.
    pub(super) is_compound: bool,
    /// Whether it is a multiply-add, whose first four sources are two factors with their modifiers.
    pub(super) commutes: bool,
    /// Whether it loads from an address that is not known to be valid.
    pub(super) may_fault: bool,
    /// Whether it fetches a register from where it was saved.
    pub(super) is_reload: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Effect {
    None,
    Load,
    /// Also an atomic, and a volatile load.
    Store,
    /// It must run, but in no order with memory.
    Event,
    Barrier,
}

impl Exit {
    pub(super) fn successors(&self) -> &[usize] {
        match self {
            Exit::Jump(next) => std::slice::from_ref(next),
            Exit::Branch { ways, .. } => ways,
            Exit::Return { .. } | Exit::End => &[],
        }
    }
}

impl Source {
    pub(super) fn span(self) -> Option<Span> {
        if let Source::Units(span) = self { Some(span) } else { None }
    }
}

impl Code<'_> {
    fn operations(&self) -> impl Iterator<Item = (Operation, usize)> {
        self.blocks.iter().flat_map(|it| &it.steps).filter_map(|step| match step.action {
            Action::Operate(operation) => Some((operation, step.inst)),
            _ => None,
        })
    }
}

impl Pair<'_> {
    /// An instruction of the second function whose operation the first does not have.
    pub(super) fn new_operation(&self) -> Option<usize> {
        let known = FxHashSet::from_iter(self.sides[0].operations().map(|(it, _)| it.name));
        self.sides[1].operations().find(|(it, _)| !known.contains(&it.name)).map(|(_, inst)| inst)
    }

    /// The one branch that goes the other way, in two functions whose blocks are otherwise joined alike.
    pub(super) fn inverted_branch(&self) -> Option<Fault> {
        let [ours, theirs] = self.sides.each_ref().map(|it| it.blocks.iter().map(|it| it.exit));
        let is_alike = ours.len() == theirs.len();
        let mut differing = ours.zip(theirs).filter(|(a, b)| a.successors() != b.successors());
        match (differing.next()?, differing.next()) {
            (
                (Exit::Branch { ways: [a, b], inst: before, .. }, Exit::Branch { ways, inst: after, .. }),
                None,
            ) if is_alike && ways == [b, a] => Some(Fault {
                kind: FaultKind::WrongBranch,
                before: Some(before),
                after: Some(after),
                culprit: None,
            }),
            _ => None,
        }
    }

    /// Whether the first function has compound pseudo-instructions, and the second has none.
    pub(super) fn expands_compounds(&self) -> bool {
        self.sides.each_ref().map(|code| code.operations().any(|(it, _)| it.is_compound)) == [true, false]
    }
}
