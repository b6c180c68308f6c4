//! A MIR file: the IR that it came from, and one YAML document for each function.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};
use wavecheck_core::source::{ParseError, Span};

use super::body::Body;
use super::ir::{Attributes, Ir};
use super::read_body::read_body;
use super::register::Tuple;
use super::undefined::Undefined;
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

    /// Reads the function at `index`, which is below [`Module::function_count`].
    pub fn function(&self, index: usize) -> Result<Function<'a>, ParseError> {
        let (file, Document { text, name, definition }) = (self.text, self.documents[index]);
        let error = |place: &str, message: &str| ParseError::new(Span::of(place, file), message);
        let fields: Vec<Field> = yaml::fields(text)
            .collect::<Result<_, _>>()
            .map_err(|line| error(line, "expected `key: value`"))?;
        let field = |key| fields.iter().copied().find(|field| field.key == key);
        let body = field("body").ok_or_else(|| error(name, "this function has no `body`"))?;
        let body = read_body(file, field("registers"), field("stack"), body)?;
        let attributes = match definition {
            Some(definition) => self.ir.attributes_at(definition),
            None if self.ir.defines_functions() => Attributes::UNKNOWN,
            None => Attributes::default(),
        };
        let function = Function {
            name,
            body,
            attributes,
            has_old_layout: self.ir.has_old_layout,
            triple: self.ir.triple(),
            file,
            text,
            fields,
            stack: Vec::new(),
            stand_ins: Vec::new(),
            undefined: Undefined::default(),
        };
        Ok(Function { stack: function.stack_registers().collect(), ..function })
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

#[derive(Clone, Debug)]
pub struct Function<'a> {
    pub name: &'a str,
    pub body: Body<'a>,
    /// Those of the IR function of the same name.
    pub attributes: Attributes<'a>,
    /// That of the module's [`Ir`].
    pub(super) has_old_layout: bool,
    pub(super) triple: Option<&'a str>,
    file: &'a str,
    pub(super) text: &'a str,
    pub(super) fields: Vec<Field<'a>>,
    /// What [`Function::stack_registers`] gives.
    pub(super) stack: Vec<Tuple>,
    /// What [`Function::give_virtual_registers_places`] gave each virtual register.
    pub(super) stand_ins: Vec<(u32, Tuple)>,
    /// What [`Function::learn_undefined`] has found.
    pub(super) undefined: Undefined,
}

impl<'a> Function<'a> {
    /// Where in the file `text` is, which must be one of this function's slices.
    pub fn span(&self, text: &str) -> Span {
        Span::of(text, self.file)
    }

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

    /// Whether the hardware starts it, as it does a kernel. It then has no caller to save registers for.
    pub fn is_entry(&self) -> bool {
        self.info("isEntryFunction") == Some("true")
    }
}
