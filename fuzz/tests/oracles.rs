//! The oracles of the fuzz targets, on random bytes and on the saved corpus.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use wavecheck_fuzz::generate::SEED_BYTES;
use wavecheck_fuzz::oracles;

macro_rules! targets {
    ($($target:ident => $oracle:ident),*) => {
        mod random {
            use super::*;

            proptest! {
                #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]
                $(
                    #[test]
                    fn $target(bytes in proptest::collection::vec(any::<u8>(), 0..SEED_BYTES)) {
                        oracles::$oracle(&bytes);
                    }
                )*
            }
        }

        $(
            #[test]
            fn $target() {
                bolero::check!().with_iterations(0).for_each(oracles::$oracle);
            }
        )*
    };
}

targets! {
    pipeline => pipeline,
    allocator => allocator,
    parallel_copy => parallel_copy,
    values => values,
    encode => encode_then_decode,
    decode => decode,
    engines => engines,
    waits => waits,
    parse_wave => parse_wave,
    parse_problem => parse_problem,
    parse_mir => parse_mir,
    parse_aco => parse_aco,
    parse_assembly => parse_assembly,
    parse_code_object => parse_code_object
}
