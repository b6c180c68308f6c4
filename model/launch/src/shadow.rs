//! Finds races on global memory: two waves touch one byte, one changes it, and nothing orders them.
//!
//! The unit is the wave, whose lanes are in order. These are no races:
//!
//! - Two accesses that are both atomic in a scope that holds both waves.
//! - A store of the value that is there already, against any load or earlier store.
//! - A load against a compare-and-swap. Compilers start the loop around one with a plain load.

use smallvec::SmallVec;

use crate::races::Waves;
use crate::{Coherence, HappensBefore, Marking, Returns, Workgroup};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Load,
    Store,
    /// A read-modify-write operation.
    Update,
}

/// What one instruction of one wave does to one [`Line`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// A bit for each byte.
    pub bytes: u64,
    /// How many instructions its workgroup had run.
    pub(crate) step: u64,
    pub instruction: u32,
    /// The workgroup's number.
    pub group: u32,
    /// How many barriers its wave had signalled.
    barriers: u32,
    pub wave: u8,
    pub effect: Effect,
    changes: bool,
    pub(crate) marking: Marking,
}

/// What two accesses lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unordered {
    #[error("no barrier lies between")]
    Waves,
    #[error("nothing orders their workgroups")]
    Workgroups,
    #[error("their scope is only the workgroup")]
    NarrowScope,
    #[error("no fence releases the store before the atomic operation that orders them")]
    NoRelease,
    #[error("no fence acquires after the atomic operation that orders them")]
    NoAcquire,
}

pub enum Conflict {
    /// On this byte of the line.
    Race { byte: u32, earlier: Access, lacks: Unordered },
    /// What one workgroup does may depend on another, and only a [`HappensBefore`] can judge that.
    Shared,
}

impl Access {
    /// By the wave whose turn it is. It `changes` all of the bytes or none.
    #[inline]
    pub fn new(
        group: &Workgroup,
        instruction: u64,
        marking: Marking,
        (effect, changes): (Effect, bool),
        bytes: u64,
    ) -> Access {
        let barriers = group.barriers.wrapping_add(group.races.has_signalled().into());
        let (step, instruction, wave) = (group.steps, instruction as u32, group.wave as u8);
        Access {
            bytes,
            step,
            instruction,
            group: group.number as u32,
            barriers,
            wave,
            effect,
            changes,
            marking,
        }
    }

    /// Whether it is before a wave of its workgroup that has passed so many barriers, and follows these waves.
    pub(crate) fn is_before(&self, barriers: u32, followed: Waves) -> bool {
        self.barriers < barriers || followed >> self.wave & 1 == 1
    }

    pub(crate) fn may_release(&self) -> bool {
        self.changes && matches!(self.marking.coherence, Coherence::Device | Coherence::Unknown)
    }

    fn reads(&self) -> bool {
        self.effect == Effect::Load || self.marking.returns != Returns::Nothing
    }

    fn kind(&self) -> (Effect, bool, Marking) {
        (self.effect, self.changes, self.marking)
    }

    /// A store that may be atomic is taken to be so if an atomic access reads it.
    fn is_atomic_with(&self, other: &Access) -> bool {
        let is_atomic = |it: &Access| match it.marking.coherence {
            Coherence::Device => true,
            Coherence::Workgroup => self.group == other.group,
            Coherence::Plain | Coherence::Unknown => false,
        };
        let is_flag = |store: &Access, reader: &Access| {
            store.marking.coherence == Coherence::Unknown && is_atomic(reader) && reader.reads()
        };
        is_atomic(self) && is_atomic(other) || is_flag(self, other) || is_flag(other, self)
    }

    fn is_harmless_after(&self, earlier: &Access) -> bool {
        let is_guess = |load: &Access, swap: &Access| {
            load.effect == Effect::Load && swap.marking.returns == Returns::Comparison
        };
        self.effect == Effect::Store && !self.changes
            || self.is_atomic_with(earlier)
            || is_guess(self, earlier)
            || is_guess(earlier, self)
    }
}

