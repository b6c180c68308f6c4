//! Each sequence that is emitted for a copy or a spill moves what it should, and changes nothing else.

use wavecheck_amd::banks::{self, Budget, DWORD, File};
use wavecheck_amd::target::{Feature, Target};
use wavecheck_core::number::Number;
use wavecheck_core::problem::{Edit, Lanes, Location};
use wavecheck_impl::amd::{Options, lower_edit};
use wavecheck_impl::encode::encode;

use crate::machine::{Code, any_lane, any_state, name};
use crate::one_lane::{Cell, OneLane};
use crate::property::{Claim, Proof, Property, all};

/// The offsets of the slots that are tried. They lie on both sides of each limit of an offset field.
const SLOTS: [u32; 8] = [0, 4, 2044, 2048, 4092, 4096, 4100, 65536];

pub(crate) fn proofs(target: Target) -> Vec<Proof> {
    let of_wave = |&wave| {
        let options = Options { wave, ..Options::new(target) };
        let proof = move |(kind, edits)| {
            Proof::new(format!("moves/{target}/wave{}/{kind}", wave.lanes()), Moves { options, edits })
        };
        kinds(options).into_iter().map(proof)
    };
    target.wave_sizes().iter().flat_map(of_wave).collect()
}

/// Every register is the source of some edit of each kind, and the target of some.
fn kinds(Options { target, wave, .. }: Options) -> Vec<(&'static str, Vec<Edit>)> {
    let all = banks::banks(target, wave, Budget::of(target));
    let registers = |file: File| -> Vec<Location> {
        all[file.bank()]
            .allocatable
            .ones()
            .map(|it| Location::Register { bank: file.bank(), offset: it as u16 * DWORD })
            .collect()
    };
    let (scalars, vectors, bank) = (registers(File::Scalar), registers(File::Vector), File::Vector.bank());
    let pairs: Vec<Location> = scalars
        .as_chunks::<2>()
        .0
        .iter()
        .filter(|[low, high]| low.plus(DWORD) == *high)
        .map(|[low, _]| *low)
        .collect();
    let slots = SLOTS.map(|offset| Location::Slot { bank, offset });
    let lanes: Vec<Location> = vectors
        .iter()
        .zip((0..wave.lanes() as u8).cycle())
        .map(|(it, lane)| Location::Lane { bank, offset: it.offset() as u16, lane })
        .collect();
    let ends = |to: &[Location], from: &[Location]| -> Vec<(Location, Location)> {
        to.iter()
            .copied()
            .cycle()
            .zip(from.iter().copied().cycle().skip(1))
            .take(to.len().max(from.len()))
            .collect()
    };
    let moves = |to, from, bytes| {
        ends(to, from)
            .into_iter()
            .map(|(to, from)| Edit::Move { to, from, bytes, lanes: Lanes::Running })
            .collect()
    };
    let swap = |(a, b): (Location, Location)| Edit::Swap {
        bank,
        offsets: [a, b].map(|it| it.offset() as u16),
        bytes: DWORD,
        lanes: Lanes::Running,
    };
    let agprs = if target.has(Feature::UnifiedVgprs) { registers(File::Accumulator) } else { Vec::new() };
    let mut kinds = vec![
        ("scalar", moves(&scalars, &scalars, DWORD)),
        ("scalar-pair", moves(&pairs, &pairs, 2 * DWORD)),
        ("vector", moves(&vectors, &vectors, DWORD)),
        ("scalar-to-vector", moves(&vectors, &scalars, DWORD)),
        ("swap", ends(&vectors, &vectors).into_iter().map(swap).collect()),
        ("to-lane", moves(&lanes, &scalars, DWORD)),
        ("from-lane", moves(&scalars, &lanes, DWORD)),
        ("spill", moves(&slots, &vectors, DWORD)),
        ("reload", moves(&vectors, &slots, DWORD)),
    ];
    if !agprs.is_empty() {
        kinds.extend([
            ("to-agpr", moves(&agprs, &vectors, DWORD)),
            ("from-agpr", moves(&vectors, &agprs, DWORD)),
        ]);
    }
    kinds
}

