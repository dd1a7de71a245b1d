//! CUDA text with the bodies of none of its kernels, or of one.
//!
//! One template may have hundreds of instances, which no edit of its text can tell apart. So each instance
//! has an *id*, which the compiler computes from `__PRETTY_FUNCTION__`. In an [`outline`], a kernel's body
//! only writes that id into the PTX. In the text that [`select`] gives, the body stands behind
//! `if constexpr`, so it is instantiated for one id alone. Two instances with one id are both compiled.

mod functions;
#[cfg(test)]
mod tests;

use std::ops::Range;

use memchr::{memchr_iter, memrchr};

use self::functions::{DeviceCode, Function};
use crate::decline::Decline;
use crate::render::{HOLLOW, Writer};
use crate::syntax::Syntax;
use crate::tokens::{Origin, Position, Tokens};
use crate::{lexer, own_code};

/// The comment in the PTX of each kernel whose body was left out. In an outline, its id follows.
pub const LEFT_OUT: &str = "// cubuild left out";

/// It computes a 64-bit FNV-1a hash, less one bit so that PTX prints it without a sign.
const PRELUDE: &str = "__attribute__((host)) __attribute__((device)) constexpr unsigned long long \
    __cubuild_hash(const char *text) { unsigned long long hash = 14695981039346656037ull; \
    while (*text) hash = (hash ^ (unsigned char) *text++) * 1099511628211ull; return hash >> 1; } \
    template <unsigned long long Id> struct __cubuild_kernel \
    { static constexpr unsigned long long id = Id; static constexpr bool is_wanted = false; }; ";

const THIS_KERNEL: &str = "::__cubuild_kernel<::__cubuild_hash(__PRETTY_FUNCTION__)>";

/// What the language allows for telling the instances of a kernel apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Gate {
    /// Nothing, as before C++17. The host's text needs nothing either.
    None,
    /// Ids, and `if constexpr`.
    ById,
}

/// A text without the statements that only a GPU runs.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outline {
    /// The new text, which has the lines of the old one.
    pub text: Vec<u8>,
    /// Whether the user's code is so short that it may only be there to test the compiler.
    pub is_like_a_check: bool,
}

/// The kernel whose body is to stay.
#[derive(Debug, Clone, Copy)]
pub struct Selection<'a> {
    /// Its symbol. Without an id, all kernels stay whose identifier is a part of that.
    pub symbol: &'a str,
    /// Its id, from the PTX of the outline.
    pub id: Option<u64>,
    /// Whether the id is named at the start of the text. At the end it lets all instances share what comes
    /// before, but is too late if the compiler has already instantiated the kernel.
    pub is_early: bool,
}

/// Empties the kernels, and the functions for the device alone whose bodies give no type and no constant.
///
/// The host compiler never sees those statements. They can instantiate a kernel or a variable on the
/// device, but host code that names one instantiates it too. So the outline has the host code of the
/// whole text, and the stubs of all that this code can name.
pub fn outline(
    text: &[u8],
    gate: Gate,
    mut origin_of: impl FnMut(&[u8], bool) -> Origin,
) -> Result<Outline, Decline> {
    let syntax = Syntax::parse(lexer::read(text, &mut origin_of)?)?;
    let (tokens, mut writer) = (&syntax.tokens, Writer::new(&syntax.tokens));
    let of_kernel = match gate {
        Gate::None => format!("{{{}}}", left_out()),
        Gate::ById => format!("{{asm volatile(\"{LEFT_OUT} %0\" :: \"n\"({THIS_KERNEL}::id));}}"),
    };
    if gate == Gate::ById {
        writer.insert(start(tokens), PRELUDE.as_bytes());
    }
    for Function { code, statements, .. } in functions::on_device(&syntax) {
        let body = if code == DeviceCode::Function { HOLLOW } else { of_kernel.as_bytes() };
        if has_room(tokens, &statements, body) || gate == Gate::ById {
            writer.replace(statements, body);
        }
    }
    Ok(Outline { text: writer.finish(), is_like_a_check: own_code::is_like_a_check(tokens) })
}

/// The id in the PTX of an outline's kernel.
pub fn kernel_id(ptx: &str) -> Option<u64> {
    ptx.split_once(LEFT_OUT)?.1.lines().next()?.trim().parse().ok()
}

