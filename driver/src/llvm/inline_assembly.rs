//! Which kernels can run inline assembly, which may read a register that it does not declare.

use std::collections::{HashMap, HashSet};

use wavecheck_amd::machine::{Exit, Function, Inst, Role};

/// What one function does that can lead to inline assembly.
pub(super) struct Calls {
    name: String,
    has_assembly: bool,
    /// None stands for a call through a pointer.
    callees: Vec<Option<String>>,
    is_callable: bool,
    /// It makes a tail call, and has no assembly that could jump elsewhere.
    is_tail_caller: bool,
}

impl Calls {
    pub(super) fn of(function: &Function) -> Calls {
        let body = &function.body;
        let calls =
            body.insts.iter().filter(|inst| matches!(inst.role(), Role::Call | Role::Return(Exit::TailCall)));
        let callees = calls.map(|call| {
            let symbol = body.operands(call).iter().find_map(|operand| operand.text.strip_prefix('@'));
            symbol.map(|name| name.trim_matches('"').to_owned())
        });
        let may_jump = |inst: &Inst| {
            inst.role() == Role::InlineAsm
                && body.operands(inst).first().is_none_or(|code| code.text != "&\"\"")
        };
        Calls {
            name: function.name.to_owned(),
            has_assembly: body.insts.iter().any(|inst| inst.role() == Role::InlineAsm),
            callees: callees.collect(),
            is_callable: !function.is_entry(),
            is_tail_caller: body.insts.iter().any(|inst| inst.role() == Role::Return(Exit::TailCall))
                && !body.insts.iter().any(may_jump),
        }
    }
}

/// The names of the functions whose computed jumps are returns and tail calls.
pub(super) fn tail_callers(functions: &[Calls]) -> HashSet<String> {
    functions.iter().filter(|it| it.is_tail_caller).map(|it| it.name.clone()).collect()
}

/// The names of the functions that have inline assembly, or may call one that has.
pub(super) fn reaching(functions: &[Calls]) -> HashSet<String> {
    let names: HashSet<&str> = functions.iter().map(|it| it.name.as_str()).collect();
    let mut callers = HashMap::<Option<&str>, Vec<&Calls>>::new();
    for caller in functions {
        // An alias may stand for any function, as a pointer may.
        for callee in caller.callees.iter().map(|callee| callee.as_deref().filter(|it| names.contains(it))) {
            callers.entry(callee).or_default().push(caller);
        }
    }
    let (mut pending, mut found) =
        (Vec::from_iter(functions.iter().filter(|it| it.has_assembly)), HashSet::new());
    while let Some(function) = pending.pop() {
        found.insert(function.name.clone());
        pending.extend(callers.remove(&Some(function.name.as_str())).into_iter().flatten());
        if function.is_callable {
            pending.extend(callers.remove(&None).into_iter().flatten());
        }
    }
    found
}
