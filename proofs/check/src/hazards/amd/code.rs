//! A function's instructions, and the blocks that its branches cut them into.

use smallvec::{SmallVec, smallvec};
use wavecheck_amd::function::{Function as LaneFunction, Logic, VectorOp};
use wavecheck_amd::isa::{self, Inst, Operand, Port, Type};
use wavecheck_amd::op::{Class, Control, Kind, Op, Segment, Setting, Unit};
use wavecheck_amd::target::{Feature, Target};
use wavecheck_amd::timing::{Facts, Timing, Touch, Waits, counts_in_a_register, wait_states};
use wavecheck_core::lanes::WaveSize;

use super::Function;
use super::operands::{Operands, Touched};
use super::unfold::Addresses;
use crate::hazards::graph::{Block, Graph, Transfer};
use crate::hazards::rules::Selection;
use crate::hazards::{Findings, Place};

/// Where LLVM's convention has it.
pub(super) const RETURN_ADDRESS: Operand = Operand::Sgpr(30);

pub(super) struct Code<'a> {
    pub(super) function: &'a Function<'a>,
    pub(super) rules: &'a Selection,
    pub(super) timing: &'static Timing,
    pub(super) target: Target,
    pub(super) wave: WaveSize,
    pub(super) lines: Vec<Line>,
    /// Every branch may go either way here.
    pub(super) paths: Paths,
    /// The offsets past which the code cannot be followed, each with the reason.
    pub(super) unfollowed: Vec<(usize, String)>,
    pub(super) operands: Operands,
    /// A bit for each [`Unit`] and for each [`Class`] that some instruction has.
    units: u32,
    classes: u32,
}

pub(super) struct Line {
    pub(super) offset: usize,
    pub(super) inst: Inst,
    pub(super) facts: &'static Facts,
    /// Where it branches or jumps to, if that is known without following values.
    pub(super) label: Option<u32>,
    /// Which of its three sources and its result get `m0` added to their numbers, on some path: a bit for each.
    pub(super) indexed: u8,
    pub(super) touched: Touched,
    /// How many wait states it is.
    pub(super) states: u8,
    /// What stands in for its own counts, while `slack` tries weaker ones.
    pub(super) weakened: Option<Box<Waits>>,
}

/// A graph of the code. A block may occur in it several times.
pub(super) struct Paths {
    pub(super) graph: Graph,
    /// How each block ends.
    pub(super) leaves: Vec<Leaves>,
    pub(super) addresses: Addresses,
}

/// How a block hands over to code that is not in its graph.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Leaves {
    Not,
    /// A function that is called waits for everything first.
    ByCall,
    ToUnknown,
}

impl Line {
    #[inline]
    pub(super) fn op(&self) -> &Op {
        &self.inst.opcode.op
    }

    pub(super) fn control(&self) -> Option<Control> {
        self.op().control()
    }

    #[inline]
    pub(super) fn is(&self, class: Class) -> bool {
        self.op().class == Some(class)
    }

    /// Whether its address may lead to LDS or to global memory.
    pub(super) fn is_flat(&self) -> bool {
        self.op().memory().is_some_and(|it| it.segment == Segment::Flat)
    }

    /// Whether it only moves a VGPR onto itself, and so changes nothing that is yet to be read.
    pub(super) fn is_idle_move(&self) -> bool {
        matches!(self.op().kind, Kind::Vector(function) if function.logic() == Some(Logic::Move))
            && self.inst.size() == 4
            && self.indexed == 0
            && self.inst.named(Port::Vdst) == self.inst.named(Port::Src0)
    }

    /// The constant source of a scalar instruction that is this operation on one dword.
    pub(super) fn scalar_constant(&self, logic: Logic) -> Option<u32> {
        matches!(self.op().kind, Kind::Scalar(function) if function.logic() == Some(logic)).then_some(())?;
        let constant = |port| self.inst.named(port)?.bits(Type::B32, WaveSize::W64);
        [Port::Src0, Port::Src1].into_iter().find_map(constant).map(|it| it as u32)
    }

