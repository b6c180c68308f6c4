//! Missing waits in the code of one kernel for an Intel GPU.
//!
//! What may be unfinished is carried forward over the thread's edges, by the rules of
//! [`wavecheck_xe::scoreboard`]. Every channel is taken to be on.

mod addresses;
mod bytes;
mod edges;
mod paths;
mod pending;

use rustc_hash::{FxHashMap, FxHashSet};
use wavecheck_xe::isa::{self, Distance, Form, Inst, Op, Operand, Reg, Swsb, SyncFn, TokenUse, Type};
use wavecheck_xe::scoreboard::{self, Dependence, File, Queue, TokenWaits, Unit};
use wavecheck_xe::target::Target;

use super::graph::{Block, Graph};
use super::{Findings, Hazard, Place, Remedy};
use addresses::Bounds;
use bytes::{Touch, Touches};
use paths::Paths;
use pending::{Pending, Tail, Unfinished};

struct Line {
    offset: usize,
    inst: Inst,
    unit: Unit,
    touches: Touches,
    writes_control: bool,
    /// What it waits for.
    distances: [Option<u8>; 4],
    tokens: TokenWaits,
    /// As a mask.
    own_token: u32,
}

impl Line {
    fn new(target: Target, offset: usize, inst: Inst) -> Line {
        Line {
            offset,
            inst,
            unit: scoreboard::unit(target, &inst),
            touches: bytes::touches(target, &inst, |_, _| None),
            writes_control: inst.dst.as_reg().is_some_and(|it| it.reg() == Some(Reg::Control)),
            distances: scoreboard::distance_waits(target, &inst),
            tokens: scoreboard::token_waits(&inst),
            own_token: scoreboard::owned_token(&inst).map_or(0, |token| 1 << token),
        }
    }

    fn computes_on_doubles(&self) -> bool {
        let is_double = |operand: &Operand| operand.as_reg().is_some_and(|it| it.ty == Type::Df);
        is_double(&self.inst.dst) && self.inst.src.iter().any(is_double)
    }

    fn writes(&self) -> bool {
        self.touches.iter().any(|touch| touch.is_write)
    }
}

struct Code {
    target: Target,
    lines: Vec<Line>,
    graph: Graph,
    channels: u8,
    /// For each line at which channels may wait, the branches that may send them there.
    senders: FxHashMap<usize, Vec<usize>>,
}

/// Checks a kernel, with the functions in it, that starts with nothing in flight.
pub fn check(target: Target, bytes: &[u8]) -> Findings {
    let (mut findings, mut lines, mut offset) =
        (Findings::default(), Vec::with_capacity(bytes.len() / 12), 0);
    while offset < bytes.len() {
        let inst = isa::decode(target, &bytes[offset..])
            .inspect(|_| findings.instructions += 1)
            .unwrap_or_else(|why| {
                findings.undecided.push((offset, why.to_string()));
                Inst::new(Op::Illegal, 1)
            });
        lines.push(Line::new(target, offset, inst));
        offset += isa::size_of_next(&bytes[offset..]);
    }
    let transfers = edges::transfers(&lines, bytes.len(), &mut findings.undecided);
    let (graph, channels) = (Graph::new(lines.len(), &transfers), edges::channels(&lines));
    let mut code = Code { target, graph, channels, senders: edges::senders(&lines), lines };
    code.bound_addresses();
    findings.hazards = code.hazards(&mut findings.undecided);
    findings
}

impl Code {
    /// In the order of the code, so that an indirect write that is bounded no longer hides the values before it.
    fn bound_addresses(&mut self) {
        for at in 0..self.lines.len() {
            if self.lines[at].touches.iter().any(|it| !it.is_certain) {
                let address = |start, size| Some(Bounds::of_address(self, at, start, size));
                self.lines[at].touches = bytes::touches(self.target, &self.lines[at].inst, address);
            }
        }
    }

    fn run(&self, block: &Block, pending: &mut Pending) {
        for number in block.insts.clone() {
            pending.wait(self.target, &self.lines, &self.lines[number]);
            pending.issue(self.target, &self.lines, number);
        }
    }

