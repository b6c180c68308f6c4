//! Properties, and what z3 says of them.

use std::time::Duration;

use wavecheck_core::bits::BitVec;
use z3::{Params, SatResult, Solver};

use crate::term::{self, Fact, Term};

/// What must hold, for the inputs that meet the assumptions.
pub struct Claim<T> {
    pub assumed: T,
    /// Each with what it says, as in "the operands read back".
    pub conclusions: Vec<(String, T)>,
}

/// A statement about all values of some inputs.
pub trait Property: Send + Sync + 'static {
    /// Whether its bit vectors have 64 bits, and not 32.
    const IS_WIDE: bool;

    /// `input` gives the unknown of each name. The names asked for must not depend on the answers.
    fn claim<B: BitVec>(&self, input: &mut dyn FnMut(&str) -> B) -> Claim<B::Truth>;

    /// More about a counterexample, in the subject's own terms.
    fn describe(&self, _input: &dyn Fn(&str) -> u64) -> Option<String> {
        None
    }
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

    /// The outcome, and the query if the settings ask for it. The claim holds if that is unsatisfiable.
    pub fn run(&self, settings: Settings) -> (Outcome, Option<String>) {
        (self.prover)(settings)
    }
}

fn prove<P: Property, const BITS: u32, Number>(property: &P, settings: Settings) -> (Outcome, Option<String>)
where
    Number: BitVec<Truth = bool> + TryFrom<u64>,
{
    let mut inputs = Vec::<(String, Term<BITS>)>::new();
    let mut known = std::collections::HashMap::new();
    let Claim { assumed, conclusions } = property.claim(&mut |name| {
        *known.entry(name.to_owned()).or_insert_with(|| {
            inputs.push((name.to_owned(), Term::unknown(name)));
            inputs[inputs.len() - 1].1
        })
    });
    let holds = conclusions.iter().fold(Fact::Known(true), |all, &(_, holds)| all & holds);
    let [possible, broken] = [assumed, assumed & !holds].map(|fact| solver(fact, settings));
    let query = settings.keeps_query.then(|| format!("(set-logic QF_BV)\n{}", broken.to_smt2()));
    let unknown = |solver: &Solver| Outcome::Unknown(solver.get_reason_unknown().unwrap_or_default());
    let outcome = match possible.check() {
        SatResult::Unsat => Outcome::Vacuous,
        SatResult::Unknown => unknown(&possible),
        SatResult::Sat => match (broken.check(), broken.get_model()) {
            (SatResult::Unsat, _) => Outcome::Proved,
            (SatResult::Sat, Some(model)) => {
                let value =
                    |term: Term<BITS>| model.eval(&term.node(), true).and_then(|it| it.as_u64()).unwrap_or(0);
                replay::<P, Number>(
                    property,
                    &inputs.into_iter().map(|(name, term)| (name, value(term))).collect::<Vec<_>>(),
                )
            }
            _ => unknown(&broken),
        },
    };
    (outcome, query)
}

fn solver(fact: Fact, settings: Settings) -> Solver {
    let (solver, mut params) = (Solver::new_for_logic("QF_BV").unwrap_or_default(), Params::new());
    params.set_u32("timeout", settings.timeout.as_millis() as u32);
    solver.set_params(&params);
    solver.assert(fact.node());
    solver
}

fn replay<P: Property, Number: BitVec<Truth = bool> + TryFrom<u64>>(
    property: &P,
    values: &[(String, u64)],
) -> Outcome {
    let by_name: std::collections::HashMap<&str, u64> =
        values.iter().map(|(name, value)| (name.as_str(), *value)).collect();
    let input = |name: &str| by_name.get(name).copied().unwrap_or(0);
    let Claim { assumed, conclusions } =
        property.claim(&mut |name| Number::try_from(input(name)).unwrap_or(0.into()));
    let Some((what, _)) = conclusions.into_iter().find(|&(_, holds)| assumed && !holds) else {
        return Outcome::Unknown("z3's counterexample does not fail on the concrete code".to_owned());
    };
    let listed = || {
        let shown = values
            .iter()
            .filter(|(_, value)| *value != 0)
            .map(|(name, value)| format!("{name} = {value:#x}"));
        shown.chain(["all else 0".to_owned()]).collect::<Vec<_>>().join(", ")
    };
    Outcome::Refuted(format!(
        "it is not so that {what}, for {}",
        property.describe(&input).unwrap_or_else(listed)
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

        fn claim<B: BitVec>(&self, input: &mut dyn FnMut(&str) -> B) -> Claim<B::Truth> {
            let x = input("x");
            Claim {
                assumed: x.below(self.limit.into()),
                conclusions: vec![("x is allowed".to_owned(), !x.is(self.forbidden))],
            }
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
