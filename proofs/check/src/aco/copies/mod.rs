//! Whether the moves, swaps and constants that ACO's copies become give every instruction its operands.
//!
//! RADV prints nothing between register allocation and the final code, and the passes between them move, merge and
//! drop copies. So no copy is looked for. In the dump, each byte of a value is traced through the copies to the
//! instruction that computed it. In the final code, an instruction either stands for one of the dump that is no copy,
//! and must then find those bytes in its operands, or it is executed as a move. A move that is wrong, missing or
//! clobbers something live leaves a later instruction or a phi without its value.
//!
//! What registers hold flows to a fixed point: SGPRs along the dump's linear edges, and VGPRs along its logical ones.
//! Exec is a register like any other, with a phi in each block.

mod block;
mod bytes;
mod code;
mod events;
mod expansion;
mod flow;
mod matching;
mod moves;

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use wavecheck_amd::aco::{EXEC, FIRST_VGPR, File, FinalCode, Inst, Program, Role, Temp};
use wavecheck_core::source::Span;

use self::bytes::{Bytes, Name, Registers};
use self::code::Instruction;
use self::events::{Event, Held, Shader};
use self::flow::Flow;
use super::Failure;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// A register does not hold the value that the dump has there.
    Missing {
        /// ACO's number for it, or 0 for exec.
        value: u32,
        /// The first wrong byte, counted over all registers.
        offset: u16,
        /// The instruction or the phi of the dump that reads it, and that instruction in the final code.
        wanted_by: Span,
        read_at: Option<Span>,
        written_at: Option<Span>,
    },
    /// A move runs under an exec under which its block copies nothing.
    WrongLanes { at: Span, exec_written_at: Option<Span> },
    /// A move writes a VGPR that holds spilled SGPRs.
    OverSpills { at: Span },
}

/// Each keeps two copies of the registers.
const MAX_BLOCKS: usize = 8000;

type Outcome<T = ()> = Result<T, Failure<Fault>>;

struct Checker<'a> {
    program: &'a Program,
    shader: &'a Shader<'a>,
    code: &'a [Vec<Instruction>],
    flow: &'a Flow,
    bytes: Bytes,
    /// The results that no instruction has given yet, each with why the likeliest one did not.
    absent: FxHashMap<Name, Option<Failure<Fault>>>,
    /// The VGPRs above those of the dump.
    unnamed: Range<u16>,
    needed: FxHashSet<u32>,
    moves_linear_vgprs: bool,
    /// The spills and reloads of each VGPR in order, each with its block.
    spill_uses: FxHashMap<u16, Vec<(usize, &'a Event<'a>)>>,
}

/// The registers at the end of a block, and for each linear successor whether exec is as the dump has it there.
struct Exit {
    registers: Registers,
    has_exec: Vec<bool>,
}

/// Whether the shader moves a linear VGPR, whose contents are then not followed.
pub fn moves_linear_vgprs(program: &Program) -> bool {
    let mut copies = program.insts().filter(|it| it.is_phi() || matches!(it.role, Role::Copy(_)));
    copies.any(|inst| inst.temps().any(|it| it.file == File::Linear))
}

/// `program` is the dump from after register allocation.
pub fn check(program: &Program, code: &FinalCode) -> Result<(), Failure<Fault>> {
    if let Some(inst) = program.insts().find(|it| matches!(it.role, Role::Unknown | Role::Discard { .. })) {
        return Err(Failure::undecided("what this pseudo-instruction becomes is not known", inst.span));
    }
    if program.blocks.len() > MAX_BLOCKS {
        return Err(Failure::undecided("this shader has over 8,000 blocks", None));
    }
    let mut bytes = Bytes::default();
    let blocks = code::by_block(program, code);
    let flow = Flow::new(program, &code.labels, &blocks);
    let shader = Shader::new(program, &flow, &mut bytes);
    let temps = program.insts().flat_map(|inst| inst.temps().chain(inst.results.iter().copied()));
    let named = temps.map(|it| it.registers().end).fold(FIRST_VGPR, u16::max);
    let used = blocks.iter().flatten().flat_map(|it| it.reads.iter().chain(&it.writes));
    let checker = Checker {
        program,
        shader: &shader,
        code: &blocks,
        flow: &flow,
        bytes,
        absent: shader.computed.iter().map(|&it| (it, None)).collect(),

        unnamed: named..used.map(|it| it.end).fold(named, u16::max) + 1,
        moves_linear_vgprs: moves_linear_vgprs(program),
        spill_uses: shader.spill_uses(),
        needed: events::needed(program),
    };
    checker.run()
}

impl Held {
    fn names(&self, bytes: &Bytes) -> Vec<Name> {
        let mut names = Vec::from_iter(self.value.iter().flatten().flat_map(|&it| bytes.names(it)));
        names.dedup();
        names
    }
}

