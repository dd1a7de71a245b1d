//! The declarations of variables, parameters and registers.

use super::constants::Number;
use super::tokens::{Tokens, Unreadable, is_name};
use super::types::Type;

/// No variable is larger, so sums of sizes cannot overflow.
const LARGEST_VARIABLE: u64 = 1 << 40;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Space {
    Register,
    Parameter,
    Local,
    Shared,
    Constant,
    Global,
}

impl Space {
    /// The space that a word such as `shared::cta` names.
    pub(crate) fn named(word: &str) -> Option<Self> {
        Some(match word.split("::").next()? {
            "reg" => Self::Register,
            "param" => Self::Parameter,
            "local" => Self::Local,
            "shared" => Self::Shared,
            "const" => Self::Constant,
            "global" => Self::Global,
            _ => return None,
        })
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Variable<'a> {
    pub(crate) name: &'a str,
    pub(crate) space: Space,
    pub(crate) element: Type,
    pub(crate) alignment: u64,
    pub(crate) size: u64,
    pub(crate) is_managed: bool,
    /// For `%r<5>`, the number of registers that share the name.
    pub(super) numbered: Option<u32>,
    /// The first values of its elements. The rest are zeros.
    pub(crate) initial: Vec<Element<'a>>,
}

/// The first value of one element of a variable.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Element<'a> {
    Number(Number),
    /// An address, or the part of it that starts at the bit `shift`.
    Address {
        name: &'a str,
        offset: i64,
        shift: u32,
    },
}

/// Reads one declaration, such as `.global .align 4 .b8 table[2] = {1, 2}`, without what ends it.
///
/// In a list of parameters a comma starts the next declaration, and elsewhere the next name.
pub(super) fn variables<'a>(
    tokens: &mut Tokens<'a>,
    is_parameter: bool,
) -> Result<Vec<Variable<'a>>, Unreadable> {
    let common = attributes(tokens)?;
    let mut all = Vec::new();
    loop {
        all.push(declarator(tokens, common.clone())?);
        if is_parameter || !tokens.take(",") {
            return Ok(all);
        }
    }
}

/// A variable with all that stands before its name.
fn attributes<'a>(tokens: &mut Tokens<'a>) -> Result<Variable<'a>, Unreadable> {
    let (start, mut space, mut element, mut alignment) = (*tokens, None, None, None);
    let (mut is_managed, mut is_pointer, mut length) = (false, false, 1);
    while let Some(word) = tokens.peek().strip_prefix('.') {
        tokens.next();
        match word {
            // What follows `ptr` is about the memory that it points to.
            "ptr" => is_pointer = true,
            "align" => alignment = Some(tokens.count()?).filter(|_| !is_pointer).or(alignment),
            "attribute" => is_managed = tokens.skip_past(")").contains(".managed"),
            "v2" => length = 2,
            "v4" => length = 4,
            "texref" | "surfref" | "samplerref" => element = Some(Type::WORD),
            _ => (space, element) = (space.or(Space::named(word)), element.or(Type::named(word))),
        }
    }
    let (space, element) = space.zip(element).ok_or_else(|| start.unreadable())?;
    let size = u64::from(element.bytes()) * length;
    let alignment = alignment.map_or(size, u64::from);
    if !alignment.is_power_of_two() || (space == Space::Register && length > 1) {
        return Err(start.unreadable());
    }
    let (name, numbered, initial) = Default::default();
    Ok(Variable { name, space, element, alignment, size, is_managed, numbered, initial })
}

fn declarator<'a>(
    tokens: &mut Tokens<'a>,
    mut variable: Variable<'a>,
) -> Result<Variable<'a>, Unreadable> {
    let start = *tokens;
    variable.name = tokens.name()?;
    if tokens.take("<") {
        variable.numbered = Some(tokens.count()?);
        tokens.expect(">")?;
    }
    while tokens.take("[") {
        let length = if tokens.peek() == "]" { 0 } else { tokens.integer()? };
        variable.size = variable.size.saturating_mul(length.cast_unsigned());
        tokens.expect("]")?;
    }
    if tokens.take("=") {
        variable.initial = initializer(tokens)?;
        let given = variable.initial.len() as u64 * u64::from(variable.element.bytes());
        variable.size = variable.size.max(given);
    }
    if variable.size > LARGEST_VARIABLE { Err(start.unreadable()) } else { Ok(variable) }
}

fn initializer<'a>(tokens: &mut Tokens<'a>) -> Result<Vec<Element<'a>>, Unreadable> {
    let (mut elements, mut depth) = (Vec::new(), 0_usize);
    loop {
        while tokens.take("{") {
            depth += 1;
        }
        if tokens.peek() != "}" {
            elements.push(element(tokens)?);
        }
        while depth > 0 && tokens.take("}") {
            depth -= 1;
        }
        if depth == 0 {
            return Ok(elements);
        }
        tokens.expect(",")?;
    }
}

/// A number, an address, or one byte of an address, as in `0xFF00(table)`.
fn element<'a>(tokens: &mut Tokens<'a>) -> Result<Element<'a>, Unreadable> {
    if is_name(tokens.peek()) {
        return address(tokens, 0);
    }
    match tokens.number()? {
        Number::Integer(mask) if mask != 0 && tokens.take("(") => {
            let byte = address(tokens, mask.trailing_zeros())?;
            tokens.expect(")").map(|()| byte)
        }
        number => Ok(Element::Number(number)),
    }
}

fn address<'a>(tokens: &mut Tokens<'a>, shift: u32) -> Result<Element<'a>, Unreadable> {
    let mut name = tokens.name()?;
    if name == "generic" && tokens.take("(") {
        name = tokens.name()?;
        tokens.expect(")")?;
    }
    Ok(Element::Address { name, offset: tokens.offset()?, shift })
}
