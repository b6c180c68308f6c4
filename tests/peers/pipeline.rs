//! Random programs through the whole back end, held against llvm-mc.

use arbitrary::Unstructured;
use wavecheck_driver::backend::Case;
use wavecheck_driver::backend::stages::Listing;
use wavecheck_driver::program::Compiled;
use wavecheck_fuzz::generate::{any_case, bytes_of};
use wavecheck_interop::tool::Tool;

/// llvm-mc makes our bytes of our text, and our text of our bytes.
#[test]
fn llvm_mc_agrees_with_every_instruction_that_is_emitted() {
    let mut by_machine = std::collections::HashMap::<_, (String, Vec<u8>)>::new();
    for seed in 0..400 {
        let Case { program, options, .. } = any_case(&mut Unstructured::new(&bytes_of(seed)));
        let listing = Compiled::new(&program, options).and_then(|it| it.listing()).unwrap();
        let Listing::Amd(listing) = listing else { continue };
        let options = listing.options;
        let (text, code) = by_machine.entry((options.target, options.wave.lanes())).or_default();
        text.extend(
            listing
                .instructions()
                .unwrap()
                .iter()
                .map(|inst| format!("{}\n", inst.printed(options.target, options.wave))),
        );
        code.extend(listing.assemble().unwrap());
    }
    for ((target, lanes), (text, code)) in by_machine {
        let machine = [format!("-mcpu={target}"), format!("-mattr=+wavefrontsize{lanes}")];
        let mc = || Tool::llvm_for("llvm-mc", Some(target)).arg("-triple=amdgcn-amd-amdhsa").args(&machine);
        let listed = String::from_utf8(mc().arg("-show-encoding").run(text.clone()).unwrap().stdout).unwrap();
        let encodings = listed.lines().filter_map(|line| line.split_once("encoding: [")?.1.strip_suffix(']'));
        let assembled: Vec<u8> = encodings
            .flat_map(|bytes| bytes.split(','))
            .map(|byte| u8::from_str_radix(&byte[2..], 16).unwrap())
            .collect();
        assert!(assembled == code, "llvm-mc gives other bytes for {target}");

        let numbers: String = code.iter().map(|byte| format!("{byte} ")).collect();
        let disassembled = String::from_utf8(mc().arg("-disassemble").run(numbers).unwrap().stdout).unwrap();
        let theirs: Vec<&str> =
            disassembled.lines().map(str::trim).filter(|line| !line.starts_with('.')).collect();
        text.lines().zip(&theirs).for_each(|(ours, theirs)| assert_eq!(ours, *theirs));
        assert_eq!(text.lines().count(), theirs.len());
    }
}
