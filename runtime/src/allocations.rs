//! A session's memory: allocations, where each was made and freed, and the host's copies.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;

use wavecheck_driver::report::{Diagnostic, Status};
use wavecheck_launch::{Refusal, Space};

use crate::callers::Caller;
use crate::protocol::{Failure, MEMORY_BYTES, MemoryKind, Reply};
use crate::session::{Answer, Session};
use crate::shared::{self, Mapping};

/// A fill is done in parts of this size, which every pattern divides.
const FILL_BYTES: u64 = 1 << 20;

struct Record {
    name: String,
    allocated: Vec<u64>,
    freed: Option<Vec<u64>>,
}

#[derive(Default)]
pub(crate) struct Allocations {
    /// By address. One that is freed stays until its address is used again, so their number is bounded.
    records: HashMap<u64, Record>,
    /// The kind and the size of each that is live.
    live: BTreeMap<u64, (MemoryKind, u64)>,
    used_bytes: u64,
    made: u64,
}

fn is_shared(kind: MemoryKind) -> bool {
    matches!(kind, MemoryKind::Pinned | MemoryKind::Managed)
}

impl Session {
    pub(crate) fn allocate(
        &mut self,
        kind: MemoryKind,
        size: u64,
        caller: &Caller,
        offered: &mut Option<File>,
    ) -> Answer {
        let (all, memory) = (&mut self.allocations, self.device.memory_mut());
        let used_bytes =
            all.used_bytes.checked_add(size).filter(|&it| it <= MEMORY_BYTES).ok_or(Failure::OutOfMemory)?;
        let adjective = match kind {
            MemoryKind::Device => "",
            MemoryKind::Pinned => "pinned ",
            MemoryKind::Managed => "managed ",
            MemoryKind::Registered { .. } => "registered ",
        };
        let name = format!("{adjective}allocation {}", all.made + 1);
        let address = if is_shared(kind) {
            let (mapping, file) = Mapping::new(size).or(Err(Failure::OutOfMemory))?;
            *offered = Some(file);
            memory.add_shared(&name, Box::new(mapping), size)
        } else {
            memory.add_uninitialised(&name, size)
        };
        let address = address.ok_or(Failure::OutOfMemory)?;
        if let MemoryKind::Registered { host } = kind {
            memory.alias(host..host.saturating_add(size), address);
        }
        (all.used_bytes, all.made) = (used_bytes, all.made + 1);
        all.live.insert(address, (kind, size));
        all.records.insert(address, Record { name, allocated: caller.stack.clone(), freed: None });
        Ok(Reply::Allocated { address, file: offered.as_ref().map(shared::path_of).unwrap_or_default() })
    }

    pub(crate) fn free(&mut self, address: u64, caller: &Caller) -> Answer<()> {
        let (all, memory) = (&mut self.allocations, self.device.memory_mut());
        if let Some((_, size)) = all.live.remove(&address) {
            all.used_bytes -= size;
            all.records.entry(address).and_modify(|it| it.freed = Some(caller.stack.clone()));
            memory.free(address);
            return Ok(());
        }
        let is_freed = memory.buffer_near(address).is_some_and(|it| it.is_freed && it.address == address);
        let why = if is_freed { " a second time" } else { ", but no allocation starts there" };
        let why = format!("{} is freed{why}", memory.describe(address));
        self.host_finding(Diagnostic::new(Status::Fault, "bad-free", why), caller);
        Err(Failure::InvalidValue)
    }

    pub(crate) fn rename(&mut self, address: u64, name: String) -> Answer<()> {
        // Who names it tells more than where it was made.
        self.allocations.records.remove(&address).ok_or(Failure::InvalidValue)?;
        self.device.memory_mut().rename(address, name);
        Ok(())
    }

    /// Notes on where the allocations that `text` names were made and freed.
    pub(crate) fn history_of_memory(&mut self, text: &str, caller: &Caller) -> Vec<String> {
        let names = Vec::from_iter(text.split(" of ").filter_map(|rest| Some(rest.split_once(" (")?.0)));
        let mut named =
            Vec::from_iter(self.allocations.records.values().filter(|it| names.contains(&&*it.name)));
        named.sort_by_key(|it| &it.name);
        let events = named
            .into_iter()
            .flat_map(|it| [(it, "made", Some(&it.allocated)), (it, "freed", it.freed.as_ref())]);
        let note = |(record, verb, stack): (&Record, _, Option<&Vec<u64>>)| {
            Some(format!(
                "{} was {verb} at {}",
                record.name,
                self.symbolizer.describe(caller.process, stack?)?
            ))
        };
        events.filter_map(note).collect()
    }

