//! Starts or calls one function of a binary on the reference executor.

use std::ops::Range;

use fastrand::Rng;
use wavecheck_amd::descriptor::{Descriptor, Setting};
use wavecheck_amd::exec::step::EXEC;
use wavecheck_amd::exec::{
    Dispatch, IdField, Preset, Reference, SCRATCH_BASE, SCRATCH_BUFFER, Wave, flat_scratch_register,
};
use wavecheck_amd::isa::code;
use wavecheck_amd::object::Kernel;
use wavecheck_amd::target::{Feature, MAX_GROUP};
use wavecheck_core::memory::Bytes;
use wavecheck_core::value::Value;
use wavecheck_interop::convention::{Home, Kind, RETURN_ADDRESS, STACK_POINTER};
use wavecheck_interop::mir::{Entry, Special};
use wavecheck_ir::AddressSpace;
use wavecheck_launch::{Executor, Launch, Order, Progress, Resident, Stop};

use super::binary::IMAGE;
use super::input::{CALLERS_SCRATCH, Input};
use super::memory::Memory;
use super::subject::{Start, Subject};

/// A function returns to this offset from the image, where nothing lies.
const CALLER: u64 = 1 << 32;
/// As much as every GPU has.
const LDS_BYTES: u64 = 1 << 16;

/// What a function with no descriptor is given. It is cheaper to start small.
#[derive(Clone, Copy)]
pub(super) struct Room {
    pub(super) has_all_registers: bool,
    pub(super) stack_bytes: u64,
}

/// Where things are for all the runs of one function.
pub(super) struct Site<'a> {
    pub(super) subject: &'a Subject<'a>,
    pub(super) code: Range<u64>,
    /// The LDS that no variable has.
    pub(super) shared: Range<u64>,
    /// For each lane.
    pub(super) stack_pointer: u64,
}

/// How one run differs from the plain one.
#[derive(Clone, Copy, Default)]
pub(super) struct Manner {
    /// Fills all that is undefined at the start with noise from this seed.
    pub(super) noise: Option<u64>,
    /// Gives each caller back the mode that it had.
    pub(super) restores_mode: bool,
    /// Lets it run for much longer.
    pub(super) is_patient: bool,
}

impl Manner {
    /// The seed that fills registers with zeros. Callers often leave those above a narrow argument, and noise never does.
    pub(super) const ZEROS: u64 = 0;
}

pub(super) struct Ran {
    pub(super) resident: Resident<Wave>,
    /// The last instruction that changed a wave's mode.
    pub(super) mode_change: Option<u64>,
}

