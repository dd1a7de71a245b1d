//! The directories that differ between checkouts and machines, and names that stand for them.
//!
//! Keys and cache entries hold those names instead of the paths, so that they serve anywhere. A
//! result that may depend on where a root lies is tied to it, and serves only where it lies there too.

use std::borrow::Cow;

use cubuild_os::search;
use cuda_model::{ActionGraph, FilePath, Layout};

/// A directory that is known by name. Its number is the control character that stands for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Root {
    /// The graph's root, in which its commands run.
    Checkout = 1,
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
}

/// Some of the roots.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RootSet {
    bits: u8,
}

cubuild_os::stored!(RootSet { bits });

/// Where the roots lie in this build.
#[derive(Debug, Clone, Default)]
pub struct Roots {
    /// Each way to write a root, the longest first. One inside the project has a relative way too.
    spellings: Vec<Spelling>,
}

#[derive(Debug, Clone)]
struct Spelling {
    root: Root,
    path: String,
    absolute: bool,
}

/// What may stand before a path in one argument. After anything else, such as `-DDATA=`, a path is
/// text that may reach the program.
const BEFORE_PATH: [&str; 14] = [
    "-I",
    "-iquote",
    "\"-I",
    "-L",
    "@",
    "-isystem",
    "--sysroot=",
    "--cuda-path=",
    "--options-file=",
    "-fmacro-prefix-map=",
    "-fdebug-prefix-map=",
    "-ffile-prefix-map=",
    "/Tp",
    "/Tc",
];

impl Root {
    const ALL: [Self; 6] =
        [Self::Checkout, Self::Build, Self::Toolkit, Self::HostCompiler, Self::Work, Self::Sources];

    fn name(self) -> char {
        char::from(self as u8)
    }
}

impl RootSet {
    /// Every root.
    pub const ALL: Self = Self { bits: u8::MAX };

    /// These roots.
    pub fn of(roots: &[Root]) -> Self {
        Self { bits: roots.iter().fold(0, |bits, root| bits | 1 << *root as u8) }
    }

    /// Whether `root` is one of them.
    pub fn contains(self, root: Root) -> bool {
        self.bits & 1 << root as u8 != 0
    }

    /// Whether it has none.
    pub fn is_empty(self) -> bool {
        self.bits == 0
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

impl Roots {
    pub(crate) const NONE: Self = Self { spellings: Vec::new() };

    pub(crate) fn of(graph: &ActionGraph, source_root: Option<&str>) -> Self {
        let layout = &graph.layout;
        let dirs = [
            (Root::Checkout, Some(layout.root())),
            (Root::Build, Some(layout.build_dir())),
            (Root::Toolkit, graph.toolkit_root.as_deref()),
            (Root::HostCompiler, graph.host_root.as_deref()),
            (Root::Sources, source_root),
        ];
        let mut roots = Self::default();
        for (root, dir) in dirs {
            // The system's own directories are in one place everywhere, and every tool names them.
            if let Some(dir) = dir.filter(|dir| !["", "/", "/usr"].contains(dir)) {
                roots.add(root, dir, layout);
            }
        }
        roots
    }

    /// These roots and the private directory of an action, which its commands name as `work`.
    pub(crate) fn with_work(&self, work: &str, layout: &Layout) -> Self {
        let mut roots = self.clone();
        roots.add(Root::Work, &layout.absolute(&FilePath::new(work)), layout);
        roots.add_spelling(Root::Work, work, false);
        roots
    }

    fn add(&mut self, root: Root, dir: &str, layout: &Layout) {
        self.add_spelling(root, dir, true);
        if let Some(inside) =
            dir.strip_prefix(layout.root()).and_then(|rest| rest.strip_prefix('/'))
        {
            self.add_spelling(root, inside, false);
        }
    }

    fn add_spelling(&mut self, root: Root, path: &str, absolute: bool) {
        if self.spellings.iter().all(|old| old.path != path) {
            let place = self.spellings.partition_point(|old| old.path.len() >= path.len());
            self.spellings.insert(place, Spelling { root, path: path.to_owned(), absolute });
        }
    }

    /// `path` with the name of the root that it starts with, if it starts with one.
    pub(crate) fn hide_path<'a>(&self, path: &'a str) -> Cow<'a, str> {
        let hidden = self.spellings.iter().find_map(|Spelling { root, path: dir, .. }| {
            let rest = path.strip_prefix(dir.as_str())?;
            (rest.is_empty() || rest.starts_with('/')).then(|| format!("{}{rest}", root.name()))
        });
        hidden.map_or(Cow::Borrowed(path), Cow::Owned)
    }

