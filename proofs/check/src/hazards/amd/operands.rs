//! The registers of each instruction. Every analysis needs them, so they are worked out once.

use std::ops::Range;

use wavecheck_amd::function::Logic;
use wavecheck_amd::isa::{Port, Role, Special, code};
use wavecheck_amd::op::{Kind, Setting, Unit};
use wavecheck_amd::target::Feature;
use wavecheck_amd::timing::{Halves, Touch, touches};

use super::Function;
use super::code::Line;
use crate::hazards::graph::Graph;

/// A bit for each four registers, by their operand codes. Most pairs of instructions share none.
#[derive(Clone, Copy, Default)]
pub(super) struct Quads([u64; 3]);

impl Quads {
    #[inline]
    pub(super) fn insert(&mut self, halves: Halves) {
        for quad in usize::from(halves.start / 8)..usize::from(halves.end.div_ceil(8)) {
            self.0[quad / 64 % 3] |= 1 << (quad % 64);
        }
    }

    #[inline]
    pub(super) fn meet(&self, other: &Quads) -> bool {
        self.0.iter().zip(&other.0).fold(0, |all, (ours, theirs)| all | ours & theirs) != 0
    }
}

/// Where one instruction's touches are in [`Operands`].
#[derive(Clone, Default)]
pub(super) struct Touched {
    named: Range<u32>,
    reached: Range<u32>,
    /// All that it can reach, and what of that it can write.
    pub(super) all: Quads,
    pub(super) written: Quads,
}

#[derive(Default)]
pub(super) struct Operands {
    touches: Vec<Touch>,
    /// In one file the VGPRs go on over the AGPRs. Whether some instruction names one there.
    pub(super) has_aliases: bool,
    /// All that any instruction can reach.
    pub(super) used: Quads,
}

impl Operands {
    /// Also tells each line where its own are.
    pub(super) fn new(function: &Function, lines: &mut [Line], graph: &Graph) -> Operands {
        let mut all = Vec::with_capacity(4 * lines.len());
        for line in lines.iter_mut() {
            let start = all.len() as u32;
            all.extend_from_slice(&touches(&line.inst, line.facts, function.wave));
            line.touched.named = start..all.len() as u32;
        }
        let has_aliases = rename_aliases(function, &mut all).is_some();
        let mut operands = Operands { touches: all, has_aliases, used: Quads::default() };
        for at in 0..lines.len() {
            let before = || &lines[graph.blocks[graph.block_of(at)].insts.start..at];
            let most =
                (lines[at].indexed != 0).then(|| operands.greatest_index(&lines[at], before())).flatten();
            operands.add_reach(&mut lines[at], most);
        }
        operands
    }

    /// If what comes `before` an indexed instruction in its block makes the index a constant, or masks it.
    fn greatest_index(&self, indexed: &Line, before: &[Line]) -> Option<u32> {
        const LONGEST_LOOK: usize = 64;
        (indexed.op().kind != Kind::OtherIndexed).then_some(())?;
        let (m0, mut register) = (Halves::of(Special::M0, 1), Halves::of(Special::M0, 1));
        for line in before.iter().rev().take(LONGEST_LOOK) {
            let results = self.named(line).iter().filter(|it| it.role != Role::Read);
            let result = results
                .map(|it| it.halves)
                .chain(line.facts.writes.m0.then_some(m0))
                .find(|it| it.shared_with(register).is_some());
            if line.indexed != 0 && line.op().unit == Unit::Scalar || result.is_some_and(|it| it != register)
            {
                return None;
            } else if result.is_none() {
                continue;
            } else if let Some(most) = line.scalar_constant(Logic::And).or(line.scalar_constant(Logic::Move))
            {
                return Some(most);
            }
            let is_copy = matches!(line.op().kind, Kind::Setting(Setting::Indexing { index: true, .. }))
                || matches!(line.op().kind, Kind::Scalar(function) if function.logic() == Some(Logic::Move));
            register = self.named(line).iter().find(|it| is_copy && it.port == Port::Src0)?.halves;
        }
        None
    }

    fn add_reach(&mut self, line: &mut Line, greatest_index: Option<u32>) {
        line.touched.reached = line.touched.named.clone();
        if line.indexed != 0 {
            let (start, named) = (self.touches.len() as u32, self.named(line).to_vec());
            self.touches.extend(named.into_iter().map(|touch| widened(line, touch, greatest_index)));
            line.touched.reached = start..self.touches.len() as u32;
        }
        for touch in self.reached(line) {
            line.touched.all.insert(touch.halves);
            if touch.role != Role::Read {
                line.touched.written.insert(touch.halves);
            }
        }
        self.used.0.iter_mut().zip(line.touched.all.0).for_each(|(used, more)| *used |= more);
    }

    #[inline]
    pub(super) fn named(&self, line: &Line) -> &[Touch] {
        &self.touches[line.touched.named.start as usize..line.touched.named.end as usize]
    }

    /// As [`Operands::named`], but an indexed operand goes on as far as its index can.
    #[inline]
    pub(super) fn reached(&self, line: &Line) -> &[Touch] {
        &self.touches[line.touched.reached.start as usize..line.touched.reached.end as usize]
    }
}

/// If some VGPR that is named lies over the AGPRs, gives each AGPR the number that it has as a VGPR.
fn rename_aliases(function: &Function, touches: &mut [Touch]) -> Option<()> {
    let descriptor = function.descriptor.filter(|_| function.target.has(Feature::UnifiedVgprs))?;
    let [vgprs, agprs] = descriptor.vector_files(function.target);
    let aliases = code::VGPRS.start + vgprs.end as u32..code::VGPRS.end;
    let is_alias = |it: &Touch| aliases.contains(&(it.halves.codes().end - 1));
    (!agprs.is_empty() && touches.iter().any(is_alias)).then_some(())?;
    let distance = 2 * (code::AGPRS.start - aliases.start) as u16;
    for touch in touches.iter_mut().filter(|it| it.halves.codes().start >= code::AGPRS.start) {
        touch.halves = Halves { start: touch.halves.start - distance, end: touch.halves.end - distance };
    }
    Some(())
}

fn widened(line: &Line, touch: Touch, greatest_index: Option<u32>) -> Touch {
    let bit = match (touch.role, touch.port) {
        (Role::Read, Port::Src1) => 2,
        (Role::Read, Port::Src2) => 4,
        (Role::Read, _) => 1,
        _ => 8,
    };
    let is_indexed = line.indexed & bit != 0 && touch.halves.is_vector() == (line.op().unit == Unit::Vector);
    let most = if is_indexed { greatest_index.map_or(u32::MAX, |it| it.saturating_mul(2)) } else { 0 };
    let end = most.saturating_add(touch.halves.end.into()).min(touch.halves.and_above().end.into()) as u16;
    Touch { halves: Halves { end: end.max(touch.halves.end), ..touch.halves }, ..touch }
}
