//! What the runtime and the hardware set up before a kernel's first instruction.
//!
//! This follows "Initial Kernel Execution State" in LLVM's AMDGPUUsage, and the HSA dispatch packet.

use std::ops::Range;

use wavecheck_core::lanes::{LaneMask, WaveSize};
use wavecheck_core::registers::{File, ScalarFile};
use wavecheck_core::value::Value;
use wavecheck_launch::{Cause, Launch, Register, Space};

use super::prepare::{self, Steering};
use super::step::{
    EXEC, HIDDEN_FLAT_SCRATCH, M0, SCALARS, SCC, SCRATCH_APERTURE, SHARED_APERTURE, Step, VCC,
};
use crate::descriptor::Setting;
use crate::function::Mode;
use crate::isa::code;
use crate::object::{ArgumentKind, CodeObject, Kernel};
use crate::target::{Feature, MAX_GROUP, Target};

const MAX_PRIVATE_BYTES: u64 = 256 << 10;
/// What each lane gets on top of its fixed scratch if the kernel recurses or calls through pointers.
const DYNAMIC_STACK_BYTES: u64 = 16 << 10;
const PACKET_BYTES: usize = 64;
/// What a wave must put in `flat_scratch`. Each has scratch of its own, so this is the same for all.
pub const SCRATCH_BASE: u64 = 0x7f00_0001_0000;
/// Each wave has scratch of its own, so that starts at 0 for all. Its buffer is swizzled by lane.
pub const SCRATCH_BUFFER: [u64; 2] = [1 << 63, 1 << 55 | u32::MAX as u64];
const MAX_USER_SGPRS: usize = 16;
/// A kernel with preloaded arguments starts with so many bytes for firmware that cannot preload.
const PRELOAD_PROLOGUE_BYTES: u64 = 256;

/// The addresses of the buffers through which a kernel prints. They may be null.
#[derive(Clone, Copy, Default)]
pub struct Services {
    pub printf: u64,
    pub hostcall: u64,
}

/// The value of a hidden argument. Those that point to other services of the runtime are null.
fn hidden(launch: &Launch, services: Services, name: &str, dynamic_shared: u64) -> u64 {
    let axis = name
        .rsplit_once('_')
        .and_then(|(stem, axis)| Some((stem, ["x", "y", "z"].iter().position(|&name| name == axis)?)));
    match axis.unwrap_or((name, 0)) {
        ("block_count", n) => (launch.grid[n] / launch.group[n]).into(),
        ("group_size", n) => launch.group[n].into(),
        ("remainder", n) => (launch.grid[n] % launch.group[n]).into(),
        ("global_offset", n) => launch.offset[n],
        ("printf_buffer", _) => services.printf,
        ("hostcall_buffer", _) => services.hostcall,
        ("grid_dims", _) => launch.dimensions.into(),
        ("dynamic_lds_size", _) => dynamic_shared,
        ("shared_base", _) => SHARED_APERTURE >> 32,
        ("private_base", _) => SCRATCH_APERTURE >> 32,
        _ => 0,
    }
}

/// A launch that has been checked, with its arguments and its packet in memory.
pub struct Dispatch<'a> {
    pub object: &'a CodeObject,
    pub kernel: &'a Kernel,
    pub launch: &'a Launch,
    /// Where the code object lies in memory.
    pub image: u64,
    /// Where its waves start.
    pub entry: u64,
    pub wave: WaveSize,
    pub mode: Mode,
    /// Where the AGPRs are among the vector registers. They are the last.
    pub agprs: Range<usize>,
    pub lds_bytes: usize,
    /// For each lane.
    pub scratch_bytes: usize,
    /// The addresses of the arguments and of the dispatch packet.
    pub arguments: u64,
    pub packet: u64,
    block: Vec<u8>,
    presets: Vec<(usize, Preset)>,
}

/// Which wave of which workgroup is to start.
pub struct WaveStart {
    group: [u32; 3],
    number: usize,
    lanes: LaneMask,
}

/// What a scalar register holds when a wave starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preset {
    Known(u32),
    GroupId(usize),
    /// The workgroup's ids in y and z, of 16 bits each.
    LastGroupIds,
    /// The wave's number in its workgroup.
    WaveNumber,
    GroupInfo,
    /// The dword at this offset in the block of arguments.
    Argument(u64),
}

impl Preset {
    pub const WAVE_NUMBER_BIT: u32 = 25;

    /// So many dwords of a number, in the registers from `first` on.
    pub fn dwords(first: usize, count: usize, bits: u128) -> impl Iterator<Item = (usize, Preset)> {
        (0..count).map(move |n| (first + n, Preset::Known((bits >> (32 * n)) as u32)))
    }
}

