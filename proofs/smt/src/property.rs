//! Properties, and what z3 says of them.

use std::collections::HashMap;
use std::time::Duration;

use wavecheck_core::bits::Truth;
use wavecheck_core::number::Number;
use z3::{Params, SatResult, Solver};

use crate::term::{self, Fact, Term};

/// The name of the input that is a mask with only the followed lane.
pub(crate) const LANE: &str = "lane_mask";

/// What must hold, for the inputs that meet the assumptions.
pub struct Claim<T> {
    pub assumed: T,
    /// Each with what it says, as in "the operands read back".
    pub conclusions: Vec<(String, T)>,
}

impl<T> Claim<T> {
    pub(crate) fn new<const N: usize>(assumed: T, conclusions: [(&str, T); N]) -> Claim<T> {
        Claim { assumed, conclusions: conclusions.map(|(what, holds)| (what.to_owned(), holds)).into() }
    }
}

/// A statement about all values of some inputs.
pub trait Property: Send + Sync + 'static {
    /// Whether its bit vectors have 64 bits, and not 32.
    const IS_WIDE: bool;

    /// `input` gives the unknown of each name. The names asked for must not depend on the answers. An
    /// error says why no claim can be made.
    fn claim<B: Number>(&self, input: &mut dyn FnMut(&str) -> B) -> Result<Claim<B::Truth>, String>;
}

pub(crate) fn all<T: Truth>(truths: impl IntoIterator<Item = T>) -> T {
    truths.into_iter().fold(true.into(), |all, truth| all & truth)
}

pub(crate) fn same<T: Truth>(a: T, b: T) -> T {
    a.implies(b) & b.implies(a)
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Proved,
    /// With a counterexample that the concrete code has been seen to fail on.
    Refuted(String),
    /// No input meets the assumptions, so the claim says nothing.
    Vacuous,
    Unknown(String),
}

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub timeout: Duration,
    /// Whether to give the query as SMT-LIB text.
    pub keeps_query: bool,
}

impl Default for Settings {
    fn default() -> Settings {
        Settings { timeout: Duration::from_secs(60), keeps_query: false }
    }
}

type Prover = dyn Fn(Settings) -> (Outcome, Option<String>) + Send + Sync;

/// A named property of any type.
pub struct Proof {
    /// A path such as `encoding/gfx1100/VOP2/v_add_f32_e32`.
    pub name: String,
    prover: Box<Prover>,
}

impl Proof {
    pub fn new<P: Property>(name: String, property: P) -> Proof {
        let prover = move |settings| {
            let result = if P::IS_WIDE {
                prove::<P, 64, u64>(&property, settings)
            } else {
                prove::<P, 32, u32>(&property, settings)
            };
            term::forget_all();
            result
        };
        Proof { name, prover: Box::new(prover) }
    }

    /// One that takes many queries, and so has no one text.
    pub(crate) fn by(name: String, prover: impl Fn(Settings) -> Outcome + Send + Sync + 'static) -> Proof {
        Proof { name, prover: Box::new(move |settings| (prover(settings), None)) }
    }

    /// The proof that the property does not hold.
    pub(crate) fn negated(self) -> Proof {
        let prover = move |settings| match (self.prover)(settings) {
            (Outcome::Proved, query) => (Outcome::Refuted("it holds, where it should not".to_owned()), query),
            (Outcome::Refuted(_), query) => (Outcome::Proved, query),
            other => other,
        };
        Proof { name: self.name, prover: Box::new(prover) }
    }

    /// The outcome, and the query if the settings ask for it. The claim holds if that is unsatisfiable.
    pub fn run(&self, settings: Settings) -> (Outcome, Option<String>) {
        (self.prover)(settings)
    }
}

