//! Divides PTX into words, strings and signs.

/// So much of a text is shown in an error.
const SHOWN_CHARACTERS: usize = 60;

/// PTX that does not follow the syntax, or has a part of it that is not known here.
#[derive(Debug, Clone, thiserror::Error)]
#[error("its PTX cannot be read at `{0}`")]
pub(crate) struct Unreadable(String);

/// A place in a text of PTX.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Tokens<'a> {
    rest: &'a str,
}

impl<'a> Tokens<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self { rest: text }
    }

    /// The next token, which is empty at the end.
    pub(crate) fn next(&mut self) -> &'a str {
        self.skip_space();
        let (token, rest) = self.rest.split_at(length_of_token(self.rest));
        self.rest = rest;
        token
    }

    pub(crate) fn peek(&self) -> &'a str {
        { *self }.next()
    }

    /// Takes the next token if it is this one.
    pub(crate) fn take(&mut self, token: &str) -> bool {
        let mut ahead = *self;
        let is_next = ahead.next() == token;
        if is_next {
            *self = ahead;
        }
        is_next
    }

    pub(super) fn expect(&mut self, token: &str) -> Result<(), Unreadable> {
        if self.take(token) { Ok(()) } else { Err(self.unreadable()) }
    }

    pub(super) fn name(&mut self) -> Result<&'a str, Unreadable> {
        if is_name(self.peek()) { Ok(self.next()) } else { Err(self.unreadable()) }
    }

    /// Goes behind the next `token`, and gives the text before it.
    pub(super) fn skip_past(&mut self, token: &str) -> &'a str {
        let start = self.rest;
        loop {
            let before = &start[..start.len() - self.rest.len()];
            let next = self.next();
            if next == token || next.is_empty() {
                return before;
            }
        }
    }

    /// Goes behind the brace that closes the one just taken, and gives the text between them.
    pub(super) fn skip_block(&mut self) -> Result<&'a str, Unreadable> {
        let (start, mut depth) = (*self, 0_usize);
        loop {
            match self.next() {
                "" => return Err(start.unreadable()),
                "{" => depth += 1,
                "}" if depth == 0 => {
                    return Ok(&start.rest[..start.rest.len() - self.rest.len() - 1]);
                }
                "}" => depth -= 1,
                _ => {}
            }
        }
    }

    pub(super) fn unreadable(&self) -> Unreadable {
        let line = self.rest.trim_start().lines().next().unwrap_or_default();
        Unreadable(line.chars().take(SHOWN_CHARACTERS).collect())
    }

    fn skip_space(&mut self) {
        loop {
            self.rest = self.rest.trim_start_matches(|sign: char| sign <= ' ');
            let end = match self.rest.as_bytes() {
                [b'/', b'/', ..] => "\n",
                [b'/', b'*', ..] => "*/",
                _ => return,
            };
            self.rest = self.rest[2..].split_once(end).map_or("", |(_, rest)| rest);
        }
    }
}

pub(super) fn is_name(token: &str) -> bool {
    token.starts_with(|sign: char| sign.is_ascii_alphabetic() || "_$%".contains(sign))
}

/// A directive ends at the next dot. An opcode, a register and a number keep their dots.
fn length_of_token(text: &str) -> usize {
    let bytes = text.as_bytes();
    let is_letter = |byte: u8| byte.is_ascii_alphanumeric() || b"_$".contains(&byte);
    let first = match bytes {
        [] => return 0,
        [b'<', b'<', ..] | [b'>', b'>', ..] => return 2,
        [b'"', ..] => return text[1..].find('"').map_or(text.len(), |end| end + 2),
        [first, ..] if is_letter(*first) || b".%".contains(first) => *first,
        _ => return text.chars().next().map_or(0, char::len_utf8),
    };
    let is_decimal =
        first.is_ascii_digit() && !bytes.get(1).is_some_and(|it| b"xXfFdD".contains(it));
    let mut length = 1;
    loop {
        length += match &bytes[length..] {
            [b':', b':', ..] => 2,
            [b'e' | b'E', b'+' | b'-', ..] if is_decimal => 2,
            [b'.', ..] if first != b'.' => 1,
            [byte, ..] if is_letter(*byte) => 1,
            _ => return length,
        };
    }
}
