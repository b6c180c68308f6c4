//! What the runtime and the hardware set up before a kernel's first instruction.
//!
//! `r0` has the ids of the workgroup and of the thread in it. Local ids follow from `r1` on, 16 bits each and with each dimension in
//! registers of its own, and then the payload. After Gen12LP a prologue fetches those from memory. The model
//! fills the registers itself, and starts after the prologue.

use wavecheck_core::memory::Bytes;
use wavecheck_core::value::low_bits;
use wavecheck_launch::{Cause, Given, Launch};

use super::access::PRIVATE_BASE;
use super::branch::Flow;
use super::dpas::Fusion;
use super::pending::Pending;
use super::registers::Registers;
use super::thread::Thread;
use crate::object::{Argument, Content, Kernel, PayloadEntry};
use crate::target::{Feature, Target};

const MAX_THREAD_MEMORY_BYTES: u32 = 2 << 20;
/// Which dwords of `r0` have the workgroup's id.
const GROUP_ID_DWORDS: [usize; 3] = [1, 6, 7];
/// After Gen12LP its low byte is the thread's number in the workgroup. The high byte is the barrier's id, and from
/// XeHPG on the number of threads.
const THREAD_DWORD: usize = 2;
/// Where the thread's scratch memory is, and which hardware thread it is. Each thread has memory of its own here, so all
/// can have 0. The dwords that are left point into the runtime's heaps, and are undefined.
const SCRATCH_DWORD: usize = 5;

/// A launch that has been checked.
pub struct Dispatch<'a> {
    pub target: Target,
    pub kernel: &'a Kernel,
    pub launch: &'a Launch,
    /// With the addresses of the module's data filled in.
    pub(super) code: Vec<u8>,
    arguments: Vec<Vec<u8>>,
    /// Each index of the binding table, with the address of its buffer.
    surfaces: Vec<(u8, u64)>,
    pub slm_bytes: u64,
}