fn prove<P: Property, const BITS: u32, Concrete>(
    property: &P,
    settings: Settings,
) -> (Outcome, Option<String>)
where
    Concrete: Number<Truth = bool>,
{
    let mut inputs = Vec::<(String, Term<BITS>)>::new();
    let mut known = HashMap::new();
    let claim = property.claim(&mut |name| {
        *known.entry(name.to_owned()).or_insert_with(|| {
            inputs.push((name.to_owned(), Term::unknown(name)));
            inputs[inputs.len() - 1].1
        })
    });
    let Claim { assumed, conclusions } = match claim {
        Ok(claim) => claim,
        Err(why) => return (Outcome::Unknown(why), None),
    };
    let holds = Fact::all(conclusions.iter().map(|&(_, holds)| holds));
    let [possible, broken] = [assumed, assumed & !holds].map(|fact| solver(fact, settings));
    let query = settings.keeps_query.then(|| format!("(set-logic {})\n{}", term::logic(), broken.to_smt2()));
    let unknown = |solver: &Solver| Outcome::Unknown(solver.get_reason_unknown().unwrap_or_default());
    let outcome = match possible.check() {
        SatResult::Unsat => Outcome::Vacuous,
        SatResult::Unknown => unknown(&possible),
        SatResult::Sat => match (broken.check(), broken.get_model()) {
            (SatResult::Unsat, _) => Outcome::Proved,
            (SatResult::Sat, Some(model)) => {
                let value =
                    |term: Term<BITS>| model.eval(&term.node(), true).and_then(|it| it.as_u64()).unwrap_or(0);
                replay::<P, Concrete>(
                    property,
                    inputs.into_iter().map(|(name, term)| (name, value(term))).collect(),
                )
            }
            _ => unknown(&broken),
        },
    };
    (outcome, query)
}

fn solver(fact: Fact, settings: Settings) -> Solver {
    let (solver, mut params) = (Solver::new_for_logic(term::logic()).unwrap_or_default(), Params::new());
    params.set_u32("timeout", settings.timeout.as_millis() as u32);
    solver.set_params(&params);
    solver.assert(fact.node());
    solver
}

/// Runs the concrete code on a counterexample, after clearing each input that it can do without.
fn replay<P: Property, Concrete: Number<Truth = bool>>(
    property: &P,
    mut values: Vec<(String, u64)>,
) -> Outcome {
    let broken = |values: &[(String, u64)]| {
        let by_name: HashMap<&str, u64> =
            values.iter().map(|(name, value)| (name.as_str(), *value)).collect();
        let claim =
            property.claim(&mut |name| Concrete::wide(by_name.get(name).copied().unwrap_or(0))).ok()?;
        claim.conclusions.into_iter().find(|&(_, holds)| claim.assumed && !holds).map(|(what, _)| what)
    };
    let Some(mut what) = broken(&values) else {
        return Outcome::Unknown("z3's counterexample does not fail on the concrete code".to_owned());
    };
    values.retain(|(_, value)| *value != 0);
    let mut count = values.len();
    while count > 0 {
        for start in (0..values.len()).step_by(count).rev() {
            let fewer = [&values[..start], &values[values.len().min(start + count)..]].concat();
            if let Some(still) = broken(&fewer) {
                (values, what) = (fewer, still);
            }
        }
        count /= 2;
    }
    let shown = values.iter().map(|(name, value)| {
        if name == LANE { format!("lane {}", value.trailing_zeros()) } else { format!("{name} = {value:#x}") }
    });
    Outcome::Refuted(format!(
        "it is not so that {what}, for {}",
        shown.chain(["all else 0".to_owned()]).collect::<Vec<_>>().join(", ")
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// That `x` is not `forbidden`, for all `x` below `limit`.
    struct Avoids {
        forbidden: u32,
        limit: u32,
    }

    impl Property for Avoids {
        const IS_WIDE: bool = false;

        fn claim<B: Number>(&self, input: &mut dyn FnMut(&str) -> B) -> Result<Claim<B::Truth>, String> {
            let x = input("x");
            Ok(Claim {
                assumed: x.below(self.limit.into()),
                conclusions: vec![("x is allowed".to_owned(), !x.is(self.forbidden))],
            })
        }
    }

    #[test]
    fn the_outcomes_are_told_apart() {
        let outcome =
            |limit| Proof::new(String::new(), Avoids { forbidden: 7, limit }).run(Settings::default()).0;
        assert_eq!(outcome(7), Outcome::Proved);
        assert_eq!(
            outcome(8),
            Outcome::Refuted("it is not so that x is allowed, for x = 0x7, all else 0".to_owned())
        );
        assert_eq!(outcome(0), Outcome::Vacuous);
    }
}