/// Where a VGPR has an id of its work item.
#[derive(Clone, Copy, Debug)]
pub struct IdField {
    pub register: usize,
    pub shift: u32,
    pub axis: usize,
}

impl<'a> Dispatch<'a> {
    /// `place` puts named bytes in read-only memory, and returns their address.
    pub fn new(
        object: &'a CodeObject,
        kernel: &'a Kernel,
        launch: &'a Launch,
        image: u64,
        services: Services,
        place: &mut dyn FnMut(&str, Vec<u8>) -> u64,
    ) -> Result<Dispatch<'a>, Cause> {
        launch.check(
            kernel.max_group.min(MAX_GROUP),
            kernel.required_group,
            kernel.explicit_arguments().count(),
        )?;
        let descriptor = &kernel.descriptor;
        if let Some(what) = descriptor.unmodelled(object.target) {
            return Err(Cause::Unsupported(format!("a kernel descriptor that asks for {what}")));
        }
        let (block, shared_bytes) = argument_block(kernel, launch, services)?;
        let private_bytes = descriptor.get(Setting::PRIVATE_BYTES)
            + descriptor.get(Setting::DYNAMIC_STACK) * DYNAMIC_STACK_BYTES;
        for (name, bytes, most) in [
            ("LDS", shared_bytes, object.target.shared_bytes().into()),
            ("scratch", private_bytes, MAX_PRIVATE_BYTES),
        ] {
            if bytes > most {
                return Err(Cause::BadLaunch(format!(
                    "{bytes} bytes of {name} are needed, but there are {most}"
                )));
            }
        }
        let mut dispatch = Dispatch {
            object,
            kernel,
            launch,
            image,
            entry: kernel.entry + u64::from(descriptor.has(Setting::PRELOAD_LENGTH)) * PRELOAD_PROLOGUE_BYTES,
            wave: descriptor.wave(),
            mode: Mode::new(object.target, descriptor, launch.has_canonical_nans),
            agprs: descriptor.vector_files(object.target)[1].clone(),
            lds_bytes: shared_bytes as usize,
            scratch_bytes: if descriptor.has(Setting::SCRATCH) { private_bytes as usize } else { 0 },
            arguments: place("the arguments", block.clone()),
            block,
            presets: Vec::new(),
            packet: 0,
        };
        dispatch.packet = place("the dispatch packet", dispatch.packet_bytes());
        dispatch.presets = dispatch.presets();
        Ok(dispatch)
    }

    fn packet_bytes(&self) -> Vec<u8> {
        const KERNEL_DISPATCH: u64 = 2;
        let Launch { grid, group, dimensions, .. } = *self.launch;
        let mut packet = vec![0; PACKET_BYTES];
        put(&mut packet[0..2], KERNEL_DISPATCH);
        put(&mut packet[2..4], dimensions.into());
        for n in 0..3 {
            put(&mut packet[4 + 2 * n..][..2], group[n].into());
            put(&mut packet[12 + 4 * n..][..4], grid[n].into());
        }
        put(&mut packet[24..28], self.scratch_bytes as u64);
        put(&mut packet[28..32], self.lds_bytes as u64);
        put(&mut packet[40..48], self.arguments);
        packet
    }

    /// The waves of a workgroup.
    pub fn waves(&self, group: [u32; 3]) -> impl Iterator<Item = WaveStart> {
        let (items, size) = (self.launch.shape(group).iter().product::<u32>() as usize, self.wave.lanes());
        let lanes = move |number: usize| LaneMask::first(size.min(items - number * size));
        (0..items.div_ceil(size)).map(move |number| WaveStart { group, number, lanes: lanes(number) })
    }

    /// The scalar registers that the descriptor asks for, save exec.
    pub fn presets(&self) -> Vec<(usize, Preset)> {
        let (descriptor, target) = (&self.kernel.descriptor, self.object.target);
        let user = [
            (Setting::SCRATCH_BUFFER, 2, SCRATCH_BUFFER[0]),
            (Setting::SCRATCH_BUFFER, 2, SCRATCH_BUFFER[1]),
            (Setting::DISPATCH_POINTER, 2, self.packet),
            (Setting::QUEUE_POINTER, 2, 0),
            (Setting::ARGUMENT_POINTER, 2, self.arguments),
            (Setting::DISPATCH_ID, 2, 0),
            (Setting::FLAT_SCRATCH_INIT, 2, SCRATCH_BASE),
            (Setting::PRIVATE_SIZE, 1, self.scratch_bytes as u64),
        ];
        let enabled = user.into_iter().filter(|&(setting, ..)| descriptor.has(setting));
        let words = enabled.flat_map(|(_, count, bits)| Preset::dwords(0, count, bits.into())).map(|it| it.1);
        let [first, count] = [Setting::PRELOAD_OFFSET, Setting::PRELOAD_LENGTH].map(|it| descriptor.get(it));
        let preloaded =
            (first..(first + count).min(self.block.len() as u64 / 4)).map(|it| Preset::Argument(4 * it));
        let user_sgprs = descriptor.get(Setting::USER_SGPRS) as usize;
        let mut all = Vec::from_iter((0..MAX_USER_SGPRS.min(user_sgprs)).zip(words.chain(preloaded)));
        if target.has(Feature::GroupIdsInTtmps) {
            all.extend((code::TTMPS.start as usize + 7..).zip([
                Preset::LastGroupIds,
                Preset::WaveNumber,
                Preset::GroupId(0),
            ]));
            return all;
        }
        let ids = Setting::GROUP_ID.into_iter().zip([0, 1, 2].map(Preset::GroupId));
        let scratch_offset =
            (!target.has(Feature::ArchitectedFlatScratch)).then_some((Setting::SCRATCH, Preset::Known(0)));
        let system = ids.chain([(Setting::GROUP_INFO, Preset::GroupInfo)]).chain(scratch_offset);
        all.extend((user_sgprs..).zip(system.filter(|it| descriptor.has(it.0)).map(|it| it.1)));
        all
    }

    pub fn preset(&self, preset: Preset, start: &WaveStart) -> Value {
        let [_, y, z] = start.group.map(u64::from);
        Value::new(match preset {
            Preset::Known(bits) => bits.into(),
            Preset::GroupId(axis) => start.group[axis].into(),
            Preset::LastGroupIds => y | z << 16,
            Preset::WaveNumber => (start.number as u64) << Preset::WAVE_NUMBER_BIT,
            Preset::GroupInfo => {
                // Whether it is the first wave, and how many there are. The bits between differ from GPU to GPU.
                let info = u64::from(start.number == 0) << 31 | self.waves(start.group).count() as u64;
                return Value { bits: info, undefined: 0x7fff_ffc0 };
            }
            Preset::Argument(offset) => {
                u32::from_le_bytes(self.block.as_chunks().0[offset as usize / 4]).into()
            }
        })
    }

    /// The scalar registers that a wave starts with. Those that nothing asks for are undefined.
    pub fn scalars(&self, start: &WaveStart) -> ScalarFile {
        let mut scalars = ScalarFile::new(SCALARS);
        scalars.set(EXEC, 64, Value::new(start.lanes.0));
        self.presets.iter().for_each(|&(register, it)| scalars.set(register, 32, self.preset(it, start)));
        scalars
    }

    /// The other bits of these registers are zero.
    pub fn id_fields(&self) -> impl Iterator<Item = IdField> + Clone + use<> {
        let is_packed = self.object.target.has(Feature::PackedItemIds);
        (0..=self.kernel.descriptor.get(Setting::LAST_ITEM_ID).min(2) as usize).map(move |axis| {
            match is_packed {
                true => IdField { register: 0, shift: MAX_GROUP.ilog2() * axis as u32, axis },
                false => IdField { register: axis, shift: 0, axis },
            }
        })
    }

    /// Calls `set` with each VGPR and lane that starts with an id of its work item. The last call for one has all of it.
    pub fn item_ids(&self, start: &WaveStart, mut set: impl FnMut(usize, usize, Value)) {
        let (shape, fields) = (self.launch.shape(start.group), self.id_fields());
        for lane in start.lanes.iter() {
            let (id, mut words) =
                (Launch::item_id((start.number * self.wave.lanes() + lane) as u32, shape), [0; 3]);
            for IdField { register, shift, axis } in fields.clone() {
                words[register] |= u64::from(id[axis]) << shift;
                set(register, lane, Value::new(words[register]));
            }
        }
    }

    /// For a flat or a scratch instruction that reaches scratch memory.
    #[inline]
    pub fn check_flat_scratch(&self, scalars: &ScalarFile) -> Result<(), Cause> {
        let Some(register) = flat_scratch_register(self.object.target) else { return Ok(()) };
        (scalars.get(register, 64) == Value::new(SCRATCH_BASE)).then_some(()).ok_or(Cause::NoFlatScratch)
    }

    /// How many neighbouring lanes the crossbar of LDS joins.
    pub fn permute_lanes(&self) -> usize {
        self.object.target.permute_lanes().min(self.wave.lanes())
    }

    pub fn step_at(&self, address: u64) -> Result<Step, Cause> {
        let Range { start, end } = self.object.code;
        if !(start..end).contains(&address) || !(address - start).is_multiple_of(4) {
            return Err(Cause::NoInstruction);
        }
        prepare::step_at(self.object, &self.kernel.descriptor, address)
    }

    /// What takes the place of the step at this address.
    pub fn steered_step_at(&self, address: u64, steering: Steering) -> Result<Step, Cause> {
        prepare::steered_step_at(self.object, &self.kernel.descriptor, address, Some(steering))
    }
}

