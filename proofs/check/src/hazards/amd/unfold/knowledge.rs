//! What is known of a wave's registers on one path: constants, and the outcomes of tests.

use std::ops::Range;

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavecheck_amd::descriptor::Setting;
use wavecheck_amd::exec::prepare::action_of;
use wavecheck_amd::exec::step::{Action, EXEC, M0, SCALARS, SCC, Scalar, Storage, VCC};
use wavecheck_amd::function::{Function, Inputs};
use wavecheck_amd::isa::{Port, Role, code};
use wavecheck_amd::op::{Class, Control, Kind, Tested, Unit};
use wavecheck_amd::target::Feature;
use wavecheck_amd::timing::{Halves, Touch};
use wavecheck_core::value::{Value, low_bits};

use super::super::code::{Code, Line};
use super::super::lds;
use super::constants::{Constants, Holds, Id};
use super::evaluation::Evaluation;
use super::induction::PHASE;
use super::{Address, Barriers, Depth, Waves};

/// The scalars as the model numbers them, then the VGPRs, then the AGPRs.
pub(super) type Register = usize;
pub(super) const REGISTERS: usize = SCALARS + 512;
/// Where the code is taken to lie. Only differences from it matter.
const CODE_BASE: u64 = 0x7f00_5ec0_0000;
const MOST_ITEMS: u32 = 1024;
/// A path remembers only its latest tests, or a long `switch` would take quadratic time and space.
const MOST_TESTS: usize = 8;

pub(super) fn registers(halves: Halves) -> Range<Register> {
    let codes = halves.codes();
    let shift = |code: u32| match codes.start {
        start if start >= code::AGPRS.start => SCALARS + 256 + (code - code::AGPRS.start) as usize,
        start if start >= code::VGPRS.start => SCALARS + (code - code::VGPRS.start) as usize,
        _ => code as usize,
    };
    shift(codes.start).min(REGISTERS)..shift(codes.end).min(REGISTERS)
}

#[inline]
pub(super) fn for_each_written(line: &Line, touches: &[Touch], mut each: impl FnMut(Range<Register>)) {
    touches.iter().filter(|it| it.role != Role::Read).for_each(|it| each(registers(it.halves)));
    let is_unknown =
        line.op().unit == Unit::Scalar && matches!(line.op().kind, Kind::Other | Kind::Arithmetic);
    if line.facts.writes.scc || is_unknown {
        each(SCC..SCC + 1);
    }
    if line.facts.writes.m0 {
        each(M0..M0 + 1);
    }
}

