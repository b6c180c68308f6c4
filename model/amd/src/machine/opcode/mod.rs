//! What LLVM's opcodes do. This folder is the one place that reads their names, and it needs no target.
//!
//! An opcode that has a row in any instruction table gets its facts from that row's [`Op`]. All others are in one list.

mod addresses;
mod behaviour;
mod exports;
mod hardware;
mod modes;
mod table;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::ops::Range;

use rustc_hash::FxHashMap;

pub use self::addresses::{AddressForm, Extent, Family};
pub use self::behaviour::{Behaviour, Canonical, Component, Form, Structured};
pub use self::modes::{Mode, ModeRule};
use super::Alu;
use crate::function::Logic;
use crate::op::{Kind, Op};

/// LLVM has some thousands of opcodes, so only a file of made-up ones has more.
const MAX_REMEMBERED: usize = 1 << 16;

#[derive(Clone, Copy, Debug)]
pub struct Opcode {
    pub role: Role,
    pub traits: Traits,
    pub semantics: Semantics,
    form: [u8; 2],
}

/// What an opcode does to registers and to control, as far as its operands do not show it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// No more than its operands show.
    Plain,
    Copy,
    /// A copy of every lane, whatever exec is.
    WholeWaveCopy,
    /// `IMPLICIT_DEF`.
    Undefine,
    /// Keeps its operands alive, and becomes no code.
    Kill,
    /// Describes variables to a debugger. Its registers are not reads.
    Debug,
    /// Marks a point for the unwinder or for stack colouring.
    Marker,
    /// The head of a bundle.
    Bundle,
    InlineAsm,
    Spill(SpillTo),
    Reload(SpillTo),
    /// A vector move, which can be rematerialized when its source is a constant.
    VectorMove,
    /// A scalar operation on each bit by itself, `bytes` wide.
    Bitwise {
        function: Logic,
        bytes: u16,
    },
    /// Sets exec to the function of its source and exec, and gives the old exec.
    SaveExec {
        function: Logic,
        bytes: u16,
    },
    /// Fills each quad of a mask that has a lane of it.
    WholeQuads,
    /// Reads or writes one lane, whatever exec is, and so its scalar result is no lane mask.
    OneLane,
    /// Any other vector ALU instruction.
    VectorAlu,
    /// Saves exec, and turns every lane on.
    EnterWholeWave,
    /// Restores exec.
    LeaveWholeWave,
    /// Keeps its source in the lanes that were active before WWM, and gives the others another value.
    SetInactive,
    /// Saves exec, and turns on every lane of each active quad.
    EnterWholeQuad,
    /// Restores exec after strict WQM.
    LeaveWholeQuad,
    /// Gives the exec with which a whole-wave function was called. The function itself runs in all lanes from its start.
    IncomingExec,
    /// Belongs to a stage before the one at which registers are allocated.
    Unlowered,
    Branch(Branch),
    Call,
    /// Takes or frees the stack space of a call's arguments.
    CallFrame,
    /// Ends the function.
    Return(Exit),
    /// Not one of LLVM's that are known here, so it may do anything.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SpillTo {
    Slot,
    /// One lane of a vector register.
    Lane,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Branch {
    Always,
    OnExec { if_empty: bool },
    OnVcc { if_empty: bool },
    OnScc { if_clear: bool },
    Otherwise,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    ToCaller,
    TailCall,
    EndProgram,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Traits: u16 {
        /// The form of a scalar instruction that counts among a block's terminators.
        const TERMINATOR = 1;
        /// Each lane's result depends only on that lane's sources, and on any memory that it loads.
        const PURE = 1 << 1;
        /// Its scalar result is a comparison or a carry: a bit for each lane, which is 0 in inactive lanes.
        const LANE_MASK = 1 << 2;
        /// Its result is tied to a source.
        const TIED = 1 << 3;
        /// A vector ALU instruction that can take an AGPR.
        const TAKES_AGPRS = 1 << 4;
        /// A matrix instruction, whose form LLVM picks to suit its registers.
        const MATRIX = 1 << 5;
        /// A copy, a spill or a reload that moves inactive lanes too.
        const ALL_LANES = 1 << 6;
        /// It may load or store.
        const MEMORY = 1 << 7;
        /// It is not known to leave the rest of the machine alone.
        const SIDE_EFFECTS = 1 << 8;
        /// It takes derivatives of its vector sources, and so reads them in helper lanes even where those are inactive.
        const DERIVATIVES = 1 << 9;
        /// It reads a parameter from the other lanes of the quad, whatever exec is.
        const QUAD_PARAMETER = 1 << 10;
        /// It ends a whole-wave function, and first sets exec to its first operand.
        const RESTORES_EXEC = 1 << 11;
    }
}