/// The words in which both executors report.
impl Dispatch<'_> {
    pub fn text_at(&self, address: u64) -> String {
        prepare::text_at(self.object, self.wave, address).unwrap_or_else(|| "?".to_owned())
    }

    pub fn register_name(&self, file: File, register: usize) -> String {
        let half = ["lo", "hi"][register % 2];
        match (file, register) {
            (File::Vector, _) if register < self.agprs.start => format!("v{register}"),
            (File::Vector, _) => format!("a{}", register - self.agprs.start),
            (File::Scalar, ..VCC) => format!("s{register}"),
            (File::Scalar, M0) => "m0".to_owned(),
            (File::Scalar, SCC) => "scc".to_owned(),
            (File::Scalar, EXEC..) => format!("exec_{half}"),
            (File::Scalar, _) if register < code::TTMPS.start as usize => format!("vcc_{half}"),
            (File::Scalar, _) => format!("ttmp{}", register - code::TTMPS.start as usize),
        }
    }

    /// A wave's registers, given its scalars and what a vector register holds in a lane.
    pub fn registers(&self, scalars: &ScalarFile, vector: impl Fn(usize, usize) -> Value) -> Vec<Register> {
        let named = |file, at, values| Register { name: self.register_name(file, at), values };
        let numbers = (0..code::TTMPS.end as usize).chain([M0, EXEC, EXEC + 1, SCC]);
        let scalars = numbers.map(|at| named(File::Scalar, at, vec![scalars.get(at, 32)]));
        let lanes = |at| (0..self.wave.lanes()).map(|lane| vector(at, lane)).collect();
        scalars.chain((0..self.agprs.end).map(|at| named(File::Vector, at, lanes(at)))).collect()
    }

    /// For an address in LDS or scratch.
    #[cold]
    pub fn out_of_bounds(&self, space: Space, address: u64) -> Cause {
        let (name, size) =
            if space == Space::Shared { ("LDS", self.lds_bytes) } else { ("scratch", self.scratch_bytes) };
        Cause::OutOfBounds { space, place: format!("byte {} of {name} ({size} bytes)", address as i32) }
    }
}

