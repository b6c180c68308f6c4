//! Programs: a small typed SSA language for one wave, with no vendor in it.
//!
//! Every operation is total and no two lanes can write the same byte, so a valid program that ends
//! has exactly one right result: the final contents of its [`Space::Output`] buffers.
//!
//! Control flow is a tree. A value can be used from its definition to the end of its block, and
//! leaves a block only through the block's [`Exit`]. Lanes that part at an [`If`] meet again right
//! after it, at the top of the innermost [`Loop`] if they continue, or after that loop if they
//! break. A block in which no lane runs has no effect.
//!
//! `wavecheck_interop::wave` parses, prints and validates programs.

pub mod arithmetic;
mod interpret;
mod op;

mod types;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use smallvec::SmallVec;

pub use interpret::{Contents, StepLimit};
pub use op::{Address, Binary, Compare, Convert, Op, Over, Quad, Unary, Vote};

pub use types::{Scalar, Type};

use crate::lanes::{LaneMask, WaveSize};
use crate::source::Span;
use op::keywords;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ValueId(u32);
entity_impl!(ValueId, "%");

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BufferId(u32);
entity_impl!(BufferId, "buffer");

pub type Values = SmallVec<[ValueId; 4]>;

/// What one wave runs. It means something in every wave size.
///
/// As a kernel, it takes the address of each buffer that [`Space::is_global`], in order, and runs
/// as one workgroup of one full wave.
#[derive(Clone, Debug)]
pub struct Program {
    /// The lanes that run the body, as far as the wave has them. That may be none.
    pub lanes: LaneMask,
    /// Whether the other lanes of their quads run too, as helpers. A helper does all but store.
    pub has_helpers: bool,
    pub buffers: PrimaryMap<BufferId, Buffer>,
    pub values: PrimaryMap<ValueId, Value>,
    /// What the text calls each value, without the `%`. Empty for a value that goes by its number.
    pub names: SecondaryMap<ValueId, String>,
    /// Ends with a [`Jump::Yield`] of nothing.
    pub body: Block,
}

impl Program {
    pub const MAX_DEPTH: usize = 200;
    pub const MAX_BUFFERS: usize = 64;
    pub const MAX_ROW_BYTES: u32 = 1 << 16;
    /// For all shared buffers together.
    pub const MAX_SHARED_ROW_BYTES: u32 = 512;

    /// How many statements it has, at any depth.
    pub fn size(&self) -> usize {
        fn size(block: &Block) -> usize {
            block
                .statements
                .iter()
                .map(|statement| 1 + statement.action.blocks().map(size).sum::<usize>())
                .sum()
        }
        size(&self.body)
    }

    /// The lanes that start: those of [`Program::lanes`], and their helpers.
    pub fn first_lanes(&self, wave: WaveSize) -> LaneMask {
        wave.all() & if self.has_helpers { self.lanes.whole_quads() } else { self.lanes }
    }

    /// The jumps in `block` that belong to the loop around it.
    pub fn jumps(&self, block: &Block) -> Jumps {
        let mut jumps = Jumps {
            breaks: block.exit.jump == Jump::Break,
            continues: block.exit.jump == Jump::Continue,
            ..Jumps::default()
        };
        for statement in &block.statements {
            let Action::If(it) = &statement.action else { continue };
            let parts_lanes = !self.values[it.condition].uniform;
            for side in [&it.then, &it.otherwise].map(|side| self.jumps(side)) {
                jumps.breaks |= side.breaks;
                jumps.continues |= side.continues;
                jumps.divergent_break |= side.divergent_break || parts_lanes && side.breaks;
                jumps.divergent_continue |= side.divergent_continue || parts_lanes && side.continues;
            }
        }
        jumps
    }
}

/// Which kinds of jump some statements have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Jumps {
    pub breaks: bool,
    pub continues: bool,
    pub divergent_break: bool,
    pub divergent_continue: bool,
}

impl Jumps {
    pub fn any(self) -> bool {
        self.breaks || self.continues
    }

    pub fn is_divergent(self) -> bool {
        self.divergent_break || self.divergent_continue
    }
}

