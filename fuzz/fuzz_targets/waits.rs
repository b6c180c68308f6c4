#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| wavecheck_fuzz::oracles::waits(bytes));
