//! The host's side of `__ockl_hostcall_internal`.
//!
//! The buffer has two stacks of packets. A wave pops a free one, fills in eight words for each lane, pushes it on the
//! ready stack, rings the doorbell, and spins until the packet's flag is cleared. A `printf` is a message of several
//! calls, whose first word says whether it begins or ends the message, how many words follow, and which message it is.

use wavecheck_core::lanes::LaneMask;
use wavecheck_core::value::Value;
use wavecheck_launch::{Cause, GlobalMemory, Launch, Space};

use super::format;
use crate::engine::Memory;

/// The offsets of the buffer's fields. The signal has no mailbox, so a wave sends no interrupt.
const READY_STACK: u64 = 32;
const SIGNAL: u64 = 64;
pub(super) const DOORBELL: u64 = SIGNAL + 8;
const HEADERS: u64 = 128;

/// A header has the next packet, the active lanes, the service and the flag.
const HEADER_BYTES: u64 = 24;
const LANE_BYTES: u64 = 64;
const PAYLOAD_BYTES: u64 = 64 * LANE_BYTES;
/// A wave holds one from its pop to its push, and so only resident waves do.
const MOST_PACKETS: u64 = 256;

const PRINTF: u64 = 2;
const BEGINS: u64 = 1;
const ENDS: u64 = 2;

pub(super) fn allocate(memory: &mut Memory, launch: &Launch) -> u64 {
    let items = launch.grid.iter().fold(1, |items: u64, &size| items.saturating_mul(size.into()));
    let packets = items.clamp(2, MOST_PACKETS).next_power_of_two();
    let payloads = HEADERS + packets * HEADER_BYTES;
    let Some(base) = memory.add_zeros("the hostcall buffer", payloads + packets * PAYLOAD_BYTES) else {
        return 0;
    };
    // A pointer's low bits are an index, and the others a tag. So packet 0 has a pointer that is not null.
    let fields = [base + HEADERS, base + payloads, base + SIGNAL, packets, 0, packets - 1];
    let headers = (1..=packets).flat_map(|next| [next % packets, 0, 0]);
    let words = fields.into_iter().chain(std::iter::repeat(0)).take(HEADERS as usize / 8).chain(headers);
    memory.write(base, &Vec::from_iter(words.flat_map(u64::to_le_bytes))).map_or(0, |()| base)
}

#[derive(Default)]
pub(super) struct Messages {
    /// Those that have begun, by their ids. One that has ended leaves its id in `free`.
    open: Vec<Vec<u8>>,
    free: Vec<usize>,
    pub(super) printed: String,
}

impl Messages {
    pub(super) fn serve(&mut self, buffer: u64, memory: &dyn GlobalMemory) -> Result<(), Cause> {
        let refused =
            |address| move |it: wavecheck_launch::Refusal| it.cause(Space::Global, memory.describe(address));
        let load = |address: u64| memory.load(address, 8, None).map(|it| it.bits).map_err(refused(address));
        let store =
            |address: u64, bits| memory.store(address, 8, Value::new(bits), 0).map_err(refused(address));
        let (headers, payloads, mask) = (load(buffer)?, load(buffer + 8)?, load(buffer + 40)? % MOST_PACKETS);
        let (mut ready, mut top) = (Vec::new(), load(buffer + READY_STACK)?);
        store(buffer + READY_STACK, 0)?;
        while top != 0 && ready.len() as u64 <= mask {
            ready.push(top & mask);
            top = load(headers.wrapping_add((top & mask) * HEADER_BYTES))?;
        }
        for packet in ready.into_iter().rev() {
            let header = headers.wrapping_add(packet * HEADER_BYTES);
            let service = load(header + 16)? & u64::from(u32::MAX);
            if service != PRINTF {
                return Err(Cause::Unsupported(format!(
                    "the hostcall service {service}, which is not `printf`"
                )));
            }
            for lane in LaneMask(load(header + 8)?).iter() {
                let slot = payloads.wrapping_add(packet * PAYLOAD_BYTES + lane as u64 * LANE_BYTES);
                let words = (0..8).map(|n| load(slot.wrapping_add(8 * n))).collect::<Result<Vec<_>, _>>()?;
                store(slot, self.append(words[0], &words[1..])?)?;
            }
            store(header + 16, service)?;
        }
        Ok(())
    }

    /// Returns the descriptor for the message's next call, or at its end how much was printed.
    fn append(&mut self, descriptor: u64, words: &[u64]) -> Result<u64, Cause> {
        let mut id = (descriptor >> 8) as usize;
        if descriptor & BEGINS != 0 {
            id = self.free.pop().unwrap_or(self.open.len());
            self.open.resize(self.open.len().max(id + 1), Vec::new());
        }
        let unknown = || Cause::Unsupported("a hostcall that goes on with no message".into());
        let message = self.open.get_mut(id).ok_or_else(unknown)?;
        message.extend(words[..(descriptor >> 5 & 7) as usize].iter().flat_map(|word| word.to_le_bytes()));
        if descriptor & ENDS == 0 {
            return Ok((id as u64) << 8 | descriptor & 0xff & !BEGINS);
        }
        let (message, before) = (std::mem::take(message), self.printed.len());
        self.free.push(id);
        // The first word chooses between standard output and standard error.
        let mut rest = message.get(8..).unwrap_or_default();
        format::print_words(&format::take_string(&mut rest), rest, &mut self.printed);
        Ok((self.printed.len() - before) as u64)
    }
}