/// The text in which the other kernels only stop with an error. Each token keeps its line and its column.
pub fn select(text: &[u8], wanted: Selection<'_>) -> Result<Vec<u8>, Decline> {
    let syntax = Syntax::parse(lexer::read(text, &mut |_, _| Origin::User)?)?;
    let (tokens, mut writer) = (&syntax.tokens, Writer::new(&syntax.tokens));
    let choice = wanted.id.map_or(String::new(), |id| {
        format!("template <> struct __cubuild_kernel<{id}ull> {{ static constexpr bool is_wanted = true; }};")
    });
    let (first, last) = if wanted.is_early { (&*choice, "") } else { ("", &*choice) };
    if wanted.id.is_some() {
        writer.insert(start(tokens), [PRELUDE, first].concat().as_bytes());
    }
    let opening = format!(" if constexpr ({THIS_KERNEL}::is_wanted) {{");
    let closing = format!(" else {{{}}}}}", left_out());
    for Function { code, name, statements } in functions::on_device(&syntax) {
        match code {
            DeviceCode::KernelTemplate if wanted.id.is_some() => {
                for (brace, new) in [(statements.start, &opening), (statements.end - 1, &closing)] {
                    let offset = tokens[brace].offset as usize + 1;
                    writer.insert(offset, &[new.as_bytes(), &way_back(tokens, brace)].concat());
                }
            }
            DeviceCode::Function => {}
            _ if is_part_of(name, wanted.symbol) => {}
            _ => {
                let last = statements.end - 1;
                writer.replace(statements, format!("{{{}}}", left_out()).as_bytes());
                writer.insert(tokens[last].offset as usize + 1, &way_back(tokens, last));
            }
        }
    }
    Ok([&writer.finish(), last.as_bytes(), b"\n"].concat())
}

fn left_out() -> String {
    format!("asm volatile(\"trap; {LEFT_OUT}\");")
}

/// The offset of the first token, which is in the first header that nvcc includes.
fn start(tokens: &Tokens<'_>) -> usize {
    tokens[tokens.all().start].offset as usize
}

/// Whether `new` can stand for these tokens without moving any other.
fn has_room(tokens: &Tokens<'_>, old: &Range<Position>, new: &[u8]) -> bool {
    let bytes = tokens[old.start].offset as usize..tokens[old.end - 1].offset as usize + 1;
    bytes.len() >= new.len()
        || tokens.text[bytes.clone()].contains(&b'\n')
        || is_last_on_its_line(tokens, old.end - 1)
}

fn is_last_on_its_line(tokens: &Tokens<'_>, brace: Position) -> bool {
    let rest = &tokens.text[tokens[brace].offset as usize + 1..];
    rest.iter().take_while(|byte| **byte != b'\n').all(u8::is_ascii_whitespace)
}

/// What gives the tokens after a brace their line and their column again, once text is added there.
fn way_back(tokens: &Tokens<'_>, brace: Position) -> Vec<u8> {
    let end = tokens[brace].offset as usize + 1;
    let earlier = &tokens.directives[..tokens.directives.partition_point(|it| it.before <= brace)];
    let line = earlier.iter().rev().find_map(|directive| {
        let mut words = tokens.text[directive.bytes.clone()].split(|byte| *byte == b' ');
        let first: usize = str::from_utf8(words.nth(1)?).ok()?.parse().ok()?;
        Some(first + memchr_iter(b'\n', &tokens.text[directive.bytes.end + 1..end]).count())
    });
    let column = end - memrchr(b'\n', &tokens.text[..end]).map_or(0, |newline| newline + 1);
    let line = line.filter(|_| !is_last_on_its_line(tokens, brace));
    line.map_or(Vec::new(), |line| format!("\n# {line}\n{}", " ".repeat(column)).into_bytes())
}

/// Whether a kernel with this identifier may have that symbol, mangled or not.
fn is_part_of(identifier: &[u8], symbol: &str) -> bool {
    let identifier = String::from_utf8_lossy(identifier);
    symbol == identifier || symbol.contains(&format!("{}{identifier}", identifier.len()))
}
