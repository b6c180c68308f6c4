//! Dwords that are known in every work item of a workgroup. Each is kept once.

use std::num::NonZeroU32;
use std::rc::Rc;

use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Id(NonZeroU32);

/// In which launches a constant is right. It is worked out for a one-dimensional workgroup of whole waves.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Holds {
    #[default]
    Always,
    /// In any launch, a wave's first lane has the value of the work item with its x id, and a scalar that of this
    /// item's wave. So it can decide a branch for each wave.
    ByItem,
    /// As the next, but its lowest bit is always set, as that of exec is at the start.
    WithFirstLane,
    /// It may tell addresses apart, for a smaller workgroup has only some of them, but may decide no branch.
    InWholeWaves,
}

pub(super) struct Constant {
    /// One for all, one for each wave, or one for each work item.
    pub(super) words: Rc<[u32]>,
    pub(super) holds: Holds,
    /// The bits that are not known in some work item. They are 0 in `words`.
    pub(super) unknown: u32,
    /// The least word, and the greatest.
    pub(super) bounds: (u32, u32),
}

#[derive(Default)]
pub(super) struct Constants {
    pub(super) waves: usize,
    pub(super) lanes: usize,
    all: Vec<Constant>,
    ids: FxHashMap<(Rc<[u32]>, u32, Holds), Id>,
}

impl Constants {
    pub(super) fn new(waves: usize, lanes: usize) -> Constants {
        Constants { waves, lanes, ..Constants::default() }
    }

    pub(super) fn items(&self) -> usize {
        self.waves * self.lanes
    }

    pub(super) fn add(&mut self, words: &[u32], holds: Holds) -> Id {
        self.add_in_part(words, 0, holds)
    }

    pub(super) fn add_in_part(&mut self, words: &[u32], unknown: u32, holds: Holds) -> Id {
        let bounds =
            words.iter().fold((u32::MAX, 0), |(least, most), &word| (word.min(least), word.max(most)));
        let words: Rc<[u32]> = if bounds.0 == bounds.1 { words[..1].into() } else { words.into() };
        *self.ids.entry((words.clone(), unknown, holds)).or_insert_with(|| {
            self.all.push(Constant { words, holds, unknown, bounds });
            Id(NonZeroU32::MIN.saturating_add(self.all.len() as u32 - 1))
        })
    }

    pub(super) fn get(&self, id: Id) -> &Constant {
        &self.all[id.0.get() as usize - 1]
    }

    #[inline]
    pub(super) fn word(&self, of: &Constant, item: usize) -> u32 {
        match &of.words[..] {
            [all] => *all,
            words if words.len() == self.waves => words[item >> self.lanes.trailing_zeros()],
            words => words[item],
        }
    }

    /// The value, if it is the same in every wave of every launch.
    pub(super) fn certain(&self, id: Option<Id>) -> Option<u32> {
        Some(self.get(id?))
            .filter(|it| it.holds == Holds::Always && it.unknown == 0 && it.words.len() == 1)
            .map(|it| it.words[0])
    }
}
