//! Text without the paths of this checkout, so that another checkout can use the same cache entry.

use cuda_model::{FilePath, Layout};
use memchr::memmem;

/// The directories of a build, each with the control character that stands for it.
pub(crate) struct Roots(Vec<(String, &'static str)>);

impl Roots {
    pub(crate) fn new(layout: &Layout) -> Self {
        let as_argument = layout.argument(&FilePath::build("obj"));
        let mut roots =
            vec![(layout.build_dir().to_owned(), "\u{1}"), (layout.root().to_owned(), "\u{2}")];
        roots.sort_by_key(|(dir, _)| std::cmp::Reverse(dir.len()));
        roots.dedup_by(|a, b| a.0 == b.0);
        roots.retain(|(dir, _)| dir != "/");
        let relative =
            as_argument.strip_suffix("/obj").filter(|dir| !cuda_model::internal::is_absolute(dir));
        roots.extend(relative.map(|dir| (dir.to_owned(), "\u{3}")));
        Self(roots)
    }

    /// A path or an argument that names paths. Defines are text for the program, and stay.
    pub(crate) fn hide(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, (dir, token)| {
            let mut hidden = String::with_capacity(text.len());
            let mut rest = text.as_str();
            while let Some(at) = rest.find(dir.as_str()) {
                let (head, tail) = (&rest[..at], &rest[at + dir.len()..]);
                let starts = head.is_empty()
                    || head.ends_with(['=', ' ', '"', '\'', '\n', ','])
                    || head.ends_with("-I");
                let ends = tail.is_empty() || tail.starts_with(['/', '\'']);
                hidden.extend([head, if starts && ends { token } else { dir }]);
                rest = tail;
            }
            hidden + rest
        })
    }

    /// The inverse of [`hide`](Self::hide), in this checkout.
    pub(crate) fn restore(&self, text: &str) -> String {
        let build = self.0.iter().find(|(_, token)| *token == "\u{1}").map_or("", |(dir, _)| dir);
        self.0
            .iter()
            .fold(text.to_owned(), |text, (dir, token)| text.replace(token, dir))
            .replace('\u{3}', build)
    }

    /// Arguments for a key. Those that may put a path into the program keep it.
    pub(crate) fn hide_args(&self, args: &[String]) -> Vec<String> {
        let defines = |index: usize| {
            let arg = args[index].trim_start_matches("-Xcompiler=").trim_start_matches('\'');
            arg.starts_with("-D")
                || arg.starts_with("--define")
                || (index > 0
                    && matches!(args[index - 1].as_str(), "-D" | "--define-macro" | "-Xcompiler"))
        };
        (0..args.len())
            .map(|index| if defines(index) { args[index].clone() } else { self.hide(&args[index]) })
            .collect()
    }

    /// Whether an output names one of the directories.
    pub(crate) fn appear_in(&self, output: &[u8]) -> bool {
        self.0.iter().any(|(dir, _)| memmem::find(output, format!("{dir}/").as_bytes()).is_some())
    }

    pub(crate) fn build_dir_appears_in(&self, output: &[u8]) -> bool {
        Self(self.0.iter().filter(|(_, token)| *token != "\u{2}").cloned().collect())
            .appear_in(output)
    }
}
