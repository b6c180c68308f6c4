//! A shader as ACO, the compiler of Mesa's RADV, has it between two passes.
//!
//! It is in SSA form and has two sets of edges: the wave follows the linear ones, and each lane the logical ones.

use std::ops::Range;

use wavecheck_core::lanes::WaveSize;
use wavecheck_core::source::Span;

use crate::function::{Function, Logic};
use crate::isa;
use crate::op::{Kind, Op};
use crate::target::Target;

/// ACO's numbers for the scalar registers that have names. Its VGPRs follow from 256 on.
pub const VCC: u16 = 106;
pub const M0: u16 = 124;
pub const NULL: u16 = 125;
pub const EXEC: u16 = 126;
pub const SCC: u16 = 253;
pub const FIRST_VGPR: u16 = 256;

/// An instruction of the final code.
pub struct Emitted {
    pub span: Span,
    /// The last block whose label came before it.
    pub block: usize,
    pub inst: isa::Inst,
}

pub struct FinalCode {
    pub target: Target,
    /// The blocks that have a label. ACO has removed the others, or joined them to a neighbour.
    pub labels: Vec<usize>,
    pub insts: Vec<Emitted>,
}

pub struct Program {
    pub stage: Stage,
    /// The size of exec, which is 8 bytes unless the shader shows otherwise.
    pub mask_bytes: u16,
    /// Only the back edges of loops lead to an earlier one.
    pub blocks: Vec<Block>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Compute,
    Fragment,
    Other,
}

#[derive(Default)]
pub struct Block {
    /// It is in no branch and no loop.
    pub is_top_level: bool,
    pub is_loop_header: bool,
    pub is_loop_exit: bool,
    /// Its lanes go to the first logical successor if their condition holds, and else to the second.
    pub diverges: bool,
    pub logical: Edges,
    pub linear: Edges,
    pub insts: Vec<Inst>,
}

#[derive(Default)]
pub struct Edges {
    /// In the order of a phi's operands.
    pub predecessors: Vec<usize>,
    /// In ascending order.
    pub successors: Vec<usize>,
}

pub struct Inst {
    pub span: Span,
    pub role: Role,
    /// What the hardware does, if the instruction tables have its name.
    pub op: Option<Op>,
    pub lanes: Lanes,
    pub results: Vec<Temp>,
    pub operands: Vec<Operand>,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Role {
    /// It becomes one instruction of the hardware.
    Ordinary,
    /// A move with DPP, which ACO may fold into the instruction that reads it.
    Shuffle,
    /// It becomes several, which write only its results and its linear operands. A reduction is one.
    Expanded,
    /// The same, but it may become none, and leaves exec alone.
    ScratchSetup,
    /// It becomes no code that reads or writes a register.
    Marker,
    /// Its results are the shader's arguments.
    Start,
    /// The program ends, and its operands are for the next part.
    End,
    LogicalStart,
    LogicalEnd,
    LogicalPhi,
    LinearPhi,
    /// Where each byte of each result comes from. All are read before any is written.
    Copy(Vec<Vec<Source>>),
    /// The scalar result gets the vector operand's first active lane.
    AsUniform,
    /// The operands are a linear VGPR, its first lane, and the scalar that goes there.
    Spill,
    Reload,
    /// It goes on to this block only if its operand is zero. Before exec masks are inserted it names no block.
    Branch {
        if_zero: Option<usize>,
        is_never_taken: bool,
    },
    /// Ends the lanes of its operand, or makes helpers of them. It is replaced when exec masks are inserted.
    Discard {
        demotes: bool,
    },
    /// Ends the wave if its operand is zero.
    ExitEarly,
    /// A pseudo-instruction that is not known, or whose text does not say what it moves.
    Unknown,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Byte(Temp, u16),
    /// Eight copies of that byte's sign.
    Sign(Temp, u16),
    Constant(u8),
    Undefined,
}

/// Which lanes must be active for an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lanes {
    Any,
    /// Those of its block. Helpers may be on or off.
    Running,
    /// The same, and helpers need its result if a derivative follows.
    Computing,
    /// Those of its block, with no helper.
    Exact,
    /// Those of its block with their helpers, which must have missed no computation.
    WholeQuads,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum File {
    Scalar,
    Vector,
    /// A VGPR that belongs to the whole wave.
    Linear,
}

/// A name in SSA form. Number 0 is only a register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Temp {
    pub number: u32,
    pub file: File,
    pub bytes: u16,
    /// The byte at which it starts, counted over all registers.
    pub offset: Option<u16>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operand {
    Temp(Temp),
    /// An inline integer is extended by its sign. A float is as wide as a phi's result, and else has 32 bits.
    Constant(u64),
    Undefined,
}

impl Temp {
    pub fn is_in(self, register: u16) -> bool {
        self.offset == Some(4 * register)
    }

    /// The registers that it has any part of.
    pub fn registers(self) -> Range<u16> {
        self.offset.map_or(0..0, |offset| offset / 4..(offset + self.bytes).div_ceil(4))
    }
}

impl Operand {
    pub fn temp(self) -> Option<Temp> {
        if let Operand::Temp(temp) = self { Some(temp) } else { None }
    }

    pub fn is_exec(self) -> bool {
        self.temp().is_some_and(|it| it.is_in(EXEC))
    }
}

impl Inst {
    pub fn temps(&self) -> impl Iterator<Item = Temp> + Clone {
        self.operands.iter().filter_map(|it| it.temp())
    }

    pub fn operand(&self, n: usize) -> Operand {
        self.operands.get(n).copied().unwrap_or(Operand::Undefined)
    }

    pub fn function(&self) -> Option<Function> {
        self.op?.function()
    }

    /// The bitwise operation of a scalar instruction, which may also save exec.
    pub fn logic(&self) -> Option<Logic> {
        let (Function::Logic(logic, _) | Function::ScalarLogic(logic, _)) = self.function()? else {
            return None;
        };
        (self.results.first()?.file == File::Scalar).then_some(logic)
    }

    pub fn saves_exec(&self) -> bool {
        self.op.is_some_and(|op| matches!(op.kind, Kind::SaveExec(_)))
    }

    pub fn writes_exec(&self) -> bool {
        self.results.iter().any(|it| it.is_in(EXEC))
    }

    pub fn is_phi(&self) -> bool {
        matches!(self.role, Role::LogicalPhi | Role::LinearPhi)
    }
}

impl Program {
    pub fn wave(&self) -> WaveSize {
        if self.mask_bytes == 4 { WaveSize::W32 } else { WaveSize::W64 }
    }

    pub fn insts(&self) -> impl Iterator<Item = &Inst> + Clone {
        self.blocks.iter().flat_map(|block| &block.insts)
    }

    /// The phis of this role that the edge feeds, each with its result and its operand.
    pub fn incoming(
        &self,
        [from, to]: [usize; 2],
        role: Role,
    ) -> impl Iterator<Item = (&Inst, Temp, Operand)> {
        let block = &self.blocks[to];
        let edges = if role == Role::LogicalPhi { &block.logical } else { &block.linear };
        let at = edges.predecessors.iter().position(|&it| it == from);
        let phis = block.insts.iter().take_while(|it| it.is_phi()).filter(move |it| it.role == role);
        phis.filter_map(move |phi| Some((phi, *phi.results.first()?, phi.operand(at?))))
    }
}
