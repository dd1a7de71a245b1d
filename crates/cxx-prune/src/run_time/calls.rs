//! The calls that take an argument only when they run.
//!
//! A compiler learns a value by evaluating it, and a literal's length by deducing its type. It cannot evaluate
//! the call of a host function that is not `constexpr`, and deduces nothing for a plain pointer. Nor does it
//! evaluate what is thrown, so only a constructor that instantiates a kernel could make use of a length there.
//! That is how `assert`, `TORCH_CHECK` and their like use `__FILE__`.

use std::cell::OnceCell;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::effects;
use crate::options::{Options, Reader};
use crate::program::Program;
use crate::syntax::{DeclarationId, Form, NameSort};
use crate::tokens::{Position, Tokens};
use crate::words::{Kind, Name};

/// How the names start of the C library's functions whose results a compiler may work out itself.
const FOLDED: [&str; 8] = ["__builtin", "bcmp", "index", "mem", "nan", "rindex", "str", "wcs"];

/// The functions that device code can call too. They get the whole text there, so it shows in the PTX.
const PRINTING: [&[u8]; 2] = [b"printf", b"__assert_fail"];

pub(super) struct Calls<'p, 't> {
    program: &'p Program<'t>,
    /// For each name of a function that has been asked about, its declarations if they are all known.
    functions: FxHashMap<Name, Option<Vec<DeclarationId>>>,
    constructs_kernels: OnceCell<bool>,
}

impl<'p, 't> Calls<'p, 't> {
    pub(super) fn new(program: &'p Program<'t>) -> Self {
        Self { program, functions: FxHashMap::default(), constructs_kernels: OnceCell::new() }
    }

    /// Whether nothing learns the text or the length of the string literal at `literal` before the program runs.
    pub(super) fn only_hand_on_literal(&mut self, literal: Position) -> bool {
        let (program, tokens) = (self.program, &self.program.syntax.tokens);
        let is_other = |at: &Position| tokens.kind(*at) != Kind::String;
        let (before, after) = ((0..literal).rfind(is_other), (literal..).find(is_other));
        let Some((open, number)) =
            before.zip(after).and_then(|(a, b)| list_around(tokens, a + 1..b))
        else {
            return false;
        };
        let is_fit = |id: &DeclarationId| {
            let prints =
                PRINTING.contains(&tokens.spelling(open - 1)) && program.syntax[*id].body.is_none();
            (prints || runs_on_host(program, *id)) && takes_pointer(program, *id, number)
        };
        if self.callees(open).is_some_and(|functions| functions.iter().all(is_fit)) {
            return true;
        }
        let call = match tokens.kind(open) {
            Kind::OpenBrace => list_around(tokens, open..tokens.after(open)).map(|(call, _)| call),
            _ => Some(open),
        };
        call.is_some_and(|open| self.is_thrown(open)) && !self.may_construct_kernels()
    }

    /// Whether only a running host function gets the value of an `expression`, whose type is beyond doubt.
    pub(super) fn only_hand_on(&mut self, expression: Range<Position>) -> bool {
        let program = self.program;
        let Some((open, _)) = list_around(&program.syntax.tokens, expression) else { return false };
        let constructors = self.constructors(open);
        let callees = constructors.as_deref().or_else(|| self.callees(open));
        callees.is_some_and(|callees| callees.iter().all(|id| runs_on_host(program, *id)))
    }

    /// All functions that the call with the parenthesis at `open` may mean, if they are known.
    fn callees(&mut self, open: Position) -> Option<&[DeclarationId]> {
        let (program, tokens) = (self.program, &self.program.syntax.tokens);
        let (name, spelling) = (tokens[open - 1].name, tokens.spelling(open - 1));
        let is_call = tokens.kind(open) == Kind::OpenParen && tokens.kind(open - 1) == Kind::Word;
        if !is_call || FOLDED.iter().any(|start| spelling.starts_with(start.as_bytes())) {
            return None;
        }
        let functions =
            self.functions.entry(name).or_insert_with(|| functions_named(program, name));
        functions.as_deref().filter(|functions| !functions.is_empty())
    }

    /// The same for `a::Class(…)` with several arguments, which no implicit constructor takes.
    fn constructors(&self, open: Position) -> Option<Vec<DeclarationId>> {
        let (syntax, tokens) = (&self.program.syntax, &self.program.syntax.tokens);
        let [class] = self.plain_classes(open)? else { return None };
        let has_several = tokens.items(open + 1..tokens.after(open) - 1)?.len() > 1;
        let mut members = syntax.members(*class);
        let is_understood = !syntax[*class].specifiers.has_bases
            && members.all(|id| syntax[id].form != Form::Unsure);
        let constructors =
            syntax.members(*class).filter(|id| syntax[*id].has_name_of_sort(NameSort::Constructor));
        Some(constructors.collect::<Vec<_>>()).filter(|all| {
            !all.is_empty() && has_several && is_understood && tokens.kind(open - 2) == Kind::Scope
        })
    }

