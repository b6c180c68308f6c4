//! What machine code shows of the atomic operations and the fences of its source.

/// What an instruction means for the order among waves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ordering {
    /// It may access global memory.
    Access(Marking),
    Fence(Fence),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Marking {
    pub coherence: Coherence,
    pub returns: Returns,
}

/// Among which waves an access is atomic. A volatile one has the same bits, and so counts too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Coherence {
    #[default]
    Plain,
    /// A store on a GPU whose atomic stores are ordinary instructions.
    Unknown,
    Workgroup,
    Device,
}

/// What a read-modify-write operation tells its wave.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Returns {
    #[default]
    Nothing,
    OldValue,
    /// The old value, in a compare-and-swap.
    Comparison,
}

impl Returns {
    /// Of an operation with so many operands beside the old value.
    pub fn of(is_read: bool, operands: usize) -> Returns {
        match operands {
            _ if !is_read => Returns::Nothing,
            2 => Returns::Comparison,
            _ => Returns::OldValue,
        }
    }
}

/// The halves of a fence between workgroups.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fence {
    /// Earlier stores reach the cache that the whole device shares.
    pub releases: bool,
    /// Later loads find nothing stale in a cache.
    pub acquires: bool,
}
