//! Runs one workgroup. The lanes of a wave go in lockstep, and waves take turns between barriers.

mod access;
mod buffer;
mod compute;
mod control;
mod cross;
mod frame;
mod plan;
mod rows;

use std::ops::Range;

use wavecheck_core::lanes::{LaneMask, WaveSize};
use wavecheck_core::source::Span;

pub use self::cross::{compared_by, dpp_source, swizzle_source};
use self::frame::Frame;
pub use self::plan::{Liberties, Plan, Program};
use crate::memory::{Memory, Place};
use crate::{AddressSpace, BufferForm, Leaf, Scalar};

/// Global memory that the program may load from and store to. It is one endless allocation.
pub const GLOBAL_MEMORY: Range<u64> = 0..1 << 46;

/// How a kernel is started, or a function called.
#[derive(Clone, Debug)]
pub struct Launch {
    pub wave: WaveSize,
    /// The workgroup's size, of at most 1,024 work items.
    pub group: [u32; 3],
    pub group_id: [u32; 3],
    /// The lanes of each wave that run, if the workgroup has them.
    pub exec: LaneMask,
    /// The leaves of all the parameters, for each work item. If there is one list, it is for all.
    pub arguments: Vec<Vec<Scalar>>,
    /// The addresses that the runtime gives, where it gives them.
    pub dispatch_packet: Option<u64>,
    pub argument_block: Option<u64>,
    pub implicit_arguments: Option<u64>,
    /// What those point to.
    pub read_only: Vec<Range<u64>>,
    /// The addresses in LDS and in scratch memory that no variable has, and that a number may point to.
    pub shared: Range<u64>,
    pub private: Vec<Range<u64>>,
    /// How many neighbouring lanes `ds.bpermute` reaches.
    pub permute_lanes: usize,
    pub step_limit: u64,
}

/// Where a buffer intrinsic goes.
pub enum BufferAccess {
    At(u64),
    /// Loads give zero, and stores are dropped.
    OutOfBounds,
    /// It depends on how the compiler divides the offset among the instruction's fields.
    Unclear,
}

/// What a run needs from outside: its inputs, and the facts of one GPU.
pub trait Host {
    /// What memory holds before the run, where `item` is the first to read it.
    fn input(&mut self, place: Place, leaf: Leaf, item: u32) -> u128;

    /// The result of an [`Operation::Instruction`](crate::Operation::Instruction), which like each operand is one word.
    /// None if it is not modelled, and then None for a result that the IR leaves open.
    fn instruction(&self, name: &str, operands: &[(Leaf, u64)], result: Leaf) -> Option<Option<u64>>;

    /// `operands` are the index, the offset and the scalar offset.
    fn buffer(&self, resource: u128, form: BufferForm, operands: [u32; 3], bytes: u64) -> BufferAccess;
}

/// Why a run says nothing about its input.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Reason {
    #[error("undefined behaviour: {0}")]
    Undefined(&'static str),
    #[error("a race between work items")]
    Race,
    /// The IR may be defined here, but not so that the interpreter can go on.
    #[error("the IR leaves open {0}")]
    Open(&'static str),
    #[error("{0} is not modelled")]
    Unsupported(String),
    #[error("a call of a function that another module defines")]
    ExternalCall,
    #[error("too long a run")]
    StepLimit,
}

#[derive(Clone, Debug)]
pub struct Stop {
    pub reason: Reason,
    pub span: Span,
    /// The work items that have stopped at this instruction.
    pub items: Vec<u32>,
    pub steps: u64,
}

/// What a run has left.
pub struct Run {
    pub memory: Memory,
    /// For each work item that ran, its number, the leaves of its result, and the `ret` that gave them.
    pub results: Vec<(u32, Vec<Scalar>, Span)>,
    /// Each block that was entered, by its function's symbol and its own number. There may be repeats.
    pub blocks: Vec<(u32, usize)>,
    /// How many instructions the waves ran.
    pub steps: u64,
}

/// A variable that an `alloca` has made.
struct Local {
    owner: u32,
    bytes: u64,
    align: u64,
    is_live: bool,
}

/// What the waves share.
struct Workgroup<'a> {
    program: &'a Program<'a>,
    launch: &'a Launch,
    host: &'a mut dyn Host,
    /// They are numbered after the module's symbols.
    locals: Vec<Local>,
    run: Run,
}

