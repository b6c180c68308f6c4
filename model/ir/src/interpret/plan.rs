//! What is worked out about each function once, for all its runs.

use std::sync::OnceLock;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::cast::Cast;
use crate::float::Rules;
use crate::{
    AddressSpace, Elementwise, Flags, Format, Function, Instruction, Leaf, Module, Operation, Scalar, Source,
    order,
};

/// What a compiler's flags, or a function's attributes, allow in all float arithmetic.
#[derive(Clone, Debug, Default)]
pub struct Liberties {
    pub flags: Flags,
    /// The values of `denormal-fp-math-f32` and of `denormal-fp-math`.
    pub denormals: [Option<String>; 2],
}

impl Liberties {
    /// The same, with a function's own added.
    pub fn of(&self, function: &Function) -> Liberties {
        let mut own = self.clone();
        let quoted = ["denormal-fp-math-f32", "denormal-fp-math"];
        for (key, value) in &function.attributes {
            own.grant(key, value);
        }
        // llc's flags are for functions that say nothing themselves.
        for (denormals, key) in own.denormals.iter_mut().zip(quoted) {
            *denormals = function.attribute(key).map(String::from).or(denormals.take());
        }
        own
    }

    /// Takes in an attribute, or the flag of llc that has the same name after `enable-`.
    pub fn grant(&mut self, key: &str, value: &str) {
        match (key, value) {
            ("denormal-fp-math-f32", _) => self.denormals[0] = Some(value.to_owned()),
            ("denormal-fp-math", _) => self.denormals[1] = Some(value.to_owned()),
            ("fp-contract", "fast") => self.flags |= Flags::CONTRACT,
            (_, "false" | "0") => {}
            ("unsafe-fp-math", _) => self.flags |= Flags::UNSAFE_MATH,
            ("no-nans-fp-math", _) => self.flags |= Flags::NNAN,
            ("no-infs-fp-math", _) => self.flags |= Flags::NINF,
            ("no-signed-zeros-fp-math", _) => self.flags |= Flags::NSZ,
            ("approx-func-fp-math", _) => self.flags |= Flags::AFN,
            _ => {}
        }
    }

    /// For `float` and for the other formats, what becomes of denormal results and operands, such as `ieee`.
    pub fn denormal_modes(&self) -> [[&str; 2]; 2] {
        let [single, others] = self.denormals.each_ref().map(Option::as_deref);
        [single.or(others), others].map(|mode| {
            let mode = mode.filter(|it| !it.is_empty()).unwrap_or("ieee");
            mode.split_once(',').map_or([mode; 2], Into::into)
        })
    }
}

/// A module, ready to run.
pub struct Program<'a> {
    pub(super) module: &'a Module,
    /// None if it [takes no liberty](Program::definite).
    liberties: Option<Liberties>,
    plans: Vec<OnceLock<Plan>>,
    /// The first variable in LDS that has no size. All such start at the same address.
    pub(super) dynamic_shared: Option<u32>,
}

/// What is known of one function.
pub struct Plan {
    pub(super) flags: Flags,
    /// As [`Rules::flushes`].
    pub flushes: [bool; 2],
    pub(super) is_definite: bool,
    /// By its slot, the liberties that an instruction has from those that use it.
    pub(super) inherited: FxHashMap<usize, Flags>,
    pub(super) places: Vec<usize>,
    /// Whether some cycle has several entries. Then nothing says where lanes that have parted meet again.
    pub(super) is_irreducible: bool,
    pub(super) used_slots: FxHashSet<usize>,
    /// By the slot of each `strict.wwm`, the numbers in its block of the instructions that it has run in all lanes.
    pub(super) whole_wave: FxHashMap<usize, Vec<usize>>,
    /// The slots of all that feeds one. What lanes meet in those is not what exec says.
    pub feeds_whole_wave: FxHashSet<usize>,
}