/// A question about some scalars, whose answer stays the same while they do.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Test {
    question: Question,
    /// Each is a register with its width, or a constant.
    operands: [Result<(Register, u32), u64>; 2],
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Question {
    /// The answers are less, equal and greater: a bit for each.
    Order { is_signed: bool },
    /// The answers are a flag of 0 and of 1.
    Flag(Function),
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Tests {
    /// Each with the answers that are still possible.
    answered: Vec<(Test, u8)>,
    /// The test whose outcome `scc` is, with the answers that make that 1.
    in_scc: Option<(Test, u8)>,
    /// The waves that have gone another way since the last barrier: in any launch, and in one of whole waves.
    absent: [Waves; 2],
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Knowledge {
    values: Vec<(Register, Id)>,
    tests: Tests,
}

impl Test {
    fn registers(&self) -> impl Iterator<Item = Register> {
        self.operands
            .into_iter()
            .flatten()
            .flat_map(|(first, width)| first..first + width.div_ceil(32) as usize)
    }
}

impl Tests {
    /// Whether some waves come only this way, and some only the other.
    pub(super) fn parts_from(&self, other: &Tests) -> bool {
        let [ours, theirs] = [self, other].map(|it| it.absent[1]);
        ours & !theirs != 0 && theirs & !ours != 0
    }

    fn retain(&mut self, keeps: impl Fn(&Test) -> bool) {
        self.answered.retain(|(test, _)| keeps(test));
        self.in_scc.take_if(|(test, _)| !keeps(test));
    }

    fn possible(&self, test: Test) -> u8 {
        self.answered.iter().find(|it| it.0 == test).map_or(0b111, |it| it.1)
    }
}

impl Knowledge {
    pub(super) fn values(&self) -> &[(Register, Id)] {
        &self.values
    }

    pub(super) fn forget(&mut self, registers: &[Register], forgets_tests: bool) {
        self.values.retain(|(register, _)| !registers.contains(register));
        self.tests.retain(|_| !forgets_tests);
    }
}

type KnownInputs = SmallVec<[Option<Id>; 8]>;
/// What an instruction leaves in registers.
pub(super) type Results = SmallVec<[(Register, Id); 4]>;

pub(super) struct Machine<'a> {
    code: &'a Code<'a>,
    pub(super) depth: Depth,
    pub(super) constants: Constants,
    values: Box<[Option<Id>; REGISTERS]>,
    pub(super) tests: Tests,
    pub(super) barriers: Barriers,
    actions: FxHashMap<usize, Option<Action>>,
    /// What each instruction gave for some inputs.
    evaluated: FxHashMap<(usize, KnownInputs), Results>,
}

impl<'a> Machine<'a> {
    pub(super) fn new(code: &'a Code<'a>, depth: Depth) -> Machine<'a> {
        let items = code.function.max_group.unwrap_or(MOST_ITEMS).clamp(1, MOST_ITEMS) as usize;
        let constants = Constants::new(items.div_ceil(code.wave.lanes()), code.wave.lanes());
        let (values, tests) = (Box::new([None; REGISTERS]), Tests::default());
        Machine {
            code,
            depth,
            constants,
            values,
            tests,
            barriers: Barriers::default(),
            actions: FxHashMap::default(),
            evaluated: FxHashMap::default(),
        }
    }

    /// Forgets everything. A kernel's entry then knows the first dimension of its work item's id.
    pub(super) fn start(&mut self, is_entry: bool) {
        self.load(Knowledge::default());
        if let Some(descriptor) = self.code.function.descriptor.filter(|_| is_entry) {
            self.values[EXEC] = Some(self.constants.add(&[u32::MAX], Holds::WithFirstLane));
            self.values[EXEC + 1] = Some(self.constants.add(&[u32::MAX], Holds::InWholeWaves));
            let ids = Vec::from_iter(0..self.constants.items() as u32);
            let has_more_ids = descriptor.has(Setting::LAST_ITEM_ID) && self.code.has(Feature::PackedItemIds);
            let unknown = if has_more_ids { !(MOST_ITEMS - 1) } else { 0 };
            self.values[SCALARS] = Some(self.constants.add_in_part(&ids, unknown, Holds::ByItem));
        }
    }

    pub(super) fn load(&mut self, knowledge: Knowledge) {
        self.values.fill(None);
        knowledge.values.into_iter().for_each(|(register, value)| self.values[register] = Some(value));
        self.tests = knowledge.tests;
    }

    /// What it knows of the registers that are `needed`, or of all.
    pub(super) fn save(&self, needed: Option<&FixedBitSet>) -> Knowledge {
        let value = |register: Register| Some((register, self.values[register]?));
        let mut tests = self.tests.clone();
        let Some(needed) = needed else {
            return Knowledge { values: (0..REGISTERS).filter_map(value).collect(), tests };
        };
        tests.in_scc.take_if(|_| !needed.contains(SCC));
        let in_scc = tests.in_scc.map(|(test, _)| test);
        tests
            .answered
            .retain(|(test, _)| in_scc == Some(*test) || test.registers().all(|it| needed.contains(it)));
        Knowledge { values: needed.ones().filter_map(value).collect(), tests }
    }

    /// Forgets all of a register but some bits.
    pub(super) fn keep_only(&mut self, register: Register, bits: u32) {
        let kept = self.values[register]
            .map(|it| self.constants.get(it))
            .filter(|it| bits != 0 && it.holds == Holds::Always);
        let kept = kept.map(|it| (it.words[0] & bits, it.unknown | !bits));
        self.values[register] =
            kept.map(|(word, unknown)| self.constants.add_in_part(&[word], unknown, Holds::Always));
    }

    /// Whether it is just the low bits of a counter, which soon come round.
    pub(super) fn is_phase(&self, value: Id) -> bool {
        let value = self.constants.get(value);
        value.holds == Holds::Always && !value.unknown <= PHASE
    }

    pub(super) fn is_code_address(&self, value: Id) -> bool {
        let offset = self.constants.certain(Some(value)).map(|it| it.wrapping_sub(CODE_BASE as u32));
        offset.is_some_and(|it| it as usize <= self.code.function.bytes.len())
    }

    fn certain(&self, first: Register, count: usize) -> Option<u64> {
        (0..count).try_fold(0, |all, n| {
            Some(all | u64::from(self.constants.certain(self.values[first + n])?) << (32 * n))
        })
    }

    /// The offset that a jump or a call through a register leads to.
    pub(super) fn jump_target(&self, line: &Line) -> Option<u64> {
        matches!(line.control()?, Control::SetPc | Control::SwapPc).then_some(())?;
        let pair = line.inst.registers(line.inst.opcode.position(Port::Src0)?, self.code.wave)?;
        Some(self.certain(pair.start as usize, 2)?.wrapping_sub(CODE_BASE))
    }

    /// The tests, if a branch's condition is zero, or is not. None if it cannot be.
    pub(super) fn assuming(&self, tested: Tested, is_zero: bool) -> Option<Tests> {
        let mut tests = self.tests.clone();
        let mask_words = self.code.wave.lanes() / 32;
        let (first, count) = match tested {
            Tested::Scc => (SCC, 1),
            Tested::Vcc => (VCC, mask_words),
            Tested::Exec => (EXEC, mask_words),
        };
        let others = |zeros: Waves| self.all_waves() & if is_zero { !zeros } else { zeros };
        if let Some(others) = self.waves_with_zero(first, count, Holds::ByItem).map(others) {
            tests.absent = tests.absent.map(|it| it | others);
            return (tests.absent[0] != self.all_waves()).then_some(tests);
        } else if tested == Tested::Scc {
            tests.absent[1] |= self.waves_with_zero(first, count, Holds::InWholeWaves).map_or(0, others);
        }
        let on_mask = Test {
            question: Question::Order { is_signed: false },
            operands: [Ok((first, 32 * count as u32)), Err(0)],
        };
        let Some((test, ones)) =
            (if tested == Tested::Scc { self.tests.in_scc } else { Some((on_mask, 0b101)) })
        else {
            return Some(tests);
        };
        let possible = tests.possible(test) & if is_zero { !ones } else { ones };
        tests.answered.retain(|it| it.0 != test);
        tests.answered.drain(..(tests.answered.len() + 1).saturating_sub(MOST_TESTS));
        tests.answered.push((test, possible));
        (possible & if matches!(test.question, Question::Flag(_)) { 0b11 } else { 0b111 } != 0)
            .then_some(tests)
    }

    fn all_waves(&self) -> Waves {
        low_bits(self.constants.waves as u32) as Waves
    }

    /// The waves in which these scalars are all zero, if their values hold at least so widely.
    fn waves_with_zero(&self, first: Register, count: usize, least: Holds) -> Option<Waves> {
        let Constants { waves, lanes, .. } = self.constants;
        let mut zeros = self.all_waves();
        for &value in &self.values[first..first + count] {
            let value = self.constants.get(value?);
            if value.holds == Holds::WithFirstLane {
                return Some(0);
            }
            (value.holds <= least && value.unknown == 0).then_some(())?;
            (0..waves).for_each(|wave| {
                zeros &= !(Waves::from(self.constants.word(value, wave * lanes) != 0) << wave)
            });
        }
        Some(zeros)
    }

    fn has_every_lane(&self) -> bool {
        let is_full =
            |value: &Option<Id>| value.is_some_and(|it| self.constants.get(it).bounds.0 == u32::MAX);
        self.values[EXEC..][..self.code.wave.lanes() / 32].iter().all(is_full)
    }

    pub(super) fn lds_address(&self, at: usize) -> Option<Address> {
        let line = &self.code.lines[at];
        let effect = lds::effect(line).filter(|_| self.depth == Depth::Addresses)?;
        let register = match line.op().unit {
            Unit::Lds => {
                let address = line.inst.registers(line.inst.opcode.position(Port::Vaddr)?, self.code.wave)?;
                registers(Halves::registers(address.start, 1)).start
            }
            _ => (effect == lds::Effect::Load).then_some(M0)?,
        };
        Some(Address {
            value: self.values[register].filter(|&it| self.constants.get(it).unknown == 0)?,
            has_every_lane: self.has_every_lane(),
            absent: self.tests.absent[1],
        })
    }

    /// Steps over an instruction. Its results become unknown, unless they are wanted and follow from what is known.
    pub(super) fn step(&mut self, at: usize, is_wanted: bool) {
        let line = &self.code.lines[at];
        if line.op().signals_barrier() {
            self.tests.absent = [0, 1].map(|n| self.barriers.meet((at, n), self.tests.absent[n]));
        }
        let touches = self.code.reach(line);
        let (results, test) =
            if is_wanted && line.indexed == 0 && !(self.code.has_aliases() && line.is(Class::AgprMove)) {
                self.evaluate(at, touches)
            } else {
                Default::default()
            };
        self.tests.in_scc = test.or(self.tests.in_scc.filter(|_| !line.facts.writes.scc));
        for_each_written(line, touches, |written| {
            if written.start < SCALARS {
                self.tests.retain(|test| !test.registers().any(|it| written.contains(&it)));
            }
            self.values[written].fill(None);
        });
        results.into_iter().for_each(|(register, value)| self.values[register] = Some(value));
    }

    /// The results, and the test that a comparison of unknown values makes.
    fn evaluate(&mut self, at: usize, touches: &[Touch]) -> (Results, Option<(Test, u8)>) {
        let (code, line) = (self.code, &self.code.lines[at]);
        let sources = touches.iter().filter(|it| it.role != Role::Write).flat_map(|it| registers(it.halves));
        let is_vector = line.op().unit == Unit::Vector;
        let implicit = (line.facts.reads.scc.then_some(SCC).into_iter())
            .chain((EXEC..EXEC + 2).filter(|_| line.facts.reads.exec));
        let inputs: SmallVec<_> = sources.chain(implicit).map(|it| self.values[it]).collect();
        if is_vector && (inputs.contains(&None) || !self.has_every_lane()) {
            return Default::default();
        }
        if line.control().is_some() {
            let link = touches.iter().find(|it| it.role == Role::Write).map(|it| registers(it.halves));
            let words = [0, 32].map(|shift| {
                self.constants.add(&[((CODE_BASE + line.end()) >> shift) as u32], Holds::Always)
            });
            return (link.into_iter().flatten().zip(words).collect(), None);
        }
        let action = self
            .actions
            .entry(at)
            .or_insert_with(|| action_of(line.inst, code.target, code.wave, line.end()));
        let Some(action) = action.as_ref() else { return Default::default() };
        let test = match action {
            Action::Scalar(scalar) => test_of(scalar, |it| self.constants.certain(self.values[it])),
            _ => None,
        };
        let has_partial_input = inputs.iter().flatten().any(|&it| self.constants.get(it).unknown != 0);
        let mut evaluation = Evaluation {
            constants: &mut self.constants,
            values: &self.values,
            has_partial_input,
            results: Results::new(),
        };
        let results = self.evaluated.entry((at, inputs)).or_insert_with(|| {
            evaluation.action(action);
            evaluation.results
        });
        (results.clone(), test)
    }
}

