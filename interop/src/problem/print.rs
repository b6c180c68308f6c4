//! From a problem, and perhaps its allocation, to text that reads back as the same.

use std::fmt::{self, Display, Formatter};

use cranelift_entity::EntitySet;
use wavecheck_core::problem::{
    Allocation, Bank, BankId, Block, BlockId, Constraint, Decision, Edit, InstId, Kind, Lanes, Location,
    MaskRef, Operand, Problem, RegisterSet, Spills, Stride,
};

use super::keywords::{ACCESSES, DECISIONS, LAYOUTS};
use super::line::COMMENT;
use super::{MAGIC, Names, VERSION, mask};

/// The text of a valid problem. An allocation may be wrong, but must be well formed.
pub fn print(problem: &Problem, allocation: Option<&Allocation>, names: &Names) -> String {
    let edits = allocation.iter().flat_map(|it| &it.edits);
    let mut rematerialized = EntitySet::new();
    for (_, edit) in edits {
        if let Edit::Rematerialize { inst, .. } = *edit {
            rematerialized.insert(inst);
        }
    }
    Printer { problem, allocation, names, rematerialized }.to_string()
}

/// An edit's line, without the `+`.
pub fn print_edit(problem: &Problem, edit: &Edit, names: &Names) -> String {
    let name = |location: Location| location.name(problem);
    let (what, bytes, lanes) = match *edit {
        Edit::Move { to, from, bytes, lanes } => {
            (format!("move {} <- {}", name(to), name(from)), bytes, lanes)
        }
        Edit::Swap { bank, offsets, bytes, lanes } => {
            let [a, b] = offsets.map(|offset| name(Location::Register { bank, offset }));
            (format!("swap {a}, {b}"), bytes, lanes)
        }
        Edit::Destroy { at, bytes, lanes } => (format!("clobber {}", name(at)), bytes, lanes),
        Edit::Rematerialize { inst, ref locations } => {
            let locations = list(locations.iter().map(|&it| format!("@{}", name(it))));
            return format!("remat {} {locations}", names.label(inst));
        }
    };
    format!("{what} bytes({bytes}){}", flag("all-lanes", lanes == Lanes::All))
}

struct Printer<'a> {
    problem: &'a Problem,
    allocation: Option<&'a Allocation>,
    names: &'a Names,
    /// These need a label.
    rematerialized: EntitySet<InstId>,
}

fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

fn flag(name: &str, is_set: bool) -> String {
    if is_set { format!(" {name}") } else { String::new() }
}

fn attribute(name: &str, argument: Option<impl Display>) -> String {
    argument.map(|argument| format!(" {name}({argument})")).unwrap_or_default()
}

fn ranges(set: &RegisterSet) -> String {
    let registers: Vec<usize> = set.ones().collect();
    list(registers.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    }))
}

impl Display for Printer<'_> {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        writeln!(out, "{MAGIC} {VERSION}")?;
        let function = self.names.function.replace(COMMENT, "_").replace(['\n', '\r'], "_");
        if !function.is_empty() {
            writeln!(out, "function {function}")?;
        }
        writeln!(out, "wave {}\n", self.problem.wave)?;
        self.problem.banks.values().try_for_each(|bank| self.bank(out, bank))?;
        self.classes_and_clobbers(out)?;
        for id in self.problem.banks.keys() {
            if let Some(bytes @ 1..) = self.allocation.map(|it| it.slot_bytes[id]) {
                writeln!(out, "spill-area {} bytes({bytes})", self.prefix(id))?;
            }
        }
        writeln!(out)?;
        for (id, value) in &self.problem.values {
            write!(out, "value {} {} bytes({})", self.names.value(id), self.prefix(value.bank), value.bytes)?;
            let home = attribute("home", value.home.map(|offset| self.register(value.bank, offset)));
            writeln!(out, "{}{home}", flag("whole-wave", value.whole_wave))?;
        }
        self.problem.blocks.iter().try_for_each(|(id, block)| self.block(out, id, block))?;
        writeln!(out, "end")
    }
}

