//! The kinds of token, and the table that gives each spelling a number.

use rustc_hash::FxHashMap;

/// The number of a spelling. Two tokens have the same name if they are spelled alike.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Name(u32);

/// What a token is, as far as pruning must tell tokens apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// An identifier.
    Word,
    /// A number, a character, `true`, `false` or `nullptr`.
    Literal,
    String,

    OpenParen,
    CloseParen,
    OpenBracket,
    CloseBracket,
    OpenBrace,
    CloseBrace,
    Less,
    Greater,
    Semicolon,
    Comma,
    Colon,
    /// `::`
    Scope,
    Dot,
    Arrow,
    Assign,
    Star,
    Ampersand,
    /// `&&`
    And,
    /// `||`
    Or,
    Tilde,
    Ellipsis,
    /// Any other punctuation.
    Symbol,

    Access,
    Asm,
    /// A keyword whose parentheses hold attributes.
    Attribute,
    Auto,
    BuiltInType,
    Catch,
    /// `class`, `struct` or `union`.
    ClassKey,
    Concept,
    /// `constexpr` or `consteval`.
    Constexpr,
    Enum,
    Explicit,
    Extern,
    Friend,
    Inline,
    Namespace,
    /// `noexcept` or `throw`.
    Noexcept,
    Operator,
    /// `const` and its like.
    Qualifier,
    Requires,
    /// A specifier that pruning can ignore, such as `mutable`.
    Specifier,
    Static,
    StaticAssert,
    Template,
    Try,
    Typedef,
    Typename,
    /// `decltype` and its like.
    TypeOf,
    Using,
    Virtual,
    Void,
    /// Any other keyword.
    Keyword,

    /// What stands before the first token and after the last.
    End,
}

/// Every token that is no identifier and no literal, by its kind.
const SPELLINGS: &[(Kind, &str)] = &[
    (Kind::OpenParen, "("),
    (Kind::CloseParen, ")"),
    (Kind::OpenBracket, "["),
    (Kind::CloseBracket, "]"),
    (Kind::OpenBrace, "{"),
    (Kind::CloseBrace, "}"),
    (Kind::Less, "<"),
    (Kind::Greater, "> >>"),
    (Kind::Semicolon, ";"),
    (Kind::Comma, ","),
    (Kind::Colon, ":"),
    (Kind::Scope, "::"),
    (Kind::Dot, "."),
    (Kind::Arrow, "->"),
    (Kind::Assign, "="),
    (Kind::Star, "*"),
    (Kind::Ampersand, "&"),
    (Kind::And, "&&"),
    (Kind::Or, "||"),
    (Kind::Tilde, "~"),
    (Kind::Ellipsis, "..."),
    (
        Kind::Symbol,
        "+ - / % ^ | ! ? ++ -- << <= >= == != <=> += -= *= /= %= ^= &= |= <<= >>= .* ->*",
    ),
    (Kind::Literal, "true false nullptr __null"),
    (Kind::Access, "public protected private"),
    (Kind::Asm, "asm __asm __asm__"),
    (Kind::Attribute, "__attribute__ __attribute __declspec alignas"),
    (Kind::Auto, "auto"),
    (
        Kind::BuiltInType,
        "bool char char16_t char32_t wchar_t short int long signed __signed __signed__ unsigned \
         float double __int128 _Complex __complex__",
    ),
    (Kind::Catch, "catch"),
    (Kind::ClassKey, "class struct union"),
    (Kind::Concept, "concept"),
    (Kind::Constexpr, "constexpr consteval"),
    (Kind::Enum, "enum"),
    (Kind::Explicit, "explicit"),
    (Kind::Extern, "extern"),
    (Kind::Friend, "friend"),
    (Kind::Inline, "inline __inline __inline__"),
    (Kind::Namespace, "namespace"),
    (Kind::Noexcept, "noexcept throw"),
    (Kind::Operator, "operator"),
    (Kind::Qualifier, "const __const volatile __volatile __volatile__ __restrict __restrict__"),
    (Kind::Requires, "requires"),
    (Kind::Specifier, "mutable register thread_local __thread constinit __constinit __extension__"),
    (Kind::Static, "static"),
    (Kind::StaticAssert, "static_assert _Static_assert"),
    (Kind::Template, "template"),
    (Kind::Try, "try"),
    (Kind::Typedef, "typedef"),
    (Kind::Typename, "typename"),
    (Kind::TypeOf, "decltype __decltype __typeof __typeof__ __underlying_type"),
    (Kind::Using, "using"),
    (Kind::Virtual, "virtual"),
    (Kind::Void, "void"),
    (
        Kind::Keyword,
        "alignof break case co_await co_return co_yield const_cast continue default delete do \
         dynamic_cast else for goto if new reinterpret_cast return sizeof static_cast switch this \
         typeid while",
    ),
];