/// Where a wave must put the address of its scratch memory. None if the hardware does that.
#[inline]
pub fn flat_scratch_register(target: Target) -> Option<usize> {
    let register =
        if target.has(Feature::FixedSgprs) { HIDDEN_FLAT_SCRATCH } else { code::FLAT_SCRATCH as usize };
    (!target.has(Feature::ArchitectedFlatScratch)).then_some(register)
}

fn put(place: &mut [u8], value: u64) {
    place.iter_mut().zip(value.to_le_bytes()).for_each(|(place, byte)| *place = byte);
}

/// The block of arguments, and how many bytes of LDS a workgroup needs with them.
fn argument_block(kernel: &Kernel, launch: &Launch, services: Services) -> Result<(Vec<u8>, u64), Cause> {
    let ends = kernel.arguments.iter().map(|argument| u64::from(argument.offset + argument.size));
    let size = ends.fold(kernel.descriptor.get(Setting::ARGUMENT_BYTES), u64::max);
    let mut block = launch.argument_block.clone().unwrap_or_default();
    let given = block.len();
    block.resize(given.max(size as usize).next_multiple_of(16), 0);
    let fixed_shared = kernel.descriptor.get(Setting::SHARED_BYTES);
    let mut shared = fixed_shared + u64::from(launch.dynamic_shared);
    for (index, (argument, given)) in kernel.explicit_arguments().zip(&launch.arguments).enumerate() {
        let place = &mut block[argument.offset as usize..][..argument.size as usize];
        match &argument.kind {
            ArgumentKind::Opaque(kind) => {
                return Err(Cause::Unsupported(format!("an argument of kind {kind:?}")));
            }
            ArgumentKind::Shared { align } => put(place, given.place_in_shared(index, *align, &mut shared)?),
            _ => place.copy_from_slice(given.bytes(index, place.len())?),
        }
    }
    for argument in kernel.arguments.iter().filter(|it| it.offset as usize >= given) {
        if let ArgumentKind::Hidden(name) = &argument.kind {
            put(
                &mut block[argument.offset as usize..][..argument.size as usize],
                hidden(launch, services, name, shared - fixed_shared),
            );
        }
    }
    Ok((block, shared))
}