impl<'a> Site<'a> {
    pub(super) fn new(subject: &'a Subject<'a>) -> Site<'a> {
        let own = match subject.start {
            Start::Descriptor(kernel) => kernel.descriptor.get(Setting::SHARED_BYTES),
            Start::Entry(entry) => entry.get("ldsSize"),
        };
        let has_pointers = subject.kind.is_called() && subject.is_given_pointers_to(AddressSpace::Private);
        Site {
            subject,
            code: subject.binary.place_of(subject.name).unwrap_or_default(),
            shared: own..if subject.is_given_pointers_to(AddressSpace::Shared) {
                LDS_BYTES.max(own)
            } else {
                own
            },
            stack_pointer: if has_pointers {
                CALLERS_SCRATCH.end
            } else {
                16 * u64::from(subject.kind.is_called())
            },
        }
    }

    /// What the stack pointer holds at the call. A pointer into a swizzled buffer counts the bytes of all lanes.
    pub(super) fn stack_register(&self) -> u64 {
        self.stack_pointer * if self.subject.has_flat_scratch { 1 } else { self.subject.wave.lanes() as u64 }
    }

    /// The address at which the function is done, unless it ends its wave.
    pub(super) fn end(&self) -> Option<u64> {
        match self.subject.kind {
            Kind::Kernel => None,
            Kind::Shader => Some(self.code.end),
            Kind::Callable | Kind::Graphics => Some(CALLER),
        }
    }

    pub(super) fn kernel(&self, room: Room) -> Kernel {
        let (Subject { wave, layout, .. }, target) = (self.subject, self.subject.binary.target());
        let entry = match self.subject.start {
            Start::Descriptor(kernel) => return Kernel { max_group: MAX_GROUP, ..kernel.clone() },
            Start::Entry(entry) => entry,
        };
        let highest = layout
            .arguments
            .iter()
            .chain(&layout.results)
            .map(|it| if let Home::Vgpr(number) = it.home { number } else { 0 })
            .max();
        let vectors = match room.has_all_registers || highest >= Some(48) {
            true => [256, if target.has(Feature::Agprs) { 256 } else { 0 }],
            false => [48, 0],
        };
        let scratch = self.stack_pointer + layout.stack_bytes + entry.get("stackSize") + room.stack_bytes;
        let descriptor = Descriptor::new(
            target,
            *wave,
            [102, vectors[0], vectors[1]],
            self.shared.start as u32,
            scratch.min(1 << 30) as u32,
        );
        let denormals = |kind: &str| {
            entry.get(&format!("{kind}-input-denormals"))
                | entry.get(&format!("{kind}-output-denormals")) << 1
        };
        let has_modes = u64::from(target.has(Feature::IeeeMode));
        let descriptor = descriptor
            .with(Setting::FLOAT_MODE, denormals("fp32") << 4 | denormals("fp64-fp16") << 6)
            .with(Setting::IEEE_MODE, entry.get("ieee") & has_modes)
            .with(Setting::DX10_CLAMP, entry.get("dx10-clamp") & has_modes);
        Kernel { entry: self.code.start, max_group: MAX_GROUP, ..Kernel::bare(descriptor) }
    }

    /// The waves, before their first instruction. `arguments` has those of each work item.
    pub(super) fn start(
        &self,
        executor: &mut Reference,
        dispatch: &Dispatch,
        input: &Input,
        arguments: &[Vec<u128>],
        (implicit, manner): (u64, Manner),
    ) -> Resident<Wave> {
        let mut resident = Resident::start(executor, 0, input.group_id);
        let mut dice = Rng::with_seed(manner.noise.unwrap_or(0));
        for (number, (wave, _)) in resident.waves.iter_mut().enumerate() {
            if let Start::Entry(entry) = self.subject.start {
                (0..EXEC.min(106)).for_each(|register| wave.scalars.set(register, 32, Value::UNDEFINED));
                wave.vectors[0].fill(Value::UNDEFINED.field(0, 32));
                self.pass_specials(wave, entry, dispatch, (input, number), implicit);
                self.pass_arguments(wave, input, arguments);
            }
            if manner.noise.is_some() {
                let mut filled = |value: Value| {
                    let noise = if manner.noise == Some(Manner::ZEROS) { 0 } else { dice.u32(..) };
                    Value::new(value.bits & !value.undefined | u64::from(noise) & value.undefined)
                };
                (0..EXEC).for_each(|register| {
                    wave.scalars.set(register, 32, filled(wave.scalars.get(register, 32)))
                });
                wave.vectors.iter_mut().flatten().for_each(|it| *it = filled(*it));
                wave.scratch.iter_mut().for_each(|it| fill(it, &mut dice));
            }
        }
        if manner.noise.is_some() {
            fill(&mut resident.group.lds, &mut dice);
        }
        resident
    }

    /// What a function with no descriptor is given beside its arguments, exec and the stack pointer.
    pub(super) fn specials(
        &self,
        entry: &Entry,
        dispatch: &Dispatch,
        implicit: u64,
    ) -> (Vec<(usize, Preset)>, Vec<IdField>) {
        let scratch_buffer = u128::from(SCRATCH_BUFFER[0]) | u128::from(SCRATCH_BUFFER[1]) << 64;
        let axis = |name: &str, stem: &str| name.strip_prefix(stem).and_then(|axis| "XYZ".find(axis));
        let mut presets = Vec::new();
        if self.subject.binary.target().has(Feature::GroupIdsInTtmps) {
            presets.extend(dispatch.presets().into_iter().filter(|it| it.0 >= code::TTMPS.start as usize));
        }
        for special in entry.specials.iter().filter(|it| !it.is_vector) {
            let value = match special.name.as_str() {
                "privateSegmentBuffer" => scratch_buffer,
                "dispatchPtr" => dispatch.packet.into(),
                "kernargSegmentPtr" => dispatch.arguments.into(),
                "implicitArgPtr" => implicit.into(),
                "flatScratchInit" => SCRATCH_BASE.into(),
                name if let Some(axis) = axis(name, "workGroupID") => {
                    presets.push((special.first, Preset::GroupId(axis)));
                    continue;
                }
                _ => 0,
            };
            presets.extend(Preset::dwords(special.first, special.count, value));
        }
        if self.subject.kind.is_called() {
            let flat_scratch =
                flat_scratch_register(dispatch.object.target).map(|it| (it, 2, SCRATCH_BASE.into()));
            let fixed = [(0, 4, scratch_buffer), (RETURN_ADDRESS, 2, (IMAGE + CALLER).into())]
                .into_iter()
                .chain(flat_scratch);
            presets.extend(fixed.flat_map(|(first, count, bits)| Preset::dwords(first, count, bits)));
        }
        // With flat scratch the first four may be arguments, and so may a shader's offset of its scratch memory.
        presets
            .retain(|preset| !self.subject.layout.arguments.iter().any(|it| it.home == Home::Sgpr(preset.0)));
        let field = |it: &Special| {
            Some(IdField { register: it.first, shift: it.shift, axis: axis(&it.name, "workItemID")? })
        };
        (presets, entry.specials.iter().filter_map(field).collect())
    }

    fn pass_specials(
        &self,
        wave: &mut Wave,
        entry: &Entry,
        dispatch: &Dispatch,
        (input, number): (&Input, usize),
        implicit: u64,
    ) {
        let (Subject { kind, .. }, lanes) = (self.subject, self.subject.wave.lanes());
        let (presets, fields) = self.specials(entry, dispatch, implicit);
        for start in dispatch.waves(input.group_id).nth(number).iter() {
            presets
                .iter()
                .for_each(|&(register, it)| wave.scalars.set(register, 32, dispatch.preset(it, start)));
        }
        if kind.is_called() {
            wave.scalars.set(STACK_POINTER, 32, Value::new(self.stack_register()));
        }
        if *kind != Kind::Kernel {
            wave.scalars.set(EXEC, 64, Value::new(input.exec.0));
        }
        fields.iter().for_each(|it| wave.vectors[it.register].fill(Value::new(0)));
        for (field, lane) in fields.iter().flat_map(|it| (0..lanes).map(move |lane| (it, lane))) {
            let id = Launch::item_id((number * lanes + lane) as u32, input.group)[field.axis];
            wave.vectors[field.register][lane].bits |= u64::from(id & (MAX_GROUP - 1)) << field.shift;
        }
    }

    fn pass_arguments(&self, wave: &mut Wave, input: &Input, arguments: &[Vec<u128>]) {
        for (piece, lane) in
            self.subject.layout.arguments.iter().flat_map(|it| input.exec.iter().map(move |lane| (it, lane)))
        {
            let (bits, width) = piece.bits_of(arguments[lane][piece.leaf]);
            let with = |old: Value| old.with_field(piece.to_bit, width, Value::new(bits));
            match piece.home {
                Home::Sgpr(register) => wave.scalars.set(register, 32, with(wave.scalars.get(register, 32))),
                Home::Vgpr(register) => wave.vectors[register][lane] = with(wave.vectors[register][lane]),
                Home::Stack(offset) => {
                    let (scratch, address) = (&mut wave.scratch[lane], self.stack_pointer + offset);
                    scratch.load(address, 4).and_then(|old| scratch.store(address, 4, with(old)));
                }
            }
        }
    }

    pub(super) fn run(
        &self,
        executor: &mut Reference,
        memory: &Memory,
        mut resident: Resident<Wave>,
        (limit, manner): (u64, Manner),
    ) -> (Result<(), Stop>, Ran) {
        let (end, mut mode_change, mut outcome) = (self.end(), None, Ok(()));
        let own_mode = resident.waves[0].0.mode;
        while outcome.is_ok() && !resident.has_ended() {
            outcome = resident.take_turns(Order::Ascending, |wave, group| {
                while Some(wave.pc) != end {
                    let (at, mode) = (wave.pc, wave.mode.field(0, 32));
                    memory.instruction.set(at as u32);
                    let progress = if group.steps < limit {
                        executor.run(wave, group, group.steps + 1)
                    } else {
                        Err(wavecheck_launch::Cause::StepLimit(limit).into())
                    };
                    let progress = progress
                        .map_err(|stop| Stop { site: Some(Box::new(executor.site(group, at))), ..stop })?;
                    mode_change = if wave.mode.field(0, 32) == mode { mode_change } else { Some(at) };
                    if manner.restores_mode && self.code.contains(&wave.pc) && !self.code.contains(&at) {
                        wave.mode = own_mode;
                    }
                    if progress != Progress::Running {
                        return Ok(progress);
                    }
                }
                Ok(Progress::Ended)
            });
        }
        (outcome, Ran { resident, mode_change })
    }
}

fn fill(bytes: &mut Bytes, dice: &mut Rng) {
    for address in (0..bytes.size() as u64).step_by(4) {
        let filled = bytes
            .load(address, 4)
            .map(|it| Value::new(it.bits & !it.undefined | dice.u64(..) & it.undefined));
        filled.and_then(|it| bytes.store(address, 4, it));
    }
}