/// The words that stand for operators.
const ALTERNATIVES: [(&str, &str); 11] = [
    ("and", "&&"),
    ("and_eq", "&="),
    ("bitand", "&"),
    ("bitor", "|"),
    ("compl", "~"),
    ("not", "!"),
    ("not_eq", "!="),
    ("or", "||"),
    ("or_eq", "|="),
    ("xor", "^"),
    ("xor_eq", "^="),
];

/// The spellings of one text.
pub(crate) struct Words<'t> {
    known: FxHashMap<&'t [u8], (Kind, Name)>,
    spellings: Vec<&'t [u8]>,
}

impl<'t> Words<'t> {
    pub(crate) fn new() -> Self {
        // The default name is that of the tokens whose spelling does not matter.
        let mut words = Self { known: FxHashMap::default(), spellings: vec![b""] };
        for (kind, spellings) in SPELLINGS {
            for spelling in spellings.split_whitespace() {
                words.add(spelling.as_bytes(), *kind);
            }
        }
        for (word, operator) in ALTERNATIVES {
            words.known.insert(word.as_bytes(), words.known[operator.as_bytes()]);
        }
        words
    }

    /// The kind and the name of a keyword or an identifier.
    pub(crate) fn word(&mut self, spelling: &'t [u8]) -> (Kind, Name) {
        self.get(spelling).unwrap_or_else(|| self.add(spelling, Kind::Word))
    }

    /// The kind and the name of a spelling that is known already.
    pub(crate) fn get(&self, spelling: &[u8]) -> Option<(Kind, Name)> {
        self.known.get(spelling).copied()
    }

    /// The names of those words in `list` that the text has.
    pub(crate) fn names_in(&self, list: &'static str) -> impl Iterator<Item = Name> {
        list.split_whitespace().filter_map(|word| Some(self.get(word.as_bytes())?.1))
    }

    pub(crate) fn spelling(&self, name: Name) -> &'t [u8] {
        self.spellings[name.index()]
    }

    pub(crate) fn count(&self) -> usize {
        self.spellings.len()
    }

    fn add(&mut self, spelling: &'t [u8], kind: Kind) -> (Kind, Name) {
        let entry = (kind, Name(self.spellings.len() as u32));
        self.spellings.push(spelling);
        self.known.insert(spelling, entry);
        entry
    }
}

/// Whether an operator is `=`, `+=` or their like.
pub(crate) fn is_assignment(operator: &[u8]) -> bool {
    operator.ends_with(b"=") && !matches!(operator, b"==" | b"!=" | b"<=" | b">=")
}

impl Name {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

impl Kind {
    pub(crate) fn opens(self) -> bool {
        matches!(self, Self::OpenParen | Self::OpenBracket | Self::OpenBrace)
    }

    pub(crate) fn closes(self) -> bool {
        matches!(self, Self::CloseParen | Self::CloseBracket | Self::CloseBrace)
    }

    /// Whether it makes a pointer or a reference of a type.
    pub(crate) fn points(self) -> bool {
        matches!(self, Self::Star | Self::Ampersand | Self::And)
    }
}
