//! The roots by their names, and sets of them. Where they lie is in `roots`.

use std::ops::RangeInclusive;

/// A directory that is known by name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Root {
    /// The graph's root, in which its commands run.
    Checkout,
    /// The build directory.
    Build,
    /// The root of the toolkit.
    Toolkit,
    /// The prefix in which the host compiler is installed.
    HostCompiler,
    /// The private directory of the action at hand.
    Work,
    /// The top of the source tree, if that lies outside the graph's root.
    Sources,
    /// One of the include directories of the action at hand that belong to none of the others, such as
    /// that of a Python package. They are numbered in the order of its command.
    Headers(u8),
}

/// Some of the roots.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RootSet {
    bits: u32,
}

cubuild_os::stored!(RootSet { bits });

/// The characters that stand for the roots. Unicode reserves them for use inside a program.
const NAMES: RangeInclusive<char> = '\u{fdd0}'..='\u{fdef}';

/// The number of the first root of headers.
const FIRST_OF_HEADERS: u8 = 6;

impl Root {
    /// The roots that every action has, in the order of their numbers.
    const COMMON: [Self; FIRST_OF_HEADERS as usize] =
        [Self::Checkout, Self::Build, Self::Toolkit, Self::HostCompiler, Self::Work, Self::Sources];

    pub(crate) fn all() -> impl Iterator<Item = Self> {
        Self::COMMON.into_iter().chain((0..).map(Self::Headers)).take(NAMES.count())
    }

    pub(crate) fn number(self) -> u8 {
        match self {
            Self::Headers(number) => FIRST_OF_HEADERS + number,
            common => Self::COMMON.iter().take_while(|other| **other != common).count() as u8,
        }
    }

    pub(crate) fn name(self) -> char {
        char::from_u32(u32::from(*NAMES.start()) + u32::from(self.number()))
            .expect("there is a name for each root")
    }
}

impl RootSet {
    /// Every root.
    pub const ALL: Self = Self { bits: u32::MAX };

    /// No root.
    pub const NONE: Self = Self { bits: 0 };

    /// Every [`Root::Headers`].
    pub const HEADERS: Self = Self { bits: u32::MAX << FIRST_OF_HEADERS };

    /// These roots.
    pub fn of(roots: &[Root]) -> Self {
        roots.iter().copied().collect()
    }

    /// Whether `root` is one of them.
    pub fn contains(self, root: Root) -> bool {
        self.bits & 1 << root.number() != 0
    }

    /// Whether it has none.
    pub fn is_empty(self) -> bool {
        self.bits == 0
    }
}

impl FromIterator<Root> for RootSet {
    fn from_iter<T: IntoIterator<Item = Root>>(roots: T) -> Self {
        Self { bits: roots.into_iter().fold(0, |bits, root| bits | 1 << root.number()) }
    }
}

impl std::ops::Sub for RootSet {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { bits: self.bits & !other.bits }
    }
}

impl std::ops::BitOr for RootSet {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self { bits: self.bits | other.bits }
    }
}

impl std::ops::BitAnd for RootSet {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self { bits: self.bits & other.bits }
    }
}

impl std::ops::BitOrAssign for RootSet {
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

pub(crate) fn is_name_of_root(character: char) -> bool {
    NAMES.contains(&character)
}