impl<'a> Dispatch<'a> {
    /// `segments` has the address of each segment of the kernel's module.
    pub fn new(
        target: Target,
        kernel: &'a Kernel,
        launch: &'a Launch,
        segments: &[u64],
    ) -> Result<Dispatch<'a>, Cause> {
        if let Some(obstacle) = &kernel.obstacle {
            return Err(Cause::Unsupported(obstacle.clone()));
        }
        launch.check(kernel.max_group(), kernel.required_group, kernel.arguments.len())?;
        let (arguments, slm_bytes) = argument_values(kernel, launch)?;
        for (what, needed, most) in [
            ("bytes of SLM", slm_bytes, target.slm_bytes()),
            ("bytes of scratch memory", kernel.scratch_bytes.into(), MAX_THREAD_MEMORY_BYTES),
            ("bytes of private memory", kernel.private_bytes.into(), MAX_THREAD_MEMORY_BYTES),
            ("registers", kernel.registers.into(), target.most_registers()),
        ] {
            if needed > most.into() {
                return Err(Cause::BadLaunch(format!("{needed} {what} are needed, but there are {most}")));
            }
        }
        let surface = |&(index, argument): &(u8, usize)| {
            Some((index, u64::from_le_bytes(*arguments.get(argument)?.first_chunk()?)))
        };
        let surfaces = kernel.bindings.iter().filter_map(surface).collect();
        Ok(Dispatch {
            target,
            kernel,
            launch,
            code: linked(kernel, segments),
            arguments,
            surfaces,
            slm_bytes,
        })
    }

    /// The address of the buffer at this index of the binding table.
    #[inline]
    pub fn surface(&self, index: u8) -> Option<u64> {
        self.surfaces.iter().find(|it| it.0 == index).map(|it| it.1)
    }

    /// The threads of a workgroup, about to run their first instruction.
    pub fn threads(&self, id: [u32; 3]) -> Vec<Thread> {
        let (shape, simd) = (self.launch.shape(id), self.kernel.simd.lanes() as u32);
        let (common, items) = (self.common_registers(id, shape), shape.iter().product::<u32>());
        let count = items.div_ceil(simd);
        let start = |index: u32| {
            let (first, mut registers) = (index * simd, common.clone());
            let channels = simd.min(items - first);
            (0..channels).for_each(|channel| {
                self.fill_local_id(&mut registers, channel as usize, Launch::item_id(first + channel, shape))
            });
            let number = if self.target.has(Feature::ThreadNumber) { index } else { 0 };
            let members = if self.target.has(Feature::LoadStoreCache) { count } else { 0 };
            registers.fill(4 * THREAD_DWORD, &(members << 24 | number).to_le_bytes());
            registers.dispatch(low_bits(channels) as u32);
            Thread {
                target: self.target,
                flow: Flow::new(self.kernel.entry.into(), low_bits(channels) as u32),
                registers,
                pending: Pending::new(self.target),
                scratch: Bytes::undefined(self.kernel.scratch_bytes as usize),
                private: Bytes::undefined(self.kernel.private_bytes as usize),
                has_signalled: false,
                group_threads: count,
                fusion: None,
            }
        };
        let mut threads = Vec::from_iter((0..count).map(start));
        if self.target.has(Feature::Dpasw) {
            Fusion::pair_up(&mut threads);
        }
        threads
    }

    fn common_registers(&self, id: [u32; 3], shape: [u32; 3]) -> Registers {
        let mut registers = Registers::new(self.target, self.kernel.registers);
        let size = registers.register_bytes();
        for (dword, value) in GROUP_ID_DWORDS.into_iter().zip(id).chain([(SCRATCH_DWORD, 0)]) {
            registers.fill(4 * dword, &value.to_le_bytes());
        }
        let own =
            (self.kernel.local_id_bytes as usize).max(self.target.has(Feature::PerThreadRegister).into());
        let start = size + own.next_multiple_of(size);
        for PayloadEntry { place, content } in &self.kernel.payload {
            let mut bytes = self.content(*content, shape);
            bytes.resize(place.len(), 0);
            registers.fill(start + place.start as usize, &bytes);
        }
        registers
    }

    fn content(&self, content: Content, shape: [u32; 3]) -> Vec<u8> {
        let Launch { grid, group, offset, dimensions, .. } = *self.launch;
        let dwords = match content {
            Content::Argument { index, from } => {
                return self
                    .arguments
                    .get(index)
                    .and_then(|it| it.get(from as usize..))
                    .unwrap_or_default()
                    .to_vec();
            }
            Content::PrivateBase => return PRIVATE_BASE.to_le_bytes().to_vec(),
            Content::BufferOffset => [0; 3],
            Content::GlobalOffset => offset.map(|it| it as u32),
            Content::GlobalSize => grid,
            Content::GroupCount => std::array::from_fn(|n| grid[n].div_ceil(group[n])),
            Content::LocalSize => shape,
            Content::EnqueuedLocalSize => group,
            Content::Dimensions => [dimensions.into(), 0, 0],
        };
        dwords.map(u32::to_le_bytes).concat()
    }

    fn fill_local_id(&self, registers: &mut Registers, channel: usize, id: [u32; 3]) {
        let size = registers.register_bytes();
        let dimensions = (0..self.kernel.local_id_bytes as usize)
            .step_by((2 * self.kernel.simd.lanes()).next_multiple_of(size));
        dimensions
            .zip(id)
            .for_each(|(start, id)| registers.fill(size + start + 2 * channel, &(id as u16).to_le_bytes()));
    }
}

fn linked(kernel: &Kernel, segments: &[u64]) -> Vec<u8> {
    let mut code = kernel.code.clone();
    for it in &kernel.relocations {
        code[it.place as usize..][..it.part.len()].copy_from_slice(&it.bytes(segments));
    }
    code
}

/// The bytes of each argument, and how many bytes of SLM a workgroup needs with them.
fn argument_values(kernel: &Kernel, launch: &Launch) -> Result<(Vec<Vec<u8>>, u64), Cause> {
    let mut shared = u64::from(kernel.shared_bytes) + u64::from(launch.dynamic_shared);
    let value = |(index, (argument, given)): (usize, (&Argument, &Given))| match *argument {
        Argument::Buffer => given.bytes(index, 8).map(<[u8]>::to_vec),
        Argument::Value { bytes, .. } => given.bytes(index, bytes as usize).map(<[u8]>::to_vec),
        Argument::Shared { align } => {
            Ok(given.place_in_shared(index, align, &mut shared)?.to_le_bytes().to_vec())
        }
    };
    let values =
        kernel.arguments.iter().zip(&launch.arguments).enumerate().map(value).collect::<Result<_, _>>()?;
    Ok((values, shared))
}
