//! Where the frame and its objects are, and whether they can be there. The stack grows upward.

use std::ops::Range;

use wavecheck_amd::machine::Alu;

use super::code::{Abi, Effect, ObjectKind, StackObject};
use super::evaluate::Machine;
use super::term::Term;
use super::verdict::{Fault, LayoutRule};

/// What the first function leaves to frame lowering. These are guesses from the prologue, which are then checked.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pointers {
    /// The stack pointer at entry.
    pub(super) incoming: Term,
    /// Where the offsets of objects count from, as the stack pointer would hold it.
    pub(super) base: Term,
    /// The stack pointer that the first function starts with.
    pub(super) top: Term,
}

#[derive(Debug)]
pub(super) struct Layout {
    pub(super) pointers: Pointers,
    /// The base as a lane's address.
    pub(super) lane_base: Term,
    /// The most bytes that realignment can leave below the base.
    padding: i64,
    /// Whether the objects of the local block are at other distances than they were.
    pub(super) has_block_moved: bool,
    addresses: Vec<Term>,
    /// The bytes from the base that each object with an address may be in, by their starts.
    taken: Vec<(Range<i64>, usize)>,
    /// The first instruction that uses the stack above `top`: a call, or a dynamic allocation.
    grows_at: Option<usize>,
}

impl Default for Layout {
    fn default() -> Layout {
        let pointers = Pointers { incoming: Term::UNKNOWN, base: Term::UNKNOWN, top: Term::UNKNOWN };
        Layout {
            pointers,
            lane_base: Term::UNKNOWN,
            padding: 0,
            has_block_moved: false,
            addresses: Vec::new(),
            taken: Vec::new(),
            grows_at: None,
        }
    }
}

impl Layout {
    pub(super) fn address(&self, object: usize) -> Term {
        self.addresses[object]
    }

    /// An object that may have some of `bytes`.
    pub(super) fn object_in(&self, bytes: &Range<i64>) -> Option<usize> {
        // Arguments may overlap each other, so the ends are in no order.
        let earlier = &self.taken[..self.taken.partition_point(|(taken, _)| taken.start < bytes.end)];
        earlier.iter().rfind(|(taken, _)| bytes.start < taken.end).map(|&(_, object)| object)
    }
}

impl Machine<'_, '_> {
    /// `pointers.base` is at a known distance above `pointers.incoming`.
    pub(super) fn lay_out(&mut self, pointers: Pointers) -> Result<(), Fault> {
        let (frame, abi) = (&self.lowering.frame, &self.lowering.abi);
        let terms = &mut self.storage.values.terms;
        let [incoming, lane_base] = [pointers.incoming, pointers.base]
            .map(|it| terms.with_constant(Alu::ShiftRight, it, abi.scale_log2()));
        let padding = terms.distance(pointers.base, pointers.incoming).expect("the base was chosen so");
        let [least, most] = [padding.start(), padding.end()].map(|it| it >> abi.scale_log2());
        self.layout = Layout {
            pointers,
            lane_base,
            padding: most,
            has_block_moved: self.has_local_block_moved(),
            grows_at: self.first_growth(),
            ..Layout::default()
        };
        for (index, object) in frame.objects.iter().enumerate() {
            let (from, offset, slack) = match object.kind {
                ObjectKind::Fixed { offset } => (incoming, offset, [most, least]),
                ObjectKind::Local { offset, .. } => (lane_base, offset, [0, 0]),
                ObjectKind::Unaddressed => (Term::UNKNOWN, 0, [0, 0]),
            };
            let address = self.storage.values.terms.with_constant(Alu::Add, from, offset.cast_unsigned());
            self.layout.addresses.push(address);
            let start = i64::from(offset);
            if object.kind != ObjectKind::Unaddressed && object.bytes > 0 {
                self.layout.taken.push((start - slack[0]..start + i64::from(object.bytes) - slack[1], index));
            }
        }
        self.layout.taken.sort_by_key(|(bytes, _)| bytes.start);
        self.check_overlaps()?;
        frame.objects.iter().enumerate().try_for_each(|(index, object)| self.check_object(index, object))?;
        self.layout.grows_at.map_or(Ok(()), |inst| self.check_top(inst))
    }

