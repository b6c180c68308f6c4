//! The waves of one workgroup take turns, each running up to its next barrier.

use super::{Order, Races, Stop};

/// Where a wave stands after an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Running,
    AtBarrier,
    Ended,
}

/// `run` takes the wave with this index to a barrier or to its end, in what the waves have `around` them.
/// One that has ended no longer holds the others at a barrier.
pub fn take_turns<Wave, Around: AsMut<Races>>(
    waves: Vec<Wave>,
    order: Order,
    around: &mut Around,
    mut run: impl FnMut(usize, &mut Wave, &mut Around) -> Result<Progress, Stop>,
) -> Result<(), Stop> {
    let mut waves: Vec<_> = waves.into_iter().map(Some).collect();
    while waves.iter().any(Option::is_some) {
        around.as_mut().pass_barrier();
        for turn in 0..waves.len() as u64 {
            let index = order.nth(turn, waves.len() as u64) as usize;
            let slot = &mut waves[index];
            let Some(wave) = slot else { continue };
            around.as_mut().start_turn(index);
            if run(index, wave, around)? == Progress::Ended {
                *slot = None;
            }
        }
    }
    Ok(())
}
