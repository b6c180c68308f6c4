//! Reads lines of `BYTES<tab>TEXT`, and prints those that do not disassemble and assemble to each other.
//!
//! usage: compare_syntax TARGET WAVE < LINES

use wavecheck_amd::isa::decode;
use wavecheck_amd::target::Target;
use wavecheck_core::lanes::WaveSize;
use wavecheck_impl::asm::assemble;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, target, wave] = &arguments[..] else { return Err("give a target and a wave size".into()) };
    let (target, wave): (Target, _) =
        (target.parse()?, if wave == "32" { WaveSize::W32 } else { WaveSize::W64 });
    for line in std::io::stdin().lines() {
        let line = line?;
        let (digits, text) = line.split_once('\t').ok_or("a line has no tab")?;
        let bytes = (0..digits.len() / 2).map(|at| u8::from_str_radix(&digits[2 * at..][..2], 16));
        let bytes = bytes.collect::<Result<Vec<u8>, _>>()?;
        let whole = decode(target, wave, &bytes).ok().filter(|inst| inst.size() == bytes.len());
        let printed = whole.map_or("nothing".to_owned(), |inst| inst.printed(target, wave).to_string());
        match assemble(target, wave, text) {
            _ if printed != text => println!("{line}\tis printed as {printed}"),
            Err(errors) => println!("{line}\tis refused: {}", errors[0]),
            Ok(code) if code != bytes => println!("{line}\tis assembled as {code:02x?}"),
            Ok(_) => {}
        }
    }
    Ok(())
}
