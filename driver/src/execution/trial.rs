//! Runs one input on the interpreter and on the model, and compares what each leaves.

use std::borrow::Cow;
use std::cell::Cell;
use std::fmt;

use wavecheck_amd::exec::{Dispatch, Reference, Services};
use wavecheck_core::value::Value;
use wavecheck_interop::convention::{Kind, kernel_offsets};
use wavecheck_ir::cast::bitcast;
use wavecheck_ir::interpret::{self, BufferAccess, Host, Program, Run};
use wavecheck_ir::memory::{Place, Region};
use wavecheck_ir::{AddressSpace, BufferForm, Leaf, Scalar, low_bits};
use wavecheck_launch::{Cause, Launch, Space, Stop};

use super::binary::IMAGE;
use super::difference::{Difference, Outputs, Registers};
use super::input::{CALLERS_SCRATCH, Input, Inputs};
use super::intrinsics;
use super::machine::{Manner, Room, Site};
use super::memory::{Ground, Memory};
use super::subject::{Start, Subject};

/// Where the arguments lie. The dispatch packet follows at the same distance from the image again.
pub(super) const ARGUMENTS: u64 = IMAGE + (1 << 36);
const MOST_ARGUMENT_BYTES: u64 = 1 << 20;
const IMPLICIT_BYTES: usize = 256;
/// How many times as long as any expansion should take the machine code may run before it is said to hang.
const PATIENCE: u64 = 16;
const SHORT_RUN: u64 = 200;
const MOST_STACK_BYTES: u64 = 1 << 17;

/// The runs of one function.
pub(super) struct Bench<'a> {
    pub(super) site: Site<'a>,
    pub(super) inputs: Inputs<'a>,
    room: Cell<Room>,
    /// The lanes of all the instructions that have run, on both sides.
    pub(super) work: Cell<u64>,
}

/// An input as both sides get it, and what the IR makes of it.
pub(super) struct Expected<'a> {
    pub(super) launch: interpret::Launch,
    machine_launch: Launch,
    /// For each work item, or one for all.
    pub(super) arguments: Vec<Vec<u128>>,
    pub(super) ground: Ground<'a>,
    pub(super) run: Run,
}

pub(super) enum Void {
    Ir(interpret::Stop),
    /// The model cannot tell.
    Machine(String),
}

impl fmt::Display for Void {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Void::Ir(stop) => stop.reason.fmt(out),
            Void::Machine(why) => why.fmt(out),
        }
    }
}

pub(super) enum Failure {
    Differs(Difference),
    Stops(Stop),
}

pub(super) struct Judged {
    pub(super) failure: Option<Failure>,
    pub(super) mode_change: Option<u64>,
}

/// Gives the interpreter its inputs: new ones, or those of an earlier run.
struct Provider<'a> {
    subject: &'a Subject<'a>,
    ground: &'a Ground<'a>,
    fresh: Option<(&'a Inputs<'a>, &'a Input)>,
    earlier: Option<&'a Run>,
    counts: Vec<u64>,
}

impl Host for Provider<'_> {
    fn input(&mut self, place: Place, leaf: Leaf, item: u32) -> u128 {
        let is_given = place.region == Region::Global && place.address >= IMAGE;
        match (self.fresh.filter(|_| !is_given), self.subject.address_of(place)) {
            (Some((_, Input { given: Some(given), .. })), address) => given.read(
                address.map_or(place, |address| Place { region: Region::Global, address }),
                leaf.bytes(),
            ),
            (Some((inputs, input)), _) => {
                self.counts[item as usize] += 1;
                inputs.loaded(input, leaf, item, self.counts[item as usize])
            }
            (None, Some(address)) => self.ground.read(address, leaf.bytes()),
            (None, None) => {
                let record = self.earlier.and_then(|it| it.memory.inputs().find(|it| it.place == place));
                record.and_then(|it| it.value.exact()).unwrap_or(0)
            }
        }
    }

    fn instruction(&self, name: &str, operands: &[(Leaf, u64)], result: Leaf) -> Option<Option<u64>> {
        intrinsics::instruction(name, operands, result)
    }

    fn buffer(&self, resource: u128, form: BufferForm, operands: [u32; 3], bytes: u64) -> BufferAccess {
        intrinsics::buffer(self.subject.binary.target(), resource, form, operands, bytes)
    }
}

