//! One function as lines of text. The generator, the mutator and the shrinker all edit this form, so what the
//! interpreter's reader does not know can still be carried along.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::generate::Convention;
use super::instruction::{defined, first_type, label, names, operands, result_type, split_list};
use super::types::Type;

/// The work item's number, in a kernel of our own making.
pub(super) const ITEM_ID: &str = "%id";
/// What the names of its buffers and inputs start with.
pub(super) const OUTPUT: &str = "%out";
pub(super) const INPUT: &str = "%in";
const KERNEL: &str = "amdgpu_kernel void";
/// Those of what a module defines outside its functions.
const GLOBAL_SIGILS: [char; 5] = ['@', '%', '#', '!', '$'];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sharing {
    Uniform,
    Divergent,
}

/// What a module has beside the functions that are tested, by name: callees, variables, types, attributes and metadata.
#[derive(Clone, Debug, Default)]
pub(super) struct Context(BTreeMap<String, String>);

#[derive(Clone, Debug)]
pub struct Function {
    /// What stands between `define` and its name.
    pub(super) head: String,
    pub(super) parameters: Vec<String>,
    pub(super) attributes: Vec<String>,
    /// Labels and instructions, with no indent. The first is a label.
    pub(super) lines: Vec<String>,
    pub(super) context: Arc<Context>,
}

impl Context {
    pub(super) fn add(&mut self, item: String) {
        let is_function = item.starts_with("de");
        let name = names(&item, if is_function { &['@'] } else { &GLOBAL_SIGILS }).next();
        self.0.extend(name.map(|name| (item[name].to_owned(), item)));
    }

    /// Adds to `found` each item that `text` needs.
    fn gather<'a>(&'a self, text: &str, found: &mut BTreeMap<&'a str, &'a str>) {
        for (name, item) in names(text, &GLOBAL_SIGILS).filter_map(|it| self.0.get_key_value(&text[it])) {
            if found.insert(name, item).is_none() {
                self.gather(item, found);
            }
        }
    }
}

/// What the function with this index is called in its module.
pub(super) fn name_of(index: usize) -> String {
    format!("case{index}")
}

/// The text of a module. Items of the same name in the functions' contexts must be the same.
pub fn module<'a>(functions: impl IntoIterator<Item = &'a Function>) -> String {
    let (mut items, mut definitions) = (BTreeMap::new(), Vec::new());
    for (index, function) in functions.into_iter().enumerate() {
        function.context.gather(definitions.push_mut(function.print(&name_of(index))), &mut items);
    }
    // A type must be defined before its size is asked for.
    let (types, others): (Vec<&str>, Vec<&str>) = items.into_values().partition(|it| it.starts_with('%'));
    let all = types.into_iter().chain(definitions.iter().map(String::as_str)).chain(others);
    String::from_iter(all.flat_map(|it| [it, "\n"]))
}

/// `text` with another spelling for some local names.
pub(super) fn rename(text: &str, new_name: impl Fn(&str) -> Option<String>) -> String {
    let (mut renamed, mut done) = (String::new(), 0);
    for place in names(text, &['%']) {
        if let Some(name) = new_name(&text[place.clone()]).filter(|_| place.start >= done) {
            renamed.extend([&text[done..place.start], &name]);
            done = place.end;
        }
    }
    renamed + &text[done..]
}

impl Function {
    pub(super) fn empty(convention: Convention) -> Function {
        let (mut head, mut lines) = (String::new(), vec!["entry:".to_owned()]);
        if convention == Convention::Kernel {
            head += KERNEL;
            lines.push(format!("{ITEM_ID} = call i32 @llvm.amdgcn.workitem.id.x()"));
        }
        Function { head, parameters: Vec::new(), attributes: Vec::new(), lines, context: Arc::default() }
    }

    /// A definition as LLVM prints it, in which each block has a name.
    pub(super) fn read(definition: &str, context: Arc<Context>) -> Option<Function> {
        let (first, body) = definition.split_once('\n')?;
        let name = names(first, &['@']).next()?;
        let (rest, mut depth) = (first[name.end..].strip_prefix('(')?, 0);
        let end = rest.find(|it| {
            depth += i32::from(it == '(') - i32::from(it == ')');
            depth < 0
        })?;
        let mut lines: Vec<String> = Vec::new();
        for line in body.lines().filter(|it| !matches!(*it, "" | "}")) {
            match lines.last_mut() {
                Some(switch) if line.starts_with("    ") || line == "  ]" => {
                    switch.extend([" ", line.trim()])
                }
                _ if line.starts_with(' ') => lines.push(line.trim().to_owned()),
                _ => lines.push(line.split(';').next()?.trim().to_owned()),
            }
        }
        label(lines.first()?)?;
        // llc drops a function that nothing outside can call.
        let is_linkage = |it: &str| matches!(it, "define" | "internal" | "private" | "available_externally");
        Some(Function {
            head: super::instruction::without(first[..name.start].trim(), is_linkage),
            parameters: split_list(&rest[..end]).into_iter().map(String::from).collect(),
            attributes: vec![rest[end + 1..].trim_end_matches('{').trim().to_owned()],
            lines,
            context,
        })
    }

