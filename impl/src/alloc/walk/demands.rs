//! Places the windows of a step that cannot run as things lie, at the cost of the fewest moves.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::{Starts, Walk};
use crate::alloc::AllocError;
use crate::alloc::regset::{Reg, RegSet};
use crate::alloc::steps::{Piece, Role, Window};

/// What one move costs, in units that leave room for breaking ties.
const MOVE: u32 = 4;
/// What it costs to use a register beyond the preferred ones.
const GROWTH: u32 = 4 * MOVE;

/// What a step asks of the registers.
#[derive(Default)]
pub(super) struct Demands {
    /// What must be where before the step. A piece may be wanted in several registers.
    pub(super) wanted: SmallVec<[(Reg, Piece); 16]>,
    /// The registers of `wanted`.
    pub(super) filled: RegSet,
    /// The registers of all reads, also of those whose pieces are undefined.
    read: RegSet,
    /// Those that no result may have: the late reads', and the results' so far.
    closed: RegSet,
    pub(super) written: RegSet,
    early: RegSet,
}

impl Demands {
    pub(super) fn want(&mut self, reg: Reg, piece: Piece) {
        if !self.filled.contains(reg) {
            self.filled.insert(reg);
            self.wanted.push((reg, piece));
        }
    }

    fn allows(&self, reg: Reg, piece: Piece) -> bool {
        !self.filled.contains(reg) || self.wanted.contains(&(reg, piece))
    }
}

/// A read, a result, or a read with the result that is tied to it.
#[derive(Clone, Copy)]
struct Request<'a> {
    /// That of the read, if there is one.
    index: usize,
    read: Option<&'a Window>,
    write: Option<&'a Window>,
}

impl Request<'_> {
    fn window(&self) -> &Window {
        self.read.or(self.write).expect("a request has a read or a result")
    }
}

