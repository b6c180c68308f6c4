//! The WWM sequences of reductions and scans bring each lane the values that it should get.
//!
//! They are run in all lanes, under any exec mask, with `xor` as the operation. Each of 32 lanes at a time has
//! a bit of its own in the value, so a result shows whose values came, and one that came twice would cancel.

use wavecheck_amd::banks::File;
use wavecheck_amd::target::Target;
use wavecheck_core::bits::Truth;
use wavecheck_core::lanes::LaneMask;
use wavecheck_core::number::Number;
use wavecheck_core::problem::Lanes;
use wavecheck_core::program::{Op, Over};
use wavecheck_impl::amd::{self, Listing, Options};

use crate::machine::{Code, any_state, name};
use crate::one_lane::Cell;
use crate::property::{Claim, Proof, Property, all};

const ARGUMENTS: u32 = 0x1000;
const ROW: u32 = 0x2000;

pub(crate) fn proofs(target: Target) -> Vec<Proof> {
    let mut proofs = Vec::new();
    for (&wave, &over) in
        target.wave_sizes().iter().flat_map(|wave| Over::ALL.iter().map(move |over| (wave, over)))
    {
        // A smaller cluster only leaves the last rounds out, so those are proved on one target.
        let clusters = (0..=Op::WHOLE_WAVE.ilog2()).map(|shift| 1 << shift).filter(|&it| it <= wave.lanes());
        for cluster in clusters.filter(|&it| it == wave.lanes() || target == Target::default()) {
            let name = format!("combining/{target}/wave{wave}/{}-of-{cluster}", over.keyword());
            let options = Options { wave, ..Options::new(target) };
            proofs.extend((0..wave.lanes() / 32).map(|block| {
                Proof::new(format!("{name}/{block}"), Combining { options, over, cluster, block })
            }));
        }
    }
    proofs
}

struct Combining {
    options: Options,
    over: Over,
    cluster: usize,
    /// Which 32 lanes have values.
    block: usize,
}

impl Combining {
    /// The code, and the VGPRs that hold WWM values.
    fn compile(&self) -> Result<(Vec<u8>, Vec<Cell>), Box<dyn std::error::Error>> {
        let operation = format!("{} xor %own, {}", self.over.keyword(), self.cluster);
        let program = wavecheck_interop::wave::parse(&format!(
            "output out[16] %own: i32 = load out[0] %all: i32 = {operation} store out[1], %all"
        ))?;
        let selected = amd::select(&program, self.options);
        let allocation = selected.allocate()?;
        let operands = selected.problem.all_operands().iter().zip(&allocation.locations);
        let places = operands.filter(|(it, _)| it.lanes == Lanes::All).filter_map(|(_, place)| *place);
        let whole_wave = places
            .filter(|it| it.bank() == File::Vector.bank())
            .map(|it| Cell::Vector(it.offset() / 4))
            .collect();
        let mut listing = Listing::new(&selected, &allocation)?;
        listing.insert_waits()?;
        Ok((listing.assemble()?, whole_wave))
    }

    fn sources(&self, lane: usize) -> LaneMask {
        let first = lane - lane % self.cluster;
        let end = match self.over {
            Over::All => first + self.cluster,
            Over::UpToOwn => lane + 1,
            Over::BelowOwn => lane,
        };
        (first..end).collect()
    }
}

impl Property for Combining {
    const IS_WIDE: bool = true;

    fn claim<B: Number>(&self, input: &mut dyn FnMut(&str) -> B) -> Result<Claim<B::Truth>, String> {
        let ((bytes, whole_wave), wave) =
            (self.compile().map_err(|error| error.to_string())?, self.options.wave);
        let [bits, old] = ["bits", "out[1]"].map(|name| input(name).masked(u32::MAX));
        let (mut start, exec) = (any_state(0, input), Cell::EXEC.index());
        let running = (start[exec] | start[exec + 1] << 32) & B::wide(wave.all().0);
        // Each lane has memory of its own, so 0 serves as the number of any.
        [(Cell::Scalar(0), ARGUMENTS), (Cell::Scalar(1), 0), (Cell::Vector(0), 0)]
            .into_iter()
            .for_each(|(cell, bits)| start[cell.index()] = bits.into());

        let of_lane = |lane| {
            [&start[..], &[ROW.into(), 0.into(), bits.masked(LaneMask::only(lane).in_block(self.block)), old]]
                .concat()
        };

        let addresses = [ARGUMENTS, ARGUMENTS + 4, ROW, ROW + 4].map(u64::from);
        let code = Code { options: self.options, bytes: &bytes, addresses: &addresses, rounds: 1 };
        let mut conclusions = Vec::new();
        for (lane, end) in code.run_in_all_lanes((0..wave.lanes()).map(of_lane).collect())?.iter().enumerate()
        {
            let on = (running >> lane as u32).masked(1).is(1);
            let sum =
                (bits & running >> (32 * self.block as u32)).masked(self.sources(lane).in_block(self.block));
            conclusions.push((
                format!("lane {lane} stores what the program does"),
                end[Cell::Word(3).index()].equals(B::select(on, sum, old)),
            ));
            let kept = |cell: &Cell| end[cell.index()].equals(start[cell.index()]);
            let others: Vec<Cell> =
                (0..8).map(Cell::Vector).filter(|cell| !whole_wave.contains(cell)).collect();
            conclusions.push((
                format!("lane {lane} keeps its own registers if it is inactive"),
                (!on).implies(all(others.iter().map(kept))),
            ));
            conclusions.extend(
                [Cell::EXEC, Cell::Scalar(exec + 1)]
                    .iter()
                    .map(|cell| (format!("{} is restored", name(*cell)), kept(cell))),
            );
        }
        Ok(Claim { assumed: true.into(), conclusions })
    }
}
