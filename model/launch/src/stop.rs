//! Why a launch did not run to its end.

use std::fmt;

use crate::{Effect, Unordered};

/// The memories that an instruction can address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Global,
    /// LDS, which Intel calls SLM.
    Shared,
    /// The private memory of one lane or wave.
    Scratch,
}

/// Where an undefined value may not go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sink {
    /// A store or an atomic operation on global memory.
    Store,
    /// A memory address, or the index of a register or a lane.
    Address,
    /// A condition, a jump's target, or the exec mask.
    Branch,
}

impl fmt::Display for Sink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Sink::Store => "a store",
            Sink::Address => "an address",
            Sink::Branch => "a branch",
        })
    }
}

/// What went wrong.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    /// The launch does not fit the kernel.
    #[error("{0}")]
    BadLaunch(String),
    #[error("an undefined value reaches {0}")]
    Undefined(Sink),
    #[error("an access to {place} is out of bounds")]
    OutOfBounds { space: Space, place: String },
    #[error("byte {byte} of LDS is used while the load into it at {load:#x} is outstanding")]
    Arriving { byte: u64, load: u64 },
    #[error("a store goes to {place}, which is read-only")]
    ReadOnly { place: String },
    #[error("an access to {place} comes after it was freed")]
    UseAfterFree { place: String },
    #[error("{register} is used while the load at {load:#x} is outstanding")]
    InFlight { register: String, load: u64 },
    /// A scoreboard was not told to wait. `did` is `writes` or `reads`.
    #[error("{register} is used with no wait for the instruction at {earlier:#x}, which {did} it")]
    NotAwaited { register: String, earlier: u64, did: &'static str },
    #[error("{register} lies beyond the {given} registers that the wave has")]
    NoSuchRegister { register: String, given: usize },
    #[error("scratch memory is used, but `flat_scratch` does not hold the address of the wave's")]
    NoFlatScratch,
    #[error("data race with wave {wave} on byte {byte} of LDS: one stores, and no barrier lies between")]
    Race { byte: u64, wave: u32 },
    #[error(
        "data race with wave {wave} on byte {byte} of LDS: its store was not waited for before the barrier"
    )]
    UnawaitedStore { byte: u64, wave: u32 },
    #[error("{0}")]
    GlobalRace(Box<GlobalRace>),
    #[error("the wave waits at a barrier that it has not signalled, and which therefore never opens")]
    Unsignalled,
    #[error("the message needs more registers than its {part} has")]
    ShortMessage { part: &'static str },
    #[error("control reaches a place where there is no instruction")]
    NoInstruction,
    #[error("the kernel traps")]
    Trap,
    #[error("every wave that is left ({waiting}) spins or waits at a barrier, and none stores")]
    Deadlock { waiting: usize },
    #[error("the model does not cover {0}")]
    Unsupported(String),
    #[error("the kernel did not end within {0} instructions")]
    StepLimit(u64),
}

impl Cause {
    /// Whether the kernel is wrong for this input. If not, the launch is wrong or nothing is known.
    pub fn is_fault(&self) -> bool {
        !matches!(self, Cause::BadLaunch(_) | Cause::Unsupported(_) | Cause::StepLimit(_))
    }

    /// A short name for reports.
    pub fn code(&self) -> &'static str {
        match self {
            Cause::BadLaunch(_) => "bad-launch",
            Cause::Undefined(Sink::Store) => "undefined-store",
            Cause::Undefined(Sink::Address) => "undefined-address",
            Cause::Undefined(Sink::Branch) => "undefined-branch",
            Cause::OutOfBounds { .. } => "out-of-bounds",
            Cause::Arriving { .. } => "missing-wait",
            Cause::ReadOnly { .. } => "read-only",
            Cause::UseAfterFree { .. } => "use-after-free",
            Cause::InFlight { .. } | Cause::NotAwaited { .. } | Cause::UnawaitedStore { .. } => {
                "missing-wait"
            }
            Cause::NoSuchRegister { .. } => "no-such-register",
            Cause::NoFlatScratch => "no-flat-scratch",
            Cause::Race { .. } => "missing-barrier",
            Cause::GlobalRace(_) => "race",
            Cause::ShortMessage { .. } => "short-message",
            Cause::NoInstruction => "no-instruction",
            Cause::Trap => "trap",
            Cause::Deadlock { .. } | Cause::Unsignalled => "deadlock",
            Cause::Unsupported(_) => "unsupported",
            Cause::StepLimit(_) => "step-limit",
        }
    }

    pub fn in_lane(self, lane: Option<usize>) -> Stop {
        Stop { cause: Box::new(self), lane, site: None }
    }
}

/// Two accesses to global memory. The later one is the [`Stop`]'s own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GlobalRace {
    pub place: String,
    /// The later first.
    pub effects: [Effect; 2],
    pub lacks: Unordered,
    pub earlier: Site,
}

impl fmt::Display for GlobalRace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [later, earlier] = self.effects.map(|effect| match effect {
            Effect::Load => "a load",
            Effect::Store => "a store",
            Effect::Update => "an atomic operation",
        });
        write!(f, "data race on {} between {later} and {earlier}: {}", self.place, self.lacks)
    }
}

/// An instruction, and the wave that was running it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// As the vendor's disassembler prints it.
    pub address: u64,
    pub instruction: String,
    pub group: [u32; 3],
    /// The wave's number in its workgroup.
    pub wave: usize,
}

impl Site {
    pub fn place(&self, lane: Option<usize>) -> String {
        let Site { address, instruction, group: [x, y, z], wave } = self;
        let lane = lane.map(|lane| format!("lane {lane} of ")).unwrap_or_default();
        format!("at {address:#x} `{instruction}`, in {lane}wave {wave} of workgroup {x},{y},{z}")
    }
}

/// The end of a launch that did not finish.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub struct Stop {
    pub cause: Box<Cause>,
    /// The lowest lane concerned, unless the whole wave is.
    pub lane: Option<usize>,
    /// `None` if no wave was started.
    pub site: Option<Box<Site>>,
}

impl Stop {
    /// The instructions concerned, with the one that stopped first.
    pub fn sites(&self) -> impl Iterator<Item = &Site> {
        let earlier = if let Cause::GlobalRace(race) = &*self.cause { Some(&race.earlier) } else { None };
        self.site.as_deref().into_iter().chain(earlier)
    }

    /// The instruction and the lane, in words.
    pub fn place(&self) -> Option<String> {
        Some(self.site.as_ref()?.place(self.lane))
    }
}

impl From<Cause> for Stop {
    fn from(cause: Cause) -> Stop {
        cause.in_lane(None)
    }
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.cause.fmt(f)?;
        self.place().map_or(Ok(()), |place| write!(f, " {place}"))
    }
}
