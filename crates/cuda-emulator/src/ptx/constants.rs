//! Numbers, and the constant expressions that inline PTX may have in their place.

use super::tokens::{Tokens, Unreadable};

/// The binary operators, from those that bind least.
const OPERATORS: [&[&str]; 6] = [&["|"], &["^"], &["&"], &["<<", ">>"], &["+", "-"], &["*", "/"]];

/// No expression nests deeper.
const DEEPEST: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Number {
    Integer(i64),
    /// The bits of a number in single precision.
    Single(u32),
    Double(f64),
}

impl Number {
    /// Its bits as a value of the type with this name.
    pub(crate) fn bits_as(self, name: &str) -> u64 {
        match (self, name) {
            (Self::Integer(value), "f32") => (value as f32).to_bits().into(),
            (Self::Integer(value), "f64") => (value as f64).to_bits(),
            (Self::Integer(value), _) => value.cast_unsigned(),
            (Self::Single(bits), "f64") => f64::from(f32::from_bits(bits)).to_bits(),
            (Self::Single(bits), _) => bits.into(),
            (Self::Double(value), "f32" | "b32") => (value as f32).to_bits().into(),
            (Self::Double(value), _) => value.to_bits(),
        }
    }

    fn of_token(token: &str) -> Option<Self> {
        let integer = |digits: &str, radix| {
            let value = u64::from_str_radix(digits.trim_end_matches('U'), radix);
            value.ok().map(|value| Self::Integer(value.cast_signed()))
        };
        match token.split_at_checked(2) {
            Some(("0x" | "0X", digits)) => integer(digits, 16),
            Some(("0b" | "0B", digits)) => integer(digits, 2),
            Some(("0f" | "0F", digits)) => u32::from_str_radix(digits, 16).ok().map(Self::Single),
            Some(("0d" | "0D", digits)) => {
                u64::from_str_radix(digits, 16).ok().map(f64::from_bits).map(Self::Double)
            }
            _ if token == "WARP_SZ" => Some(Self::Integer(32)),
            _ if !token.starts_with(|sign: char| sign.is_ascii_digit()) => None,
            _ if token.contains(['.', 'e', 'E']) => token.parse().ok().map(Self::Double),
            _ => integer(token, if token.starts_with('0') { 8 } else { 10 }),
        }
    }
}

impl Tokens<'_> {
    pub(crate) fn number(&mut self) -> Result<Number, Unreadable> {
        let start = *self;
        self.expression(0, 0).ok_or_else(|| start.unreadable())
    }

    pub(crate) fn integer(&mut self) -> Result<i64, Unreadable> {
        let start = *self;
        match self.number()? {
            Number::Integer(value) => Ok(value),
            _ => Err(start.unreadable()),
        }
    }

    /// A size or a count.
    pub(super) fn count(&mut self) -> Result<u32, Unreadable> {
        let start = *self;
        self.integer()?.try_into().map_err(|_| start.unreadable())
    }

    /// What is added to the name before it, if anything is.
    pub(crate) fn offset(&mut self) -> Result<i64, Unreadable> {
        if ["+", "-"].contains(&self.peek()) { self.integer() } else { Ok(0) }
    }

    fn expression(&mut self, level: usize, depth: usize) -> Option<Number> {
        let Some(operators) = OPERATORS.get(level) else { return self.operand(depth) };
        let mut result = self.expression(level + 1, depth)?;
        while operators.contains(&self.peek()) {
            let operator = self.next();
            let (Number::Integer(left), Number::Integer(right)) =
                (result, self.expression(level + 1, depth)?)
            else {
                return None;
            };
            result = Number::Integer(match operator {
                "|" => left | right,
                "^" => left ^ right,
                "&" => left & right,
                "<<" => left.wrapping_shl(right as u32),
                ">>" => left.wrapping_shr(right as u32),
                "+" => left.wrapping_add(right),
                "-" => left.wrapping_sub(right),
                "*" => left.wrapping_mul(right),
                _ => left.checked_div(right)?,
            });
        }
        Some(result)
    }

    fn operand(&mut self, depth: usize) -> Option<Number> {
        let depth = Some(depth + 1).filter(|depth| *depth < DEEPEST)?;
        match self.next() {
            "(" => self.expression(0, depth).filter(|_| self.take(")")),
            sign @ ("+" | "-" | "~") => match (sign, self.operand(depth)?) {
                ("+", number) => Some(number),
                ("-", Number::Integer(value)) => Some(Number::Integer(value.wrapping_neg())),
                ("-", Number::Single(bits)) => Some(Number::Single(bits ^ 1 << 31)),
                ("-", Number::Double(value)) => Some(Number::Double(-value)),
                (_, Number::Integer(value)) => Some(Number::Integer(!value)),
                _ => None,
            },
            token => Number::of_token(token),
        }
    }
}