struct Moves {
    options: Options,
    edits: Vec<Edit>,
}

fn cell(location: Location) -> Cell {
    let register = location.offset() / usize::from(DWORD);
    match location {
        Location::Slot { offset, .. } => Cell::Word(SLOTS.partition_point(|&it| it < offset)),
        _ if location.bank() == File::Scalar.bank() => Cell::Scalar(register),
        _ if location.bank() == File::Accumulator.bank() => Cell::Vector(Cell::FIRST_AGPR + register),
        _ => Cell::Vector(register),
    }
}

/// The state that an edit means, and when the lane can tell: it cannot see what another lane holds.
fn meant<B: Number>(edit: &Edit, before: &[B], lane: B, on: B::Truth) -> (Vec<B>, B::Truth) {
    let (mut after, mut can_tell) = (before.to_vec(), true.into());
    let is_lane = |number: u8| lane.equals(B::from(1) << number.into());
    let mut moved = |to: Location, from: Location| {
        let is_written = match to {
            Location::Lane { lane, .. } => is_lane(lane),
            _ => on | (to.bank() == File::Scalar.bank()).into(),
        };
        if let Location::Lane { lane, .. } = from {
            can_tell = is_lane(lane);
        }
        after[cell(to).index()] = B::select(is_written, before[cell(from).index()], before[cell(to).index()]);
    };
    match *edit {
        Edit::Move { to, from, bytes, .. } => {
            (0..bytes).step_by(DWORD.into()).for_each(|byte| moved(to.plus(byte), from.plus(byte)))
        }
        Edit::Swap { bank, offsets, .. } => {
            let [a, b] = offsets.map(|offset| Location::Register { bank, offset });
            moved(a, b);
            moved(b, a);
        }
        Edit::Destroy { .. } | Edit::Rematerialize { .. } => {}
    }
    (after, can_tell)
}

impl Property for Moves {
    const IS_WIDE: bool = true;

    fn claim<B: Number>(&self, input: &mut dyn FnMut(&str) -> B) -> Result<Claim<B::Truth>, String> {
        let (Options { target, wave, .. }, addresses) =
            (self.options, SLOTS.map(|offset| OneLane::<B>::SCRATCH + u64::from(offset)));
        let ((lane, assumed), before) = (any_lane(wave, input), any_state(SLOTS.len(), input));
        let exec = Cell::EXEC.index();
        let on = !((before[exec] | before[exec + 1] << 32) & lane).is(0);
        let mut conclusions = Vec::new();
        for edit in &self.edits {
            let (insts, mut bytes) =
                (lower_edit(self.options, edit).map_err(|error| error.to_string())?, Vec::new());
            insts
                .iter()
                .try_for_each(|inst| encode(inst, wave, &mut bytes))
                .map_err(|error| error.to_string())?;
            let text = insts
                .iter()
                .map(|inst| inst.printed(target, wave).to_string())
                .collect::<Vec<_>>()
                .join("; ");
            let ran = Code { options: self.options, bytes: &bytes, addresses: &addresses, rounds: 1 }.run(
                lane,
                before.clone(),
                input,
            )?;
            let (after, can_tell) = meant(edit, &before, lane, on);
            let is_read_out = |cell: Cell| matches!(*edit, Edit::Move { to, from: Location::Lane { .. }, .. } if self::cell(to) == cell);
            let is_slot = matches!(
                edit,
                Edit::Move { to: Location::Slot { .. }, .. } | Edit::Move { from: Location::Slot { .. }, .. }
            );
            for cell in
                Cell::all(SLOTS.len()).filter(|&cell| !is_slot || cell != Cell::Scalar(banks::M0.into()))
            {
                let holds = all([
                    ran.when,
                    ran.state[cell.index()].equals(after[cell.index()])
                        | !can_tell & is_read_out(cell).into(),
                ]);
                // Nearly all are settled at once, and need no words.
                if B::select(holds, 1.into(), 0.into()).known() != Some(1) {
                    conclusions.push((format!("`{text}` leaves {} as it should", name(cell)), holds));
                }
            }
        }
        Ok(Claim { assumed, conclusions })
    }
}
