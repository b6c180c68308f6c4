//! Small programs that together have every way in which control flow nests two deep.
//!
//! Each condition tests a bit of its own, in a word that is new in each round. Each block marks a word of
//! the output with bit 0 of that round's word, so the output shows in which rounds a lane ran which blocks. An
//! outer `if` makes exec arbitrary, and the marks after a shape show that exec is restored.

use std::fmt::Write;

pub(super) const ROUNDS: u32 = 2;
/// The words of each buffer's row. The first few of each feed the conditions.
pub(super) const WORDS: usize = 16;
const FEEDS: usize = 2 * ROUNDS as usize;

#[derive(Clone, Copy)]
enum Shape {
    If(Test, &'static str, Option<&'static str>),
    Loop(Test),
    /// By this keyword.
    Retire(&'static str),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Test {
    Divergent,
    Uniform,
}

const TESTS: [Test; 2] = [Test::Divergent, Test::Uniform];

/// The name and the text of each.
pub(super) fn all() -> Vec<(String, String)> {
    let ifs = |exits: &'static [(&str, Option<&str>)]| {
        TESTS.into_iter().flat_map(move |test| {
            exits.iter().map(move |&(then, otherwise)| Shape::If(test, then, otherwise))
        })
    };
    let plain = || ifs(&[("yield", None), ("yield", Some("yield"))]);
    let leaving =
        || ifs(&[("break", None), ("continue", None), ("yield", Some("break")), ("yield", Some("continue"))]);
    let loops = || TESTS.into_iter().map(Shape::Loop);
    let mut nests: Vec<Vec<Shape>> = Vec::new();
    for outer in plain().chain(loops()) {
        nests.push(vec![outer]);
        nests.extend(plain().chain(loops()).map(|inner| vec![outer, inner]));
    }
    for (outer, inner) in loops().flat_map(|outer| leaving().map(move |inner| (outer, inner))) {
        nests.push(vec![outer, inner]);
        nests.extend(
            ifs(&[("yield", Some("yield")), ("continue", None)]).map(|middle| vec![outer, middle, inner]),
        );
    }
    for (outer, retire) in
        plain().chain(loops()).flat_map(|outer| ["demote", "discard"].map(|how| (outer, Shape::Retire(how))))
    {
        nests.push(vec![outer, retire]);
        if let Shape::Loop(_) = outer {
            nests.extend(
                ifs(&[("yield", Some("yield")), ("continue", None)])
                    .map(|middle| vec![outer, middle, retire]),
            );
        }
    }
    let name = |shape: &Shape| match *shape {
        Shape::Retire(how) => how.to_owned(),
        Shape::If(test, then, otherwise) => format!(
            "{}if-{then}{}",
            prefix(test, "uniform-"),
            otherwise.map(|it| format!("-else-{it}")).unwrap_or_default()
        ),
        Shape::Loop(test) => format!("{}loop", prefix(test, "uniform-")),
    };
    nests
        .iter()
        .map(|nest| (nest.iter().map(name).collect::<Vec<_>>().join("/"), Writer::program(nest)))
        .collect()
}

fn prefix(test: Test, uniform: &str) -> &str {
    if test == Test::Uniform { uniform } else { "" }
}

#[derive(Default)]
struct Writer {
    text: String,
    values: usize,
    bits: u32,
    marks: usize,
}

/// The names of the words that feed a block.
#[derive(Clone, Copy)]
struct Feed<'a> {
    divergent: &'a str,
    /// Lanes that continue apart cannot carry a uniform word, so it may be an outer one.
    uniform: &'a str,
    /// What a `continue` hands on before the truth value.
    next: &'a str,
    loops: usize,
}

impl Writer {
    fn program(nest: &[Shape]) -> String {
        let mut writer =
            Writer { text: format!("input data[{0}]\noutput out[{0}]\n", 4 * WORDS), ..Writer::default() };
        for word in 0..FEEDS {
            writer.line(&format!(
                "%d{word}: i32 = load out[{word}]\n%u{word}: uniform i32 = load data[{word}]"
            ));
        }
        let feed = Feed { divergent: "%d0", uniform: "%u0", next: "", loops: 0 };
        let entered = writer.test(Test::Divergent, feed);
        writer.line(&format!("if {entered} {{"));
        writer.block(nest, feed);
        writer.line("}");
        writer.mark(feed.divergent);
        if let Some(Shape::Retire(_)) = nest.last() {
            // This keeps the helpers going to the end.
            writer.define("i1", &format!("any {entered}"));
        }
        writer.text
    }

