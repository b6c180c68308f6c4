//! Instructions that are wrong by themselves, or beside their neighbours in memory.

use wavecheck_amd::isa::{Modifier, Operand, Port, Role, code};
use wavecheck_amd::op::{Class, Control, Direction, Event, Kind, Segment, Unit};
use wavecheck_amd::target::Feature;
use wavecheck_amd::timing::{Halves, Touch};

use super::analysis::{About, Fix, Found, Reporter, Site};
use super::code::{Code, Line};
use super::operands::Quads;

/// The message by which a wave gives its VGPRs back, since RDNA 3.
const DEALLOCATE_VGPRS: i32 = 3;
const FAULTY_BRANCH_OFFSET: i32 = 0x3f;
/// An image instruction that is longer than this has its address in scattered registers.
const PLAIN_IMAGE_BYTES: usize = 8;

pub(super) fn check(reporter: &mut Reporter) {
    let (code, graph) = (reporter.code, &reporter.paths.graph);
    let (mut limits, mut clause) = (Limits::of(code), Clause::new(code));
    // What follows the end of a path may be data, which need not be legal.
    let is_own = code.reached_blocks();
    let is_reached = |block: usize| block == 0 || !graph.blocks[block].predecessors.is_empty();
    for (block, insts) in
        graph.blocks.iter().map(|it| it.insts.clone()).enumerate().filter(|it| is_reached(it.0))
    {
        for at in insts {
            let (line, site) = (&code.lines[at], Site { block, at });
            let alone = |rule, advice| Found::new(rule, at, About::Pair([""; 2]), Fix::Advice(advice));
            let illegal = line
                .inst
                .check_rules(code.target, code.wave)
                .err()
                .map(|it| ("illegal-operands", it.to_string()));
            for (rule, advice) in illegal
                .into_iter()
                .chain(limits.as_mut().filter(|_| is_own[block]).and_then(|it| it.broken_by(code, line)))
            {
                reporter.report(site, alone(rule, ""), |_| false);
                reporter.advise(rule, advice);
            }
            let found = [
                erratum(code, line).map(|(rule, advice)| alone(rule, advice)),
                neighbour(code, at),
                clause.add(code, at),
            ];
            found.into_iter().flatten().for_each(|it| reporter.report(site, it, |_| false));
        }
    }
}

/// For SGPRs, VGPRs and AGPRs, the operand codes that a kernel's descriptor does not give it.
struct Limits([std::ops::Range<u32>; 3]);

impl Limits {
    /// None if no instruction can break them.
    fn of(code: &Code) -> Option<Limits> {
        let descriptor = code.function.descriptor?;
        let [vgprs, agprs] = descriptor.vector_files(code.target).map(|file| file.len() as u32);
        let limits = [
            descriptor.sgprs(code.target) as u32..code::FLAT_SCRATCH,
            code::VGPRS.start + vgprs + if code.has(Feature::UnifiedVgprs) { agprs } else { 0 }
                ..code::VGPRS.end,
            code::AGPRS.start + agprs..code::AGPRS.end,
        ];
        let mut outside = Quads::default();
        for codes in limits.iter().filter(|it| !it.is_empty()) {
            outside.insert(Halves::registers(codes.start, codes.len() as u32));
        }
        (code.has_aliases() || outside.meet(&code.operands.used)).then_some(Limits(limits))
    }

    fn broken_by(&mut self, code: &Code, line: &Line) -> Option<(&'static str, String)> {
        let past = |n: usize| {
            let last = line.inst.registers(n, code.wave)?.end - 1;
            self.0.iter().position(|it| it.contains(&last)).map(|file| (last, file))
        };
        let (last, file) = (0..line.inst.opcode.operands().len()).find_map(past)?;
        // The first of each file says it all.
        let given = std::mem::take(&mut self.0[file]).start % 256;
        let register = Halves::registers(last, 1);
        Some((
            "register-count",
            format!(
                "it needs {register}, but its descriptor gives {given} {}s: declare more",
                ["SGPR", "VGPR", "AGPR"][file]
            ),
        ))
    }
}

fn erratum(code: &Code, line: &Line) -> Option<(&'static str, &'static str)> {
    if line.op().has_narrow_bus && code.has(Feature::Shift64Hazard) {
        let Some(Operand::Vgpr(amount)) = line.inst.named(Port::Src0) else { return None };
        let is_last = amount % 8 == 7 && !has_vgpr(code, u32::from(amount) + 1);
        return is_last
            .then_some(("shift64-last-vgpr", "move the amount to another VGPR, or allocate one more"));
    }
    if !code.has(Feature::Rdna1Errata) {
        return None;
    }
    let is_branch = matches!(line.control(), Some(Control::Branch | Control::BranchIf { .. }));
    if is_branch && line.inst.named(Port::Simm) == Some(Operand::Imm(FAULTY_BRANCH_OFFSET)) {
        Some(("branch-offset-3f", "put an `s_nop 0` after the branch"))
    } else {
        (line.is_flat() && line.inst.modifier(Modifier::Offset) != 0)
            .then_some(("flat-offset", "add the offset to the address"))
    }
}

