//! What a check concludes.

use wavecheck_core::problem::{BlockId, Location, Part, Site};

use crate::Malformed;

#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Verdict {
    /// Every constraint is kept, and every read gets its value in every lane on every path.
    Holds,
    Fault(Fault),
    /// The checker could not follow the code. This is not a pass.
    Undecided(Undecided),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fault {
    Malformed(Malformed),
    Broken(BrokenRule),
    Lost(Box<LostValue>),
}

impl Fault {
    /// The steps that it is about.
    pub fn sites(&self) -> impl Iterator<Item = Site> {
        let sites = match self {
            Fault::Malformed(malformed) => [malformed.site, None],
            Fault::Broken(broken) => [Some(broken.site), None],
            Fault::Lost(lost) => [Some(lost.culprit), Some(lost.reader)],
        };
        sites.into_iter().flatten()
    }

    /// The kind of fault, as reports name it.
    pub fn code(&self) -> &'static str {
        match self {
            Fault::Malformed(_) => "malformed-allocation",
            Fault::Broken(broken) => match broken.rule {
                Rule::Class => "wrong-class",
                Rule::Alignment => "misaligned",
                Rule::Span => "too-many-registers",
                Rule::Fixed | Rule::Home => "not-in-place",
                Rule::Tie => "broken-tie",
                Rule::LateKill => "late-kill",
                Rule::OverlappingResults => "overlapping-results",
                Rule::Reserved => "reserved-register",
            },
            Fault::Lost(lost) => match lost.loss {
                Loss::Overwritten => "overwritten",
                Loss::InactiveLanes => "parked-lanes",
                Loss::Call => "call-clobber",
                Loss::EarlyWrite => "early-clobber",
                Loss::StaleLanes => "stale-lanes",
                Loss::NeverArrives => "never-arrives",
                Loss::WrongRematerialization => "wrong-repeat",
            },
        }
    }
}

/// An operand or an edit in a place that is not allowed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BrokenRule {
    pub rule: Rule,
    pub site: Site,
    /// The operand's bytes. A move or a swap has none.
    pub part: Option<Part>,
    pub location: Location,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    Class,
    Alignment,
    Span,
    Fixed,
    Home,
    Tie,
    LateKill,
    OverlappingResults,
    Reserved,
}

/// A read that, on some path and in some lane, does not get its value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LostValue {
    pub loss: Loss,
    /// The step that needs the value.
    pub reader: Site,
    /// Bytes that it does not get. Others may be lost with them.
    pub part: Part,
    /// Where it reads those.
    pub location: Location,
    /// The step that loses them.
    pub culprit: Site,
    /// Where they should be just after that step.
    pub lost_from: Location,
    pub lanes: LostLanes,
    /// The instruction that made the value.
    pub definition: Site,
    /// The moves that propagate the wrong value from the culprit to the reader.
    pub moves: Vec<Site>,
    /// The blocks that the wave runs, from the culprit's to the reader's.
    pub path: Vec<BlockId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// The culprit puts something else there.
    Overwritten,
    /// The culprit ignores exec, and overwrites inactive lanes.
    InactiveLanes,
    /// The culprit is a call that destroys the register.
    Call,
    /// The reader itself writes there before it has read all its sources.
    EarlyWrite,
    /// The culprit moves the value while lanes that need it are inactive.
    StaleLanes,
    /// The culprit makes the value, and nothing takes it to where it is read.
    NeverArrives,
    /// The culprit rematerializes an instruction that does not give the value at that point.
    WrongRematerialization,
}

/// Which of the lanes that need a value go without it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LostLanes {
    /// The wave has one copy of it.
    All,
    /// Those that run the culprit.
    Active,
    /// Those that are inactive at the culprit.
    Inactive,
    One(u8),
}

impl std::fmt::Display for LostLanes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            LostLanes::All => f.write_str("the whole wave"),
            LostLanes::Active => f.write_str("the lanes that are active here"),
            LostLanes::Inactive => f.write_str("the lanes that are inactive here"),
            LostLanes::One(lane) => write!(f, "lane {lane}"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Undecided {
    #[error("the conditions on the lane masks are too many to follow")]
    TooComplex,
    #[error("a per-lane value is read back from a single lane")]
    ThroughOneLane(Site),
    #[error("a copy changes an input of an instruction that is rematerialized")]
    InputCopied(Site),
}

impl Undecided {
    /// The step that could not be followed.
    pub fn site(self) -> Option<Site> {
        match self {
            Undecided::TooComplex => None,
            Undecided::ThroughOneLane(site) | Undecided::InputCopied(site) => Some(site),
        }
    }
}