    fn line(&mut self, line: &str) {
        let _ = writeln!(self.text, "{line}");
    }

    fn name(&mut self) -> String {
        self.values += 1;
        format!("%{}", self.values)
    }

    fn define(&mut self, ty: &str, operation: &str) -> String {
        let name = self.name();
        self.line(&format!("{name}: {ty} = {operation}"));
        name
    }

    fn test(&mut self, test: Test, feed: Feed) -> String {
        let (kind, word) =
            (prefix(test, "uniform "), if test == Test::Uniform { feed.uniform } else { feed.divergent });
        self.bits += 1;
        let bit = self.define(&format!("{kind}i32"), &format!("and {word}, {}", 1 << self.bits));
        self.define(&format!("{kind}i1"), &format!("ne {bit}, 0"))
    }

    fn mark(&mut self, with: &str) {
        let place = format!("out[{}]", FEEDS + self.marks % (WORDS - FEEDS));
        self.marks += 1;
        let old = self.define("i32", &format!("load {place}"));
        let bit = self.define("i32", &format!("and {with}, 1"));
        let new = self.define("i32", &format!("xor {old}, {bit}"));
        self.line(&format!("store {place}, {new}"));
    }

    fn mark_if(&mut self, truth: &str, feed: Feed) {
        let word = self.define("i32", &format!("select {truth}, {}, 0", feed.divergent));
        self.mark(&word);
    }

    /// Writes the first of `nest` with the others inside it, and marks what comes out of it.
    fn block(&mut self, nest: &[Shape], feed: Feed) {
        let Some((&shape, inner)) = nest.split_first() else { return self.mark(feed.divergent) };
        let result = self.name();
        match shape {
            Shape::If(test, then, otherwise) => {
                let (condition, has_result) = (self.test(test, feed), otherwise.is_some());
                self.line(&format!(
                    "{}if {condition} {{",
                    if has_result { format!("{result}: i1 = ") } else { String::new() }
                ));
                self.block(inner, feed);
                self.exit(then, has_result, feed);
                if let Some(exit) = otherwise {
                    self.line("} else {");
                    self.block(&[], feed);
                    self.exit(exit, has_result, feed);
                }
                self.line("}");
                if !has_result {
                    return self.mark(feed.divergent);
                }
            }
            Shape::Retire(how) => {
                let condition = self.test(Test::Divergent, feed);
                self.line(&format!("{how} {condition}"));
                return self.mark(feed.divergent);
            }
            Shape::Loop(test) => self.repetition(&result, test, inner, feed),
        }
        self.mark_if(&result, feed);
    }

    fn exit(&mut self, jump: &str, has_result: bool, feed: Feed) {
        if jump != "yield" || has_result {
            let truth = self.test(Test::Divergent, feed);
            self.line(&format!("{jump} {}{truth}", if jump == "continue" { feed.next } else { "" }));
        }
    }

    fn repetition(&mut self, result: &str, test: Test, inner: &[Shape], outer: Feed) {
        let own = inner.iter().take_while(|it| matches!(it, Shape::If(..)));
        let parted = own.skip_while(|it| !matches!(it, Shape::If(Test::Divergent, ..)));
        let stays_together = !parted
            .into_iter()
            .any(|it| matches!(it, Shape::If(_, "continue", _) | Shape::If(_, _, Some("continue"))));
        let ([word, common, truth], first) = ([(); 3].map(|()| self.name()), 2 * outer.loops);
        let (start, kind) = (self.test(Test::Divergent, outer), if stays_together { "uniform " } else { "" });
        self.line(&format!("{result}: i1 = loop ({word}: i32 = %d{first}, {common}: {kind}i32 = %u{first}, {truth}: i1 = {start}) {{"));
        let next = format!("%d{0}, %u{0}, ", first + 1);
        let divergent = if outer.loops == 0 {
            word
        } else {
            self.define("i32", &format!("and {word}, {}", outer.divergent))
        };
        let feed = Feed {
            divergent: &divergent,
            uniform: if stays_together { &common } else { outer.uniform },
            next: &next,
            loops: outer.loops + 1,
        };
        self.mark_if(&truth, feed);
        self.block(inner, feed);
        let done = self.test(test, feed);
        self.line(&format!("if {done} {{"));
        self.exit("break", true, feed);
        self.line("}");
        self.exit("continue", true, feed);
        self.line("}");
    }
}