/// The test that a scalar instruction puts into `scc`, with the answers that give 1.
fn test_of(scalar: &Scalar, certain: impl Fn(Register) -> Option<u32>) -> Option<(Test, u8)> {
    let Scalar { meaning, sources: [a, b, _], .. } = scalar;
    (meaning.writes_flag && !meaning.reads_flag).then_some(())?;
    let operands = [a, b].map(|source| match source.storage {
        Storage::Scalar(register) if let Some(value) = certain(register).filter(|_| source.width == 32) => {
            Err(value.into())
        }
        Storage::Scalar(register) | Storage::Vector(register) => Ok((register, source.width)),
        Storage::Constant(bits) => Err(source.select(Value::new(bits)).bits),
    });
    let Function::CompareIntegers(..) = meaning.function else {
        return Some((Test { question: Question::Flag(meaning.function), operands }, 0b10));
    };
    let holds = |a, b| u8::from(meaning.function.apply(Inputs { sources: [a, b, 0], flag: false }).1);
    let ones = holds(0, 1) | holds(0, 0) << 1 | holds(1, 0) << 2;
    // Equality is the same question under either order.
    let is_signed = holds(low_bits(a.width), 0) != holds(1, 0);
    let question = Question::Order { is_signed };
    // `a < b` is `b > a`.
    Some(match operands {
        [a, b] if a > b => (Test { question, operands: [b, a] }, ones.reverse_bits() >> 5),
        _ => (Test { question, operands }, ones),
    })
}
