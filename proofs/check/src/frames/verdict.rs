//! What the check of a frame lowering concludes. Instructions go by their indices in the second function.

use std::collections::VecDeque;

use super::code::{Effect, FrameLowering, Registers};
use crate::LostLanes;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    Fault(Fault),
    /// The checker could not follow the code. This is not a pass.
    Undecided(Undecided),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    /// An original instruction does not get an operand that it had, or the exec that it had.
    WrongInput(Mismatch),
    /// An original access to the stack goes to another address.
    WrongAddress { inst: usize, expected: Held, found: Held },
    /// The function returns without giving back what it owes.
    NotRestored {
        mismatch: Mismatch,
        /// Whether the first function had lost it already.
        is_inherited: bool,
    },
    /// An inserted access is not within the frame, or is an access to the object with this index.
    StrayAccess { inst: usize, address: Held, object: Option<usize> },
    /// An access has an immediate offset that its encoding cannot hold.
    OffsetTooWide { inst: usize },
    /// The frame goes on for `bytes` past the stack pointer, where `inst` puts something else.
    UncoveredFrame { inst: usize, stack_pointer: Held, bytes: i64 },
    /// A call or a dynamic allocation finds the stack pointer misaligned, or past what the function declares.
    MisplacedTop { inst: usize, stack_pointer: Held },
    /// The object with this index is put where it cannot be.
    Misplaced { object: usize, rule: LayoutRule },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LayoutRule {
    Overlaps(usize),
    OutsideFrame,
    Misaligned,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mismatch {
    pub inst: usize,
    /// None for an immediate.
    pub register: Option<Registers>,
    pub lanes: LostLanes,
    pub expected: Held,
    pub found: Held,
}

impl Mismatch {
    /// The nearest instruction before it that writes the register, or destroys it.
    pub fn last_writer(&self, lowering: &FrameLowering) -> Option<usize> {
        let (function, inst, register) = (&lowering.after, self.inst, self.register?);
        let writes = |&at: &usize| {
            let inst = &function.insts[at];
            inst.writes(register)
                || matches!(inst.effect, Effect::Call(mask) if !lowering.masks[mask].contains(register))
        };
        let first = function.blocks.partition_point(|block| block.insts.end <= inst);
        let mut predecessors = function.predecessors();
        let mut pending = VecDeque::from([(first, inst)]);
        while let Some((block, end)) = pending.pop_front() {
            if let Some(found) = (function.blocks[block].insts.start..end).rfind(writes) {
                return Some(found);
            }
            pending.extend(predecessors[block].drain(..).map(|it| (it, function.blocks[it].insts.end)));
        }
        None
    }
}

/// What can be said of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Held {
    Constant(u32),
    /// What the register had at entry.
    Entry(Registers),
    /// The incoming stack pointer, plus so much.
    StackPointer(i32),
    /// A lane's address, so many bytes from the base of the frame.
    FrameAddress(i32),
    Result(usize),
    /// What is expected, but only in the lanes of another exec.
    Stale,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Undecided {
    /// The index is in the first function.
    #[error("frame lowering has dropped this instruction, or changed it in a way that is not known")]
    Dropped(usize),
    /// The index is in the first function.
    #[error(
        "the function itself overwrites a register that is reserved for its frame, which LLVM leaves undefined"
    )]
    TakesFrameRegister(usize),
    #[error("frame lowering has inserted an instruction whose effect is not known")]
    UnknownInsertion(usize),
    #[error("inserted code overwrites inactive lanes of {register}, which may be live")]
    InactiveLanes { inst: usize, register: Registers },
    #[error("inserted code overwrites a register that is read, though the live-in lists call it undefined")]
    UndeclaredLiveIn { inst: usize },
    #[error(
        "objects of the local block have moved apart, and this may reach one from the address of another"
    )]
    LocalBlockMoved { inst: usize },
    #[error("the values in its loops are too many to follow")]
    TooComplex,
}

impl Fault {
    /// The kind of fault, as reports name it.
    pub fn code(&self) -> &'static str {
        match self {
            Fault::WrongInput(Mismatch { found: Held::Stale, .. }) => "stale-lanes",
            Fault::WrongInput(Mismatch { register: Some(register), .. })
                if register.overlaps(Registers::EXEC) =>
            {
                "wrong-exec"
            }
            Fault::WrongInput(Mismatch { expected: Held::FrameAddress(_), .. })
            | Fault::WrongAddress { .. }
            | Fault::StrayAccess { .. }
            | Fault::OffsetTooWide { .. } => "wrong-address",
            Fault::WrongInput(_) => "overwritten",
            Fault::NotRestored { .. } => "not-restored",
            Fault::UncoveredFrame { .. } | Fault::MisplacedTop { .. } => "wrong-stack-pointer",
            Fault::Misplaced { .. } => "misplaced-object",
        }
    }

    /// One line that says what is wrong.
    pub fn message(&self, lowering: &FrameLowering) -> String {
        let name = |object: usize| &lowering.frame.objects[object].name;
        let place =
            |mismatch: &Mismatch| mismatch.register.map_or("an immediate".to_owned(), |it| it.to_string());
        match *self {
            Fault::WrongInput(ref mismatch) => {
                format!("an instruction no longer gets its value in {}", place(mismatch))
            }
            Fault::NotRestored { ref mismatch, .. } => {
                format!("{} is not restored for the caller", place(mismatch))
            }
            Fault::WrongAddress { .. } => "a stack access no longer has its address".to_owned(),
            Fault::StrayAccess { object: Some(object), .. } => {
                format!("a spill or a reload accesses {}", name(object))
            }
            Fault::StrayAccess { .. } => "a spill or a reload is not within the frame".to_owned(),
            Fault::OffsetTooWide { .. } => "a stack access has an offset that cannot be encoded".to_owned(),
            Fault::UncoveredFrame { bytes, .. } => {
                format!("the frame reaches {bytes} bytes past the stack pointer")
            }
            Fault::MisplacedTop { .. } => {
                "the stack pointer is not an aligned address within the declared frame".to_owned()
            }
            Fault::Misplaced { object, rule } => match rule {
                LayoutRule::Overlaps(other) => format!("{} overlaps {}", name(object), name(other)),
                LayoutRule::OutsideFrame => {
                    format!("{} is not within the frame's {} bytes", name(object), lowering.frame.bytes)
                }
                LayoutRule::Misaligned => format!("{} is not aligned", name(object)),
            },
        }
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Failure {
        Failure::Fault(fault)
    }
}

impl From<Undecided> for Failure {
    fn from(why: Undecided) -> Failure {
        Failure::Undecided(why)
    }
}