impl Subject<'_> {
    /// In the machine's global memory.
    pub(super) fn address_of(&self, place: Place) -> Option<u64> {
        match place.region {
            Region::Global => Some(place.address),
            Region::Object(object) => {
                self.variables.iter().find(|it| it.0 == object).map(|it| IMAGE + it.1 + place.address)
            }
            Region::Shared | Region::Private(_) => None,
        }
    }
}

impl<'a> Bench<'a> {
    pub(super) fn new(subject: &'a Subject<'a>) -> Bench<'a> {
        let (site, room) = (Site::new(subject), Room { has_all_registers: false, stack_bytes: 0 });
        Bench {
            inputs: Inputs::new(subject, site.shared.clone()),
            site,
            room: Cell::new(room),
            work: Cell::new(0),
        }
    }

    fn count(&self, input: &Input, steps: u64) {
        const OVERHEAD: [u64; 2] = [12, 40];
        let lanes =
            input.identities.len().min((input.exec & self.site.subject.wave.all()).iter().count()) as u64;
        self.work.set(self.work.get() + (steps + OVERHEAD[1]) * (lanes + OVERHEAD[0]));
    }

    /// A kernel's block of arguments. One that is passed by reference comes to point into it.
    fn argument_block(&self, input: &Input, leaves: &mut [u128]) -> Vec<u8> {
        let Subject { function, binary, .. } = self.site.subject;
        let (offsets, end) = kernel_offsets(function, &binary.triple);
        let (mut block, mut first) = (vec![0; end.min(MOST_ARGUMENT_BYTES) as usize], 0);
        let mut put = |at: u64, leaf: Leaf, bits: u128| {
            block
                .iter_mut()
                .skip(at as usize)
                .zip(&bits.to_le_bytes()[..leaf.bytes() as usize])
                .for_each(|(to, byte)| *to = *byte)
        };
        for (parameter, offset) in function.parameters.iter().zip(offsets) {
            let ty = parameter.attributes.by_reference.as_ref().unwrap_or(&parameter.ty);
            let mut own = leaves[first..first + parameter.ty.leaf_count()].to_vec();
            if parameter.attributes.by_reference.is_some() {
                own = Vec::from_iter(
                    ty.leaves()
                        .into_iter()
                        .zip(offset << 20..)
                        .map(|(leaf, n)| self.inputs.loaded(input, leaf, 0, n)),
                );
                leaves[first] = (ARGUMENTS + offset).into();
            }
            first += parameter.ty.leaf_count();
            let mut own = own.into_iter();
            for (start, part) in ty.parts() {
                let (leaf, values) = (
                    part.first_leaf(),
                    Vec::from_iter(own.by_ref().take(part.leaf_count()).map(Scalar::Exact)),
                );
                // Elements that are no whole bytes lie side by side.
                let padded = Vec::from_iter(values.iter().copied().chain([Scalar::ZERO; 8]));
                let (unit, count) = if part.is_bit_packed() {
                    (Leaf::Integer(8), part.store_bytes() as usize)
                } else {
                    (leaf, values.len())
                };
                for (n, value) in (0..).zip(bitcast(leaf, &padded, unit, count)) {
                    put(offset + start + n * unit.bytes(), unit, value.exact().unwrap_or(0));
                }
            }
        }
        if let Some(given) = &input.given {
            let byte = |address| given.read(Place { region: Region::Global, address }, 1) as u8;
            block.iter_mut().zip(ARGUMENTS..).for_each(|(to, address)| *to = byte(address));
        }
        block
    }

    /// Where the implicit arguments are in a block that has so many bytes of the user's.
    pub(super) fn implicit_offset(&self, bytes: u64) -> u64 {
        bytes.next_multiple_of(if self.site.subject.binary.loaded.is_hsa { 8 } else { 4 })
    }

    /// The first workgroups of a grid, up to `group_id`.
    fn machine_launch(&self, group: [u32; 3], group_id: [u32; 3], mut block: Vec<u8>) -> Launch {
        let Site { subject, shared, .. } = &self.site;
        if let Start::Entry(_) = subject.start {
            block.resize(self.implicit_offset(block.len() as u64) as usize + IMPLICIT_BYTES, 0);
        }
        let items = group.iter().product::<u32>().min(subject.wave.lanes() as u32);
        let group = if subject.kind == Kind::Kernel { group } else { [items, 1, 1] };
        let grid = std::array::from_fn(|n| group[n] * (group_id[n] + 1));
        let dynamic_shared = (shared.end - shared.start) as u32;
        Launch { argument_block: Some(block), dynamic_shared, ..Launch::new(grid, group, Vec::new()) }
    }

    /// Lends a dispatch of one workgroup whose arguments are zeros, and the blocks that it has put in memory. It has all
    /// the registers there are.
    #[cfg(feature = "smt")]
    pub(super) fn with_blank_dispatch<T>(
        &self,
        group: [u32; 3],
        then: impl FnOnce(&Dispatch, Vec<(u64, Vec<u8>)>) -> T,
    ) -> Result<T, Void> {
        let Subject { function, binary, kind, .. } = self.site.subject;
        let bytes = if *kind == Kind::Kernel {
            kernel_offsets(function, &binary.triple).1.min(MOST_ARGUMENT_BYTES)
        } else {
            0
        };
        self.room.set(Room { has_all_registers: true, ..self.room.get() });
        self.dispatch(&self.machine_launch(group, [0; 3], vec![0; bytes as usize]), then)
    }

    fn dispatch<T>(
        &self,
        launch: &Launch,
        then: impl FnOnce(&Dispatch, Vec<(u64, Vec<u8>)>) -> T,
    ) -> Result<T, Void> {
        let (kernel, mut blocks) = (self.site.kernel(self.room.get()), Vec::new());
        let mut place = |_: &str, bytes| {
            blocks.push_mut((ARGUMENTS + blocks.len() as u64 * (ARGUMENTS - IMAGE), bytes)).0
        };
        let dispatch = Dispatch::new(
            &self.site.subject.binary.loaded.object,
            &kernel,
            launch,
            IMAGE,
            Services::default(),
            &mut place,
        );
        Ok(then(&dispatch.map_err(|it| Void::Machine(it.to_string()))?, blocks))
    }

    pub(super) fn interpret(&self, input: &Input, step_limit: u64) -> Result<Expected<'a>, Void> {
        let (Site { subject, shared, stack_pointer, .. }, binary) = (&self.site, self.site.subject.binary);
        let is_kernel = subject.kind == Kind::Kernel;
        let runs = |&item: &usize| is_kernel || input.exec.contains(item);
        let items = 0..if is_kernel { 1 } else { input.identities.len().min(subject.wave.lanes()) };
        let mut arguments = Vec::from_iter(
            items.map(|item| if runs(&item) { self.inputs.arguments(input, item) } else { Vec::new() }),
        );
        let mut private = Vec::from_iter((*stack_pointer >= CALLERS_SCRATCH.end).then_some(CALLERS_SCRATCH));
        for (leaf, copy) in &subject.layout.copies {
            private.push(stack_pointer + copy.start..stack_pointer + copy.end);
            arguments
                .iter_mut()
                .filter_map(|it| it.get_mut(*leaf))
                .for_each(|it| *it = (stack_pointer + copy.start).into());
        }
        let block = if is_kernel { self.argument_block(input, &mut arguments[0]) } else { Vec::new() };
        let implicit = self.implicit_offset(block.len() as u64);
        let machine_launch = self.machine_launch(input.group, input.group_id, block);
        let (packet, permute_lanes, blocks) =
            self.dispatch(&machine_launch, |it, blocks| (it.packet, it.permute_lanes(), blocks))?;
        let launch = interpret::Launch {
            wave: subject.wave,
            group: input.group,
            group_id: input.group_id,
            exec: input.exec,
            arguments: arguments.iter().map(|it| it.iter().copied().map(Scalar::Exact).collect()).collect(),
            // With no descriptor, nothing says what the packet holds.
            dispatch_packet: binary
                .loaded
                .is_hsa
                .then_some(packet)
                .filter(|_| is_kernel || input.group == machine_launch.group),
            argument_block: is_kernel.then_some(ARGUMENTS),
            implicit_arguments: binary.loaded.is_hsa.then_some(ARGUMENTS + implicit),
            read_only: blocks.iter().map(|(start, bytes)| *start..start + bytes.len() as u64).collect(),
            shared: shared.clone(),
            private,
            permute_lanes,
            step_limit,
        };
        let mut ground = Ground::default();
        ground.blocks = blocks.into_iter().map(|(start, bytes)| (start, Cow::Owned(bytes))).collect();
        ground.blocks.push((IMAGE, Cow::Borrowed(&binary.loaded.object.image)));
        let counts = vec![0; input.identities.len()];
        let mut host =
            Provider { subject, ground: &ground, fresh: Some((&self.inputs, input)), earlier: None, counts };
        let run = subject.program.run(subject.symbol, &launch, &mut host);
        self.count(input, run.as_ref().map_or_else(|it| it.steps, |it| it.steps));
        let run = run.map_err(Void::Ir)?;
        for record in run.memory.inputs() {
            let is_input = |place: Place| match place.region {
                Region::Object(it) => subject
                    .program
                    .module()
                    .variable(it)
                    .is_some_and(|it| matches!(it.initial, wavecheck_ir::Initial::External)),
                _ => true,
            };
            if let Some((address, bits)) =
                subject.address_of(record.place).filter(|_| is_input(record.place)).zip(record.value.exact())
            {
                ground.give(address, record.leaf.bytes(), bits);
            }
        }
        // The machine code may read what the IR does not.
        for (&(_, address), &byte) in input
            .given
            .iter()
            .flat_map(|it| &it.memory)
            .filter(|it| it.0.0 == Region::Global && it.0.1 < IMAGE)
        {
            ground.give(address, 1, byte.into());
        }
        Ok(Expected { launch, machine_launch, arguments, ground, run })
    }

    /// Runs another form of the same function on the same input.
    pub(super) fn interpret_again(&self, program: &Program, expected: &Expected) -> Option<Run> {
        let (subject, limit) = (self.site.subject, 100 * expected.launch.step_limit);
        let mut host = Provider {
            subject,
            ground: &expected.ground,
            fresh: None,
            earlier: Some(&expected.run),
            counts: Vec::new(),
        };
        let launch = interpret::Launch { step_limit: limit, ..expected.launch.clone() };
        program.run(program.module().symbol_named(subject.name)?, &launch, &mut host).ok()
    }

    /// A failure counts only if it stays when all that was undefined is noise, since the model may lose track of
    /// bits that are defined.
    pub(super) fn judge(&self, input: &Input, expected: &Expected, manner: Manner) -> Result<Judged, Void> {
        let mut judged = self.execute(input, expected, manner)?;
        if judged.failure.as_ref().is_some_and(Failure::is_of_undefined_bits) {
            for noise in [1, 2, Manner::ZEROS] {
                judged = self.execute(input, expected, Manner { noise: Some(noise), ..manner })?;
                match &judged.failure {
                    Some(failure) if failure.is_of_undefined_bits() => {
                        return Err(Void::Machine("the model leaves a result undefined".into()));
                    }
                    Some(_) => break,
                    None => {}
                }
            }
        }
        Ok(judged)
    }

    fn execute(&self, input: &Input, expected: &Expected, manner: Manner) -> Result<Judged, Void> {
        let (memory, site) = (Memory::new(&expected.ground), &self.site);
        // One instruction of the IR can be a long loop, and an atomic one a loop for each lane.
        let limit = (20_000 + 300 * expected.run.steps) * if manner.is_patient { PATIENCE } else { 1 };
        let (outcome, ran, before, registers) = self.dispatch(&expected.machine_launch, |dispatch, _| {
            let mut executor = Reference::new(dispatch, &memory);
            let implicit = expected.launch.implicit_arguments.unwrap_or(ARGUMENTS);
            let mut resident =
                site.start(&mut executor, dispatch, input, &expected.arguments, (implicit, manner));
            for record in expected.run.memory.inputs().collect::<Vec<_>>().into_iter().rev() {
                let bytes = match record.place.region {
                    Region::Shared => &mut resident.group.lds,
                    Region::Private(item) => &mut resident.waves[0].0.scratch[item as usize],
                    _ => continue,
                };
                let bits = record.value.exact().unwrap_or(0) & low_bits(record.leaf.width());
                (0..record.leaf.bytes()).for_each(|n| {
                    _ = bytes.store(record.place.address + n, 1, Value::new((bits >> (8 * n)) as u64))
                });
            }
            let before =
                site.subject.is_given_pointers_to(AddressSpace::Shared).then(|| resident.group.lds.clone());
            let registers = manner.noise.map(|_| Registers::of(&resident.waves[0].0));
            let (outcome, ran) = site.run(&mut executor, &memory, resident, (limit, manner));
            (outcome, ran, before, registers)
        })?;
        self.count(input, ran.resident.group.steps);
        let Err(stop) = outcome else {
            let outputs = Outputs {
                site,
                memory: &memory,
                resident: &ran.resident,
                lds_before: before.as_ref(),
                registers_before: registers.as_ref(),
            };
            return Ok(Judged {
                failure: outputs.difference(&expected.run, input.exec).map(Failure::Differs),
                mode_change: ran.mode_change,
            });
        };
        let (room, has_descriptor) = (self.room.get(), matches!(site.subject.start, Start::Descriptor(_)));
        match *stop.cause {
            Cause::NoSuchRegister { .. } if !has_descriptor && !room.has_all_registers => {
                self.room.set(Room { has_all_registers: true, ..room })
            }
            // An index past the end of a vector gives poison, and the hardware bears a register that is out of range.
            Cause::NoSuchRegister { .. } if site.subject.indexes_vectors() => {
                return Err(Void::Machine(stop.cause.to_string()));
            }
            Cause::OutOfBounds { space: Space::Scratch, .. }
                if !has_descriptor && room.stack_bytes < MOST_STACK_BYTES =>
            {
                self.room.set(Room { stack_bytes: (8 * room.stack_bytes).max(256), ..room })
            }
            // A hang that a short run does not show is not worth the wait.
            Cause::StepLimit(_) if expected.run.steps > SHORT_RUN => {
                return Err(Void::Machine(stop.cause.to_string()));
            }
            Cause::StepLimit(_) if !manner.is_patient => {
                return self.execute(input, expected, Manner { is_patient: true, ..manner });
            }
            // The interpreter takes a barrier to order all, but it is for the IR's fences to ask for that.
            Cause::Race { .. } | Cause::UnawaitedStore { .. } if !site.subject.fences_its_barriers() => {
                return Err(Void::Machine("LDS is shared across a barrier that has no fences".into()));
            }
            Cause::Race { .. } | Cause::UnawaitedStore { .. }
                if expected.run.memory.has_unordered_stores() =>
            {
                return Err(Void::Machine("waves store to one place in any order".into()));
            }
            // A wide load may take in bytes past the end, and the hardware gives zeros for those.
            Cause::OutOfBounds { space: Space::Shared, .. } if site.shared.end > site.shared.start => {
                return Err(Void::Machine(stop.cause.to_string()));
            }
            _ if !stop.cause.is_fault() && !matches!(*stop.cause, Cause::StepLimit(_)) => {
                return Err(Void::Machine(stop.cause.to_string()));
            }
            _ => return Ok(Judged { failure: Some(Failure::Stops(stop)), mode_change: ran.mode_change }),
        }
        self.execute(input, expected, manner)
    }
}

impl Failure {
    pub(super) fn is_hang(&self) -> bool {
        matches!(self, Failure::Stops(stop) if matches!(*stop.cause, Cause::StepLimit(_)))
    }

    fn is_of_undefined_bits(&self) -> bool {
        match self {
            Failure::Differs(difference) => difference.found.is_none(),
            Failure::Stops(stop) => matches!(*stop.cause, Cause::Undefined(_)),
        }
    }
}
