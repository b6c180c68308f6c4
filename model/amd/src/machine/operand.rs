//! The operands of a machine instruction.

use super::{Bytes, Physical, Tuple};

#[derive(Clone, Copy, Debug)]
pub struct Operand<'a> {
    /// With its flags.
    pub text: &'a str,
    pub kind: OperandKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandKind {
    Register(RegisterOperand),
    Immediate(i64),
    /// A block, by position.
    Block(u32),
    /// `%stack.N`.
    Stack(u32),
    /// `%fixed-stack.N`.
    FixedStack(u32),
    /// The registers that a call preserves, by their index in [`super::Body::call_masks`].
    CallMask(u32),
    /// `%subreg.sub1`, which says where a part goes.
    Subregister(Bytes),
    /// Something that the instruction carries and does not compute with: `debug-location !7`.
    Annotation,
    /// Such as `!7`. Reading MIR back renumbers it.
    Metadata,
    /// A symbol, a string and so on, which is known by its text.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RegisterOperand {
    pub register: Register,
    pub flags: Flags,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Register {
    /// `part` is the subregister, if one is named.
    Virtual {
        number: u32,
        part: Option<Bytes>,
    },
    Physical(Physical),
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Flags: u16 {
        /// A result, wherever it is printed.
        const DEF = 1;
        /// Printed before the `=`.
        const LEADING = 1 << 1;
        const IMPLICIT = 1 << 2;
        /// A read ignores the value. A write to a part leaves the rest undefined.
        const UNDEF = 1 << 3;
        const DEAD = 1 << 4;
        const KILLED = 1 << 5;
        const EARLY_CLOBBER = 1 << 6;
        /// A read of what the same bundle wrote.
        const INTERNAL = 1 << 7;
        const RENAMABLE = 1 << 8;
        const DEBUG = 1 << 9;
        /// Tied to a result. MIR shows that only where the opcode does not imply it.
        const TIED = 1 << 10;
    }
}

impl RegisterOperand {
    pub fn is_exec(self) -> bool {
        matches!(self.register, Register::Physical(Physical::Exec(_)))
    }
}

impl<'a> Operand<'a> {
    pub fn register(&self) -> Option<RegisterOperand> {
        if let OperandKind::Register(register) = self.kind { Some(register) } else { None }
    }

    pub fn physical(&self) -> Option<Physical> {
        if let Register::Physical(physical) = self.register()?.register { Some(physical) } else { None }
    }

    /// The general physical registers that it names.
    pub fn tuple(&self) -> Option<Tuple> {
        self.physical()?.tuple()
    }

    pub fn virtual_number(&self) -> Option<u32> {
        if let Register::Virtual { number, .. } = self.register()?.register { Some(number) } else { None }
    }

    /// That of a physical register, without the flags before it.
    pub fn register_name(&self) -> &'a str {
        self.text.rfind('$').map_or(self.text, |start| &self.text[start..])
    }

    pub fn is_exec(&self) -> bool {
        self.register().is_some_and(RegisterOperand::is_exec)
    }

    /// The same with the whole of its virtual register.
    pub fn without_subregister(&self) -> Option<Self> {
        let register = Register::Virtual { number: self.virtual_number()?, part: None };
        Some(Operand {
            kind: OperandKind::Register(RegisterOperand { register, ..self.register()? }),
            ..*self
        })
    }

    pub fn has(&self, flags: Flags) -> bool {
        self.register().is_some_and(|it| it.flags.contains(flags))
    }

    pub fn is_explicit(&self) -> bool {
        self.kind != OperandKind::Annotation && !self.has(Flags::IMPLICIT)
    }

    pub fn immediate(&self) -> Option<i64> {
        if let OperandKind::Immediate(value) = self.kind { Some(value) } else { None }
    }

    /// Its value, if it is an immediate that is not negative.
    pub fn number(&self) -> Option<u32> {
        self.immediate()?.try_into().ok()
    }
}