    pub(super) fn end(&self) -> u64 {
        (self.offset + self.inst.size()) as u64
    }
}

impl<'a> Code<'a> {
    pub(super) fn new(function: &'a Function<'a>, rules: &'a Selection) -> Code<'a> {
        let Function { target, wave, bytes, .. } = *function;
        let paths = Paths {
            graph: Graph { blocks: Vec::new() },
            leaves: Vec::new(),
            addresses: Addresses::default(),
        };
        let (timing, lines) = (Timing::of(target), Vec::with_capacity(bytes.len() / 6));
        let mut code = Code {
            function,
            rules,
            timing,
            target,
            wave,
            lines,
            paths,
            unfollowed: Vec::new(),
            operands: Operands::default(),
            units: 0,
            classes: 0,
        };
        let mut gaps = code.decode();
        let mut exits = Vec::new();
        let transfers: Vec<Transfer> =
            (0..code.lines.len()).filter_map(|at| Some((at, code.successors(at, &mut exits)?))).collect();
        gaps.dedup_by_key(|gap| gap.0);
        let reached = gaps.into_iter().find(|&(next, ..)| is_gap_reached(&code.lines[..next], &transfers));
        code.unfollowed.extend(reached.map(|(_, offset, error)| (offset, error.to_string())));

        code.paths.graph = Graph::new(code.lines.len(), &transfers);
        code.paths.leaves = vec![Leaves::Not; code.paths.graph.blocks.len()];
        exits.into_iter().for_each(|(at, leaves)| code.paths.leaves[code.paths.graph.block_of(at)] = leaves);
        code.mark_indexed();
        code.operands = Operands::new(function, &mut code.lines, &code.paths.graph);
        code
    }

    /// Returns the words that are no instruction, each with the number of the next line.
    fn decode(&mut self) -> Vec<(usize, usize, isa::DecodeError)> {
        let (mut offset, mut gaps) = (0, Vec::new());
        while offset < self.function.bytes.len() {
            match isa::decode(self.target, self.wave, &self.function.bytes[offset..]) {
                Ok(inst) => {
                    if counts_in_a_register(&inst) {
                        self.unfollowed.push((offset, "a wait takes its count from a register".to_owned()));
                    }
                    let op = &inst.opcode.op;
                    self.units |= 1 << op.unit as u32;
                    self.classes |= op.class.map_or(0, |class| 1 << class as u32);
                    let (facts, states) = (self.timing.facts(inst.opcode), wait_states(&inst) as u8);
                    self.lines.push(Line {
                        offset,
                        inst,
                        facts,
                        label: None,
                        indexed: 0,
                        states,
                        weakened: None,
                        touched: Touched::default(),
                    });
                    offset += inst.size();
                }
                Err(error) => {
                    gaps.push((self.lines.len(), offset, error));
                    offset += 4;
                }
            }
        }
        gaps
    }

    /// None if the next instruction follows, and no other. One that leaves the code is added to `exits`.
    fn successors(&mut self, at: usize, exits: &mut Vec<(usize, Leaves)>) -> Option<SmallVec<[usize; 2]>> {
        let (line, next) = (&self.lines[at], (at + 1 < self.lines.len()).then_some(at + 1));
        let control = line.control()?;
        let label = line.inst.opcode.position(Port::Simm);
        let label = label.map(|n| isa::branch_target(line.end(), line.inst.values[n] as i32 as u64));
        let (to, goes_on) = match control {
            Control::SwapPc | Control::Call => {
                let callee = if control == Control::Call { label } else { far_target(&self.lines[..=at]) };
                self.lines[at].label = callee.and_then(|to| self.line_at(to)).map(|it| it as u32);
                exits.push((at, Leaves::ByCall));
                return Some(next.into_iter().collect());
            }
            Control::SetPc | Control::ReturnFromTrap => (far_target(&self.lines[..=at]), false),
            Control::End | Control::SpecialEnd | Control::CodeEnd => return Some(SmallVec::new()),
            Control::Branch => (label, false),
            Control::BranchIf { .. } | Control::DebugBranch | Control::Fork(_) => (label, true),
            Control::IndirectFork { .. } => (None, true),
            _ => return None,
        };
        let is_tail_call = control == Control::SetPc
            && (to.is_some()
                || self.function.has_tail_calls
                    && self.lines[at].inst.named(Port::Src0) != Some(RETURN_ADDRESS));
        let mut targets = smallvec![];
        match to.map(|to| (to, self.line_at(to))) {
            Some((_, Some(target))) => {
                self.lines[at].label = Some(target as u32);
                targets.push(target);
            }
            Some((to, None)) if to < self.function.bytes.len() as u64 => {
                self.unfollowed.push((line.offset, "a branch leads to no instruction".to_owned()))
            }
            // A jump to another function is a tail call.
            _ if is_tail_call => exits.push((at, Leaves::ByCall)),
            _ => exits.push((at, Leaves::ToUnknown)),
        }
        targets.extend(next.filter(|_| goes_on));
        Some(targets)
    }

    fn mark_indexed(&mut self) {
        let mut has_mode = false;
        for line in &mut self.lines {
            match line.op().kind {
                Kind::Indexed { source, result } => line.indexed = u8::from(source) | u8::from(result) << 3,
                Kind::OtherIndexed => line.indexed = 15,
                Kind::Setting(Setting::Indexing { .. }) => has_mode = true,
                _ => {}
            }
        }
        if !has_mode {
            return;
        }
        let step = |line: &Line, mode: &mut u8| {
            if let Kind::Setting(Setting::Indexing { mode: true, .. }) = line.op().kind {
                *mode = line.inst.opcode.position(Port::Simm).map_or(0, |n| line.inst.values[n] as u8 & 15);
            }
        };
        let run = |block: &Block, mode: &mut u8| {
            self.lines[block.insts.clone()].iter().for_each(|it| step(it, mode))
        };
        let entries =
            self.paths.graph.flow(run, |known, new| std::mem::replace(known, *known | new) != *known);
        for (block, mut mode) in self.paths.graph.blocks.iter().zip(entries) {
            for line in &mut self.lines[block.insts.clone()] {
                step(line, &mut mode);
                line.indexed |= if line.op().unit == Unit::Vector { mode } else { 0 };
            }
        }
    }

    pub(super) fn has_aliases(&self) -> bool {
        self.operands.has_aliases
    }

    /// For each block, whether a path from the function's start can lead to it. What none leads to may be data, or
    /// another function that has lost its symbol.
    pub(super) fn reached_blocks(&self) -> Vec<bool> {
        let Paths { graph, leaves, .. } = &self.paths;
        let (mut is_reached, mut stack) = (vec![false; leaves.len()], Vec::from_iter(0..leaves.len().min(1)));
        while let Some(block) = stack.pop() {
            if std::mem::replace(&mut is_reached[block], true) {
                continue;
            }
            stack.extend(&graph.blocks[block].successors);
            stack.extend(
                self.lines[graph.blocks[block].insts.end - 1].label.map(|it| graph.block_of(it as usize)),
            );
            if leaves[block] == Leaves::ToUnknown {
                return vec![true; leaves.len()];
            }
        }
        is_reached
    }

    pub(super) fn line_at(&self, offset: u64) -> Option<usize> {
        self.lines.binary_search_by_key(&offset, |it| it.offset as u64).ok()
    }

    pub(super) fn has(&self, feature: Feature) -> bool {
        self.target.has(feature)
    }

    pub(super) fn has_unit(&self, unit: Unit) -> bool {
        self.units >> unit as u32 & 1 == 1
    }

    pub(super) fn has_class(&self, class: Class) -> bool {
        self.classes >> class as u32 & 1 == 1
    }

    /// The last instruction of each block, with how the block ends.
    pub(super) fn exits(&self) -> impl Iterator<Item = (&Line, Leaves)> {
        let blocks = self.paths.graph.blocks.iter().zip(&self.paths.leaves);
        blocks.map(|(block, &leaves)| (&self.lines[block.insts.end - 1], leaves))
    }

    pub(super) fn is_kernel(&self) -> bool {
        let blocks = self.paths.graph.blocks.iter();
        let mut reached = blocks.filter(|it| it.insts.start == 0 || !it.predecessors.is_empty());
        self.function.descriptor.is_some()
            || reached.any(|it| self.lines[it.insts.end - 1].control() == Some(Control::End))
    }

    /// Whether it has a jump that may lead back into it: one that is no plain return from a function.
    pub(super) fn has_computed_jumps(&self) -> bool {
        let is_kernel = self.is_kernel();
        self.exits().any(|(line, leaves)| match line.control() {
            Some(Control::SetPc) if leaves == Leaves::ToUnknown => {
                is_kernel || line.inst.named(Port::Src0) != Some(RETURN_ADDRESS)
            }
            Some(Control::Call | Control::SwapPc) => is_kernel && line.label.is_some(),
            _ => false,
        })
    }

    /// `findings`, where there were too many paths to follow the computed jumps.
    pub(super) fn with_jumps_lost(&self, mut findings: Findings) -> Findings {
        if self.has_computed_jumps() {
            findings.undecided.push((0, "its computed jumps have too many paths to follow".to_owned()));
        }
        findings
    }

    #[inline]
    pub(super) fn waits(&self, line: &Line) -> Option<Waits> {
        let own = line.facts.waits(&line.inst, self.target)?;
        Some(line.weakened.as_deref().copied().unwrap_or(own))
    }

    #[inline]
    pub(super) fn touches(&self, line: &Line) -> &[Touch] {
        self.operands.named(line)
    }

    #[inline]
    pub(super) fn reach(&self, line: &Line) -> &[Touch] {
        self.operands.reached(line)
    }

    pub(super) fn text(&self, inst: &Inst) -> String {
        inst.printed(self.target, self.wave).to_string()
    }

    pub(super) fn place(&self, at: usize) -> Place {
        Place { offset: self.lines[at].offset, text: self.text(&self.lines[at].inst) }
    }
}

/// Whether a path leads to the words after `before`, which are no instruction. What follows the end of a
/// path, after any padding, may be data.
fn is_gap_reached(before: &[Line], transfers: &[Transfer]) -> bool {
    let nops = before.iter().rev().take_while(|it| it.op().kind == Kind::Nop).count();
    let padding = before.len() - nops..before.len();
    let falls_in = transfers
        .binary_search_by_key(&padding.start.wrapping_sub(1), |it| it.0)
        .map_or(true, |at| transfers[at].1.contains(&padding.start));
    falls_in || nops > 0 && transfers.iter().flat_map(|it| &it.1).any(|to| padding.contains(to))
}

/// Where the last of `lines` jumps, if those before it add a constant to the program counter as LLVM does.
fn far_target(lines: &[Line]) -> Option<u64> {
    const LONGEST_SEQUENCE: usize = 10;
    let (jump, before) = lines.split_last()?;
    let register = jump.inst.named(Port::Src0);
    let mut writers =
        before.iter().rev().take(LONGEST_SEQUENCE).filter(|it| it.inst.named(Port::Sdst) == register);
    let (add, start) = (writers.next()?, writers.next()?);
    let is_sum = start.control() == Some(Control::GetPc)
        && add.op().kind == Kind::Scalar(LaneFunction::Vector(VectorOp::AddCarryOut))
        && add.inst.named(Port::Src0) == register;
    let distance = Operand::bits(add.inst.named(Port::Src1).filter(|_| is_sum)?, Type::B32, WaveSize::W64)?;
    Some(start.end().wrapping_add(distance as i32 as u64))
}
