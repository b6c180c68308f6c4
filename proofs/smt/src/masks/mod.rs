//! The mask sequences run each lane exactly when the program does, and restore exec.
//!
//! Each shape of control flow is compiled by the whole back end. Its machine code is then run for one
//! arbitrary lane, on any data, and whatever the other lanes do.

mod reference;
mod shapes;

use wavecheck_amd::descriptor::Descriptor;
use wavecheck_amd::target::Target;
use wavecheck_core::number::Number;
use wavecheck_core::program::Program;
use wavecheck_impl::amd::{self, Listing, Options};

use crate::machine::{Code, any_lane, any_state};
use crate::one_lane::Cell;
use crate::property::{Claim, Proof, Property};
use shapes::{ROUNDS, WORDS};

/// Where the arguments and the lane's rows of the two buffers are.
const ARGUMENTS: u32 = 0x1000;
const ROWS: [u32; 2] = [0x2000, 0x3000];

pub(crate) fn proofs(target: Target) -> Vec<Proof> {
    let of_wave = |&wave| {
        let options = Options { wave, ..Options::new(target) };
        // The mask pass is the same for all targets, so the deeper nests are proved on one.
        let shapes = shapes::all().into_iter().filter(move |(name, _)| {
            target == Target::default() || name.matches('/').count() < 2 && !name.contains("uniform")
        });
        shapes.map(move |(name, text)| {
            Proof::new(format!("masks/{target}/wave{}/{name}", wave.lanes()), Shape { options, text })
        })
    };
    target.wave_sizes().iter().flat_map(of_wave).collect()
}

struct Shape {
    options: Options,
    text: String,
}

pub(crate) fn compile(
    program: &Program,
    options: Options,
) -> Result<(Vec<u8>, Descriptor), Box<dyn std::error::Error>> {
    let selected = amd::select(program, options);
    let mut listing = Listing::new(&selected, &selected.allocate()?)?;
    listing.insert_waits()?;
    Ok((listing.assemble()?, listing.descriptor))
}

impl Property for Shape {
    const IS_WIDE: bool = true;

    fn claim<B: Number>(&self, input: &mut dyn FnMut(&str) -> B) -> Result<Claim<B::Truth>, String> {
        let program = wavecheck_interop::wave::parse(&self.text).map_err(|error| error.to_string())?;
        let (bytes, _) = compile(&program, self.options).map_err(|error| error.to_string())?;
        let words = |start: u32, count: usize| (0..count as u64).map(move |word| u64::from(start) + 4 * word);
        let addresses: Vec<u64> =
            words(ARGUMENTS, 4).chain(ROWS.into_iter().flat_map(|row| words(row, WORDS))).collect();
        let ((lane, is_lane), mut state) = (any_lane(self.options.wave, input), any_state(0, input));
        let rows: Vec<Vec<B>> = ["data", "out"]
            .map(|name| (0..WORDS).map(|word| input(&format!("{name}[{word}]")).masked(u32::MAX)).collect())
            .into();
        state.extend([ROWS[0], 0, ROWS[1], 0].map(B::from).iter().chain(rows.iter().flatten()));
        let exec = self.options.wave.all().0;
        // The lane's number only says where its row is, so 0 serves for any.
        let launch = [
            (Cell::Scalar(0), ARGUMENTS),
            (Cell::Scalar(1), 0),
            (Cell::Vector(0), 0),
            (Cell::EXEC, exec as u32),
            (Cell::Scalar(Cell::EXEC.index() + 1), (exec >> 32) as u32),
        ];
        launch.into_iter().for_each(|(cell, bits)| state[cell.index()] = bits.into());

        let ran = Code { options: self.options, bytes: &bytes, addresses: &addresses, rounds: ROUNDS }
            .run(lane, state, input)?;
        let meant = reference::Lane::run(&program, rows.into_iter().collect());
        let stored =
            ran.state[Cell::Word(4 + WORDS).index()..].iter().zip(meant.rows.values().flatten().skip(WORDS));
        let mut conclusions = vec![
            ("the lane has left every loop when the wave ends".to_owned(), meant.ends),
            ("the lane stays within its row".to_owned(), ran.state[Cell::Strayed.index()].is(0)),
        ];
        conclusions.extend(stored.enumerate().map(|(word, (found, meant))| {
            (format!("the lane leaves out[{word}] as the program does"), found.equals(*meant))
        }));
        Ok(Claim { assumed: is_lane & ran.when, conclusions })
    }
}