impl Printer<'_> {
    fn prefix(&self, bank: BankId) -> &str {
        &self.problem.banks[bank].prefix
    }

    fn register(&self, bank: BankId, offset: u16) -> String {
        Location::Register { bank, offset }.name(self.problem)
    }

    fn bank(&self, out: &mut Formatter<'_>, bank: &Bank) -> fmt::Result {
        let Bank { prefix, register_bytes, registers, .. } = bank;
        let spills = match bank.spills {
            Spills::Never => Some("never".to_owned()),
            Spills::ToSlots => None,
            Spills::ToLanes(host) => Some(format!("lanes {}", self.prefix(host))),
            Spills::ToBank(other) => Some(format!("bank {}", self.prefix(other))),
        };
        let has_reserved = bank.allocatable.count_ones(..) < usize::from(*registers);
        let steps = list(bank.occupancy.iter().map(|step| format!("{}:{}", step.registers, step.waves)));
        let optional = [
            attribute("numbered", Some(bank.numbered).filter(|it| it != registers)),
            attribute("allocatable", has_reserved.then(|| ranges(&bank.allocatable))),
            flag("swap", bank.can_swap),
            attribute("spills", spills),
            attribute("occupancy", Some(steps).filter(|it| !it.is_empty())),
            attribute(
                "follows",
                bank.follows.map(|(first, align)| format!("{}, {align}", self.prefix(first))),
            ),
        ];
        let (layout, optional) = (LAYOUTS.word(bank.layout), optional.concat());
        writeln!(
            out,
            "bank {prefix} {layout} register-bytes({register_bytes}) registers({registers}){optional}"
        )
    }

    fn classes_and_clobbers(&self, out: &mut Formatter<'_>) -> fmt::Result {
        for (id, class) in &self.problem.classes {
            let (name, registers) = (self.names.class(id), ranges(&class.registers));
            write!(out, "class {name} align-bytes({}) registers({registers})", class.align)?;
            let (most, hint) =
                (attribute("max-registers", class.max_registers), attribute("hint", class.hint));
            writeln!(out, "{most}{hint}{}", flag("lingers", class.lingers))?;
        }
        for (id, sets) in &self.problem.clobbers {
            write!(out, "clobbers {}", self.names.clobber(id))?;
            for (bank, set) in sets.iter().filter(|(_, set)| !set.is_clear()) {
                write!(out, " {}({})", self.prefix(bank), ranges(set))?;
            }
            writeln!(out)?;
        }
        Ok(())
    }

    fn block(&self, out: &mut Formatter<'_>, id: BlockId, block: &Block) -> fmt::Result {
        let edges = |edges: &[BlockId]| list(edges.iter().map(|&it| self.names.block(it)));
        let (wave, lanes) = (&block.successors, &block.lane_successors);
        writeln!(
            out,
            "\nblock {}{}{}",
            self.names.block(id),
            attribute("successors", (!wave.is_empty()).then(|| edges(wave))),
            attribute("lane-successors", (lanes != wave).then(|| edges(lanes)))
        )?;
        for inst in block.insts() {
            for (_, edit) in self.allocation.iter().flat_map(|it| it.edits_before(inst)) {
                writeln!(out, "  + {}", print_edit(self.problem, edit, self.names))?;
            }
            self.inst(out, inst, block)?;
            self.mask_effects(out, inst)?;
        }
        Ok(())
    }

    fn inst(&self, out: &mut Formatter<'_>, inst: InstId, block: &Block) -> fmt::Result {
        write!(out, "  ")?;
        if self.rematerialized.contains(inst) || self.names.shows_label(inst) {
            write!(out, "{}: ", self.names.label(inst))?;
        }
        let kind = self.problem.kind(inst);
        match kind {
            Kind::Opaque => write!(out, "inst"),
            Kind::Pure(operation) => write!(out, "pure({})", self.names.operation(operation)),
            Kind::Call(clobber) => write!(out, "call({})", self.names.clobber(clobber)),
            Kind::Copy => write!(out, "copy"),
            Kind::Undefine => write!(out, "undef"),
            Kind::Branch(_) if block.successors.is_empty() => write!(out, "return"),
            Kind::Branch(Decision::Opaque) => write!(out, "branch"),
            Kind::Branch(decision) => write!(out, "branch({})", DECISIONS.word(decision)),
        }?;
        let is_omitted = self.allocation.is_some_and(|it| it.omitted.contains(inst));
        write!(out, "{}", flag("omitted", is_omitted))?;
        let allocation = self.allocation.filter(|_| kind.is_code() && !is_omitted);
        for (index, operand) in self.problem.operands(inst).iter().enumerate() {
            write!(out, "{} {}", if index == 0 { "" } else { "," }, self.operand(inst, operand))?;
            if let Some(location) = allocation.and_then(|it| it.locations(self.problem, inst)[index]) {
                write!(out, " @{}", location.name(self.problem))?;
            }
        }
        match self.names.comments[inst].trim() {
            "" => writeln!(out),
            comment => writeln!(out, "  ; {}", comment.replace(['\n', '\r'], " ")),
        }
    }

    fn operand(&self, inst: InstId, operand: &Operand) -> String {
        let (part, value) = (operand.part, self.problem.values[operand.part.value]);
        let constraint = match operand.constraint {
            Constraint::None => String::new(),
            Constraint::Class(class) => format!(":{}", self.names.class(class)),
            Constraint::Fixed(offset) => format!(":fixed({})", self.register(value.bank, offset)),
            Constraint::Tied(index) => format!(":tied({})", self.operand_name(inst, index)),
        };
        let stride = |Stride { element, pitch, first_lane }| format!("{element}, {pitch}, {first_lane}");
        let attributes = [
            attribute("bytes", (part.bytes != value.bytes).then(|| format!("{:?}", part.range()))),
            flag("all-lanes", operand.lanes == Lanes::All),
            flag("fresh", operand.fresh),
            attribute("excess-bytes", Some(operand.excess).filter(|&it| it > 0)),
            attribute("stride", operand.stride.map(stride)),
        ];
        let (access, name) = (ACCESSES.word(operand.access), self.names.value(part.value));
        format!("{access} {name}{constraint}{}", attributes.concat())
    }

    /// The name of its value where that tells it from the other operands, and otherwise its index.
    fn operand_name(&self, inst: InstId, index: u16) -> String {
        let operands = self.problem.operands(inst);
        let key = |it: &Operand| (it.part.value, it.access.writes());
        let meant = key(&operands[usize::from(index)]);
        let is_unique = operands.iter().filter(|it| key(it) == meant).count() == 1;
        if is_unique { self.names.value(meant.0) } else { format!("${index}") }
    }

    fn mask_effects(&self, out: &mut Formatter<'_>, inst: InstId) -> fmt::Result {
        let name = |mask| match mask {
            MaskRef::Exec => "exec".to_owned(),
            MaskRef::Operand(index) => self.operand_name(inst, index),
            MaskRef::Unknown => "?".to_owned(),
        };
        let mut effects = self.problem.effects(inst).iter();
        effects.try_for_each(|it| writeln!(out, "    mask {} = {}", name(it.result), mask::print(it, &name)))
    }
}