    fn first_growth(&self) -> Option<usize> {
        let stack_pointer = self.lowering.abi.stack_pointer;
        let insts = &self.lowering.after.insts;
        let call = insts.iter().position(|inst| matches!(inst.effect, Effect::Call(_)));
        let allocates = self.lowering.frame.has_dynamic_objects;
        call.or_else(|| insts.iter().position(|inst| allocates && inst.reads(stack_pointer)))
    }

    fn check_overlaps(&self) -> Result<(), Fault> {
        let is_fixed =
            |object: usize| matches!(self.lowering.frame.objects[object].kind, ObjectKind::Fixed { .. });
        // The local object and the fixed one that reach furthest so far, each with its end.
        let mut furthest: [Option<(i64, usize)>; 2] = [None; 2];
        for &(ref bytes, object) in &self.layout.taken {
            let others = &furthest[..if is_fixed(object) { 1 } else { 2 }];
            if let Some(&(_, other)) = others.iter().flatten().find(|(end, _)| bytes.start < *end) {
                let [object, other] = if is_fixed(object) { [other, object] } else { [object, other] };
                return Err(Fault::Misplaced { object, rule: LayoutRule::Overlaps(other) });
            }
            let own = &mut furthest[usize::from(is_fixed(object))];
            *own = (*own).max(Some((bytes.end, object)));
        }
        Ok(())
    }

    fn has_local_block_moved(&self) -> bool {
        let mut starts = self.lowering.frame.objects.iter().filter_map(|object| match object.kind {
            ObjectKind::Local { offset, local_offset: Some(local) } => {
                Some(i64::from(offset) - i64::from(local))
            }
            _ => None,
        });
        starts.next().is_some_and(|first| starts.any(|start| start != first))
    }

    fn check_object(&mut self, index: usize, object: &StackObject) -> Result<(), Fault> {
        let ObjectKind::Local { offset, .. } = object.kind else { return Ok(()) };
        let bytes = i64::from(offset)..i64::from(offset) + i64::from(object.bytes);
        let broken = |rule| Err(Fault::Misplaced { object: index, rule });
        if self.storage.values.terms.trailing_zeros(self.layout.address(index))
            < object.alignment.trailing_zeros()
        {
            return broken(LayoutRule::Misaligned);
        }
        if !self.is_in_frame(&bytes) {
            return broken(LayoutRule::OutsideFrame);
        }
        self.check_covered(bytes.end)
    }

    pub(super) fn is_in_frame(&self, bytes: &Range<i64>) -> bool {
        0 <= bytes.start && self.layout.padding + bytes.end <= self.lowering.frame.bytes.into()
    }

    /// Whether the frame up to `end` is safe from callees and dynamic allocations.
    pub(super) fn check_covered(&mut self, end: i64) -> Result<(), Fault> {
        let Some(inst) = self.layout.grows_at else { return Ok(()) };
        let Pointers { base, top, .. } = self.layout.pointers;
        let covered = self
            .storage
            .values
            .terms
            .distance(top, base)
            .map(|it| it.start() >> self.lowering.abi.scale_log2());
        match covered.unwrap_or(0) {
            covered if covered >= end => Ok(()),
            covered => {
                Err(Fault::UncoveredFrame { inst, stack_pointer: self.held(top), bytes: end - covered })
            }
        }
    }

    /// Whether a callee or a dynamic allocation can start at `top`. Scratch memory is sized by adding up the declared frames.
    fn check_top(&mut self, inst: usize) -> Result<(), Fault> {
        let (Pointers { incoming, top, .. }, scale) = (self.layout.pointers, self.lowering.abi.scale_log2());
        let terms = &mut self.storage.values.terms;
        let taken = terms.distance(top, incoming).map(|it| it.end() >> scale);
        let is_aligned = terms.trailing_zeros(top) >= Abi::STACK_ALIGNMENT.ilog2() + scale;
        if !is_aligned || taken.is_none_or(|bytes| bytes > self.lowering.frame.bytes.into()) {
            return Err(Fault::MisplacedTop { inst, stack_pointer: self.held(top) });
        }
        let ends = self.layout.taken.iter().map(|(bytes, _)| bytes.end);
        self.check_covered(ends.max().unwrap_or(0))
    }
}
