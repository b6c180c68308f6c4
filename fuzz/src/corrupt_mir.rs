//! Breaks allocated MIR as text, in the ways that allocators do.

use wavecheck_core::seeded::Palette;

pub const KINDS: [&str; 4] =
    ["register changed", "copy or reload dropped", "spill moved across exec", "part of a tuple left out"];

/// `function` with one corruption of the kind with this index, and the line that it is about. None if
/// the function has no place for one. A corruption need not make the allocation wrong.
pub fn corrupted(function: &str, kind: usize, seed: u64) -> Option<(String, String)> {
    let mut lines: Vec<String> = function.lines().map(String::from).collect();
    let first = lines.iter().position(|line| line.starts_with("body:"))?;
    let is_copy = |line: &str| line.contains(" = COPY ");
    let changes_exec = |line: &str| line.trim_start().starts_with("$exec") || line.contains("SAVEEXEC");
    let change_near = |at: usize| {
        let is_inside = |other: &usize| lines[*other].starts_with("    ") && !lines[*other].contains("_term");
        let mut around =
            (first..at).rev().take_while(is_inside).chain((at + 1..lines.len()).take_while(is_inside));
        around.find(|&other| changes_exec(&lines[other]))
    };
    let suits = |&at: &usize| match (kind, &lines[at]) {
        (0, line) => {
            line.starts_with("    ") && !line.contains("liveins") && !single_registers(line).is_empty()
        }
        (1, line) => is_copy(line) || line.contains("RESTORE"),
        (2, line) => {
            (line.contains("_SAVE ")
                || line.contains("_RESTORE %")
                || is_copy(line) && line.contains("$vgpr"))
                && change_near(at).is_some()
        }
        (_, line) => {
            is_copy(line)
                && !line.contains("implicit")
                && line.split(" = ").all(|side| side.contains("_vgpr") || side.contains("_sgpr"))
        }
    };
    let places: Vec<usize> = (first..lines.len()).filter(suits).collect();
    let [place, choice] = [0, 1].map(|index| Palette::Noise.word(seed, index) as usize);
    let at = *places.get(place % places.len().max(1))?;
    let old = lines[at].clone();
    match kind {
        0 => {
            let numbers = single_registers(&old);
            let digits = numbers[choice % numbers.len()].clone();
            lines[at].replace_range(digits.clone(), &(old[digits].parse::<u32>().ok()? ^ 1).to_string());
        }
        1 => drop(lines.remove(at)),
        2 => {
            let change = change_near(at)?;
            lines.remove(at);
            lines.insert(change, old.clone());
        }
        _ => {
            lines[at] = old
                .split(" = ")
                .map(|side| side.rsplit_once('_').map_or(side, |(rest, _)| rest))
                .collect::<Vec<_>>()
                .join(" = ")
        }
    }
    Some((lines.join("\n") + "\n", old.trim().to_owned()))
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
