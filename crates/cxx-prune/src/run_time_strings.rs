//! The string literals that only a running program can read.
//!
//! A compiler learns a literal's text by evaluating it, and its length by deducing its type. It can do neither
//! if the literal is an argument that becomes a plain pointer, of a host function that is not `constexpr`.
//! The same holds for a literal in what is thrown, as long as no constructor can instantiate a kernel by
//! its length. That is how `assert`, `TORCH_CHECK` and their like use `__FILE__`.

use std::cell::OnceCell;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::decline::Decline;
use crate::options::{Options, Reader};
use crate::program::Program;
use crate::syntax::{DeclarationId, Form, NameSort, Syntax};
use crate::tokens::{Origin, Position, Tokens};
use crate::words::{Kind, Name};
use crate::{effects, lexer};

/// How the names start of the C library's functions whose results a compiler may work out itself.
const FOLDED: [&str; 8] = ["__builtin", "bcmp", "index", "mem", "nan", "rindex", "str", "wcs"];

/// The functions that device code can call too. They get the whole text there, so it shows in the PTX.
const PRINTING: [&[u8]; 2] = [b"printf", b"__assert_fail"];

struct Search<'t> {
    program: Program<'t>,
    /// For each name of a function that has been asked about, its declarations if they are all known.
    functions: FxHashMap<Name, Option<Vec<DeclarationId>>>,
    constructs_kernels: OnceCell<bool>,
}

/// The bytes of those string literals of a preprocessed `text` that are wanted, and on which neither a type
/// nor a constant can depend. Device code can only have one by holding all of its text.
pub fn run_time_strings(
    text: &[u8],
    is_wanted: impl Fn(&[u8]) -> bool,
) -> Result<Vec<Range<usize>>, Decline> {
    let tokens = lexer::read(text, &mut |_, _| Origin::Library)?;
    let bytes_of = |at: Position| {
        let start = tokens[at].offset as usize;
        start..start + lexer::quoted_length(&text[start..]).unwrap_or(0)
    };
    let is_plain = |at: &Position| text[tokens[*at].offset as usize] == b'"';
    let strings = tokens.all().filter(|at| tokens.kind(*at) == Kind::String).filter(is_plain);
    let mut wanted: Vec<_> = strings.map(|at| (at, bytes_of(at))).collect();
    wanted.retain(|(_, bytes)| is_wanted(&text[bytes.clone()]));
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    let program = Program::index(Syntax::parse(tokens)?);
    let mut search =
        Search { program, functions: FxHashMap::default(), constructs_kernels: OnceCell::new() };
    wanted.retain(|(at, _)| search.is_for_running(*at));
    Ok(wanted.into_iter().map(|(_, bytes)| bytes).collect())
}