impl Checker<'_> {
    /// What is known only shrinks from round to round, so a value that is missing in any round is missing.
    fn run(mut self) -> Outcome {
        const MAX_ROUNDS: usize = 100;
        let count = self.program.blocks.len();
        let mut entries: Vec<Option<Registers>> = vec![None; count];
        let mut exits = Vec::from_iter((0..count).map(|_| None));
        for _ in 0..MAX_ROUNDS {
            let mut has_changed = false;
            for block in 0..count {
                let Some(entry) = self.entry(block, &exits) else { continue };
                if !entries[block].as_ref().is_some_and(|old| old.holds_the_same(&entry)) {
                    (entries[block], has_changed) = (Some(entry.clone()), true);
                    exits[block] = Some(self.through(block, entry)?);
                }
            }
            if !has_changed {
                let unreached = (0..count).find(|&it| exits[it].is_none() && !self.code[it].is_empty());
                let why = "no edge of the dump leads to this code";
                return unreached
                    .map_or(Ok(()), |block| Err(Failure::undecided(why, self.code[block][0].span)));
            }
        }
        Err(Failure::undecided("what the registers hold does not settle", None))
    }

    /// None if no edge has reached the block.
    fn entry(&self, index: usize, exits: &[Option<Exit>]) -> Option<Registers> {
        let (block, demands) = (&self.program.blocks[index], &self.shader.blocks[index]);
        let reached = |from: &usize| Some((*from, exits[*from].as_ref()?));
        let linear = Vec::from_iter(self.flow.predecessors[index].iter().filter_map(reached));
        let logical = Vec::from_iter(block.logical.predecessors.iter().filter_map(reached));
        if index > 0 && linear.is_empty() {
            return None;
        }
        let mut entry = Registers::new(self.unnamed.end);
        entry.meet(Registers::SCALARS, &Vec::from_iter(linear.iter().map(|it| &it.1.registers)));
        entry.meet(entry.vectors(), &Vec::from_iter(logical.iter().map(|it| &it.1.registers)));
        for phi in demands.entering.iter().filter(|it| !it.temp.is_in(EXEC)) {
            entry.put(phi.offset, &phi.value, None);
        }
        let has_exec = |&(from, exit): &(usize, &Exit)| {
            self.program.blocks[from]
                .linear
                .successors
                .iter()
                .zip(&exit.has_exec)
                .any(|(&to, &has)| to == index && has)
        };
        if self.flow.only_predecessor(index).is_none() && linear.iter().all(has_exec) {
            entry.put(4 * EXEC, &demands.first_exec, entry.writer(4 * EXEC));
        }
        // `optimize_postRA` makes a phi of a loop's copy of exec, if the back edges leave the mask there.
        for &offset in demands.saved_execs.iter().filter(|_| block.is_loop_header) {
            let is_there = |&(from, exit): &(usize, &Exit)| {
                exit.registers.lacks(offset, &self.shader.blocks[from].last_exec).is_none()
            };
            if linear.iter().all(is_there) && !self.code[index].iter().any(|it| it.writes(offset / 4)) {
                entry.put(offset, &demands.first_exec, None);
            }
        }
        Some(entry)
    }

    fn through(&mut self, index: usize, entry: Registers) -> Outcome<Exit> {
        let registers = self.run_block(index, entry)?;
        self.feed_phis(index, &registers)?;
        let exec = &self.shader.blocks[index].last_exec;
        let has_exec = |&to: &usize| {
            let phi = self.program.incoming([index, to], Role::LinearPhi).find(|it| it.1.is_in(EXEC));
            let value =
                phi.map(|(_, result, operand)| self.shader.copied(result, operand, exec, &mut self.bytes));
            registers.lacks(4 * EXEC, value.as_ref().unwrap_or(exec)).is_none()
        };
        let has_exec = self.program.blocks[index].linear.successors.iter().map(has_exec).collect();
        Ok(Exit { registers, has_exec })
    }

    /// A write of exec that nothing needs is dropped, so its phi is held only against what reads exec.
    fn feed_phis(&mut self, from: usize, registers: &Registers) -> Outcome {
        let (block, exec) = (&self.program.blocks[from], &self.shader.blocks[from].last_exec);
        for (edges, role) in [(&block.logical, Role::LogicalPhi), (&block.linear, Role::LinearPhi)] {
            let has_phis =
                |&&to: &&usize| role == Role::LogicalPhi || self.flow.only_predecessor(to).is_none();
            let phis = edges
                .successors
                .iter()
                .filter(has_phis)
                .flat_map(|&to| self.program.incoming([from, to], role.clone()));
            for (phi, result, operand) in
                phis.filter(|it| !it.1.is_in(EXEC) && self.needed.contains(&it.1.number))
            {
                let value = self.shader.copied(result, operand, exec, &mut self.bytes);
                let temp = Temp { number: operand.temp().unwrap_or(result).number, ..result };
                let wanted = Held { temp, offset: result.offset.unwrap_or_default(), value, folded: None };
                self.expect(&wanted, registers, phi, None)?;
            }
        }
        Ok(())
    }

    fn expect(&self, wanted: &Held, registers: &Registers, reader: &Inst, read_at: Option<Span>) -> Outcome {
        let Some(at) = registers.lacks(wanted.offset, &wanted.value) else { return Ok(()) };
        let names = wanted.value[usize::from(at)].map(|it| self.bytes.names(it)).unwrap_or_default();
        let offset = wanted.offset + at;
        Err(match names.iter().find_map(|it| self.absent.get(it)) {
            Some(Some(cause)) => cause.clone(),
            Some(None) => {
                Failure::undecided("no instruction was found that computes an operand of this", reader.span)
            }
            None => Failure::Fault(Fault::Missing {
                value: wanted.temp.number,
                offset,
                wanted_by: reader.span,
                read_at,
                written_at: registers.writer(offset),
            }),
        })
    }
}