/// The accesses to [`Line::BYTES`] aligned bytes that a later one may race with, the oldest first.
#[derive(Default)]
pub struct Line(SmallVec<[Access; 1]>);

impl Line {
    pub const BYTES: u64 = u64::BITS as u64;

    /// Checks and records an access by the wave whose turn it is. With no `order`, workgroups must be independent.
    #[inline]
    pub fn note(
        &mut self,
        access: Access,
        group: &mut Workgroup,
        mut order: Option<&mut HappensBefore>,
    ) -> Result<(), Conflict> {
        if !self.0.is_empty() {
            if access.reads() && access.marking.coherence != Coherence::Plain {
                self.observe(&access, group, order.as_deref_mut());
            }
            self.check(&access, group, order.as_deref_mut())?;
            self.forget_for(&access, group);
        }
        order.into_iter().for_each(|order| order.note(group, &access));
        self.0.push(access);
        Ok(())
    }

    /// An atomic read comes after the atomic writes that it may see.
    fn observe(&mut self, access: &Access, group: &mut Workgroup, mut order: Option<&mut HappensBefore>) {
        let seen = |it: &&mut Access| it.changes && it.bytes & access.bytes != 0 && it.is_atomic_with(access);
        for write in self.0.iter_mut().filter(seen) {
            if write.group == access.group {
                group.races.follow(1 << write.wave);
            } else if let Some(order) = &mut order {
                write.marking.coherence = Coherence::Device;
                order.observe(group, write);
            }
        }
    }

    fn check(
        &self,
        access: &Access,
        group: &Workgroup,
        mut order: Option<&mut HappensBefore>,
    ) -> Result<(), Conflict> {
        let (followed, mut bytes) = (group.races.followed(), access.bytes);
        for earlier in self.0.iter().rev() {
            let is_own = earlier.group == access.group;
            let is_ordered = is_own && earlier.is_before(group.barriers, followed);
            // A wave may read back what it has stored, whoever else stored the same.
            if is_ordered && earlier.effect == Effect::Store && !access.changes {
                bytes &= !earlier.bytes;
            }
            if is_ordered || earlier.bytes & bytes == 0 || !(earlier.changes || access.changes) {
                continue;
            }
            let is_blind = |it: &Access| it.effect == Effect::Update && !it.reads();
            let commutes = || is_blind(earlier) && is_blind(access) && access.is_atomic_with(earlier);
            let lacks = match &mut order {
                None if !is_own && !commutes() => return Err(Conflict::Shared),
                _ if access.is_harmless_after(earlier) => None,
                Some(order) if !is_own => order.lacks(group, earlier, access),
                _ => Some(Unordered::Waves),
            };
            if let Some(lacks) = lacks {
                let is_atomic =
                    |it: &Access| matches!(it.marking.coherence, Coherence::Workgroup | Coherence::Device);
                let is_narrow = lacks == Unordered::Workgroups && is_atomic(earlier) && is_atomic(access);
                let lacks = if is_narrow { Unordered::NarrowScope } else { lacks };
                return Err(Conflict::Race {
                    byte: (earlier.bytes & bytes).trailing_zeros(),
                    earlier: *earlier,
                    lacks,
                });
            }
        }
        Ok(())
    }

    /// A store that changes a byte stands for all before it. Of the other accesses of one kind, each byte keeps
    /// the last by another wave and the last by another workgroup. So whoever comes next is not the author of all.
    fn forget_for(&mut self, access: &Access, group: &Workgroup) {
        let (overwrites, mut kept) = (access.effect == Effect::Store && access.changes, [0; 2]);
        for earlier in self.0.iter_mut().rev().filter(|it| overwrites || it.kind() == access.kind()) {
            let is_own = earlier.group == access.group;
            if overwrites || is_own && earlier.is_before(group.barriers, 1 << access.wave) {
                earlier.bytes &= !access.bytes;
            } else {
                let kept = &mut kept[usize::from(is_own)];
                earlier.bytes &= !(access.bytes & *kept);
                *kept |= earlier.bytes;
            }
        }
        self.0.retain(|it| it.bytes != 0);
    }
}
