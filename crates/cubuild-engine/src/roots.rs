//! The directories that differ between checkouts and machines, and names that stand for them.
//!
//! Keys and cache entries hold those names instead of the paths, so that they serve anywhere. A
//! result that may depend on where a root lies is tied to it, and serves only where it lies there too.

use std::borrow::Cow;

use cubuild_os::{Digest, Hasher, search};
use cuda_model::internal::unique;
use cuda_model::{ActionGraph, FilePath, Layout};

use crate::root_set::{Root, RootSet, is_name_of_root};

/// What is in the path of each Python package, whose environment may lie anywhere, even in a checkout.
const OF_PYTHON_PACKAGES: [&str; 2] = ["/site-packages/", "/dist-packages/"];

/// Where the roots lie in this build.
#[derive(Debug, Clone, Default)]
pub struct Roots {
    /// Each way to write a root, the longest first. One inside the project has a relative way too.
    spellings: Vec<Spelling>,
    among_sources: RootSet,
}

#[derive(Debug, Clone)]
struct Spelling {
    root: Root,
    path: String,
    absolute: bool,
}

/// What may stand before a path in one argument. After anything else, such as `-DDATA=`, a path is
/// text that may reach the program.
const BEFORE_PATH: [&str; 16] = [
    "-I",
    "-iquote",
    "\"-I",
    "-L",
    "@",
    "-isystem=",
    "-isystem",
    "-idirafter",
    "--sysroot=",
    "--cuda-path=",
    "--options-file=",
    "-fmacro-prefix-map=",
    "-fdebug-prefix-map=",
    "-ffile-prefix-map=",
    "/Tp",
    "/Tc",
];

/// A driver hands the rest of such an argument to another compiler.
const PASSED_ON: &str = "-Xcompiler=";

impl Roots {
    pub(crate) const NONE: Self = Self { spellings: Vec::new(), among_sources: RootSet::NONE };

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

    /// These roots and the include directories `dirs` of a compile, as far as those may lie elsewhere.
    ///
    /// A file below a root is looked for below that root's other place. That is right only if the compiler
    /// got to it by that root. So a directory is left out if it overlaps another way to the same files:
    /// another include directory, one in the `variables`, the system's, or a compiler's own. Any source
    /// may lead into those [among the sources](Self::among_sources), so they need more care.
    pub(crate) fn with_headers(
        &self,
        dirs: &[String],
        variables: &[&str],
        layout: &Layout,
    ) -> Self {
        let absolute = |dir: &str| layout.absolute(&FilePath::new(dir));
        let listed: Vec<_> =
            variables.iter().flat_map(|value| value.split(':')).map(absolute).collect();
        let named: Vec<_> = dirs.iter().map(|dir| absolute(dir)).collect();
        let stands_alone = |dir: &&str| {
            let is_apart = match self.holding(dir) {
                None => is_in_python_package(dir) || !is_within(dir, "/usr"),
                Some(holder) => matches!(holder, Root::Checkout | Root::Sources),
            };
            is_apart
                && absolute(dir) == *dir
                && !self.lie_below(dir)
                && !listed.iter().any(|other| is_within(dir, other) || is_within(other, dir))
                && !named.iter().any(|other| other != dir && is_within(dir, other))
        };
        let mut dirs =
            unique(dirs.iter().map(|dir| dir.trim_end_matches('/')).filter(stands_alone));
        let is_among_sources =
            |dir: &str| self.holding(dir).is_some() && !is_in_python_package(dir);
        // The names may not suffice for all.
        dirs.sort_by_key(|dir| is_among_sources(dir));
        let mut roots = self.clone();
        for (root, dir) in Root::all().filter(|root| RootSet::HEADERS.contains(*root)).zip(dirs) {
            roots.add_spelling(root, dir, true);
            roots.among_sources |= RootSet::from_iter(is_among_sources(dir).then_some(root));
        }
        roots
    }

    /// The roots of headers that lie in the checkout or in the source tree, and are no part of a package.
    pub(crate) fn among_sources(&self) -> RootSet {
        self.among_sources
    }

    /// These roots without those in `set`.
    pub(crate) fn without(&self, set: RootSet) -> Self {
        let spellings = self.spellings.iter().filter(|spelling| !set.contains(spelling.root));
        Self { spellings: spellings.cloned().collect(), among_sources: self.among_sources - set }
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
        let flag = argument.strip_prefix(PASSED_ON).unwrap_or(argument);
        let option = BEFORE_PATH.into_iter().find(|option| flag.starts_with(option));
        let start = option.map_or(0, |option| argument.len() - flag.len() + option.len());
        let (option, path) = argument.split_at(start);
        let end = path.find('=').filter(|_| option.ends_with("prefix-map="));
        let (path, replacement) = path.split_at(end.unwrap_or(path.len()));
        match self.hide_path(path) {
            Cow::Borrowed(_) => Cow::Borrowed(argument),
            Cow::Owned(path) => Cow::Owned([option, &path, replacement].concat()),
        }
    }