    fn hazards(&self, undecided: &mut Vec<(usize, String)>) -> Vec<Hazard> {
        let (target, lines) = (self.target, &self.lines[..]);
        let entries = self.graph.flow_by_edge(
            |block, pending| self.run(block, pending),
            |entry: &mut Pending, pending, has_jumped| entry.join(lines, pending, has_jumped),
        );
        // One missing wait is one report, however many instructions go on to use the register.
        let (mut hazards, mut reported) = (Vec::new(), FxHashSet::default());
        for (block, mut pending) in self.graph.blocks.iter().zip(entries.iter().cloned()) {
            for number in block.insts.clone() {
                let line = &lines[number];
                pending.wait(target, lines, line);
                for earlier in &pending.0 {
                    let Some(pair) = self.clash(earlier, line) else { continue };
                    let key = (earlier.line, pair.iter().all(|touch| touch.is_certain));
                    if !reported.contains(&key)
                        && let Some(hazard) = self.hazard(earlier, number, pair, &entries)
                    {
                        reported.insert(key);
                        hazards.push(hazard);
                    }
                }
                if line.inst.op.form() == Form::Call
                    && line.inst.successors(0).is_unknown
                    && pending.holds_a_token(lines)
                {
                    undecided.push((
                        line.offset,
                        "a call through a register leaves a token outstanding".to_owned(),
                    ));
                }
                pending.issue(target, lines, number);
            }
        }
        hazards
    }

    /// Two touches that race: certain ones if there are any, and of those a write first.
    fn clash(&self, earlier: &Unfinished, line: &Line) -> Option<[Touch; 2]> {
        let first = &self.lines[earlier.line];
        // `cr0` has the modes of arithmetic, so it changes only when the pipes are empty, and nothing overtakes that.
        if (first.writes_control || line.writes_control)
            && matches!(first.unit, Unit::InOrder(_))
            && line.unit != Unit::None
        {
            return Some([first.writes_control, line.writes_control].map(Touch::of_control));
        }
        if [first.unit, line.unit] == [Unit::OutOfOrder(Queue::Systolic); 2]
            && scoreboard::is_systolic_result_ready(self.target, earlier.distance)
        {
            return None;
        }
        if earlier.tail == Tail::JustFreed && !first.writes() && line.computes_on_doubles() {
            let tail = first.touches.iter().filter(|it| it.file == File::General).rev().take(1);
            return tail
                .flat_map(|&a| {
                    line.touches.iter().filter(move |b| b.is_write && a.meets(b)).map(move |&b| [a, b])
                })
                .next();
        }
        let live = first.touches.iter().filter(|touch| touch.is_write || earlier.read_by.is_some());
        let pairs = live.flat_map(|&a| line.touches.iter().filter(move |b| a.meets(b)).map(move |&b| [a, b]));
        let races = |[a, b]: &[Touch; 2]| {
            Dependence::between(a.is_write, b.is_write)
                .is_some_and(|it| it.needs_wait(a.file, first.unit, line.unit))
        };
        pairs.filter(races).max_by_key(|[a, b]| (a.is_certain && b.is_certain, a.is_write))
    }

    /// None if no thread can take a path from the one to the other.
    fn hazard(
        &self,
        earlier: &Unfinished,
        second: usize,
        [a, b]: [Touch; 2],
        entries: &[Pending],
    ) -> Option<Hazard> {
        let paths = Paths { code: self, first: earlier.line, entries };
        let path = paths.to(second)?;
        let sync = |swsb| Inst { swsb, ..Inst::sync(SyncFn::Nop) }.printed(self.target).to_string();
        let first = &self.lines[earlier.line];
        let (rule, mend) = match (first.unit, scoreboard::owned_token(&first.inst)) {
            (Unit::InOrder(pipe), _) => (
                "distance",
                sync(Swsb::NONE.with_distance(pipe.name(self.target), earlier.distance.min(Distance::MOST))),
            ),
            (_, token) => {
                let usage =
                    if a.is_write || earlier.read_by.is_none() { TokenUse::Dst } else { TokenUse::Src };
                ("token", sync(Swsb::NONE.with_token(token.unwrap_or(0), usage)))
            }
        };
        let (mend, remedy) = match rule == "token" && scoreboard::owned_token(&first.inst).is_none() {
            true => (
                format!("give the first a token, such as `$0`, and insert `{mend}` before the second"),
                Remedy::Advice,
            ),
            false => (mend, Remedy::InsertBeforeSecond),
        };
        let doubt = if !(a.is_certain && b.is_certain) {
            Some("which registers it touches depends on a value in a0")
        } else {
            paths
                .need_both_sides(second)
                .then_some("unless all channels take the same side of a branch between the two")
        };
        let place =
            |line: &Line| Place { offset: line.offset, text: line.inst.printed(self.target).to_string() };
        Some(Hazard {
            code: "missing-wait",
            rule,
            register: a.name().or(b.name()).unwrap_or_else(|| "a register".to_owned()),
            first: place(first),
            second: place(&self.lines[second]),
            overwrites: b.is_write,
            path: path.into_iter().map(|at| self.lines[at].offset).collect(),
            mend,
            remedy,
            remarks: None,
            doubt,
        })
    }
}
