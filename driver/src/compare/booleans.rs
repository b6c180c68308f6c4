//! Whether a difference comes of a `bool` that is neither 0 nor 1.
//!
//! HIP's metadata has no types, and builds read such a byte differently: one takes its lowest bit, and
//! another all of it. A byte is taken for a `bool` if a build treats other values as it does 0 or 1.

use wavecheck_impl::engine::seeded::{Contents, Values};
use wavecheck_impl::engine::{Parameter, Scalar};

use super::build::Manner;
use super::search::{Argument, Input, Magnitude};
use super::trial::Pair;

/// Each costs some runs.
const MOST_CANDIDATES: usize = 48;

/// A byte of an argument that is passed by value, or all the bytes of a buffer.
#[derive(Clone, Copy)]
struct Candidate {
    argument: usize,
    byte: usize,
}

impl Candidate {
    fn set(self, input: &mut Input, new: impl Fn(u8) -> u8) {
        match &mut input.arguments[self.argument].0 {
            Argument::Value { bytes, .. } => bytes[self.byte] = new(bytes[self.byte]),
            Argument::Buffer(Contents::Endless { element, values, .. }) => {
                (*element, *values) =
                    (Scalar::Unsigned(1), Values::Among([0, 1].map(|it| new(it).into()).into()))
            }
            _ => {}
        }
    }
}

impl Pair<'_> {
    /// Whether the builds agree once each byte that seems to be a `bool` is 0 or 1.
    pub(super) fn agree_on_booleans(&mut self, input: &Input, manners: [Manner; 2]) -> bool {
        let (mut valid, mut has_any) = (input.clone(), false);
        for candidate in self.candidates(input) {
            let is_lone = matches!(&input.arguments[candidate.argument].0, Argument::Value { bytes, .. } if bytes.len() == 1);
            if is_lone || (0..2).any(|side| self.is_boolean(side, candidate, &valid, manners[side])) {
                candidate.set(&mut valid, |byte| byte & 1);
                has_any = true;
            }
        }
        has_any && {
            let [first, second] = [0, 1].map(|side| self.builds[side].run(&valid, manners[side]));
            first.steps.is_ok() && second.steps.is_ok() && self.agree(&first, &second)
        }
    }

    fn candidates(&self, input: &Input) -> Vec<Candidate> {
        let kernel = &self.builds[0].signature;
        let bytes_of = |argument: usize| match (&input.arguments[argument], kernel.parameters[argument]) {
            ((_, Magnitude::Given), _) => Vec::new(),
            ((Argument::Buffer(_), _), _) if kernel.pointees[argument].is_empty() => vec![0],
            ((Argument::Value { bytes, .. }, _), Parameter::Value { type_name: "", .. })
                if bytes.len() != 4 =>
            {
                (0..bytes.len()).filter(|&byte| bytes[byte] > 1).collect()
            }
            _ => Vec::new(),
        };
        let all = (0..input.arguments.len()).flat_map(|argument| {
            bytes_of(argument).into_iter().map(move |byte| Candidate { argument, byte })
        });
        all.take(MOST_CANDIDATES).collect()
    }

    fn is_boolean(&mut self, side: usize, candidate: Candidate, input: &Input, manner: Manner) -> bool {
        let with = |this: &mut Self, byte: u8| {
            let mut input = input.clone();
            candidate.set(&mut input, |_| byte);
            Some(this.builds[side].run(&input, manner)).filter(|ran| ran.steps.is_ok())
        };
        let Some((off, on)) = with(self, 0).zip(with(self, 1)) else { return false };
        !self.agree(&off, &on)
            && with(self, 0xff).is_some_and(|odd| self.agree(&on, &odd))
            && with(self, 2).is_some_and(|even| self.agree(&on, &even) || self.agree(&off, &even))
    }
}