    fn print(&self, name: &str) -> String {
        let attributes = String::from_iter(self.attributes.iter().flat_map(|it| [it, " "]));
        let indented =
            self.lines.iter().flat_map(|it| [if label(it).is_some() { "" } else { "  " }, it, "\n"]);
        let (parameters, body) = (self.parameters.join(", "), String::from_iter(indented));
        format!("define {} @{name}({parameters}) {attributes}{{\n{body}}}", self.head)
    }

    pub(super) fn is_kernel(&self) -> bool {
        self.head.contains(KERNEL)
    }

    /// Whether it is a kernel in which each work item can have inputs and results of its own.
    pub(super) fn has_item_id(&self) -> bool {
        self.is_kernel() && self.lines.iter().any(|it| defined(it) == Some(ITEM_ID))
    }

    pub fn instructions(&self) -> usize {
        self.lines.iter().filter(|it| label(it).is_none()).count()
    }

    /// A name that starts with `stem` and that nothing has yet, with or without a suffix.
    pub(super) fn fresh(&self, stem: &str) -> String {
        let all = self.parameters.iter().chain(&self.lines);
        let taken = BTreeSet::from_iter(
            all.flat_map(|text| names(text, &['%']).filter_map(|it| text[it].split('.').next())),
        );
        (0..).map(|number| format!("{stem}{number}")).find(|it| !taken.contains(&**it)).unwrap_or_default()
    }

    /// Gives a new value that comes from outside. Any lines that it takes go before the line `at`.
    pub(super) fn add_input(&mut self, ty: Type, sharing: Sharing, at: usize) -> String {
        let name = self.fresh(INPUT);
        if sharing == Sharing::Divergent && self.has_item_id() {
            self.parameters.push(format!("ptr addrspace(1) {name}.all"));
            let address =
                format!("{name}.at = getelementptr {ty}, ptr addrspace(1) {name}.all, i32 {ITEM_ID}");
            self.lines.splice(at..at, [address, format!("{name} = load {ty}, ptr addrspace(1) {name}.at")]);
        } else {
            let inreg = if sharing == Sharing::Uniform && !self.is_kernel() { " inreg" } else { "" };
            self.parameters.push(format!("{ty}{inreg} {name}"));
        }
        name
    }

    /// A kernel stores the value. Any other function returns it, and returns zero where it returned before.
    pub(super) fn add_result(&mut self, ty: Type, value: &str) {
        if self.is_kernel() {
            let (name, index) = (self.fresh(OUTPUT), if self.has_item_id() { ITEM_ID } else { "0" });
            self.parameters.push(format!("ptr addrspace(1) {name}"));
            self.lines.push(format!("{name}.at = getelementptr {ty}, ptr addrspace(1) {name}, i32 {index}"));
            self.lines.push(format!("store {ty} {value}, ptr addrspace(1) {name}.at"));
            return;
        }
        let convention = self.head.split(' ').find(|it| it.starts_with("amdgpu_"));
        self.head = convention.map_or(ty.to_string(), |it| format!("{it} {ty}"));
        for earlier in self.lines.iter_mut().filter(|it| it.starts_with("ret ")) {
            *earlier = format!("ret {ty} zeroinitializer");
        }
        self.lines.push(format!("ret {ty} {value}"));
    }

    /// Ends the block that has got the results.
    pub(super) fn end_results(&mut self) {
        self.lines.extend(self.is_kernel().then(|| "ret void".to_owned()));
    }

    pub(super) fn replace_uses(&mut self, name: &str, value: &str) {
        for line in self.lines.iter_mut().filter(|it| it.contains(name)) {
            let (own, rest) = line.split_at(defined(line).map_or(0, str::len));
            *line = own.to_owned() + &rename(rest, |it| (it == name).then(|| value.to_owned()));
        }
    }

    pub(super) fn uses(&self, name: &str) -> bool {
        self.lines.iter().any(|line| line.contains(name) && operands(line).any(|it| it == name))
    }

    /// Values that are sure to dominate the line `at`: the arguments, and those before it in the entry and in its block.
    pub(super) fn scope(&self, at: usize) -> Vec<(Type, String)> {
        let is_instruction = |line: &&String| label(line).is_none();
        let entry = self.lines[1..at.max(1)].iter().take_while(is_instruction);
        let own = Vec::from_iter(self.lines[..at].iter().rev().take_while(is_instruction));
        let values =
            entry.chain(own.into_iter().rev()).filter_map(|it| Some((result_type(it)?, defined(it)?)));
        self.arguments().chain(values).map(|(ty, name)| (ty, name.to_owned())).collect()
    }

    fn arguments(&self) -> impl Iterator<Item = (Type, &str)> {
        self.parameters.iter().filter_map(|it| Some((first_type(it)?, operands(it).last()?)))
    }

    pub(super) fn type_of(&self, name: &str) -> Option<Type> {
        let line = self.lines.iter().find(|it| defined(it) == Some(name));
        line.map_or_else(|| self.arguments().find(|it| it.1 == name).map(|it| it.0), |it| result_type(it))
    }
}
