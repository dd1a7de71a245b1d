//! A command: what generates sources and headers for the targets of a project.

use crate::names::folder_name;
use crate::path::FilePath;

/// A program that is run to generate files, or files whose text is known already.
///
/// A target that lists its name in `deps` has [`dir`](Self::dir) on its include path.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default))]
#[non_exhaustive]
pub struct Command {
    /// The name by which targets depend on it.
    pub name: String,
    /// The program and its arguments. No shell reads them.
    pub args: Vec<String>,
    /// The files whose change makes it run again. Outputs of the build among them are built first.
    pub inputs: Vec<FilePath>,
    /// The files that it writes, relative to [`dir`](Self::dir).
    pub outputs: Vec<String>,
    /// The output, among `outputs` or not, that receives what the program prints.
    pub stdout: Option<String>,
    /// The directory in which the program runs. By default, the project's root.
    pub working_dir: Option<FilePath>,
    /// Whether it runs in every build. An output that comes out the same rebuilds nothing.
    pub always: bool,
    /// The only variables that the program reads. Without a list, it runs again when any one changes.
    pub variables: Option<Vec<String>>,
    /// Whether `inputs` are all the files that it reads. Otherwise, a program that cannot be watched
    /// runs in every build.
    pub complete_inputs: bool,
    /// Whether it finds in [`dir`](Self::dir) what its last run has left, as a nested build wants to.
    pub incremental: bool,
    /// Whether the program fills [`dir`](Self::dir) with files that are not known beforehand.
    ///
    /// Such a command must run before the project is planned, and be replaced by one that has
    /// those files as its `texts` and `copies`. The `cubuild` crate does that.
    pub folder: bool,
    /// Outputs that no program writes, each with its text.
    pub texts: Vec<(String, String)>,
    /// Outputs that are copies, each with the absolute path of its original.
    pub copies: Vec<(String, String)>,
}

impl Command {
    /// A command without inputs or outputs.
    pub fn new(name: impl Into<String>, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            name: name.into(),
            args: args.into_iter().map(Into::into).collect(),
            ..Self::default()
        }
    }

    /// A command that runs nothing, and has one output with this text.
    ///
    /// [`Template`](crate::Template) makes such a text from a file like `config.h.in`.
    pub fn text(name: impl Into<String>, output: &str, text: impl Into<String>) -> Self {
        Self { name: name.into(), texts: vec![(output.to_owned(), text.into())], ..Self::default() }
    }

    /// Has what the program prints written to this output.
    #[must_use]
    pub fn stdout(mut self, output: impl Into<String>) -> Self {
        self.stdout = Some(output.into());
        self
    }

    /// Has it run in every build.
    #[must_use]
    pub fn always(mut self) -> Self {
        self.always = true;
        self
    }

    /// Declares the only variables that the program reads.
    #[must_use]
    pub fn variables(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.variables = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Declares that its inputs are all the files that it reads.
    #[must_use]
    pub fn complete_inputs(mut self) -> Self {
        self.complete_inputs = true;
        self
    }

    /// Keeps the other files in [`dir`](Self::dir) from one run to the next.
    #[must_use]
    pub fn incremental(mut self) -> Self {
        self.incremental = true;
        self
    }

    /// Takes whatever the program writes into [`dir`](Self::dir) as its outputs.
    #[must_use]
    pub fn folder(mut self) -> Self {
        self.folder = true;
        self
    }

    /// The directory that holds its outputs.
    pub fn dir(&self) -> FilePath {
        FilePath::build(&format!("gen/{}", folder_name(&self.name)))
    }

    /// The path of one output, for use as a source.
    pub fn output(&self, name: &str) -> FilePath {
        FilePath::build(&format!("{}/{name}", self.dir()))
    }

    /// The path of every output.
    pub fn all_outputs(&self) -> Vec<FilePath> {
        self.output_names().map(|name| self.output(name)).collect()
    }

    /// The outputs that its program writes, relative to its directory.
    pub(crate) fn written(&self) -> impl Iterator<Item = &String> {
        self.outputs.iter().chain(self.stdout.iter().filter(|name| !self.outputs.contains(name)))
    }

    /// Every output, relative to its directory.
    pub(crate) fn output_names(&self) -> impl Iterator<Item = &String> {
        self.written().chain(self.texts.iter().chain(&self.copies).map(|(name, _)| name))
    }
}