impl<'a> Program<'a> {
    /// Its runs give all that the IR allows.
    pub fn new(module: &'a Module, liberties: Liberties) -> Program<'a> {
        Program { liberties: Some(liberties), ..Program::definite(module) }
    }

    /// Its runs give one thing that the IR allows. No flag bears on arithmetic, `fmuladd` is fused, a denormal that may be
    /// flushed is, a conversion saturates, `undef` and other poison are zero, and atomic operations go in the
    /// order of the work items.
    pub fn definite(module: &'a Module) -> Program<'a> {
        let is_dynamic = |&it: &u32| {
            module.variable(it).is_some_and(|it| it.space == AddressSpace::Shared && it.bytes == 0)
        };
        let plans = module.symbols.iter().map(|_| OnceLock::new()).collect();
        Program {
            module,
            liberties: None,
            plans,
            dynamic_shared: (0..module.symbols.len() as u32).find(is_dynamic),
        }
    }

    pub fn module(&self) -> &'a Module {
        self.module
    }

    pub fn has_dynamic_shared(&self) -> bool {
        self.dynamic_shared.is_some()
    }

    pub(super) fn is_definite(&self) -> bool {
        self.liberties.is_none()
    }

    /// A symbol, and all that it names in its code or its initial value, at any remove.
    pub fn reachable(&self, symbol: u32) -> Vec<u32> {
        let (mut found, mut done) = (vec![symbol], 0);
        while let Some(&next) = found.get(done) {
            done += 1;
            let in_code = self
                .module
                .function(next)
                .into_iter()
                .flat_map(Function::operands)
                .flat_map(|it| it.constants());
            let in_data =
                self.module.variable(next).into_iter().flat_map(|it| it.initial.values()).map(|it| &it.2);
            for constant in in_code.chain(in_data) {
                if let Scalar::Address { object, .. } = constant
                    && !found.contains(object)
                {
                    found.push(*object);
                }
            }
        }
        found
    }

    pub fn plan(&self, symbol: u32) -> Option<(&'a Function, &Plan)> {
        let function = self.module.function(symbol)?;
        Some((
            function,
            self.plans[symbol as usize].get_or_init(|| Plan::new(function, self.liberties.as_ref())),
        ))
    }
}

fn slot_of(source: &Source) -> Option<usize> {
    if let Source::Slot(slot) = source { Some(*slot) } else { None }
}

impl Plan {
    /// The liberties of one of the function's instructions.
    #[inline]
    pub fn rules(&self, instruction: &Instruction) -> Rules {
        let Plan { flags, flushes, is_definite, .. } = *self;
        let inherited = || self.inherited.get(&instruction.slot).copied().unwrap_or_default();
        match is_definite {
            true => Rules { flags: Flags::empty(), ulps: 0, flushes, is_definite },
            false => Rules {
                flags: instruction.flags | flags | inherited(),
                ulps: instruction.ulps,
                flushes,
                is_definite,
            },
        }
    }

    fn new(function: &Function, liberties: Option<&Liberties>) -> Plan {
        let (is_definite, liberties) =
            (liberties.is_none(), liberties.cloned().unwrap_or_default().of(function));
        let places = order::places(&function.successors());
        let mut plan = Plan {
            flags: liberties.flags,
            flushes: liberties.denormal_modes().map(|modes| modes != ["ieee"; 2]),
            is_definite,
            inherited: inherited(function),
            is_irreducible: is_irreducible(function, &places),
            places,
            used_slots: function.operands().filter_map(|it| slot_of(&it.source)).collect(),
            whole_wave: FxHashMap::default(),
            feeds_whole_wave: FxHashSet::default(),
        };
        for block in &function.blocks {
            for end in block.instructions.iter().filter(|it| it.operation == Operation::WholeWave) {
                let feeding = feeding(function, end);
                let numbers = (0..block.instructions.len())
                    .filter(|&it| feeding.contains(&block.instructions[it].slot));
                plan.whole_wave.insert(end.slot, numbers.collect());
                plan.feeds_whole_wave.extend(feeding);
            }
        }
        plan
    }
}

/// Whether the source of an edge that goes back can be reached without passing its target.
fn is_irreducible(function: &Function, places: &[usize]) -> bool {
    let successors = |block: usize| function.blocks[block].terminator.exit.successors();
    let can_bypass = |header: usize, latch: usize| {
        let (mut seen, mut open) = (FxHashSet::from_iter([header]), vec![0]);
        while let Some(block) = open.pop() {
            if seen.insert(block) {
                open.extend(successors(block));
            }
        }
        latch != header && seen.contains(&latch)
    };
    (0..function.blocks.len())
        .any(|from| successors(from).into_iter().any(|to| places[to] < places[from] && can_bypass(to, from)))
}

/// LLVM reassociates an operand into a user that has the flag. And no source settles whether `v_fma_mixlo_f16` rounds
/// once or twice, so what is narrowed to a half may stay unrounded.
fn inherited(function: &Function) -> FxHashMap<usize, Flags> {
    let mut all = FxHashMap::<usize, Flags>::default();
    for user in function.instructions() {
        let narrows = matches!(user.operation, Operation::Elementwise(Elementwise::Cast(Cast::Refloat(_))))
            && user.ty.first_leaf() == Leaf::Float(Format::Half);
        let flags = user.flags & Flags::REASSOC | if narrows { Flags::CONTRACT } else { Flags::empty() };
        for slot in user.operands.iter().filter_map(|it| slot_of(&it.source)).filter(|_| !flags.is_empty()) {
            *all.entry(slot).or_default() |= flags;
        }
    }
    all
}

/// The slots of the values that `end` is computed from, back to each `set.inactive`.
fn feeding(function: &Function, end: &Instruction) -> FxHashSet<usize> {
    let mut sources = FxHashMap::<usize, Vec<&Source>>::default();
    for instruction in function.instructions().filter(|it| it.operation != Operation::SetInactive) {
        sources.insert(instruction.slot, instruction.operands.iter().map(|it| &it.source).collect());
    }
    for phi in function.blocks.iter().flat_map(|block| &block.phis) {
        sources.insert(phi.slot, phi.incoming.iter().map(|it| &it.1.source).collect());
    }
    let (mut found, mut open) = (FxHashSet::default(), vec![end.slot]);
    while let Some(slot) = open.pop() {
        open.extend(
            sources
                .get(&slot)
                .into_iter()
                .flatten()
                .filter_map(|it| slot_of(it))
                .filter(|&it| found.insert(it)),
        );
    }
    found
}
