//! The variables and the functions of a module of PTX.

use std::ops::Range;

use rustc_hash::FxHashSet;

/// A module, as far as its names go.
#[derive(Debug, Default)]
pub struct Ptx<'t> {
    text: &'t str,
    /// The comment at its start, which names the release of cicc.
    pub compiler: &'t str,
    pub(super) variables: Vec<Variable<'t>>,
    pub(super) functions: Vec<Function<'t>>,
}

/// A variable in global or constant memory.
#[derive(Debug)]
pub(super) struct Variable<'t> {
    pub(super) name: &'t str,
    /// Whether its initial value has the address of something.
    pub(super) holds_address: bool,
    /// Where its bounds and its initial value stand in the module's text.
    extent: Range<usize>,
}

/// The definition of a kernel or of another function.
#[derive(Debug)]
pub(super) struct Function<'t> {
    pub(super) name: &'t str,
    pub(super) is_kernel: bool,
    pub(super) body: &'t str,
}

impl<'t> Ptx<'t> {
    /// Reads what cicc has written. There is no answer if its braces do not match.
    pub fn parse(text: &'t str) -> Option<Self> {
        let mut ptx = Self { text, compiler: text.split_once("\n.version")?.0, ..Self::default() };
        let (mut depth, mut start, mut offset, mut open) = (0_usize, 0, 0, None);
        for line in text.split_inclusive('\n') {
            let code = code_of(line);
            offset += line.len();
            if depth == 0 && open.is_none() && code.ends_with(';') {
                ptx.variables.extend(Variable::parse(code, offset - line.trim_start().len()));
                start = offset;
                continue;
            }
            open = open.or(code.contains('{').then_some(offset - line.len()));
            depth = (depth + code.matches('{').count()).checked_sub(code.matches('}').count())?;
            if let Some(open) = open.take_if(|_| depth == 0) {
                ptx.functions.extend(Function::parse(&text[start..open], &text[open..offset]));
                start = offset;
            }
        }
        (depth == 0).then_some(ptx)
    }

    /// The symbol and the body of each kernel.
    pub fn kernels(&self) -> impl Iterator<Item = (&'t str, &'t str)> {
        let kernels = self.functions.iter().filter(|function| function.is_kernel);
        kernels.map(|kernel| (kernel.name, kernel.body))
    }

    /// The text in which each variable that no function names takes next to no memory.
    ///
    /// They are all still there, since debug information may name them.
    pub fn without_unused_data(&self) -> String {
        let named =
            FxHashSet::from_iter(self.functions.iter().flat_map(|function| names(function.body)));
        let (mut text, mut done) = (String::with_capacity(self.text.len()), 0);
        for unused in self.variables.iter().filter(|variable| !named.contains(variable.name)) {
            text.push_str(&self.text[done..unused.extent.start]);
            done = unused.extent.end;
        }
        text + &self.text[done..]
    }
}

impl<'t> Variable<'t> {
    /// Reads a `statement` that stands at this offset.
    fn parse(statement: &'t str, offset: usize) -> Option<Self> {
        let (declaration, value) = statement.split_once('=').unwrap_or((statement, ""));
        let mut words = declaration.split_whitespace();
        words.find(|word| [".global", ".const"].contains(word))?;
        let holds_address = names(value).next().is_some();
        let extent = offset + statement.find(['[', '=', ';'])?..offset + statement.len() - 1;
        Some(Self { name: names(words.last()?).next()?, holds_address, extent })
    }
}

impl<'t> Function<'t> {
    fn parse(head: &'t str, body: &'t str) -> Option<Self> {
        let is_first = |line: &&str| line.contains(".entry ") || line.contains(".func ");
        let line = head.lines().map(code_of).rfind(is_first)?;
        let name = names(line.trim_end_matches(['(', ')'])).last()?;
        Some(Self { name, is_kernel: line.contains(".entry "), body })
    }

    /// Each instruction and declaration, without labels, guards and braces before it.
    pub(super) fn statements(&self) -> Vec<String> {
        let code = self.body.lines().map(code_of).filter(|line| !line.ends_with(':'));
        let code = Vec::from_iter(code).join(" ");
        let statement = |text: &str| {
            let text = text.trim_start_matches(['{', '}', ' ', '\t']);
            let guarded = text.strip_prefix('@').and_then(|rest| rest.split_once([' ', '\t']));
            guarded.map_or(text, |(_, rest)| rest).trim().to_owned()
        };
        code.split(';').map(statement).collect()
    }
}

/// A line without its comment. The directives that end with their line have no code.
fn code_of(line: &str) -> &str {
    let code = line.split("//").next().unwrap_or_default().trim();
    let is_directive = [".loc ", ".loc\t", ".file"].iter().any(|start| code.starts_with(start));
    if is_directive { "" } else { code }
}

/// The identifiers and registers in some code.
pub(super) fn names(code: &str) -> impl Iterator<Item = &str> {
    let words = code.split(|c: char| !(c.is_ascii_alphanumeric() || "_$%.".contains(c)));
    let words = words.filter_map(|word| word.split('.').next());
    words.filter(|word| word.starts_with(|c: char| !c.is_ascii_digit()))
}