    fn check(&mut self, address: u64, size: u64, caller: &Caller) -> Answer<usize> {
        let Err(refusal) = self.device.memory().check(address, size as usize) else {
            return Ok(size as usize);
        };
        let place = format!("{size} bytes from {}", self.device.memory().describe(address));
        let cause = Refusal::cause(refusal, Space::Global, place);
        self.forget_undefined();
        self.host_finding(Diagnostic::new(Status::Fault, cause.code(), cause), caller);
        Err(Failure::InvalidValue)
    }

    pub(crate) fn write(&mut self, address: u64, bytes: &[u8], caller: &Caller) -> Answer<()> {
        self.check(address, bytes.len() as u64, caller)?;
        self.device.write(address, bytes).or(Err(Failure::InvalidValue))
    }

    pub(crate) fn read(&mut self, address: u64, size: u64, caller: &Caller) -> Answer<Vec<u8>> {
        let size = self.check(address, size, caller)?;
        self.reaches_host(address, size, true, caller);
        self.device.read(address, size).or(Err(Failure::InvalidValue))
    }

    pub(crate) fn copy(&mut self, to: u64, from: u64, size: u64, caller: &Caller) -> Answer<()> {
        let target =
            self.device.memory().buffer_near(to).and_then(|it| self.allocations.live.get(&it.address));
        if target.is_some_and(|&(kind, _)| is_shared(kind)) {
            return self.read(from, size, caller).and_then(|bytes| self.write(to, &bytes, caller));
        }
        let size = self.check(from, size, caller).and_then(|_| self.check(to, size, caller))?;
        let memory = self.device.memory_mut();
        memory.snapshot(from, size).and_then(|it| memory.restore(to, &it)).or(Err(Failure::InvalidValue))
    }

    pub(crate) fn fill(&mut self, address: u64, size: u64, pattern: &[u8], caller: &Caller) -> Answer<()> {
        self.check(address, size, caller)?;
        if self.allocations.live.get(&address).is_some_and(|it| it.1 == size) {
            self.device.memory_mut().define_all(address);
        }
        let part = pattern.repeat(size.min(FILL_BYTES) as usize / pattern.len().max(1));
        (0..size).step_by(FILL_BYTES as usize).try_for_each(|done| {
            self.write(address + done, &part[..part.len().min((size - done) as usize)], caller)
        })
    }

    /// After a launch: the host reads and writes shared memory unseen, so nothing there can stay undefined.
    pub(crate) fn settle_shared_memory(&mut self, caller: &Caller) {
        let shared = self.allocations.live.iter().filter(|(_, (kind, _))| is_shared(*kind));
        for (address, size) in Vec::from_iter(shared.map(|(&address, &(_, size))| (address, size))) {
            self.reaches_host(address, size as usize, false, caller);
            self.device.memory_mut().define_all(address);
        }
    }

    /// Whether some word of the arguments points into pinned or registered memory, through which a host can signal.
    pub(crate) fn can_be_signalled(&self, arguments: &[u8]) -> bool {
        let is_reached = |(&address, &(kind, size)): (&u64, &(MemoryKind, u64)), pointer: u64| match kind {
            MemoryKind::Pinned => pointer.wrapping_sub(address) < size,
            MemoryKind::Registered { host } => pointer.wrapping_sub(host) < size,
            MemoryKind::Device | MemoryKind::Managed => false,
        };
        let mut pointers = arguments.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
        pointers.any(|pointer| self.allocations.live.iter().any(|it| is_reached(it, pointer)))
    }

    /// For when some work was not done. What that would have written must not be blamed on the program.
    pub(crate) fn forget_undefined(&mut self) {
        self.allocations.live.keys().for_each(|&address| self.device.memory_mut().define_all(address));
    }
}
