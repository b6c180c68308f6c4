//! A finished kernel: its code with the waits, and what a launch must know of it.

use std::fmt;

use cranelift_entity::EntityRef;
use wavecheck_amd::descriptor::Descriptor;
use wavecheck_amd::isa::Opcode;
use wavecheck_amd::object::Argument;
use wavecheck_core::problem::BlockId;

use super::config::is_in_symbol;
use super::entry::with_ids;
use super::flow::Graph;
use super::{BuildError, Builder, Config, Origin, Waits};
use crate::amd::{Listing, Options};
use crate::values::Storage;

/// A kernel that has been built. It prints as its instructions and labels, in LLVM's syntax.
pub struct Kernel {
    config: Config,
    arguments: Vec<Argument>,
    listing: Listing,
    labels: Vec<Option<String>>,
    origins: Vec<(Opcode, Origin)>,
    code: Vec<u8>,
}

impl Builder {
    /// Inserts the waits, and encodes the kernel.
    ///
    /// ```compile_fail,E0382
    /// # use wavecheck_impl::builder::{Builder, Config};
    /// let (mut k, _) = Builder::new(Config::new("late", Default::default())).unwrap();
    /// let kernel = k.finish();
    /// k.emit("s_endpgm", &[]).unwrap();
    /// ```
    pub fn finish(self) -> Result<Kernel, BuildError> {
        let Builder { config, pool, arguments, flow, origins, .. } = self;
        let (&Config { target, wave, .. }, Graph { blocks, names }) = (&config, flow.finish()?);
        let registers @ [sgprs, vgprs, agprs] =
            [Storage::Scalar, Storage::Vector, Storage::Accumulator].map(|it| pool.usage(it).peak as u16);
        let descriptor = Descriptor::new(target, wave, registers, pool.usage(Storage::Shared).peak, 0);
        let mut listing = Listing {
            options: Options { wave, ..Options::new(target) },
            blocks,
            sgprs,
            vgprs: target.vector_registers(vgprs, agprs),
            descriptor: with_ids(descriptor, &config),
        };
        check_group_fits(&config, listing.vgprs)?;
        if config.waits == Waits::Inserted {
            listing.insert_waits()?;
        }
        Ok(Kernel { code: listing.assemble()?, config, arguments, listing, labels: names, origins })
    }
}

/// All the waves of a workgroup are on one compute unit at once.
fn check_group_fits(config: &Config, vgprs: u16) -> Result<(), BuildError> {
    let Config { target, wave, .. } = *config;
    let waves = config.group_items().div_ceil(wave.lanes() as u32);
    let room = u32::from(target.occupancy(wave, vgprs) * target.simds_per_group(true));
    if waves <= room {
        return Ok(());
    }
    Err(BuildError::Config(format!(
        "a workgroup has {waves} waves, but a compute unit holds only {room} with {vgprs} vector registers each"
    )))
}

impl Kernel {
    /// What it was built for.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Its machine code.
    pub fn code(&self) -> &[u8] {
        &self.code
    }

    /// Its arguments, in order.
    pub fn arguments(&self) -> &[Argument] {
        &self.arguments
    }

    /// How the hardware starts its waves.
    pub fn descriptor(&self) -> Descriptor {
        self.listing.descriptor
    }

    /// How many SGPRs it needs, without `vcc`.
    pub fn sgprs(&self) -> u16 {
        self.listing.sgprs
    }

    /// How many vector registers it needs, with any AGPRs.
    pub fn vgprs(&self) -> u16 {
        self.listing.vgprs
    }

    /// Where the instruction at this offset in the code was emitted. An inserted wait has no origin.
    pub fn origin(&self, offset: usize) -> Option<Origin> {
        // Waits are only ever added, so what was emitted is still there in its order.
        let (mut emitted, mut end) = (self.origins.iter().peekable(), 0);
        for inst in self.listing.blocks.values().flat_map(|block| block.with_branches()) {
            let own = emitted.next_if(|(opcode, _)| *opcode == inst.opcode);
            end += inst.size();
            if offset < end {
                return own.map(|(_, origin)| *origin);
            }
        }
        None
    }

    /// It is local to the file, and unique among the kernels in one.
    fn symbol(&self, block: BlockId) -> Option<String> {
        let name = self.labels[block.index()].as_ref()?.replace(|letter| !is_in_symbol(letter), "_");
        Some(format!(".L{}.{name}.{}", self.config.name, block.index()))
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Config { target, wave, .. } = self.config;
        for (id, block) in &self.listing.blocks {
            self.symbol(id).map_or(Ok(()), |symbol| writeln!(out, "{symbol}:"))?;
            block.insts.iter().try_for_each(|inst| writeln!(out, "  {}", inst.printed(target, wave)))?;
            for (branch, to) in &block.branches {
                writeln!(out, "  {} {}", branch.opcode, self.symbol(*to).unwrap_or_default())?;
            }
        }
        Ok(())
    }
}