/// What an opcode computes, if it is one that addresses, stack pointers or exec masks are made with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Semantics {
    /// It has none here, or its [`Role`] says it all.
    Opaque,
    Move,
    /// 32-bit scalar arithmetic.
    Scalar(Alu, FlagUse),
    /// 32-bit vector arithmetic, on whole registers. A reversed one has its sources the other way round.
    Vector {
        alu: Alu,
        is_reversed: bool,
    },
    ReadFirstLane,
    ProgramCounter,
    /// Loads two or four dwords from a base and an immediate offset.
    ScalarLoad,
    SetHardwareRegister,
    GetHardwareRegister,
    /// Moves a 16-bit immediate, with its sign, if `scc` is set.
    MoveShortIfFlag,
    Trap,
    /// A buffer or scratch access. `plain_bytes` is its size if it only moves whole registers, or halves.
    Access {
        mode: Addressing,
        is_store: bool,
        plain_bytes: Option<u8>,
    },
}

/// What scalar arithmetic has to do with `scc`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlagUse {
    Keeps,
    Sets,
    /// It takes a carry from it, and sets it.
    Carries,
    /// It sets it, and has no other result.
    Compares,
}

/// Which operands make up an address, besides an immediate offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Addressing {
    /// A buffer's descriptor. Otherwise the base is `flat_scr`.
    pub has_descriptor: bool,
    pub has_vgpr: bool,
    pub has_sgpr: bool,
}

/// An opcode, and an operation that needs the same bits of its sources.
type Resolved = (Opcode, Option<Op>);

fn look_up<T>(name: &str, pick: impl Fn(&Resolved) -> T) -> T {
    thread_local!(static RESOLVED: RefCell<FxHashMap<Box<str>, Resolved>> = RefCell::default());
    RESOLVED.with_borrow_mut(|known| {
        known.get(name).map(&pick).unwrap_or_else(|| {
            let resolved = resolve(name).unwrap_or((Opcode::new(Role::Unknown, Traits::SIDE_EFFECTS), None));
            if known.len() < MAX_REMEMBERED {
                known.insert(name.into(), resolved);
            }
            pick(&resolved)
        })
    })
}

fn resolve(name: &str) -> Option<Resolved> {
    // No name of LLVM's is too long for its form to be kept in bytes.
    u8::try_from(name.len()).ok()?;
    if let Some(opcode) = table::pseudo(name) {
        return Some((opcode, None));
    }
    let op = Op::of_mir(name);
    let opcode = match op {
        Some(op) => hardware::resolve(name, op),
        None => hardware::with_form(name, None, table::untabled(name)?),
    };
    let opcode = Opcode { traits: opcode.traits | table::quad_traits(name), ..opcode };
    let like = || Op::of_mir(table::demands_like(name)?);
    Some((opcode, op.filter(|it| it.kind != Kind::Arithmetic).or_else(like)))
}

/// An operation that needs the same bits of its sources as the opcode of this name, if one is known.
pub(super) fn demands_of(name: &str) -> Option<Op> {
    look_up(name, |resolved| resolved.1)
}

impl Opcode {
    pub fn named(name: &str) -> Opcode {
        look_up(name, |resolved| resolved.0)
    }

    const fn new(role: Role, traits: Traits) -> Opcode {
        Opcode { role, traits, semantics: Semantics::Opaque, form: [0; 2] }
    }

    /// The part of its name that a pass may change while the operation stays the same: the addressing mode of a
    /// [`Semantics::Access`], the register form of a [`Traits::MATRIX`], or the mark of a [`Traits::TERMINATOR`].
    pub fn form(self) -> Range<usize> {
        self.form[0].into()..self.form[1].into()
    }
}

impl Role {
    /// Whether it is a branch or ends the function.
    pub fn is_jump(self) -> bool {
        matches!(self, Role::Branch(_) | Role::Return(_))
    }

    pub fn is_spill_or_reload(self) -> bool {
        matches!(self, Role::Spill(_) | Role::Reload(_))
    }

    /// Whether it names registers, but becomes no code and changes no value.
    pub fn is_inert(self) -> bool {
        matches!(self, Role::Debug | Role::Bundle | Role::Kill)
    }

    /// Whether the next block runs after one that ends with such an instruction.
    pub fn falls_through(self) -> bool {
        !matches!(self, Role::Return(_) | Role::Branch(Branch::Always))
    }
}
