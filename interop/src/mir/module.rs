//! A MIR file: the IR that it came from, and one YAML document for each function.

use std::borrow::Cow;
use std::ops::Deref;

use rustc_hash::{FxHashMap, FxHashSet};
use wavecheck_amd::machine;
use wavecheck_core::source::{ParseError, Span};

use super::Entry;
use super::header::Header;
use super::ir::{Attributes, Ir};
use super::read_body::read_body;
use super::yaml::{self, Field};

/// The functions are read one by one with [`Module::function`], so callers can do that in parallel.
#[derive(Clone, Debug)]
pub struct Module<'a> {
    text: &'a str,
    ir: Ir<'a>,
    documents: Vec<Document<'a>>,
}

/// A machine function that is not read yet.
#[derive(Clone, Copy, Debug)]
struct Document<'a> {
    text: &'a str,
    /// As the file spells it, or `@N` if it has none.
    name: &'a str,
    /// Its index among the IR's.
    definition: Option<usize>,
}

fn identify<'a>(file: &'a str, ir: &Ir<'a>, texts: Vec<&'a str>) -> Result<Vec<Document<'a>>, ParseError> {
    let name_of = |text: &'a str| {
        let name = yaml::fields(text).flatten().find(|field| field.key == "name");
        name.ok_or_else(|| ParseError::new(Span::of(&text[..0], file), "this function has no `name`"))
    };
    let names: Vec<Field> = texts.iter().copied().map(name_of).collect::<Result<_, _>>()?;
    let strings: Vec<Cow<str>> = names.iter().map(|name| name.string()).collect();
    let definitions = ir.definitions_of(&strings);
    // Where the order does not tell which is which, they still need names to be paired by.
    let mut spare_names = ir.all_unnamed();
    let document = |((text, name), definition): ((_, Field<'a>), Option<usize>)| {
        let number = match definition {
            Some(definition) => ir.unnamed(definition),
            None => name.scalar().is_empty().then(|| spare_names.next()).flatten(),
        };
        Document { text, name: number.unwrap_or(name.scalar()), definition }
    };
    let documents: Vec<_> = texts.into_iter().zip(names).zip(definitions).map(document).collect();
    let mut seen = FxHashSet::default();
    match documents.iter().find(|it| !seen.insert(it.name)) {
        Some(it) => Err(ParseError::new(Span::of(it.name, file), "there is already a function of this name")),
        None => Ok(documents),
    }
}

impl<'a> Module<'a> {
    pub fn read(text: &'a str) -> Result<Module<'a>, ParseError> {
        let start = text.trim_start_matches('\u{feff}');
        let mut documents = yaml::documents(start);
        let Some(first) = documents.first() else {
            let line = yaml::split_line(start).0.trim_ascii();
            return Err(ParseError::new(Span::of(line, text), "this is not MIR: no line starts with `---`"));
        };
        let has_ir = first.trim_ascii_start().starts_with('|');
        let ir = Ir::read(if has_ir { documents.remove(0) } else { "" });
        documents.retain(|document| yaml::fields(document).next().is_some());
        if documents.is_empty() && ir.defines_functions() {
            return Err(ParseError::new(
                text.len()..text.len(),
                "the file ends before its first machine function",
            ));
        }
        Ok(Module { text, documents: identify(text, &ir, documents)?, ir })
    }

    pub fn ir(&self) -> &Ir<'a> {
        &self.ir
    }