impl Search<'_> {
    fn is_for_running(&mut self, literal: Position) -> bool {
        let tokens = &self.program.syntax.tokens;
        let is_other = |at: &Position| tokens.kind(*at) != Kind::String;
        let (before, after) = ((0..literal).rfind(is_other), (literal..).find(is_other));
        let Some((open, number)) =
            before.zip(after).and_then(|(a, b)| list_around(tokens, a + 1..b))
        else {
            return false;
        };
        if tokens.kind(open) == Kind::OpenParen && self.takes_pointer(open - 1, number) {
            return true;
        }
        let tokens = &self.program.syntax.tokens;
        let call = match tokens.kind(open) {
            Kind::OpenBrace => list_around(tokens, open..tokens.after(open)).map(|(call, _)| call),
            _ => Some(open),
        };
        call.is_some_and(|open| self.is_thrown(open)) && !self.may_construct_kernels()
    }

    /// Whether each function that the word at `callee` may name takes the argument with this number as a pointer.
    fn takes_pointer(&mut self, callee: Position, number: usize) -> bool {
        let (program, tokens) = (&self.program, &self.program.syntax.tokens);
        let (name, spelling) = (tokens[callee].name, tokens.spelling(callee));
        if tokens.kind(callee) != Kind::Word
            || FOLDED.iter().any(|start| spelling.starts_with(start.as_bytes()))
        {
            return false;
        }
        let is_fit = |id: &DeclarationId| {
            let function = &program.syntax[*id];
            let open = function.parameters.unwrap_or_default();
            let Some(list) = tokens.items(open + 1..tokens.after(open) - 1) else { return false };
            let has_dots = |item: &Range<Position>| tokens.contains(item.clone(), Kind::Ellipsis);
            let is_on_host = !program.details(*id).of_head.is_on_device
                && !program.details(*id).of_head.is_kernel;
            !function.specifiers.is_constexpr
                && (is_on_host || PRINTING.contains(&spelling) && function.body.is_none())
                && match list.iter().take(number + 1).find(|item| has_dots(item)) {
                    Some(rest) => rest.len() == 1,
                    None => {
                        list.get(number).is_none_or(|item| is_pointer_to_char(tokens, item.clone()))
                    }
                }
        };
        let functions =
            self.functions.entry(name).or_insert_with(|| functions_named(program, name));
        functions.as_ref().is_some_and(|ids| !ids.is_empty() && ids.iter().all(is_fit))
    }

    /// Whether the parenthesis at `open` is that of `throw Class(`, for a class that is no template.
    fn is_thrown(&self, open: Position) -> bool {
        let (syntax, tokens) = (&self.program.syntax, &self.program.syntax.tokens);
        let is_in_name = |at: &Position| matches!(tokens.kind(*at), Kind::Word | Kind::Scope);
        let keyword = (0..open).rfind(|at| !is_in_name(at)).unwrap_or_default();
        let name = tokens[open - 1].name;
        let entities = self.program.entities_named(name).iter();
        let mut namesakes = entities.flat_map(|id| &self.program.entity(*id).declarations);
        tokens.kind(open) == Kind::OpenParen
            && tokens.spelling(keyword) == b"throw"
            && !self.program.classes_named(name).is_empty()
            && namesakes.all(|id| syntax[*id].form == Form::Class && !syntax[*id].is_templated)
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
            let on_device = effects::find(&self.program, options).on_device;
            self.program.syntax.declarations().any(|(id, it)| {
                let may_be_one =
                    it.has_name_of_sort(NameSort::Constructor) || it.form == Form::Unsure;
                on_device[id.index()] && it.is_templated && may_be_one
            })
        })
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

#[cfg(test)]
mod tests {
    const LIBRARY: &str = r#"
        void fail(const char *function, char const *const file, int line);
        template <class T> void check(T result, const char *file);
        extern "C" __attribute__((host, device)) int printf(const char *, ...);
        extern "C" unsigned long strlen(const char *);
        constexpr int hash(const char *text) { return *text; }
        __attribute__((device)) inline int on_device(const char *text) { return *text; }
        template <int N> void measure(const char (&text)[N]);
        void measure(const char *);
        template <class... T> void join(const T &...parts);
        template <int N> __attribute__((global)) void kernel() {}
        namespace lib { struct Place { const char *file; }; struct Error { Error(Place, int); }; }
    "#;

    fn is_for_running(more: &str, statement: &str) -> bool {
        let text = format!("{LIBRARY}\n{more}\nvoid own() {{ {statement} kernel<1>(); }}\n");
        let found = super::run_time_strings(text.as_bytes(), |it| it == b"\"/k.cu\"").unwrap();
        !found.is_empty()
    }

    #[test]
    fn a_pointer_for_a_host_function_and_a_part_of_an_exception_are_for_running() {
        for statement in [
            r#"if (bad) ::fail(__func__, "/k.cu", 3);"#,
            r#"check(kernel<1, 2>(a, b), "at " "/k.cu" ":3");"#,
            r#"printf("%s", "/k.cu");"#,
            r#"throw ::lib::Error({"/k.cu"}, 3);"#,
        ] {
            assert!(is_for_running("", statement), "{statement}");
        }
    }

    #[test]
    fn whatever_a_compiler_could_measure_is_not() {
        for statement in [
            r#"kernel<sizeof("/k.cu")>();"#,
            r#"kernel<hash("/k.cu")>();"#,
            r#"kernel<strlen("/k.cu")>();"#,
            r#"on_device("/k.cu");"#,
            r#"measure("/k.cu");"#,
            r#"join(1, "/k.cu");"#,
            r#"check("/k.cu", "");"#,
            r#"fail("", "/k.cu" + 1, 3);"#,
            r#"auto fail = [](auto, auto &text, int) {}; fail("", "/k.cu", 3);"#,
            r#"Measuring fail(1); fail("", "/k.cu", 3);"#,
            r#"lib::Error error({"/k.cu"}, 3);"#,
            r#"unknown("/k.cu");"#,
        ] {
            assert!(!is_for_running("", statement), "{statement}");
        }
        let measuring = "struct M { template <int N> M(const char (&)[N]) { kernel<N>(); } };";
        assert!(!is_for_running(measuring, r#"throw lib::Error({"/k.cu"}, 3);"#));
    }
}