struct Wave<'a> {
    number: usize,
    lanes: LaneMask,
    /// Empty once it has ended.
    frames: Vec<Frame<'a>>,
}

/// A reason, with the lanes that it holds of.
type Stopped = (Reason, LaneMask);

/// One wave that is running.
struct Turn<'t, 'a> {
    group: &'t mut Workgroup<'a>,
    frame: &'t mut Frame<'a>,
    wave: usize,
    /// The lanes that the wave started with.
    wave_lanes: LaneMask,
}

impl Turn<'_, '_> {
    fn item(&self, lane: usize) -> u32 {
        (self.wave * self.group.launch.wave.lanes() + lane) as u32
    }

    /// Does something in every active lane, so that a stop names all the lanes that share it.
    #[inline]
    fn each_lane(
        &mut self,
        mut act: impl FnMut(&mut Self, usize) -> Result<(), Reason>,
    ) -> Result<(), Stopped> {
        let mut stopped: Option<Stopped> = None;
        for lane in self.frame.exec.iter() {
            if let Err(reason) = act(self, lane) {
                let (_, lanes) = stopped.get_or_insert((reason, LaneMask::NONE));
                *lanes = *lanes | LaneMask::only(lane);
            }
        }
        stopped.map_or(Ok(()), Err)
    }
}

impl Program<'_> {
    /// Runs the function that has this symbol.
    pub fn run(&self, symbol: u32, launch: &Launch, host: &mut dyn Host) -> Result<Run, Stop> {
        let (size, items) = (launch.wave.lanes(), launch.group.iter().product::<u32>() as usize);
        let run = Run {
            memory: Memory::new(size, self.is_definite()),
            results: Vec::new(),
            blocks: Vec::new(),
            steps: 0,
        };
        let mut group = Workgroup { program: self, launch, host, locals: Vec::new(), run };
        let mut waves = Vec::new();
        for number in 0..items.div_ceil(size) {
            let lanes = LaneMask::first(size.min(items - number * size)) & launch.exec;
            let mut wave = Wave { number, lanes, frames: Vec::new() };
            group.start(&mut wave, symbol).map_err(|stopped| group.stop(&wave, stopped))?;
            waves.push(wave);
        }
        while waves.iter().any(|wave| !wave.frames.is_empty()) {
            for wave in &mut waves {
                group.run_to_barrier(wave).map_err(|stopped| group.stop(wave, stopped))?;
            }
            group.run.memory.pass_barrier(None);
        }
        Ok(group.run)
    }
}

impl Workgroup<'_> {
    fn stop(&self, wave: &Wave, (reason, lanes): Stopped) -> Stop {
        let items = lanes.iter().map(|lane| (wave.number * self.launch.wave.lanes() + lane) as u32).collect();
        let span = wave.frames.last().map_or(Span::from(0..0), Frame::span);
        Stop { reason, span, items, steps: self.run.steps }
    }

    /// The space, size and alignment of a variable. The LDS that has no size of its own has what is left.
    fn extent(&self, object: u32) -> Option<(AddressSpace, u64, u64)> {
        let module = self.program.module;
        match (object as usize).checked_sub(module.symbols.len()) {
            Some(local) => self.locals.get(local).map(|it| (AddressSpace::Private, it.bytes, it.align)),
            None => module.variable(object).map(|it| match (it.space, it.bytes) {
                (AddressSpace::Shared, 0) => {
                    let Range { start, end } = self.launch.shared;
                    (it.space, end.saturating_sub(start.next_multiple_of(it.align)), it.align)
                }
                _ => (it.space, it.bytes, it.align),
            }),
        }
    }
}
