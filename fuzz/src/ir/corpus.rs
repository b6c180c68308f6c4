//! The user's own modules, as seeds for the mutator.

use std::path::Path;
use std::sync::Arc;

use wavecheck_amd::target::Target;
use wavecheck_interop::lit;
use wavecheck_interop::llc::{DEFAULT_TRIPLE, Flags};
use wavecheck_interop::mir::Ir;
use wavecheck_interop::tool::{Tool, ToolError};

use super::function::{Context, Function};
use super::instruction::{callee, opcode, result_type, without};

/// A longer function takes more of llc's time than a mutation of it is worth.
const MOST_INSTRUCTIONS: usize = 120;
/// It is for the campaign to choose the machine.
const MACHINE_ATTRIBUTES: [&str; 2] = ["\"target-cpu\"=", "\"target-features\"="];

/// One file of the corpus.
pub(super) struct Seeds {
    /// Those that compute something, can be run, and are short enough.
    pub(super) functions: Vec<Function>,
    pub(super) triple: String,
    /// The GPUs that its RUN lines or its functions name, which have all that it uses.
    pub(super) targets: Vec<Target>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Unusable {
    #[error("cannot be read")]
    Unread(#[from] std::io::Error),
    #[error("is no valid IR")]
    Invalid(#[from] ToolError),
    #[error("has no function to mutate")]
    Empty,
}

impl Seeds {
    pub(super) fn read(path: &Path) -> Result<Seeds, Unusable> {
        let given = std::fs::read(path)?;
        let runs = lit::runs(&String::from_utf8_lossy(&given));
        let runs =
            Vec::from_iter(runs.iter().map(|it| Flags::read(&Vec::from_iter(it.iter().map(Into::into)))));
        // This gives bitcode as text, each instruction in one form, and each value and block a name.
        let printed = Tool::llvm("opt").args(["-S", "-passes=instnamer", "-strip-debug"]).run(given)?.stdout;
        let text = String::from_utf8_lossy(&printed);
        let module = Ir::read(&text);
        let triples = module.triple().into_iter().chain(runs.iter().filter_map(|it| it.triple.as_deref()));
        let triple =
            triples.into_iter().find(|it| it.starts_with("amdgcn")).unwrap_or(DEFAULT_TRIPLE).to_owned();
        let own = Vec::from_iter(module.functions().filter_map(|it| it.get("target-cpu")));
        let named = runs.iter().filter_map(|it| it.cpu.as_deref()).chain(own);
        let seeds = Seeds {
            functions: functions(&text),
            triple,
            targets: named.filter_map(|it| it.parse().ok()).collect(),
        };
        if seeds.functions.is_empty() { Err(Unusable::Empty) } else { Ok(seeds) }
    }
}

fn functions(text: &str) -> Vec<Function> {
    let (mut lines, mut context, mut definitions) = (text.lines(), Context::default(), Vec::new());
    while let Some(line) = lines.next() {
        if line.starts_with("define ") {
            let body =
                String::from_iter(lines.by_ref().take_while(|it| *it != "}").flat_map(|it| [it, "\n"]));
            context.add(definitions.push_mut(format!("{line}\n{body}}}")).clone());
        } else if line.starts_with("attributes ") {
            let kept = without(line, |word| MACHINE_ATTRIBUTES.iter().any(|it| word.starts_with(it)));
            // LLVM takes no empty group.
            context.add(kept.replace("{ }", "{ \"seed\" }"));
        } else if line.starts_with(['@', '%', '!', '$'])
            || line.starts_with("declare ") && !line.contains("@llvm.")
        {
            context.add(line.to_owned());
        }
    }
    let external =
        Vec::from_iter(text.lines().filter(|it| it.starts_with("declare ") && !it.contains("@llvm.")));
    // No mutant of such a line could be compared.
    let cannot_run = |line: &String| {
        let is_access = matches!(opcode(line), "load" | "store" | "atomicrmw" | "cmpxchg");
        line.contains(" asm ")
            || is_access
                && ["ptr undef", "ptr poison", ") undef", ") poison"].iter().any(|it| line.contains(it))
            || callee(line).is_some_and(|name| external.iter().any(|it| it.contains(&format!("@{name}("))))
    };
    let is_of_use = |it: &Function| {
        it.instructions() <= MOST_INSTRUCTIONS
            && it.lines.iter().any(|it| result_type(it).is_some())
            && !it.lines.iter().any(cannot_run)
    };
    let context = Arc::new(context);
    definitions.iter().filter_map(|it| Function::read(it, context.clone())).filter(is_of_use).collect()
}