    /// The classes that the word before the parenthesis at `open` names, if it names nothing else and no template.
    fn plain_classes(&self, open: Position) -> Option<&'p [DeclarationId]> {
        let (program, syntax) = (self.program, &self.program.syntax);
        let name = syntax.tokens[open - 1].name;
        let mut namesakes =
            program.entities_named(name).iter().flat_map(|id| &program.entity(*id).declarations);
        let is_plain = |id: &DeclarationId| {
            syntax[*id].form == Form::Class && !syntax[*id].is_templated
                || syntax[*id].has_name_of_sort(NameSort::Constructor)
        };
        let classes = program.classes_named(name);
        (syntax.tokens.kind(open) == Kind::OpenParen
            && !classes.is_empty()
            && namesakes.all(is_plain))
        .then_some(classes)
    }

    /// Whether the parenthesis at `open` is that of `throw Class(`.
    fn is_thrown(&self, open: Position) -> bool {
        let tokens = &self.program.syntax.tokens;
        let keyword = tokens.before_name(open);
        keyword.is_some_and(|at| tokens.spelling(at) == b"throw")
            && self.plain_classes(open).is_some()
    }

    /// Whether a constructor that is a template may instantiate something on the device.
    fn may_construct_kernels(&self) -> bool {
        *self.constructs_kernels.get_or_init(|| {
            let options = Options {
                reader: Reader::CudaDevice,
                has_debug_information: false,
                lists_device_names: false,
                least_loss: 0,
            };
            let on_device = effects::find(self.program, options).on_device;
            self.program.syntax.declarations().any(|(id, it)| {
                let may_be_one =
                    it.has_name_of_sort(NameSort::Constructor) || it.form == Form::Unsure;
                on_device[id.index()] && it.is_templated && may_be_one
            })
        })
    }
}

/// Whether a function is for the host alone, and is never evaluated by the compiler.
fn runs_on_host(program: &Program<'_>, function: DeclarationId) -> bool {
    let attributes = program.details(function).of_head;
    !(attributes.is_on_device
        || attributes.is_kernel
        || program.syntax[function].specifiers.is_constexpr)
}

/// Whether a function has a plain pointer for the argument with this number, or cannot take so many.
fn takes_pointer(program: &Program<'_>, function: DeclarationId, number: usize) -> bool {
    let tokens = &program.syntax.tokens;
    let open = program.syntax[function].parameters;
    let Some(list) = open.and_then(|open| tokens.items(open + 1..tokens.after(open) - 1)) else {
        return false;
    };
    let has_dots = |item: &&Range<Position>| tokens.contains((*item).clone(), Kind::Ellipsis);
    match list.iter().take(number + 1).find(has_dots) {
        Some(rest) => rest.len() == 1,
        None => list.get(number).is_none_or(|item| is_pointer_to_char(tokens, item.clone())),
    }
}

/// The bracket that opens the list of which `item` is one whole item, and the number of that.
fn list_around(tokens: &Tokens<'_>, item: Range<Position>) -> Option<(Position, usize)> {
    let mut open = item.start - 1;
    while !tokens.kind(open).opens() {
        match tokens.kind(open) {
            Kind::Semicolon | Kind::End => return None,
            kind if kind.closes() => open = tokens[open].partner as Position - 1,
            _ => open -= 1,
        }
    }
    let items = tokens.items(open + 1..tokens.after(open) - 1)?;
    Some((open, items.iter().position(|other| *other == item)?))
}

fn is_pointer_to_char(tokens: &Tokens<'_>, parameter: Range<Position>) -> bool {
    let mut words = parameter.filter(|at| tokens.kind(*at) != Kind::Qualifier);
    let starts_so =
        [&b"char"[..], b"*"].map(|word| words.next().is_some_and(|at| tokens.spelling(at) == word));
    starts_so == [true; 2]
        && words.next().is_none_or(|at| matches!(tokens.kind(at), Kind::Word | Kind::Assign))
}

/// All declarations of `name`, unless it may be anything but a function that the parser has seen.
fn functions_named(program: &Program<'_>, name: Name) -> Option<Vec<DeclarationId>> {
    let (syntax, tokens) = (&program.syntax, &program.syntax.tokens);
    let mut functions = Vec::new();
    for at in tokens.all().filter(|at| tokens[*at].name == name) {
        let is_named_here =
            |id: &DeclarationId| syntax[*id].name.as_ref().is_some_and(|it| it.position == at);
        let before = tokens.kind(at - 1);
        match syntax.innermost_at(at).filter(is_named_here).map(|id| (id, syntax[id].form)) {
            Some((id, Form::Function)) => functions.push(id),
            Some((_, Form::Using)) => {}
            // After a type, a body may declare something of its own by this name.
            None if tokens.kind(at + 1) == Kind::OpenParen
                && !(tokens.ends_type(at - 1) || before.points() || before == Kind::Greater) => {}
            _ => return None,
        }
    }
    Some(functions)
}
