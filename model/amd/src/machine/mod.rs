//! Machine IR: a function as LLVM has it between instruction selection and emission, for any AMD GPU.
//!
//! Every static stage reads this one form, before register allocation and after it.
//!
//! | About | See |
//! |---|---|
//! | Blocks, edges and instructions | [`Body`] |
//! | Virtual and physical registers, and their subregisters | [`Operand`] |
//! | What an opcode does | [`Opcode`] |
//! | Exec and other lane masks | [`Body::mask_updates`], [`Body::writes_exec`] |
//! | Loads, stores, aliasing and side effects | [`MemoryAccess`], [`Body::must_keep_order`] |
//! | Which bits of a source a result needs | [`Body::demanded`] |
//! | Stack objects, reserved registers and the calling convention | [`Frame`], [`Abi`] |
//! | The function as an allocation problem | [`lower`] |
//!
//! Its texts are slices of the file that it came from. They serve reports, and tell symbols apart.

mod abi;
mod alu;
mod body;
mod demand;
mod frame;
mod halves;
pub mod lower;
mod masks;
mod memory;
mod opcode;
mod operand;
mod processor;
mod register;
mod stand_ins;

use wavecheck_core::lanes::WaveSize;
use wavecheck_core::source::Span;

pub use abi::{Abi, CallMask, Convention, Preserved, SavedSgprs, ScratchArguments, System};
pub use alu::{Alu, TruthTable};
pub use body::{Block, Body, Inst, LiveIn, NamedClass, predecessors};
pub use frame::{
    BASE_POINTER, FRAME_POINTER, Frame, ReservedRegisters, STACK_ALIGNMENT, StackObject, StackObjectKind,
};
pub use halves::{HALF, Halves};
pub use masks::{MaskOperand, MaskUpdate};
pub use memory::{AddressSpace, MemoryAccess, MemoryFlags, Pointer};
pub use opcode::{
    AddressForm, Addressing, Behaviour, Branch, Canonical, Component, Exit, Extent, Family, FlagUse, Form,
    Mode, ModeRule, Opcode, Role, Semantics, SpillTo, Structured, Traits,
};
pub use operand::{Flags, Operand, OperandKind, Register, RegisterOperand};
pub use processor::{Processor, ProcessorFeatures};
pub use register::{AGPRS, Bytes, LOW_VGPRS, NUMBERED_FILES, Physical, RegisterClass, Tuple, VGPRS};

#[derive(Clone, Debug, Default)]
pub struct Function<'a> {
    pub name: &'a str,
    pub body: Body<'a>,
    pub frame: Frame<'a>,
    pub reserved: ReservedRegisters,
    pub abi: Abi,
    /// Whether it says that it is still in SSA form.
    pub is_ssa: bool,
    /// The text that all its texts are slices of.
    pub file: &'a str,
    /// What [`Function::assign_stand_ins`] gave each virtual register.
    pub stand_ins: Vec<(u32, Tuple)>,
}

impl Function<'_> {
    /// Where in the file `text` is, which must be one of this function's slices.
    pub fn span(&self, text: &str) -> Span {
        Span::of(text, self.file)
    }

    /// Whether the hardware starts it, as it does a kernel. It then has no caller to save registers for.
    pub fn is_entry(&self) -> bool {
        self.abi.is_entry
    }

    /// The size of its waves, if it shows one.
    pub fn wave(&self) -> Option<WaveSize> {
        // A size that llc was given as a flag shows only in the width of exec.
        let width = |it: RegisterOperand| match it.register {
            Register::Physical(Physical::Exec(bytes)) if it.flags.contains(Flags::LEADING) => {
                WaveSize::new(8 * usize::from(bytes.len))
            }
            _ => None,
        };
        self.abi.wave.or_else(|| self.body.operands.iter().filter_map(Operand::register).find_map(width))
    }

    /// The general registers that are live into the entry.
    pub fn arguments(&self) -> impl Iterator<Item = Tuple> {
        self.body.blocks[0].live_ins.iter().filter_map(|it| it.register.tuple())
    }

    /// Whether `operand` is a register that allocation may have chosen, or that holds a value which it follows.
    pub fn is_general(&self, operand: &Operand) -> bool {
        operand.register().is_some_and(|it| match it.register {
            Register::Virtual { .. } => true,
            Register::Physical(physical) => {
                physical.tuple().is_some_and(|tuple| self.reserved.stack_register_with(tuple).is_none())
            }
        })
    }

    /// Whether the first `count` operands of `inst` are all such registers.
    pub fn starts_with_general(&self, inst: &Inst, count: usize) -> bool {
        let first = self.body.operands(inst).get(..count);
        first.is_some_and(|first| first.iter().all(|it| self.is_general(it)))
    }

    /// Whether the allocated function must have an instruction for `inst`. It need not for one that only
    /// renames or undefines general registers, or that becomes no code.
    pub fn survives_allocation(&self, inst: &Inst) -> bool {
        match inst.role() {
            Role::Debug | Role::Bundle | Role::Kill => false,
            Role::Undefine => !self.starts_with_general(inst, 1),
            Role::Copy => !self.starts_with_general(inst, 2) && !self.body.is_identity_copy(inst),
            _ => true,
        }
    }
}
