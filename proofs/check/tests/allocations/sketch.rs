//! A problem and its allocation as one short text, with `;` between the steps.
//!
//! `op >x@v0 y@v1` is an instruction that writes `x` in v0 and reads `y` from v1. Values have eight
//! bytes, and an operand is the first four unless it says otherwise. Names in capitals are scalars.
//! Before a name, `>` is a write, `!` an early write, `~` a late read and `?` a mention. Words after
//! `/` change the operand. Each bank has eight registers: the last is reserved, and a call destroys
//! the third. `f` and `g` are pure, and are left out if their result has no place or they end in `omitted`.

use wavecheck_core::lanes::WaveSize;
use wavecheck_core::problem::*;

pub(crate) struct Sketch<'a> {
    pub(crate) problem: Problem,
    pub(crate) allocation: Allocation,
    names: Vec<&'a str>,
    steps: Vec<(Site, &'a str)>,
}

fn number<T: std::str::FromStr>(text: &str) -> T {
    text.parse().unwrap_or_else(|_| panic!("`{text}` is no number"))
}

impl<'a> Sketch<'a> {
    /// `layout` is that of the bank `v`.
    pub(crate) fn new(layout: Layout, text: &'a str) -> Sketch<'a> {
        let bank = |prefix, layout| Bank {
            allocatable: (0..7).collect(),
            can_swap: true,
            ..Bank::new(prefix, layout, 4, 8)
        };
        let mut banks = [bank("s", Layout::Scalar), bank("v", layout)];
        if layout == Layout::Across {
            banks[0].spills = Spills::ToLanes(BankId::from_u32(1));
        }
        let mut problem = Problem::new(WaveSize::W32, banks.into_iter().collect());
        problem.clobbers.push(problem.banks.keys().map(|_| [2].into_iter().collect()).collect());
        let mut sketch =
            Sketch { problem, allocation: Allocation::default(), names: Vec::new(), steps: Vec::new() };
        sketch.problem.banks.keys().for_each(|bank| sketch.allocation.slot_bytes[bank] = 16);
        text.split(';').chain(["go"]).for_each(|step| sketch.step(step.trim()));
        sketch.problem.validate().unwrap();
        sketch
    }

    pub(crate) fn text_of(&self, site: Site) -> &str {
        self.steps.iter().find(|step| step.0 == site).unwrap().1
    }

    fn step(&mut self, text: &'a str) {
        let words: Vec<&str> = text.split_whitespace().collect();
        let site = match self.edit(&words) {
            Some(edit) => {
                self.allocation.edits.push((self.problem.insts().next_key(), edit));
                Site::Edit(self.allocation.edits.len() - 1)
            }
            None => Site::Inst(self.instruction(words[0], &words[1..])),
        };
        self.steps.push((site, text));
    }

    /// An edit has four bytes in the running lanes, unless it ends in a number or in `all`.
    fn edit(&self, words: &[&str]) -> Option<Edit> {
        let lanes = if words.contains(&"all") { Lanes::All } else { Lanes::Running };
        let (at, bytes) =
            (|n: usize| self.location(words[n]), words.iter().find_map(|it| it.parse().ok()).unwrap_or(4));
        Some(match words[0] {
            "move" => Edit::Move { to: at(1), from: at(2), bytes, lanes },
            "swap" => Edit::Swap {
                bank: at(1).bank(),
                offsets: [1, 2].map(|n| at(n).offset() as u16),
                bytes,
                lanes,
            },
            "destroy" => Edit::Destroy { at: at(1), bytes, lanes },
            "repeat" => Edit::Rematerialize {
                inst: InstId::from_u32(number(words[1])),
                locations: (2..words.len()).map(at).collect(),
            },
            _ => return None,
        })
    }

    /// A branch ends its block, and names its successors by their numbers.
    fn instruction(&mut self, opcode: &str, words: &[&'a str]) -> InstId {
        use MaskRef::{Exec, Operand, Unknown};
        let kind = match opcode {
            "f" | "g" => Kind::Pure(Operation((opcode == "g").into())),
            "call" => Kind::Call(ClobberId::from_u32(0)),
            "copy" => Kind::Copy,
            "undefine" => Kind::Undefine,
            "go" => Kind::Branch(Decision::Opaque),
            "if_idle" => Kind::Branch(Decision::FirstIfNoLaneRuns),
            "if_empty" | "if_clear" => Kind::Branch(Decision::FirstIfEmpty { is_flag: opcode == "if_clear" }),
            _ => Kind::Opaque,
        };
        let save = MaskEffect::new(Operand(0), [Exec], |[exec]| exec);
        let effects = match opcode {
            "save" => vec![save],
            "narrow" => vec![save, MaskEffect::new(Exec, [Exec, Unknown], |[exec, chosen]| exec & chosen)],
            "flip" => vec![MaskEffect::new(Exec, [Exec, Operand(0)], |[exec, saved]| saved & !exec)],
            "keep" => vec![MaskEffect::new(Exec, [Exec, Operand(0)], |[exec, mask]| exec & mask)],
            "drop" => vec![MaskEffect::new(Exec, [Exec, Operand(0)], |[exec, mask]| exec & !mask)],
            "scramble" => {
                [Exec, Operand(0)].map(|mask| MaskEffect::new(mask, [Unknown], |[any]| any)).to_vec()
            }
            "restore" => vec![MaskEffect::new(Exec, [Operand(0)], |[saved]| saved)],
            _ => Vec::new(),
        };
        let (successors, operands): (Vec<&str>, Vec<&str>) =
            words.iter().partition(|it| it.starts_with(char::is_numeric));
        let operands: Vec<_> =
            operands.into_iter().filter(|it| *it != "omitted").map(|it| self.operand(kind, it)).collect();
        let inst = self.problem.push(kind, &operands, &effects);
        if matches!(kind, Kind::Pure(_)) && !words[0].contains('@') || words.contains(&"omitted") {
            self.allocation.omitted.insert(inst);
        }
        if let Kind::Branch(_) = kind {
            let block = self.problem.end_block();
            self.problem.blocks[block].successors =
                successors.iter().map(|it| BlockId::from_u32(number(it))).collect();
        }
        inst
    }

    fn operand(&mut self, kind: Kind, text: &'a str) -> Operand {
        let marks = [
            ('>', Access::Write),
            ('!', Access::EarlyWrite),
            ('~', Access::LateRead),
            ('?', Access::Mention),
        ];
        let marked = marks.into_iter().find_map(|(mark, access)| Some((text.strip_prefix(mark)?, access)));
        let (text, access) = marked.unwrap_or((text, Access::Read));
        let mut words = text.split('/');
        let head = words.next().unwrap();
        let (name, location) =
            head.split_once('@').map_or((head, None), |(name, at)| (name, Some(self.location(at))));
        self.allocation.locations.push(location);
        let (value, mut class) = (self.value(name), Class::new(1, (0..8).collect()));
        let mut operand = Operand::new(access, Part::new(value, 0, 4), Constraint::None);
        for word in words {
            match word.split_once('=').map_or((word, 0), |(key, it)| (key, number::<u16>(it))) {
                ("from", byte) => operand.part.offset = byte,
                ("bytes", bytes) => operand.part.bytes = bytes,
                ("excess", bytes) => operand.excess = bytes as u8,
                ("fresh", _) => operand.fresh = true,
                ("all", _) => (operand.lanes, self.problem.values[value].whole_wave) = (Lanes::All, true),
                ("pitch", pitch) => {
                    operand.stride = Some(Stride { element: 1, pitch: pitch as u8, first_lane: 0 })
                }
                ("fixed", register) => operand.constraint = Constraint::Fixed(4 * register),
                ("tied", index) => operand.constraint = Constraint::Tied(index),
                ("home", register) => self.problem.values[value].home = Some(4 * register),
                ("align", bytes) => class.align = bytes,
                ("below", end) => class.registers = (0..end.into()).collect(),
                ("span", most) => class.max_registers = Some(most as u8),
                _ => panic!("what is `{word}`?"),
            }
        }
        if kind.is_code()
            && operand.constraint == Constraint::None
            && self.problem.values[value].home.is_none()
        {
            operand.constraint = Constraint::Class(self.problem.classes.push(class));
        }
        operand
    }

    fn value(&mut self, name: &'a str) -> ValueId {
        if let Some(index) = self.names.iter().position(|it| *it == name) {
            return ValueId::from_u32(index as u32);
        }
        self.names.push(name);
        self.problem.values.push(Value::new(BankId::from_u32(name.starts_with(char::is_lowercase).into()), 8))
    }

    /// The place that [`Location::name`] calls so.
    fn location(&self, name: &str) -> Location {
        let places = |bank| {
            (0..32).flat_map(move |offset: u16| {
                let lanes = (0..2).map(move |lane| Location::Lane { bank, offset, lane });
                [Location::Register { bank, offset }, Location::Slot { bank, offset: offset.into() }]
                    .into_iter()
                    .chain(lanes)
            })
        };
        self.problem.banks.keys().flat_map(places).find(|it| it.name(&self.problem) == name).unwrap()
    }
}
