//! Machine code on unknown registers, as one arbitrary lane sees it.

use wavecheck_amd::banks::Budget;
use wavecheck_amd::descriptor::Descriptor;
use wavecheck_amd::object::{CodeObject, Kernel};
use wavecheck_core::bits::BitVec;
use wavecheck_core::lanes::WaveSize;
use wavecheck_core::number::Number;
use wavecheck_impl::amd::Options;

use crate::one_lane::{Cell, OneLane};
use crate::property::LANE;
use crate::sweep::{Guarded, sweep};

/// The mask that has only one lane, which may be any, and that it is such a mask.
pub(crate) fn any_lane<B: BitVec>(wave: WaveSize, input: &mut dyn FnMut(&str) -> B) -> (B, B::Truth) {
    let lane = input(LANE) & B::wide(wave.all().0);
    (lane, !lane.is(0) & (lane & lane.wrapping_sub(1.into())).is(0))
}

pub(crate) fn name(cell: Cell) -> String {
    match cell {
        Cell::SCC => "scc".to_owned(),
        Cell::EXEC => "exec_lo".to_owned(),
        Cell::Scalar(_) if cell.index() == Cell::EXEC.index() + 1 => "exec_hi".to_owned(),
        Cell::Scalar(register) => format!("s{register}"),
        Cell::Vector(register) => format!("v{register}"),
        Cell::Strayed => "memory elsewhere".to_owned(),
        Cell::Word(word) => format!("word{word}"),
    }
}

pub(crate) fn any_state<B: Number>(words: usize, input: &mut dyn FnMut(&str) -> B) -> Vec<B> {
    let contents = |cell| match cell {
        Cell::Strayed => 0.into(),
        Cell::SCC => input(&name(cell)).masked(1),
        _ => input(&name(cell)).masked(u32::MAX),
    };
    Cell::all(words).map(contents).collect()
}

pub(crate) struct Code<'a> {
    pub(crate) options: Options,
    pub(crate) bytes: &'a [u8],
    /// Those of the words of memory.
    pub(crate) addresses: &'a [u64],
    pub(crate) rounds: u32,
}

impl Code<'_> {
    fn machine<B: Number>(&self, lane: B) -> Result<OneLane<'_, B>, String> {
        let Options { target, wave, .. } = self.options;
        let Budget { sgprs, vgprs, agprs } = Budget::of(target);
        let descriptor = Descriptor::new(target, wave, [sgprs, vgprs, agprs], 0, 0);
        let object = CodeObject::of_code(target, self.bytes.to_vec(), Kernel::bare(descriptor));
        OneLane::new(&object, &descriptor, lane, self.addresses).map_err(|cause| cause.to_string())
    }

    /// Each lane's state after code that has no branch and no comparison.
    pub(crate) fn run_in_all_lanes<B: Number>(&self, states: Vec<Vec<B>>) -> Result<Vec<Vec<B>>, String> {
        self.machine(B::from(1))?.run_in_all_lanes(states).map_err(|cause| cause.to_string())
    }

    /// The state after the code, and when it ends within the bound.
    pub(crate) fn run<B: Number>(
        &self,
        lane: B,
        state: Vec<B>,
        input: &mut dyn FnMut(&str) -> B,
    ) -> Result<Guarded<B>, String> {
        let machine = self.machine(lane)?;
        let mut count = 0;
        let ended = sweep(&machine.successors(), self.rounds, state, |at, here| {
            let mut others = || {
                count += 1;
                input(&format!("other_lanes{count}"))
            };
            let first = machine
                .step(at, &mut here.state, &mut others)
                .map_err(|cause| format!("at instruction {at}, {cause}"))?;
            Ok(vec![first, !first])
        });
        ended?.ok_or_else(|| "it never ends".to_owned())
    }
}
