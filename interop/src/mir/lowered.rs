//! A function of a MIR file, with the problem of allocating it.

use wavecheck_amd::banks::{Budget, Caps};
use wavecheck_amd::machine::lower::{self, Links, LowerError, Origin};
use wavecheck_amd::target::Target;
use wavecheck_core::problem::{BlockId, InstId, Part, Problem};
use wavecheck_core::source::Span;

use super::module::Function;

pub struct Lowered<'a> {
    pub function: Function<'a>,
    pub problem: Problem,
    pub(super) links: Links,
    /// The registers that the function may use by its own attributes.
    pub(super) uncapped: Budget,
}

/// The problem of allocating `function` within the limits that it and `caps` set.
pub fn lower(function: Function<'_>, target: Target, caps: Caps) -> Result<Lowered<'_>, LowerError> {
    let wave = function.wave().unwrap_or(target.default_wave_size());
    let uncapped = function.budget(target, wave);
    let (problem, links) = lower::for_allocating(&function, target, wave, uncapped.within(caps))?;
    Ok(Lowered { function, problem, links, uncapped })
}

impl Lowered<'_> {
    /// The line that `inst` came from, or else its block's label.
    pub fn span(&self, inst: InstId) -> Span {
        let (body, Origin { block, insts }) = (&self.function.body, &self.links.origins[inst]);
        let line = body.insts[insts.start as usize..insts.end as usize].first().map(|inst| inst.text);
        self.function.span(line.unwrap_or(body.blocks[*block as usize].label))
    }

    /// What the text calls these bytes.
    pub fn name(&self, part: Part) -> String {
        self.links.names.of(&self.problem, part)
    }

    pub fn block_name(&self, block: BlockId) -> String {
        self.links.block_name(&self.function, &self.problem, block)
    }
}