/// Without a descriptor, a wave surely has the VGPRs up to the highest that its code names.
fn has_vgpr(code: &Code, number: u32) -> bool {
    let reaches = |touch: &Touch| {
        (code::VGPRS.start + number + 1..=code::VGPRS.end).contains(&touch.halves.codes().end)
    };
    match code.function.descriptor {
        Some(descriptor) => (number as usize) < descriptor.vector_files(code.target)[1].end,
        None => code.lines.iter().any(|line| code.touches(line).iter().any(reaches)),
    }
}

/// The rules about what must come just before an instruction.
fn neighbour(code: &Code, at: usize) -> Option<Found> {
    let (line, previous) = (&code.lines[at], &code.lines[at.checked_sub(1)?]);
    let is_export = |line: &Line| line.op().event == Some(Event::Export);
    let has_zero = |line: &Line| line.inst.named(Port::Simm) == Some(Operand::Imm(0));
    let deallocates = line.control() == Some(Control::Message)
        && !code.has(Feature::MessageOperations)
        && line.inst.named(Port::Simm) == Some(Operand::Imm(DEALLOCATE_VGPRS));
    if deallocates && previous.op().kind != Kind::Nop {
        let about = About::Pair(["this comes just before", "the VGPRs are given back here"]);
        return Some(Found::new("nop-before-dealloc", at - 1, about, Fix::States(1)));
    }
    let lowers_priority = || line.is(Class::SetPriority) && has_zero(line);
    if is_export(previous)
        && code.has(Feature::ExportPriorityHazard)
        && !is_export(line)
        && !lowers_priority()
    {
        let about = About::Pair(["the last of some exports", "the wave goes on at its old priority"]);
        return Some(Found::new(
            "export-priority",
            at - 1,
            about,
            Fix::Insert("s_setprio 0; s_nop 0; s_nop 0"),
        ));
    }
    if previous.is(Class::Clause) && code.has(Feature::Rdna1Errata) {
        let mut clause = code.lines[at..].iter().take(2 + (previous.inst.values[0] & 63) as usize - 1);
        let is_scattered = |it: &Line| {
            it.op().memory().is_some_and(|it| it.segment == Segment::Image)
                && it.inst.size() > PLAIN_IMAGE_BYTES
        };
        let about =
            About::Pair(["the clause starts here", "it has an image instruction with scattered addresses"]);
        return clause
            .any(is_scattered)
            .then(|| Found::new("nsa-in-clause", at - 1, about, Fix::Advice("drop the `s_clause`")));
    }
    None
}

/// Memory instructions of one unit that follow each other. Under XNACK all may be run again.
struct Clause {
    /// None if they never are.
    rule: Option<&'static str>,
    start: usize,
    end: usize,
    touches: Vec<Touch>,
}

impl Clause {
    fn new(code: &Code) -> Clause {
        let rule = match code.function.xnack {
            Some(true) => Some("xnack-clause"),
            None => Some("xnack-any-clause"),
            Some(false) => None,
        };
        let rule = rule.filter(|rule| code.has(Feature::Xnack) && code.rules.has(rule));
        Clause { rule, start: 0, end: 0, touches: Vec::new() }
    }

    fn add(&mut self, code: &Code, at: usize) -> Option<Found> {
        let (rule, line) = (self.rule?, &code.lines[at]);
        let unit = line.op().unit;
        if !(unit == Unit::ScalarMemory || unit == Unit::VectorMemory && code.has(Feature::WaitStates)) {
            return None;
        }
        if self.end != at || code.lines[self.start].op().unit != unit {
            (self.start, _) = (at, self.touches.clear());
        }
        let has_results = self.touches.iter().any(|it| it.role != Role::Read);
        let own = code.touches(line);
        self.touches.extend(own.iter().copied());
        self.end = at + 1;
        let with = |other: Role| self.touches.iter().filter(move |it| it.role != other).map(|it| it.halves);
        let clobbers =
            || with(Role::Read).any(|result| with(Role::Write).any(|it| it.shared_with(result).is_some()));
        let stores = line.op().memory().is_some_and(|it| it.direction != Direction::Load)
            || line.inst.modifier(Modifier::Lds) != 0;
        let rule = match has_results {
            true if clobbers() => rule,
            true if stores => "xnack-clause-store",
            _ => return None,
        };
        let first = std::mem::replace(&mut self.start, at);
        self.touches = own.to_vec();
        let about =
            About::Pair(["the clause starts here", "with this in it, a replay would not do the same"]);
        Some(Found::new(rule, first, about, Fix::States(1)))
    }
}
