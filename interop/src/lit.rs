//! The RUN lines of LLVM's tests, as flags for llc.

/// These say what llc is to print, which is for the check to choose.
const PRINTING: [&str; 9] = [
    "debug",
    "print-",
    "pass-remarks",
    "show-mc-encoding",
    "asm-verbose",
    "verify-",
    "amdgpu-dump-hsa",
    "amdgpu-verify-hsa",
    "stats",
];
/// With these, llc does not take the file through the whole back end.
const PARTIAL: [&str; 3] = ["start-after", "start-before", "passes"];

/// The distinct flags with which a test has llc compile it for amdgcn, and expects no error.
pub fn runs(text: &str) -> Vec<Vec<String>> {
    let lines = text
        .lines()
        .filter_map(|it| it.split_once("RUN:").filter(|(before, _)| !before.contains(char::is_alphanumeric)));
    let commands = String::from_iter(
        lines.flat_map(|(_, it)| it.trim_end().strip_suffix('\\').map_or([it, "\n"], |it| [it, " "])),
    );
    let names_triple = text.lines().any(|it| it.trim_start().starts_with("target triple = \"amdgcn"));
    let mut all = Vec::new();
    for flags in commands.lines().filter_map(flags) {
        if (names_triple || flags.iter().any(|it| it.contains("amdgcn"))) && !all.contains(&flags) {
            all.push(flags);
        }
    }
    all
}

/// Flags as one line of a shell has them. None if a line cannot hold them.
pub fn shell_words(flags: &[String]) -> Option<String> {
    let is_plain = |flag: &str| flag.chars().all(|it| it.is_ascii_alphanumeric() || "-+=,._".contains(it));
    let quoted =
        flags.iter().map(|it| if is_plain(it) { Some(it.into()) } else { shlex::try_quote(it).ok() });
    Some(quoted.collect::<Option<Vec<_>>>()?.join(" ")).filter(|it| !it.contains(char::is_control))
}

/// The line that has lit run llc on a test with these flags.
pub fn run_line(flags: &[String]) -> Option<String> {
    Some(format!("; RUN: llc {} < %s", shell_words(flags)?.replace('%', "%%")))
}

fn flags(command: &str) -> Option<Vec<String>> {
    let call = command
        .split(['|', ';'])
        .flat_map(|it| it.split("&&"))
        .find(|it| it.trim_start().starts_with("llc "))?;
    let (mut words, mut flags) =
        (shlex::split(call).filter(|_| call.contains("%s"))?.into_iter().skip(1), Vec::new());
    while let Some(word) = words.next() {
        let name = word.trim_start_matches('-');
        match word.trim_start_matches(['1', '2']) {
            "<" | ">" | "-o" | "--o" => _ = words.next(),
            redirection if redirection.starts_with(['<', '>']) => {}
            "%s" | "-" => {}
            _ if name.starts_with("o=") || PRINTING.iter().any(|it| name.starts_with(it)) => {}
            _ if word.contains('%')
                || word.contains("r600")
                || PARTIAL.iter().any(|it| name.starts_with(it)) =>
            {
                return None;
            }
            _ => flags.push(word),
        }
    }
    Some(flags)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_run_line_reads_back() {
        let flags = ["-mtriple=amdgcn", "-mattr=+xnack,-cumode", "-x=a b"].map(String::from);
        let line = super::run_line(&flags).unwrap();
        assert_eq!(line, "; RUN: llc -mtriple=amdgcn -mattr=+xnack,-cumode '-x=a b' < %s");
        assert_eq!(super::runs(&line), [flags]);
        assert_eq!(super::run_line(&["a\nRUN: b".to_owned()]), None);
    }

    #[test]
    fn only_whole_runs_for_amdgcn_that_are_to_succeed_count() {
        let test = "; RUN: llc -mtriple=amdgcn -verify-machineinstrs \\\n; RUN:   -mcpu gfx900 < %s 2>&1 | FileCheck %s\n\
                    ; RUN: llc -mtriple=amdgcn -mcpu gfx900 %s -o - | FileCheck %s\n\
                    ; RUN: not llc -mtriple=amdgcn -mcpu=gfx600 < %s\n\
                    ; RUN: llc -mtriple=r600 < %s\n\
                    ; XRUN: llc -mtriple=amdgcn -O0 < %s\n\
                    ; RUN: opt -S %s | llc -mtriple=amdgcn -O1\n\
                    ; RUN: llc -mtriple=amdgcn -O3 <%s >%t\n";
        assert_eq!(
            super::runs(test),
            [vec!["-mtriple=amdgcn", "-mcpu", "gfx900"], vec!["-mtriple=amdgcn", "-O3"]]
        );
    }
}