    pub fn text(&self) -> &'a str {
        self.text
    }

    pub fn function_count(&self) -> usize {
        self.documents.len()
    }

    /// The index of each function, by its name.
    pub fn indices(&self) -> FxHashMap<&'a str, usize> {
        self.documents.iter().enumerate().map(|(index, document)| (document.name, index)).collect()
    }

    /// How each function is started, by its name.
    pub fn entries(&self) -> impl Iterator<Item = (&'a str, Entry)> {
        self.documents.iter().map(|it| (it.name, Entry::read(it.text)))
    }

    /// Reads the function at `index`, which is below [`Module::function_count`].
    pub fn function(&self, index: usize) -> Result<Function<'a>, ParseError> {
        let (file, Document { text, name, definition }) = (self.text, self.documents[index]);
        let error = |place: &str, message: &str| ParseError::new(Span::of(place, file), message);
        let fields: Vec<Field> = yaml::fields(text)
            .collect::<Result<_, _>>()
            .map_err(|line| error(line, "expected `key: value`"))?;
        let header = Header::new(file, &fields, &self.ir);
        let body = header.field("body").ok_or_else(|| error(name, "this function has no `body`"))?;
        let attributes = match definition {
            Some(definition) => self.ir.attributes_at(definition),
            None if self.ir.defines_functions() => Attributes::UNKNOWN,
            None => Attributes::default(),
        };
        let machine = machine::Function {
            name,
            body: read_body(file, &header, body)?,
            frame: header.frame()?,
            reserved: header.reserved(),
            abi: header.abi(&attributes, self.ir.triple()),
            is_ssa: header.field("isSSA").is_some_and(|it| it.scalar() == "true"),
            file,
            stand_ins: Vec::new(),
        };
        Ok(Function { machine, attributes, text, fields })
    }

    /// The file with each function's document replaced by the one of `functions` at its index.
    pub fn with_functions<'b>(&self, functions: impl IntoIterator<Item = &'b str>) -> String {
        let mut pieces = Vec::new();
        let mut rest = Span::of(self.text.trim_start_matches('\u{feff}'), self.text).start;
        for (document, function) in self.documents.iter().zip(functions) {
            let span = Span::of(document.text, self.text);
            pieces.extend([&self.text[rest..span.start], function]);
            rest = span.end;
        }
        pieces.push(&self.text[rest..]);
        pieces.concat()
    }
}

/// The IR that llc prints before any machine function, as it would be in a file of its own.
pub fn embedded_ir(mir: &str) -> String {
    let lines = mir.lines().skip(1).take_while(|it| *it != "...");
    lines.flat_map(|it| [it.strip_prefix("  ").unwrap_or(it), "\n"]).collect()
}

/// A machine function, with the document that it was read from.
#[derive(Clone, Debug)]
pub struct Function<'a> {
    pub machine: machine::Function<'a>,
    /// Those of the IR function of the same name.
    pub attributes: Attributes<'a>,
    pub(super) text: &'a str,
    pub(super) fields: Vec<Field<'a>>,
}

impl<'a> Deref for Function<'a> {
    type Target = machine::Function<'a>;

    fn deref(&self) -> &machine::Function<'a> {
        &self.machine
    }
}

impl<'a> Function<'a> {
    /// The field at the end of a path of keys.
    pub(super) fn field(&self, path: &[&str]) -> Option<Field<'a>> {
        let (first, rest) = path.split_first()?;
        let top = self.fields.iter().copied().find(|field| field.key == *first)?;
        rest.iter().try_fold(top, |field, key| field.get(key))
    }

    /// The value of `key` under `machineFunctionInfo`.
    pub(super) fn info(&self, key: &str) -> Option<&'a str> {
        self.field(&["machineFunctionInfo", key]).map(Field::scalar)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each function's name and convention, in a file with this IR and these machine functions.
    fn conventions(ir: &str, names: &[&str]) -> Vec<String> {
        let functions: String =
            names.iter().map(|name| format!("---\nname: {name}\nbody: |\n  bb.0:\n")).collect();
        let text = format!("--- |\n  {}\n{functions}", ir.replace(';', "\n  "));
        let module = Module::read(&text).unwrap();
        let functions = (0..names.len()).map(|index| module.function(index).unwrap());
        functions.map(|it| format!("{} {}", it.name, it.attributes.convention.unwrap_or("c"))).collect()
    }

    #[test]
    fn unnamed_functions_are_known_by_their_order() {
        let ir =
            "define amdgpu_kernel void @0() {; call void @g(); }; define internal amdgpu_gfx void @1() {; };
        define void @g() {; call void @1(); }";
        assert_eq!(conventions(ir, &["''", "g", "''"]), ["@1 amdgpu_gfx", "g c", "@0 amdgpu_kernel"]);
        assert_eq!(conventions(ir, &["''", "''", "g"]), ["@0 amdgpu_kernel", "@1 amdgpu_gfx", "g c"]);
        assert_eq!(conventions(ir, &["g", "''", "''"]), ["g c", "@0 unknown", "@1 unknown"]);
    }

    #[test]
    fn names_are_the_same_however_they_are_escaped() {
        let ir = r#"define amdgpu_gfx void @"\01a\22\\"() {; }; define amdgpu_cs void @"it's (@)"() {; }"#;
        assert_eq!(
            conventions(ir, &[r#""\x01a\"\\""#, "'it''s (@)'", "other"]),
            [r#"\x01a\"\\ amdgpu_gfx"#, "it''s (@) amdgpu_cs", "other unknown"]
        );
    }

    #[test]
    fn two_functions_of_one_name_are_refused() {
        assert!(Module::read(&"---\nname: f\nbody: |\n  bb.0:\n".repeat(2)).is_err());
    }
}