impl Default for Program {
    fn default() -> Program {
        Program {
            lanes: LaneMask(u64::MAX),
            has_helpers: false,
            buffers: PrimaryMap::new(),
            values: PrimaryMap::new(),
            names: SecondaryMap::new(),
            body: Block::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value {
    pub ty: Type,
    /// Whether all the lanes that define it together give it the same bits. This is declared, and
    /// the validator checks it. Any value may be declared divergent, whatever it is made from.
    pub uniform: bool,
    /// The bits of a literal, zero-extended. A literal is a uniform scalar that no statement
    /// defines, and that can be any operand anywhere.
    pub literal: Option<u64>,
}

impl Value {
    pub fn new(ty: Type, uniform: bool) -> Value {
        Value { ty, uniform, literal: None }
    }

    /// The literal that has the low bits of `bits`.
    pub fn literal(scalar: Scalar, bits: u64) -> Value {
        Value { ty: scalar.into(), uniform: true, literal: Some(bits & scalar.mask()) }
    }
}

/// Little-endian bytes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Buffer {
    pub name: String,
    pub space: Space,
    /// The size of a row: a power of two, and at least [`Type::MAX_BYTES`].
    pub row_bytes: u32,
    pub span: Span,
}

impl Buffer {
    /// The size of all its rows.
    pub fn bytes(&self, wave: WaveSize) -> usize {
        self.row_bytes as usize * if self.space == Space::Input { 1 } else { wave.lanes() }
    }
}

keywords! { Space {
    /// Global memory that is only read. It has one row, which all lanes share.
    Input "input",
    /// Global memory with a row for each lane of the wave, lane 0's first. A lane loads and stores
    /// in its own row only. It starts with whatever the caller put there.
    Output "output",
    /// Workgroup memory (LDS, or SLM on Intel) with a row for each lane of the wave. A lane stores in its
    /// own row, and can load from any. Every row starts as zeros, also those of lanes that never run.
    Shared "shared",
} }

impl Space {
    pub fn is_global(self) -> bool {
        self != Space::Shared
    }
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub statements: Vec<Statement>,
    pub exit: Exit,
}

impl Block {
    /// Whether `test` holds for a statement at any depth.
    pub fn has(&self, test: fn(&Action) -> bool) -> bool {
        self.statements.iter().any(|statement| statement.action.has(test))
    }
}

/// All active lanes finish a statement before any starts the next.
#[derive(Clone, Debug)]
pub struct Statement {
    pub action: Action,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum Action {
    Define {
        result: ValueId,
        op: Op,
    },
    /// Stores a value of any type but `i1`.
    Store {
        to: Address,
        value: ValueId,
    },
    /// Befalls the active lanes in which the `i1` condition holds. Then each quad that has only
    /// helpers left stops for good, also where its lanes are waiting for their turn.
    Retire {
        how: Retire,
        condition: ValueId,
    },
    If(Box<If>),
    Loop(Box<Loop>),
}

keywords! { Retire {
    /// They go on as helpers.
    Demote "demote",
    /// They stop for good.
    Discard "discard",
} }

impl Action {
    /// Whether `test` holds for it, or for a statement inside it.
    pub fn has(&self, test: fn(&Action) -> bool) -> bool {
        test(self) || self.blocks().any(|block| block.has(test))
    }

    pub fn retires(&self) -> bool {
        matches!(self, Action::Retire { .. })
    }

    /// The blocks that it holds.
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        let blocks = match self {
            Action::If(it) => [Some(&it.then), Some(&it.otherwise)],
            Action::Loop(it) => [Some(&it.body), None],
            Action::Define { .. } | Action::Store { .. } | Action::Retire { .. } => [None; 2],
        };
        blocks.into_iter().flatten()
    }

    /// The values that later statements can use.
    pub fn results(&self) -> &[ValueId] {
        match self {
            Action::Define { result, .. } => std::slice::from_ref(result),
            Action::Store { .. } | Action::Retire { .. } => &[],
            Action::If(it) => &it.results,
            Action::Loop(it) => &it.results,
        }
    }
}

/// First the lanes in which `condition` holds run `then`; after that the others run `otherwise`.
/// At least one side yields.
#[derive(Clone, Debug)]
pub struct If {
    pub condition: ValueId,
    pub then: Block,
    pub otherwise: Block,
    /// What each lane yielded. Can be uniform only if the condition and the yielded values are.
    pub results: Values,
}

/// Runs `body` in rounds, each with the lanes that continued in the one before, until none does.
/// The body does not yield, and has at least one break.
///
/// A jump is *divergent* if an [`If`] with a divergent condition lies between it and its loop.
#[derive(Clone, Debug)]
pub struct Loop {
    /// Defined in the body: `initial` in the first round, and then what the lane continued with,
    /// all assigned at once. Can be uniform only if those values are and no continue is divergent.
    pub carried: Values,
    pub initial: Values,
    pub body: Block,
    /// What each lane broke with. Can be uniform only if those values are and no jump, of either
    /// kind, is divergent.
    pub results: Values,
}

/// How the lanes leave a block, and what they take along.
#[derive(Clone, Debug, Default)]
pub struct Exit {
    pub jump: Jump,
    pub values: Values,
    pub span: Span,
}

keywords! { #[derive(Default)] Jump {
    /// To the end of the [`If`] whose side this is, or of the program.
    #[default]
    Yield "yield",
    /// To the end of the innermost [`Loop`].
    Break "break",
    /// To the next round of the innermost [`Loop`].
    Continue "continue",
} }
