//! What may be in flight at a place in the code.

use smallvec::SmallVec;
use wavecheck_xe::isa::{Distance, Extent, Inst, Op, Reg};
use wavecheck_xe::scoreboard::{self, Dependence, File, Unit};
use wavecheck_xe::target::Target;

use super::waits::Waits;
use crate::xe::region::{Footprint, Shape};

/// What the scoreboard needs to know of an instruction.
pub(super) struct Step {
    unit: Unit,
    pub(super) token: Option<u8>,
    advances_pipe: bool,
    touches_thread_state: bool,
    /// If so, only its end shows that it has read its sources.
    frees_payload_early: bool,
    touches: SmallVec<[Touch; 3]>,
}

struct Touch {
    file: File,
    is_write: bool,
    /// `None` if it could be any.
    bytes: Option<Footprint>,
}

impl Step {
    pub(super) fn of(target: Target, inst: &Inst) -> Step {
        let touches = scoreboard::accesses(target, inst).filter_map(|access| {
            let (file, bytes) = match access.extent {
                Extent::Bytes(reg, shape) => {
                    let number = if let Reg::Grf(number) | Reg::Acc(number) | Reg::Flag(number) = reg {
                        number
                    } else {
                        0
                    };
                    let offset = shape.offset + i32::from(number) * target.register_bytes() as i32;
                    (File::of(reg)?, Some(Footprint::of(Shape { offset, ..shape })))
                }
                Extent::From(..) | Extent::Indirect => (File::General, None),
            };
            // Which bytes of an accumulator a channel has depends on the type.
            Some(Touch {
                file,
                is_write: access.is_write,
                bytes: bytes.filter(|_| file != File::Accumulator),
            })
        });
        Step {
            unit: scoreboard::unit(target, inst),
            token: scoreboard::owned_token(inst),
            advances_pipe: !inst.op.is_branch() && !matches!(inst.op, Op::Nop | Op::Illegal),
            touches_thread_state: scoreboard::touches_thread_state(inst),
            frees_payload_early: scoreboard::frees_payload_early(target, scoreboard::unit(target, inst)),
            touches: touches.collect(),
        }
    }

    /// Whether this must wait for the writes of `earlier`, or else for its reads.
    fn depends_on(&self, earlier: &Step, writes: bool) -> bool {
        let clash = |first: &Touch, second: &Touch| {
            let Some(dependence) = Dependence::between(first.is_write, second.is_write) else { return false };
            first.file == second.file
                && dependence.may_need_wait(first.file, earlier.unit, self.unit)
                && first.bytes.as_ref().zip(second.bytes.as_ref()).is_none_or(|(a, b)| a.overlaps(b))
        };
        let firsts = earlier.touches.iter().filter(|touch| touch.is_write == writes);
        firsts.into_iter().any(|first| self.touches.iter().any(|second| clash(first, second)))
    }
}

/// Instructions by their numbers, each with the least progress that it has made on any path.
#[derive(Clone, Default)]
pub(super) struct Flight(Vec<(usize, u8)>);

/// An in-order instruction's progress is its distance. That of the others is one of these.
const ISSUED: u8 = 1;
const HAS_READ: u8 = 2;

impl Flight {
    /// Puts an instruction in flight, and gives what it must first wait for.
    pub(super) fn issue(
        &mut self,
        steps: &[Step],
        number: usize,
        needs_sync: impl Fn(Waits) -> bool,
    ) -> Waits {
        let step = &steps[number];
        let mut waits = self.waits_of(steps, step);
        if steps[number.saturating_sub(1)..=number].iter().any(|step| step.touches_thread_state) {
            waits.distances = [Some(1); 4];
        }
        // Taking a token waits for its last owner.
        let finished = waits.finished | step.token.map_or(0, |token| 1 << token);
        (waits.finished, waits.read) =
            (waits.finished & !step.token.map_or(0, |token| 1 << token), waits.read & !finished);
        // Sources are read long before results come. So a `sync` for some may as well wait for all, and spare later ones.
        if waits.read != 0 && needs_sync(waits) {
            let unread = self.0.iter().filter(|it| it.1 == ISSUED).filter_map(|it| steps[it.0].token);
            waits.read |= unread.fold(0, |mask, token| mask | 1 << token) & !finished;
        }
        self.0.retain_mut(|(earlier, progress)| match (steps[*earlier].unit, steps[*earlier].token) {
            (Unit::InOrder(pipe), _) => {
                let is_awaited = waits.distance_in(pipe).is_some_and(|distance| distance <= *progress);
                *progress += u8::from(step.unit == Unit::InOrder(pipe) && step.advances_pipe);
                !is_awaited && *progress <= pipe.safe_depth()
            }
            (_, token) => token.is_some_and(|token| {
                if waits.read >> token & 1 == 1 {
                    *progress = HAS_READ;
                }
                finished >> token & 1 == 0
            }),
        });
        if step.unit != Unit::None && !step.touches.is_empty() {
            self.note(number, ISSUED);
        }
        waits
    }

    /// One of the tokens that an instruction would have to wait for here.
    pub(super) fn awaited_token(&self, steps: &[Step], number: usize) -> Option<u8> {
        let Waits { finished, read, .. } = self.waits_of(steps, &steps[number]);
        [finished, read].into_iter().find(|&mask| mask != 0).map(|mask| mask.trailing_zeros() as u8)
    }

    fn waits_of(&self, steps: &[Step], step: &Step) -> Waits {
        let mut waits = Waits::default();
        for &(earlier, progress) in &self.0 {
            let earlier = &steps[earlier];
            match (earlier.unit, earlier.token) {
                (Unit::InOrder(pipe), _)
                    if step.depends_on(earlier, true) || step.depends_on(earlier, false) =>
                {
                    let distance = &mut waits.distances[pipe as usize];
                    *distance = Some(distance.unwrap_or(Distance::MOST).min(progress));
                }
                (_, Some(token)) if step.depends_on(earlier, true) => waits.finished |= 1 << token,
                (_, Some(token)) if earlier.frees_payload_early && step.depends_on(earlier, false) => {
                    waits.finished |= 1 << token
                }
                (_, Some(token)) if progress == ISSUED && step.depends_on(earlier, false) => {
                    waits.read |= 1 << token
                }
                _ => {}
            }
        }
        waits
    }

    /// Says whether that is news.
    fn note(&mut self, number: usize, progress: u8) -> bool {
        match self.0.iter_mut().find(|it| it.0 == number) {
            Some((_, known)) => progress < std::mem::replace(known, progress.min(*known)),
            None => {
                self.0.push((number, progress));
                true
            }
        }
    }

    /// Adds what is in flight on another path, and says whether that changes anything.
    pub(super) fn add(&mut self, other: &Flight) -> bool {
        other.0.iter().fold(false, |is_changed, &(number, progress)| self.note(number, progress) | is_changed)
    }
}
