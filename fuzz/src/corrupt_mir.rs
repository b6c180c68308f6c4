//! Breaks allocated MIR as text, in the ways that allocators do.

use wavecheck_core::seeded::Palette;

pub const KINDS: [&str; 4] =
    ["register changed", "copy or reload dropped", "spill moved across exec", "part of a tuple left out"];
// Places in `KINDS`.
const REGISTER: usize = 0;
const DROPPED: usize = 1;
const ACROSS_EXEC: usize = 2;

/// How llc indents an instruction.
const INDENT: &str = "    ";

/// `function` with one corruption of the kind with this index, and the line that it is about. None if
/// the function has no place for one. A corruption need not make the allocation wrong.
pub fn corrupted(function: &str, kind: usize, seed: u64) -> Option<(String, String)> {
    let mut lines: Vec<String> = function.lines().map(String::from).collect();
    let body = lines.iter().position(|line| line.starts_with("body:"))?;
    let places: Vec<usize> = (body..lines.len()).filter(|&at| suits(kind, &lines, at)).collect();
    let [place, choice] = [0, 1].map(|index| Palette::Noise.word(seed, index) as usize);
    let at = *places.get(place % places.len().max(1))?;
    let old = lines[at].clone();
    match kind {
        REGISTER => {
            let numbers = single_registers(&old);
            let digits = numbers[choice % numbers.len()].clone();
            lines[at].replace_range(digits.clone(), &(old[digits].parse::<u32>().ok()? ^ 1).to_string());
        }
        DROPPED => drop(lines.remove(at)),
        ACROSS_EXEC => {
            let change = exec_change_near(&lines, at)?;
            lines.remove(at);
            lines.insert(change, old.clone());
        }
        _ => lines[at] = Vec::from_iter(old.split(" = ").map(without_last_register)).join(" = "),
    }
    Some((lines.join("\n") + "\n", old.trim().to_owned()))
}

fn suits(kind: usize, lines: &[String], at: usize) -> bool {
    let has = |text: &str| lines[at].contains(text);
    let is_copy = has(" = COPY ");
    match kind {
        REGISTER => {
            lines[at].starts_with(INDENT) && !has("liveins") && !single_registers(&lines[at]).is_empty()
        }
        DROPPED => is_copy || has("RESTORE"),
        ACROSS_EXEC => {
            (has("_SAVE ") || has("_RESTORE %") || is_copy && has("$vgpr"))
                && exec_change_near(lines, at).is_some()
        }
        _ => {
            let is_tuple = |side: &str| side.contains("_vgpr") || side.contains("_sgpr");
            is_copy && !has("implicit") && lines[at].split(" = ").all(is_tuple)
        }
    }
}

/// The nearest change of exec above line `at`, or else below it, in its block and short of the terminators.
fn exec_change_near(lines: &[String], at: usize) -> Option<usize> {
    let is_inside = |other: &usize| lines[*other].starts_with(INDENT) && !lines[*other].contains("_term");
    let mut around = (0..at).rev().take_while(is_inside).chain((at + 1..lines.len()).take_while(is_inside));
    around.find(|&other| lines[other].trim_start().starts_with("$exec") || lines[other].contains("SAVEEXEC"))
}

/// `side` ends with a tuple, such as `$vgpr0_vgpr1`.
fn without_last_register(side: &str) -> &str {
    side.rsplit_once('_').map_or(side, |(rest, _)| rest)
}

/// Where the number of each operand is that is one whole register.
fn single_registers(line: &str) -> Vec<std::ops::Range<usize>> {
    let starts = line
        .match_indices("gpr")
        .map(|(at, _)| at + 3)
        .filter(|&start| start >= 5 && line[..start - 4].ends_with('$'));
    let numbers =
        starts.map(|start| start..start + line[start..].bytes().take_while(u8::is_ascii_digit).count());
    numbers.filter(|digits| !digits.is_empty() && !line[digits.end..].starts_with('_')).collect()
}
