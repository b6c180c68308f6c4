//! Programs that are valid and that end, each under a configuration of its own.
//!
//! They are steered toward what breaks allocators. About as many values as the cap allows are made
//! first and used last, so they live across every divergent region and pressure peaks at the joins.
//! Every value that is made reaches the output.

mod control;
mod operations;

use arbitrary::Unstructured;
use wavecheck_amd::banks::Caps;
use wavecheck_amd::target::Feature;
use wavecheck_core::lanes::{LaneMask, WaveSize};
use wavecheck_core::program::{
    Action, Buffer, BufferId, Op, Program, Scalar, Space, Statement, Type, Value, ValueId,
};
use wavecheck_core::source::Span;
use wavecheck_driver::backend::case::{LEAST_SGPRS, LEAST_VGPRS, whole_wave_vgprs};
use wavecheck_driver::backend::{Case, Dialect};
use wavecheck_impl::alloc::FastPaths;
use wavecheck_impl::target::{Options, Target};

use super::Dice;

/// With fewer, LLVM puts that buffer over a kernel's inputs, which would hide every other fault.
const LEAST_SGPRS_WITH_A_SCRATCH_BUFFER: usize = 34;

/// Which parts of the language one case uses. Leaving most out makes the rest meet more often.
#[derive(Clone, Copy)]
struct Features {
    narrow: bool,
    wide: bool,
    floats: bool,
    vectors: bool,
    cross_lane: bool,
    /// Demotions and discards.
    retires: bool,
    /// Reductions and scans.
    combines: bool,
    loops: bool,
    /// One in so many values is uniform.
    uniform_odds: usize,
    /// One in so many statements is an `if` or a loop.
    control_odds: usize,
}

/// A case in the whole language, for any target.
pub fn any_case(bytes: &mut Unstructured) -> Case {
    let targets: Vec<Target> = Target::all().collect();
    let target = Dice(bytes).pick(&targets);
    case(bytes, target, Dialect::Whole)
}

pub fn case(bytes: &mut Unstructured, target: Target, dialect: Dialect) -> Case {
    case_for_waves(bytes, target, target.wave_sizes(), dialect)
}

/// `waves` are some of the target's wave sizes, and at least one.
pub fn case_for_waves(
    bytes: &mut Unstructured,
    target: Target,
    waves: &[WaveSize],
    dialect: Dialect,
) -> Case {
    let mut dice = Dice(bytes);
    let has_scratch_buffer = dialect == Dialect::Llvm
        && matches!(target, Target::Amd(it) if !it.has(Feature::ArchitectedFlatScratch));
    let least_sgprs = if has_scratch_buffer { LEAST_SGPRS_WITH_A_SCRATCH_BUFFER } else { LEAST_SGPRS };
    let mut cap = |least: usize| (!dice.one_in(4)).then(|| (least + dice.below(4) * dice.below(10)) as u16);
    let mut caps = Caps { vgprs: cap(LEAST_VGPRS), sgprs: cap(least_sgprs) };
    let fast_paths = if dice.one_in(4) && dialect == Dialect::Whole { FastPaths::Off } else { FastPaths::On };
    let wave = dice.pick(waves);
    let [narrow, wide, floats, vectors, shared, cross_lane] = [(); 6].map(|()| dice.one_in(2));
    let (loops, uniform_odds, control_odds) =
        (!dice.one_in(4), dice.pick(&[4, 2, 16]), dice.pick(&[8, 4, 2]));
    let [retires, combines, has_helpers] = [(); 3].map(|()| dialect == Dialect::Whole && dice.one_in(4));
    let features = Features {
        retires,
        combines,
        narrow,
        wide,
        floats,
        vectors,
        cross_lane,
        loops,
        uniform_odds,
        control_odds,
    };
    let lanes = match dice.below(8) {
        5 if dialect == Dialect::Whole => LaneMask(dice.bits()),
        6 if dialect == Dialect::Whole => LaneMask::first(dice.below(64)),
        _ => LaneMask(u64::MAX),
    };
    let mut program = Program { lanes, has_helpers, ..Program::default() };
    let mut buffer = |name: &str, space, row_bytes| {
        program.buffers.push(Buffer { name: name.to_owned(), space, row_bytes, span: Span::default() })
    };
    let (input, output) = (buffer("data", Space::Input, 256), buffer("out", Space::Output, 64));
    let shared = shared.then(|| buffer("tile", Space::Shared, 16));
    let (seed, budget) = (dice.below(256) as u64, dice.within(0..=28));
    let types = Type::all().filter(|&ty| features.has(ty)).collect();
    let mut generator = Generator {
        dice,
        program,
        features,
        dialect,
        types,
        input,
        output,
        shared,
        budget,
        statements: Vec::new(),
        visible: Vec::new(),
        used: Vec::new(),
        may_cross_lanes: true,
        depth: 0,
    };
    generator.body(caps);
    caps.vgprs = caps.vgprs.map(|cap| cap + whole_wave_vgprs(&generator.program, target));
    // ocloc and RADV take no caps, so they have only steered the pressure.
    if let (Dialect::Llvm, Target::Xe(_)) | (Dialect::Vulkan, _) = (dialect, target) {
        caps = Caps::default();
    }
    Case { program: generator.program, options: Options { target, wave, caps, fast_paths }, seed }
}

impl Features {
    fn has(self, ty: Type) -> bool {
        let scalar = ty.scalar();
        (self.vectors || !ty.is_vector())
            && (self.floats || !scalar.is_float())
            && (self.wide || scalar != Scalar::I64)
            && (self.narrow || !matches!(scalar.bits(), 8 | 16))
    }
}

struct Generator<'a, 'b> {
    dice: Dice<'a, 'b>,
    program: Program,
    features: Features,
    dialect: Dialect,
    types: Vec<Type>,
    input: BufferId,
    output: BufferId,
    shared: Option<BufferId>,
    /// How many more statements may be chosen. Those that they need come on top.
    budget: usize,
    /// Those of the open block.
    statements: Vec<Statement>,
    visible: Vec<ValueId>,
    /// By the number of each value.
    used: Vec<bool>,
    may_cross_lanes: bool,
    /// How many blocks are open.
    depth: usize,
}

impl Generator<'_, '_> {
    fn value(&mut self, value: Value) -> ValueId {
        self.used.push(false);
        self.program.values.push(value)
    }

    fn literal(&mut self, scalar: Scalar, bits: u64) -> ValueId {
        self.value(Value::literal(scalar, bits))
    }

    fn add(&mut self, action: Action) {
        self.visible.extend(action.results());
        self.statements.push(Statement { action, span: Span::default() });
    }

    fn define(&mut self, ty: Type, uniform: bool, op: Op) -> ValueId {
        op.operands().into_iter().for_each(|operand| self.mark_used(operand));
        let result = self.value(Value::new(ty, uniform));
        self.add(Action::Define { result, op });
        result
    }

    fn mark_used(&mut self, id: ValueId) {
        self.used[id.as_u32() as usize] = true;
    }

    fn some_type(&mut self) -> Type {
        if self.dice.one_in(2) { self.dice.pick(&self.types) } else { Type::I32 }
    }

    fn is_uniform(&mut self) -> bool {
        self.dice.one_in(self.features.uniform_odds)
    }
}