    /// An argument with the root's name in it, if it is a path or an option that takes one.
    pub(crate) fn hide_argument<'a>(&self, argument: &'a str) -> Cow<'a, str> {
        if self.spellings.is_empty() {
            return Cow::Borrowed(argument);
        }
        // No user writes the private directory's path, so it is a path wherever it stands.
        let work = self.spellings.iter().filter(|spelling| spelling.root == Root::Work);
        if let Some(work) =
            work.into_iter().find(|work| search::contains(argument.as_bytes(), &work.path))
        {
            return argument.replace(&work.path, &Root::Work.name().to_string()).into();
        }
        let option = BEFORE_PATH.into_iter().find(|option| argument.starts_with(option));
        let (option, path) = argument.split_at(option.map_or(0, str::len));
        let end = path.find('=').filter(|_| option.ends_with("prefix-map="));
        let (path, replacement) = path.split_at(end.unwrap_or(path.len()));
        match self.hide_path(path) {
            Cow::Borrowed(_) => Cow::Borrowed(argument),
            Cow::Owned(path) => Cow::Owned([option, &path, replacement].concat()),
        }
    }

    /// Text for people, such as a warning, with a name for each root in it.
    pub(crate) fn hide_text(&self, text: &str) -> String {
        self.spellings.iter().fold(text.to_owned(), |text, Spelling { root, path, .. }| {
            let (mut hidden, mut from) = (String::with_capacity(text.len()), 0);
            for (at, _) in text.match_indices(path.as_str()) {
                let (before, after) = (&text[..at], &text.as_bytes()[at + path.len()..]);
                let starts = !before
                    .bytes()
                    .next_back()
                    .is_some_and(|byte| continues_name(byte) || byte == b'/')
                    || before.ends_with("-I")
                    || before.ends_with("-L");
                if starts && ends_path(after) {
                    hidden.push_str(&text[from..at]);
                    hidden.push(root.name());
                    from = at + path.len();
                }
            }
            hidden + &text[from..]
        })
    }

    /// Text with the absolute path of each root in place of its name.
    pub(crate) fn restore(&self, text: &str) -> String {
        let mut restored = String::with_capacity(text.len() + 64);
        for c in text.chars() {
            match self.absolute_spellings().find(|spelling| spelling.root.name() == c) {
                Some(spelling) => restored.push_str(&spelling.path),
                None => restored.push(c),
            }
        }
        restored
    }

    /// The roots whose paths occur in a file's contents.
    pub fn mentioned_in(&self, bytes: &[u8]) -> RootSet {
        let is_mentioned = |spelling: &&Spelling| {
            search::find_all(bytes, &spelling.path).any(|at| {
                let after = &bytes[at + spelling.path.len()..];
                // A relative path such as `build` is an ordinary word, unless more of a path follows.
                if spelling.absolute { ends_path(after) } else { after.starts_with(b"/") }
            })
        };
        let mentioned = self.spellings.iter().filter(is_mentioned);
        mentioned.fold(RootSet::default(), |set, spelling| set | RootSet::of(&[spelling.root]))
    }

    /// Where the roots in `set` lie, as a program can see it: relative to the project if inside it.
    ///
    /// The private directory follows from the build directory and the output.
    pub(crate) fn places(&self, set: RootSet) -> Vec<&str> {
        let shortest = |root: Root| {
            let spelling = self.spellings.iter().rfind(|spelling| spelling.root == root);
            spelling.map_or("", |spelling| spelling.path.as_str())
        };
        Root::ALL.into_iter().filter(|root| set.contains(*root)).map(shortest).collect()
    }

    /// The innermost root that holds the file with this absolute path.
    pub fn holding(&self, path: &str) -> Option<Root> {
        let spelling = self.absolute_spellings().find(|spelling| is_within(path, &spelling.path));
        spelling.map(|spelling| spelling.root)
    }

    /// Whether `dir` is a root or holds one.
    pub(crate) fn lie_below(&self, dir: &str) -> bool {
        self.absolute_spellings().any(|spelling| is_within(&spelling.path, dir))
    }

    fn absolute_spellings(&self) -> impl Iterator<Item = &Spelling> {
        self.spellings.iter().filter(|spelling| spelling.absolute)
    }
}

/// Whether `path` is `dir` or lies below it, going by their spelling.
pub fn is_within(path: &str, dir: &str) -> bool {
    path.strip_prefix(dir.trim_end_matches('/'))
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn continues_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.+".contains(&byte) || !byte.is_ascii()
}

fn ends_path(after: &[u8]) -> bool {
    !after.first().copied().is_some_and(continues_name)
}

#[cfg(test)]
mod tests {
    use cuda_model::{ActionGraph, Layout, Platform};

    use super::{Root, RootSet, Roots};

    fn roots(project: &str, build: &str) -> Roots {
        let mut graph = ActionGraph::new(
            Layout::new(project, build),
            Platform::new("x86_64-unknown-linux-gnu"),
        );
        graph.toolkit_root = Some("/opt/cuda".to_owned());
        Roots::of(&graph, None)
    }

    #[test]
    fn a_warning_moves_to_another_checkout() {
        let (here, there) = (roots("/a", "/a/build/release"), roots("/b", "/out"));
        let text = "/a/k.cu(3): in '/a/build/release/gen/x.h', not /ab/k.cu or /x/a/k.cu";
        let moved = "/b/k.cu(3): in '/out/gen/x.h', not /ab/k.cu or /x/a/k.cu";
        assert_eq!(there.restore(&here.hide_text(text)), moved);
    }

    #[test]
    fn a_root_is_mentioned_only_by_its_whole_path() {
        let roots = roots("/a", "/a/build/release");
        let mentioned = |text: &str| roots.mentioned_in(text.as_bytes());
        assert_eq!(mentioned("#include \"/a/v.h\""), RootSet::of(&[Root::Checkout]));
        assert_eq!(
            mentioned("build/release/gen /opt/cuda\0"),
            RootSet::of(&[Root::Build, Root::Toolkit])
        );
        assert!(mentioned("/ab /opt/cuda-12 build/release").is_empty());
    }
}