    /// Text for people, such as a warning, with a name for each root in it.
    pub(crate) fn hide_text(&self, text: &str) -> String {
        self.spellings.iter().fold(text.to_owned(), |text, spelling| spelling.hide_in(text))
    }

    /// Text with a name for each absolute path of a root. Restoring it here gives the very same text.
    pub fn hide_absolute_paths(&self, text: &str) -> String {
        self.absolute_spellings().fold(text.to_owned(), |text, spelling| spelling.hide_in(text))
    }

    /// Text with the absolute path of each root in place of its name.
    pub(crate) fn restore(&self, text: &str) -> String {
        let mut restored = String::with_capacity(text.len() + 64);
        let mut from = 0;
        for (at, name) in text.char_indices().filter(|(_, c)| is_name_of_root(*c)) {
            if let Some((_, dir)) = self.dirs().find(|(root, _)| root.name() == name) {
                restored.extend([&text[from..at], dir]);
                from = at + name.len_utf8();
            }
        }
        restored + &text[from..]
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
        self.spellings.iter().filter(is_mentioned).map(|spelling| spelling.root).collect()
    }

    /// Where the roots in `set` lie, as a program can see it: relative to the project if inside it.
    ///
    /// The private directory follows from the build directory and the output. The place of headers is
    /// given within the root that holds them. Whatever has their whole path has that root's too.
    pub(crate) fn places(&self, set: RootSet) -> Vec<String> {
        let common = self.without(RootSet::HEADERS);
        let place = |root: Root| {
            let shortest = self.spellings.iter().rfind(|spelling| spelling.root == root);
            let path = shortest.map_or("", |spelling| spelling.path.as_str());
            if RootSet::HEADERS.contains(root) {
                common.hide_path(path).into_owned()
            } else {
                path.to_owned()
            }
        };
        Root::all().filter(|root| set.contains(*root)).map(place).collect()
    }

    /// The innermost root that holds the file with this absolute path.
    fn holding(&self, path: &str) -> Option<Root> {
        self.dirs().find(|(_, dir)| is_within(path, dir)).map(|(root, _)| root)
    }

    /// Each root with its absolute path.
    pub fn dirs(&self) -> impl Iterator<Item = (Root, &str)> {
        self.absolute_spellings().map(|spelling| (spelling.root, spelling.path.as_str()))
    }

    /// The digest of where they all lie.
    pub(crate) fn digest(&self) -> Digest {
        let mut hasher = Hasher::default();
        for Spelling { root, path, .. } in &self.spellings {
            hasher.add([root.number()]).add(path);
        }
        hasher.finish()
    }

    /// Whether `dir` is a root or holds one.
    pub(crate) fn lie_below(&self, dir: &str) -> bool {
        self.absolute_spellings().any(|spelling| is_within(&spelling.path, dir))
    }

    fn absolute_spellings(&self) -> impl Iterator<Item = &Spelling> {
        self.spellings.iter().filter(|spelling| spelling.absolute)
    }
}

impl Spelling {
    fn hide_in(&self, text: String) -> String {
        let (mut hidden, mut from) = (String::new(), 0);
        for at in search::find_all(text.as_bytes(), &self.path) {
            let (before, after) = (&text[..at], &text.as_bytes()[at + self.path.len()..]);
            let goes_on = |byte: u8| continues_name(byte) || byte == b'/';
            let starts = !before.bytes().next_back().is_some_and(goes_on)
                || before.ends_with("-I")
                || before.ends_with("-L");
            if starts && ends_path(after) {
                hidden.push_str(&text[from..at]);
                hidden.push(self.root.name());
                from = at + self.path.len();
            }
        }
        if from == 0 { text } else { hidden + &text[from..] }
    }
}

/// Whether `path` is `dir` or lies below it, going by their spelling.
pub fn is_within(path: &str, dir: &str) -> bool {
    path.strip_prefix(dir.trim_end_matches('/'))
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Whether `path` lies in an installed Python package, going by its spelling.
pub fn is_in_python_package(path: &str) -> bool {
    OF_PYTHON_PACKAGES.iter().any(|part| path.contains(part))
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
    fn an_include_directory_is_a_root_unless_its_files_can_be_reached_in_another_way() {
        let named = |dirs: &str, variable: &str| {
            let dirs: Vec<String> = dirs.split(' ').map(str::to_owned).collect();
            let layout = Layout::new("/home/a", "/home/a/build");
            let roots = roots("/home/a", "/home/a/build").with_headers(&dirs, &[variable], &layout);
            let headers = roots.dirs().filter(|(root, _)| RootSet::HEADERS.contains(*root));
            headers.map(|(_, dir)| dir).collect::<Vec<_>>().join(" ")
        };
        let package = "/home/a/.venv/site-packages/p/include";
        assert_eq!(
            named(&format!("/env/in/api /env/in/ {package}"), "/x"),
            format!("{package} /env/in")
        );
        assert_eq!(named("/usr/include/e in /opt/cuda/in /home /e/./in", "/x"), "");
        assert_eq!(named(&format!(". {package} /env/in"), "/x:/env"), "");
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
