//! One build of a kernel, and its runs.

use wavecheck_impl::engine::seeded::Seeded;
use wavecheck_impl::engine::{
    Constant, DynamicShared, Event, Kernels, Memory, Monitor, Run, Settings, Signature, Variable,
};
use wavecheck_launch::{Cause, Launch, Order, Space, Stop};

use super::search::{Input, Shape};

/// How a run is made.
#[derive(Clone, Copy, Default)]
pub(super) struct Manner {
    pub(super) order: Order,
    pub(super) step_limit: u64,
    pub(super) scrutiny: Scrutiny,
}

#[derive(Clone, Copy, Default)]
pub(super) enum Scrutiny {
    #[default]
    None,
    /// Notes events.
    Monitored,
    /// Also finds races.
    Watched,
    /// Rounds otherwise, as this seed says.
    Perturbed(u64),
    /// The kernel's own code and data lie farther from its buffers.
    Displaced,
}

/// What a run left behind.
pub(super) struct Ran {
    pub(super) steps: Result<u64, Stop>,
    /// It names the buffers.
    pub(super) memory: Memory,
    pub(super) seeded: Seeded,
    pub(super) variables: Vec<Variable>,
    pub(super) visited: Vec<usize>,
    monitor: Option<Monitor>,
}

impl Ran {
    pub(super) fn has_seen(&self, event: Event) -> bool {
        self.monitor.as_ref().is_some_and(|monitor| monitor.has_seen(event))
    }

    pub(super) fn cause(&self) -> Option<&Cause> {
        self.steps.as_ref().err().map(|stop| &*stop.cause)
    }

    fn lacks_shared(&self) -> bool {
        matches!(self.cause(), Some(Cause::OutOfBounds { space: Space::Shared, .. }))
    }
}

pub(super) struct Build<'a> {
    pub(super) signature: Signature<'a>,
    pub(super) executable: Box<dyn Run<'a> + 'a>,
    /// The workgroup that it gets in place of the input's, and whether the grid then keeps its number of them.
    pub(super) own_group: Option<([u32; 3], bool)>,
    /// `None` while it has shown no need for any.
    pub(super) dynamic_shared: Option<u32>,
    /// No input has got through without it, so even a kernel that seems to have enough LDS may get more.
    pub(super) is_stuck: bool,
    /// A measure of the time that its runs have taken, which is the same on every host.
    pub(super) work: u64,
    /// For each instruction, whether it has run on an input that was compared.
    covered: Vec<bool>,
}

impl<'a> Build<'a> {
    pub(super) fn new(object: &'a dyn Kernels, kernel: usize, dynamic_shared: Option<u32>) -> Build<'a> {
        let (signature, executable) = (object.signature(kernel), object.executable(kernel));
        Build {
            signature,
            executable,
            own_group: None,
            dynamic_shared,
            is_stuck: false,
            work: 0,
            covered: Vec::new(),
        }
    }

    pub(super) fn shape(&self, shape: Shape) -> Shape {
        match self.own_group {
            None => shape,
            Some((group, true)) => Shape::of_groups(shape.groups(), group),
            Some((group, false)) => Shape { group, ..shape },
        }
    }

    /// No file says how much dynamic LDS a kernel needs, so one that reaches for some gets all there is.
    pub(super) fn run(&mut self, input: &Input, manner: Manner) -> Ran {
        let ran = self.run_once(input, manner);
        let needed = if self.is_stuck { DynamicShared::Unlikely } else { DynamicShared::IfAccessed };
        if ran.lacks_shared() && self.dynamic_shared.is_none() && self.signature.dynamic_shared >= needed {
            self.dynamic_shared = Some(self.signature.spare_shared);
            return self.run_once(input, manner);
        }
        ran
    }

    fn run_once(&mut self, input: &Input, Manner { order, step_limit, scrutiny }: Manner) -> Ran {
        let (seeded, monitor) = match scrutiny {
            Scrutiny::None | Scrutiny::Displaced => (input.seeded(), None),
            Scrutiny::Monitored => (input.seeded(), Some(Monitor::default())),
            Scrutiny::Watched => (input.seeded().finding_conflicts(), Some(Monitor::default())),
            Scrutiny::Perturbed(seed) => (input.seeded(), Some(Monitor::perturbing(seed))),
        };
        let (mut memory, Shape { grid, group }) = (Memory::seeded(seeded), self.shape(input.shape));
        let dynamic_shared = self.dynamic_shared.unwrap_or(0);
        let launch = Launch { grid, group, order, step_limit, dynamic_shared, ..input.launch(&mut memory) };
        if matches!(scrutiny, Scrutiny::Displaced) {
            // A second set of buffers, which nothing points to.
            input.launch(&mut memory);
        }
        let settings = Settings { monitor: monitor.as_ref(), ..Settings::default() };
        let mut steps = self.executable.run_with(&launch, &mut memory, settings);
        // A made-up input can make a kernel wait for ever. That is judged like any other run without end.
        if let Err(Stop { cause, .. }) = &mut steps
            && matches!(**cause, Cause::Deadlock { .. })
        {
            **cause = Cause::StepLimit(step_limit);
        }
        let seeded = memory.take_seeded().unwrap_or_else(|| input.seeded());
        let visited = self.executable.take_visited();
        self.work += seeded.accesses() / 4
            + u64::from(input.shape.items()) / 4
            + match &steps {
                Ok(steps) => *steps,
                Err(stop) if matches!(*stop.cause, Cause::StepLimit(_)) => step_limit,
                Err(_) => visited.len() as u64,
            };
        Ran { variables: self.executable.variables(&memory), steps, memory, seeded, visited, monitor }
    }

    /// Counts these instructions as compared. Returns the constants of each that is new.
    pub(super) fn cover(&mut self, visited: &[usize]) -> Vec<Vec<Constant>> {
        let count = visited.iter().max().map_or(0, |last| last + 1);
        self.covered.resize(self.covered.len().max(count), false);
        let new = visited.iter().filter(|&&it| !std::mem::replace(&mut self.covered[it], true));
        new.map(|&instruction| self.executable.constants(instruction)).collect()
    }

    pub(super) fn covered(&self) -> usize {
        self.covered.iter().filter(|&&it| it).count()
    }
}