impl Walk<'_> {
    pub(super) fn repair(
        &mut self,
        windows: &[Window],
        destroyed: RegSet,
        starts: &mut Starts,
    ) -> Result<(), AllocError> {
        let mut dying = self.dying(windows);
        self.make_room(windows, &mut dying);
        let mut demands = self.place(windows, &dying, Demands::default(), starts)?;
        self.preferred = self.preferred | ((demands.filled | demands.written) & self.usable);
        demands.written = demands.written | destroyed;
        self.rearrange(&demands, &dying);
        Ok(())
    }

    /// The pieces that are read here for the last time.
    pub(super) fn dying(&self, windows: &[Window]) -> SmallVec<[Piece; 16]> {
        let reads = windows.iter().filter(|window| window.role.reads()).flat_map(Window::touches);
        reads.filter(|&(_, touch)| self.live.dies[touch]).map(|(piece, _)| piece).collect()
    }

    /// Evicts until the reads fit the registers by count, and then the results. A piece that is read
    /// can make way for a result, and then joins `dying`.
    fn make_room(&mut self, windows: &[Window], dying: &mut SmallVec<[Piece; 16]>) {
        let (mut read, mut reloaded) = (RegSet::EMPTY, SmallVec::<[Piece; 16]>::new());
        let (mut early, mut written) = (0, 0);
        for window in windows {
            early +=
                usize::from(window.role == Role::EarlyWrite && window.tie.is_none()) * window.pieces().len();
            written += usize::from(window.role.writes()) * window.pieces().len();
            for piece in window.pieces().filter(|&piece| window.role.reads() && self.file.is_defined(piece)) {
                match self.file.reg(piece) {
                    Some(reg) => read.insert(reg),
                    None if !reloaded.contains(&piece) => reloaded.push(piece),
                    None => {}
                }
            }
        }
        for _ in self.usable.len()..(self.file.occupied() & self.usable).len() + reloaded.len() + early {
            self.evict_furthest(self.file.occupied() & (self.usable - read));
        }
        let held = self.file.occupied() & self.usable;
        let present = || held.iter().map(|reg| self.file.owner(reg)).chain(reloaded.iter().copied());
        if held.len() + reloaded.len() + written <= self.usable.len() {
            return;
        }
        let mut staying: SmallVec<[Piece; 64]> = present().filter(|piece| !dying.contains(piece)).collect();
        for _ in self.usable.len()..staying.len() + written {
            let Some(at) = (0..staying.len()).max_by_key(|&at| self.eviction_merit(staying[at])) else {
                break;
            };
            let piece = staying.swap_remove(at);
            match self.file.reg(piece) {
                Some(reg) if !read.contains(reg) => self.evict(reg),
                reg => {
                    reg.into_iter().for_each(|reg| self.save(piece, reg));
                    dying.push(piece);
                }
            }
        }
    }

    /// Adds the windows' demands to `demands`.
    pub(super) fn place(
        &mut self,
        windows: &[Window],
        dying: &[Piece],
        demands: Demands,
        starts: &mut Starts,
    ) -> Result<Demands, AllocError> {
        let mut requests = SmallVec::<[Request; 8]>::new();
        for (index, window) in windows.iter().enumerate() {
            match window.tie {
                _ if window.role.reads() => requests.push(Request { index, read: Some(window), write: None }),
                _ if window.role == Role::Undefine => {}
                Some(read) => requests[usize::from(read)].write = Some(window),
                None => requests.push(Request { index, read: None, write: Some(window) }),
            }
        }
        let shapes = &self.stream.shapes;
        requests.sort_by_key(|it| {
            (shapes[it.window().shape as usize].fixed.is_none(), Reverse(it.window().count))
        });
        starts.clear();
        starts.resize(windows.len(), 0);
        let mut attempt = |thrifty: bool| {
            let mut demands = Demands { wanted: demands.wanted.clone(), ..demands };
            for request in &requests {
                let start = if thrifty {
                    self.cheapest_start(request, dying, &demands)
                } else {
                    self.legal_starts(request, &demands)
                        .iter()
                        .find(|&start| self.can_fill(request, start, &demands))
                }?;
                self.claim(request, start, &mut demands);
                starts[request.index] = start;
            }
            Some(demands)
        };
        // The cheapest places can leave gaps too small for the rest, which packing does not.
        let demands = attempt(true).or_else(|| attempt(false)).ok_or_else(|| self.does_not_fit())?;
        for (index, window) in windows.iter().enumerate() {
            if let Some(read) = window.tie {
                starts[index] = starts[usize::from(read)];
            }
        }
        Ok(demands)
    }

    fn cheapest_start(&self, request: &Request, dying: &[Piece], demands: &Demands) -> Option<Reg> {
        let legal = self.legal_starts(request, demands);
        if legal.len() == 1 {
            return legal.lowest().filter(|&start| self.can_fill(request, start, demands));
        }
        let cheapest = |starts: RegSet| {
            let starts = starts.iter().filter(|&start| self.can_fill(request, start, demands));
            starts.map(|start| (self.cost(request, start, dying, demands), start)).min()
        };
        // Any other start costs at least `GROWTH`.
        let preferred = legal & self.preferred.run_starts(request.window().count);
        let best = cheapest(preferred);
        let other =
            if best.is_some_and(|(cost, _)| cost < GROWTH) { None } else { cheapest(legal - preferred) };
        best.into_iter().chain(other).min().map(|(_, start)| start)
    }

    /// Whether no other piece is wanted in the registers that a read from `start` on takes.
    fn can_fill(&self, request: &Request, start: Reg, demands: &Demands) -> bool {
        let mut pieces = request.read.into_iter().flat_map(Window::pieces).zip(start..);
        pieces.all(|(piece, reg)| demands.allows(reg, piece) || !self.file.is_defined(piece))
    }

    fn legal_starts(&self, request: &Request, demands: &Demands) -> RegSet {
        let window = request.window();
        let shape = &self.stream.shapes[window.shape as usize];
        let mut open = self.usable;
        match request.read.map(|read| read.role) {
            Some(Role::LateRead) => open = open - demands.written,
            Some(_) => open = open - demands.early,
            None => {}
        }
        match request.write.map(|write| write.role) {
            Some(Role::EarlyWrite) => open = open - demands.closed - demands.read,
            Some(_) => open = open - demands.closed,
            None => {}
        }
        let starts =
            if shape.fixed.is_some() { shape.starts } else { shape.starts & open.run_starts(window.count) };
        // A read that lies well already is the common case, and needs no search.
        let resting =
            request.read.filter(|_| request.write.is_none()).and_then(|read| self.resting_start(read));
        let suits = |&start: &Reg| {
            window.count == 1 && starts.contains(start) && self.can_fill(request, start, demands)
        };
        resting.filter(suits).map_or(starts, |start| RegSet::run(start, 1))
    }

    fn cost(&self, request: &Request, start: Reg, dying: &[Piece], demands: &Demands) -> u32 {
        let cost_at = |at: u16| {
            let reg = start + at;
            let piece = |window: &Window| window.first + Piece::from(at);
            let read = request.read.map(piece).filter(|&read| self.file.is_defined(read));
            let occupant = self.file.is_occupied(reg).then(|| self.file.owner(reg));
            let is_filled = read.is_some() && read != occupant && !demands.filled.contains(reg);
            let is_lost = |occupant: Piece| request.write.is_some() && !dying.contains(&occupant);
            let arriving = || demands.wanted.iter().find(|it| it.0 == reg).map(|it| it.1);
            let displaces = occupant.is_some_and(|occupant| is_filled || is_lost(occupant))
                || demands.filled.contains(reg) && arriving().is_some_and(is_lost);
            let hint =
                request.write.or(request.read).and_then(|window| self.plan.hints[piece(window) as usize]);
            MOVE * (u32::from(is_filled) + u32::from(displaces))
                + GROWTH * u32::from(!self.preferred.contains(reg))
                + u32::from(hint != Some(reg))
        };
        (0..request.window().count).map(cost_at).sum()
    }

    fn claim(&self, request: &Request, start: Reg, demands: &mut Demands) {
        let run = RegSet::run(start, request.window().count);
        if let Some(read) = request.read {
            demands.read = demands.read | run;
            if read.role == Role::LateRead {
                demands.closed = demands.closed | run;
            }
            let defined = read.pieces().zip(start..).filter(|&(piece, _)| self.file.is_defined(piece));
            defined.for_each(|(piece, reg)| demands.want(reg, piece));
        }
        if let Some(write) = request.write {
            demands.written = demands.written | run;
            demands.closed = demands.closed | run;
            if write.role == Role::EarlyWrite {
                demands.early = demands.early | run;
            }
        }
    }
}
