//! Random programs through the whole back end, held against the checker and the model.

use arbitrary::Unstructured;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use wavecheck_driver::backend::Case;
use wavecheck_driver::program::Compiled;
use wavecheck_driver::report::Source;
use wavecheck_fuzz::generate::{SEED_BYTES, any_case};
use wavecheck_interop::wave;

fn bytes() -> impl Strategy<Value = Vec<u8>> {
    proptest::collection::vec(any::<u8>(), 0..SEED_BYTES)
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn compiled_code_stores_what_the_interpreter_does(bytes in bytes()) {
        let Case { program, options, seed } = any_case(&mut Unstructured::new(&bytes));
        let text = wave::print(&program);
        let verified = wave::parse(&text).map_err(Into::into).and_then(|program| Compiled::new(&program, options)?.verify(seed));
        if let Err(diagnostic) = verified {
            prop_assert!(false, "{options:?}\n{text}\n{}", diagnostic.finish_in(Source { name: "case", text: &text }));
        }
    }

    #[test]
    fn a_printed_program_reads_back_the_same(bytes in bytes()) {
        let case = any_case(&mut Unstructured::new(&bytes));
        let (text, wave) = (wave::print(&case.program), case.options.wave);
        let read = wave::parse(&text).unwrap();
        prop_assert_eq!(wave::print(&read), text);
        let [original, read] = [case.program, read].map(|program| {
            let mut contents = program.contents(wave, case.seed, wavecheck_core::seeded::Palette::Noise);
            program.interpret(wave, &mut contents).unwrap();
            contents
        });
        prop_assert_eq!(original, read);
    }
}
