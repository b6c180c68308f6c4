//! What an executor supplies, and how the waves of a workgroup take turns between barriers.

use crate::{Arrivals, Cause, Order, Races, Site, Stop};
use wavecheck_core::lanes::LaneMask;
use wavecheck_core::memory::Bytes;
use wavecheck_core::value::Value;

/// Where a wave stands after an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Running,
    AtBarrier,
    Ended,
}

/// One register of a wave, with a 32-bit value for each lane. A scalar has one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Register {
    pub name: String,
    pub values: Vec<Value>,
}

/// Runs the waves of one launch. A vendor's reference is one, and so is its engine.
pub trait Executor {
    type Wave;

    fn lds_bytes(&self) -> usize;

    /// The waves of the workgroup `id`, about to run their first instruction.
    fn waves(&mut self, id: [u32; 3]) -> Vec<Self::Wave>;

    /// Runs the wave to a barrier or to its end, or until [`Workgroup::steps`] reaches `limit`. After a
    /// stop, the wave's address is that of the instruction at fault.
    fn run(&mut self, wave: &mut Self::Wave, group: &mut Workgroup, limit: u64) -> Result<Progress, Stop>;

    /// Where its next instruction is, as the vendor's disassembler counts.
    fn address(&self, wave: &Self::Wave) -> u64;

    fn exec(&self, wave: &Self::Wave) -> LaneMask;

    /// All its registers, always in the same order.
    fn registers(&self, wave: &Self::Wave) -> Vec<Register>;

    /// The instruction at `address` in the assembler's syntax, or `?` if there is none.
    fn text_at(&self, address: u64) -> String;

    /// The instruction at `address`, as run by the wave whose turn it is.
    fn site(&self, group: &Workgroup, address: u64) -> Site {
        Site { address, instruction: self.text_at(address), group: group.id, wave: group.wave }
    }
}

/// What the waves of a workgroup share.
#[derive(Default)]
pub struct Workgroup {
    pub id: [u32; 3],
    /// How many workgroups of the launch started before it.
    pub number: u64,
    /// The wave whose turn it is.
    pub wave: usize,
    /// How many barriers it has passed.
    pub barriers: u32,
    pub lds: Bytes,
    pub races: Races,
    pub arrivals: Arrivals,
    /// How many instructions its waves have run.
    pub steps: u64,
    /// Set by each store to any memory, and by an atomic operation that changes its word.
    pub has_stored: bool,
}

/// A workgroup that has started.
pub struct Resident<Wave> {
    pub group: Workgroup,
    pub waves: Vec<(Wave, Progress)>,
}

impl<Wave> Resident<Wave> {
    pub fn start(executor: &mut impl Executor<Wave = Wave>, number: u64, id: [u32; 3]) -> Resident<Wave> {
        let (waves, lds) = (executor.waves(id), Bytes::undefined(executor.lds_bytes()));
        let races = Races::new(waves.len(), lds.size());
        Resident {
            group: Workgroup { id, number, lds, races, ..Workgroup::default() },
            waves: waves.into_iter().map(|wave| (wave, Progress::Running)).collect(),
        }
    }

    pub fn has_ended(&self) -> bool {
        self.waves.iter().all(|(_, progress)| *progress == Progress::Ended)
    }

    /// Gives one `turn` to each wave that can run. A barrier opens once every wave is at it or has ended.
    pub fn take_turns(
        &mut self,
        order: Order,
        mut turn: impl FnMut(&mut Wave, &mut Workgroup) -> Result<Progress, Stop>,
    ) -> Result<(), Stop> {
        let (count, mut undefined) = (self.waves.len() as u64, None);
        for index in (0..count).map(|n| order.nth(n, count) as usize) {
            let (wave, progress @ Progress::Running) = &mut self.waves[index] else { continue };
            self.group.wave = index;
            self.group.races.start_turn(index);
            match turn(wave, &mut self.group) {
                Ok(next) => *progress = next,
                // It may have read LDS before another wave stored there. Then that race is the better report.
                Err(stop) if matches!(*stop.cause, Cause::Undefined(_)) => _ = undefined.get_or_insert(stop),
                Err(stop) if matches!(*stop.cause, Cause::Race { .. }) => return Err(stop),
                Err(stop) => return Err(undefined.unwrap_or(stop)),
            }
        }
        undefined.map_or(Ok(()), Err)?;
        if self.waves.iter().all(|(_, progress)| *progress != Progress::Running) {
            self.group.barriers = self.group.barriers.wrapping_add(1);
            self.group.races.pass_barrier();
            let waiting = self.waves.iter_mut().filter(|(_, progress)| *progress == Progress::AtBarrier);
            waiting.for_each(|(_, progress)| *progress = Progress::Running);
        }
        Ok(())
    }
}
