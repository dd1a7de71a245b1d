//! Every key of the manifest. The check for unknown keys and the JSON Schema both come from here.

use cuda_model::internal::{Form, SETTING_KEYS, SettingKey, USAGE_KEYS};

/// Declares each kind of table once, with the words by which a message points to it.
macro_rules! scopes {
    ($($(#[$doc:meta])* $name:ident => $place:literal,)*) => {
        /// A kind of table.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub(super) enum Scope { $($(#[$doc])* $name),* }

        pub(super) const SCOPES: &[Scope] = &[$(Scope::$name),*];

        impl Scope {
            pub(super) fn place(self) -> &'static str {
                match self { $(Self::$name => $place),* }
            }
        }
    };
}

scopes! {
    Top => "at the top of the file",
    Project => "in [project]",
    Profile => "in a profile",
    Target => "in a target",
    Files => "in a `files` entry",
    Public => "in `public`",
    Command => "in a command",
    /// `when` in a profile.
    When => "in a `when` block",
    TargetWhen => "in a `when` block",
    Condition => "in an `if`",
    Option => "in an option",
    Dependency => "in a dependency",
    Check => "in a check",
    Instances => "in an `instances` entry",
    Case => "in a `cases` entry",
    FileValue => "in a template's value",
    /// `when` in a project, which unlike a profile can have budgets.
    ProjectWhen => "in a `when` block",
    Test => "in a test",
    TestWhen => "in a `when` block",
    Budget => "in a budget",
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Shape {
    Bool,
    Text,
    /// A list, or one value for a list of one.
    Texts,
    #[cfg_attr(not(feature = "editors"), expect(dead_code, reason = "only the schema lists them"))]
    Choice(&'static [&'static str]),
    Table(Scope),
    /// An array of tables.
    Tables(Scope),
    /// A table of tables by name.
    Named(Scope),
    /// A string, a number or a boolean.
    Scalar,
    /// A list of those, or one.
    Scalars,
    /// One of those, or a [`Scope::FileValue`].
    ScalarOrFile,
    /// A table whose keys are the user's own.
    Map(&'static Shape),
    /// An array of such tables.
    Maps(&'static Shape),
    /// `false`, or a string.
    TextOrFalse,
    /// A boolean, or a list of strings.
    TextsOrBool,
    /// Lists of strings, in a list or in a table by name.
    Lists,
}

/// A key that some table takes.
#[derive(Debug, Clone, Copy)]
pub(super) struct Key {
    pub(super) name: &'static str,
    pub(super) shape: Shape,
    #[cfg_attr(not(feature = "editors"), expect(dead_code, reason = "only the schema shows it"))]
    pub(super) description: &'static str,
}

/// A key as the tables below list it. Settings are not listed here: the model declares them.
pub(super) type Row = (&'static str, Shape, &'static str);

pub(super) const KINDS: &[&str] = &[
    "executable",
    "static",
    "shared",
    "module",
    "object",
    "interface",
    "ptx",
    "cubin",
    "fatbin",
    "optix-ir",
];

use Shape::{
    Bool, Choice, Map, Maps, Named, Scalar, ScalarOrFile, Scalars, Table, Tables, Text,
    TextOrFalse, Texts, TextsOrBool,
};

#[rustfmt::skip]
const TOP: &[Row] = &[
    ("project", Table(Scope::Project), "The project, and settings for all its targets."),
    ("target", Named(Scope::Target), "The targets by name."),
    ("profile", Named(Scope::Profile), "Additions to release and debug, and further profiles."),
    ("command", Named(Scope::Command), "Commands that generate sources and headers."),
    ("options", Named(Scope::Option), "Options with their defaults, for --set."),
    ("dependency", Named(Scope::Dependency), "Other projects, source trees and installed packages."),
    ("test", Named(Scope::Test), "Tests that are any command."),
    ("check", Named(Scope::Check), "Questions to the compiler, whose answer is yes or no."),
    INCLUDE,
];

const BUDGET: Row = ("budget", Tables(Scope::Budget), "Limits on kernels, which fail the build.");

#[rustfmt::skip]
const LIMITS: &[Row] = &[
    ("kernels", Texts, "Patterns for the names of the kernels that it is for."),
    ("architectures", Texts, "The architectures that it is for, such as >=90."),
    ("registers", Text, "The most registers of a thread."),
    ("spill-bytes", Text, "The most bytes that are spilled. With 0 there may be none."),
    ("stack-bytes", Text, "The largest stack of a thread."),
    ("shared-bytes", Text, "The most static shared memory of a block."),
];

#[rustfmt::skip]
const TEST: &[Row] = &[
    ("run", Texts, "The program and its arguments. No shell reads them."),
    ("deps", Texts, "Targets and commands to build first, besides those whose files it names."),
    ("working-dir", Text, "The directory in which it runs."),
    ("enabled", Bool, "Whether the test exists."),
];

#[rustfmt::skip]
pub(super) const TEST_SETTINGS: &[Row] = &[
    ("timeout", Text, "The seconds after which the test fails, and all its processes end."),
    ("env", Map(&Scalar), "Variables that the test gets."),
    ("labels", Texts, "Words by which cubuild test --label chooses it."),
    ("pass-regex", Texts, "The test's output must match one of these. Its status then does not count."),
    ("fail-regex", Texts, "The test's output must match none of these."),
    ("gpus", Text, "How many GPUs the test needs for itself, or its share of one."),
    ("cases", Shape::Lists, "Lists of arguments, each of which makes a test."),
];

const PUBLIC_STD: Row = ("std", Text, "The earliest standard of C++ for it and its dependents.");

#[rustfmt::skip]
const DEPENDENCY: &[Row] = &[
    ("path", Text, "A folder on this machine."),
    ("git", Text, "The address of a git repository."),
    ("rev", Text, "Its commit, tag or branch."),
    ("submodules", TextsOrBool, "The paths of the submodules to fetch, or false for none. By default, all are fetched."),
    ("url", Text, "The address of an archive."),
    ("sha256", Text, "The archive's SHA-256."),
    ("python", Text, "An installed Python package that has headers."),
    ("cmake", Text, "An installed CMake package. With a source too, that is used if the package is missing."),
    ("version", Text, "The CMake package's version, as find_package takes it."),
    ("components", Texts, "The components that the CMake package must have."),
    ("variables", Map(&Scalar), "Variables that CMake gets before it looks."),
    ("optional", Bool, "A package or a folder that is missing is no error."),
    ("options", Map(&Scalar), "Values for the options of its manifest."),
    ("manifest", TextOrFalse, "The path of its manifest within the tree, or false to use none."),
    ("target", Named(Scope::Target), "The targets of a tree without a manifest."),
    ("override", Bool, "All other manifests that name this dependency get this one."),
    ("if", Table(Scope::Condition), "What must hold for it to be used."),
    PUBLIC_STD,
];

#[rustfmt::skip]
const COMMAND: &[Row] = &[
    ("run", Texts, "The program and its arguments. No shell reads them."),
    ("inputs", Texts, "The files whose change runs it again, as paths or globs."),
    ("outputs", Texts, "The files that it writes, relative to ${out-dir}."),
    ("stdout", Text, "The output that receives what it prints."),
    ("always", Bool, "It runs in every build. An output that stays the same rebuilds nothing."),
    ("variables", Texts, "The only variables that it reads. Without this, any change runs it again."),
    ("complete-inputs", Bool, "It reads no file but its inputs, so it need not be watched."),
    ("incremental", Bool, "It finds in ${out-dir} what its last run has left there."),
    ("folder", Bool, "Its outputs are whatever it writes into ${out-dir}."),
    ("template", Texts, "Files with @NAME@ and #cmakedefine to fill in, in place of a program."),
    ("text", Text, "A template that is written here, for the one file of `outputs`."),
    ("values", Map(&ScalarOrFile), "The values for the templates."),
];

#[rustfmt::skip]
const CHECK: &[Row] = &[
    ("compiles", Text, "Code that must compile."),
    ("links", Text, "Code that must compile and link."),
    ("header", Text, "A header that must be there to include."),
    ("flag", Text, "A flag that the compiler must accept."),
];

#[rustfmt::skip]
const INSTANCES: &[Row] = &[
    ("source", Texts, "The sources to compile once for each combination."),
    ("matrix", Map(&Scalars), "Macros, each with the values that it takes."),
    ("except", Maps(&Scalars), "Combinations to leave out."),
    ("cases", Tables(Scope::Case), "Settings for some of the combinations."),
];

const INCLUDE: Row = ("include", Texts, "More manifests, as paths or globs.");

#[rustfmt::skip]
const TARGET: &[Row] = &[
    ("kind", Choice(KINDS), "What the target makes."),
    ("sources", Texts, "The files to compile, as paths or globs."),
    ("each", Texts, "Makes one such target of each of these files."),
    ("instances", Tables(Scope::Instances), "Sources that are compiled for a matrix of defines."),
    ("exclude", Texts, "Sources to leave out."),
    ("public", Table(Scope::Public), "What the target and its dependents both use."),
    ("files", Tables(Scope::Files), "Settings for some of the sources."),
    ("enabled", Bool, "Whether the target exists."),
    ("output-name", Text, "The output's name without prefix and suffix."),
    ("output-suffix", Text, "Replaces the platform's suffix."),
    ("output-dir", Text, "Replaces bin or lib in the build directory."),
    ("version", Text, "The version in a shared library's file name."),
    ("soversion", Text, "The version in a shared library's soname."),
    ("whole-archive", Bool, "Dependents link every object of this static library."),
    ("test", Bool, "The executable is a test."),
    ("install", Bool, "Whether cubuild install takes the target."),
    ("install-headers", Texts, "The public headers that are installed, as paths or globs."),
    ("install-files", Map(&Scalars), "More files to install, by their folders below the prefix."),
    ("data", Texts, "Files to place beside the output."),
    BUDGET,
    ("args", Texts, "Arguments for run and test."),
    ("working-dir", Text, "The directory for run and test."),
];

#[rustfmt::skip]
const CONDITION: &[Row] = &[
    ("os", Texts, "linux or windows."),
    ("processor", Texts, "x86_64 or aarch64."),
    ("host-compiler", Texts, "gcc, clang or msvc."),
    ("host-compiler-version", Text, "The host compiler's version, such as >=12."),
    ("cuda", Text, "The toolkit's version, such as >=12.8."),
    ("profile", Texts, "The profile's name."),
    ("emulate", Bool, "Whether kernels are to run on the CPU."),
    ("option", Texts, "NAME, !NAME, NAME=VALUE or NAME!=VALUE. All must hold."),
    ("library", Texts, "A library that is found, or with ! one that is not. All must hold."),
    ("check", Texts, "A check whose answer is yes, or with ! no. All must hold."),
    ("file", Texts, "A file or folder that exists, or with ! one that does not. All must hold."),
    ("dependency", Texts, "A dependency that is there, or with ! one that is not. All must hold."),
    ("each", Texts, "The file of an `each` target is one of these paths or globs."),
    ("main", Bool, "Whether this project is the one being built, and not a dependency."),
    ("any", Tables(Scope::Condition), "Conditions of which one must hold."),
    ("not", Table(Scope::Condition), "A condition that must not hold."),
];

impl<T> From<&SettingKey<T>> for Key {
    fn from(key: &SettingKey<T>) -> Self {
        let shape = match key.form {
            Form::Switch(_) => Bool,
            Form::Text(_) => Text,
            Form::Choice { names, .. } => Choice(names),
            _ => Texts,
        };
        Self { name: key.name, shape, description: key.description }
    }
}

impl Scope {
    pub(super) fn keys(self) -> impl Iterator<Item = Key> {
        const IF: Row = ("if", Table(Scope::Condition), "What must hold.");
        const ERROR: Row = ("error", Text, "Stops the build with this message.");
        const WHEN: Row = ("when", Tables(Scope::When), "Settings under a condition.");
        #[rustfmt::skip]
        let groups: &[&[Row]] = match self {
            Self::Top => &[TOP],
            Self::Project => &[&[
                ("name", Text, "The project's name."),
                ("version", Text, "The version of the installed package."),
                ("cuda", Text, "The toolkits that may build it, such as 12.6, 12.x or >=12.4."),
                INCLUDE,
                BUDGET,
                ("when", Tables(Scope::ProjectWhen), "Settings under a condition."),
            ]],
            Self::Profile => &[&[("inherits", Text, "The profile that this one starts from."), WHEN]],
            Self::Target => &[TARGET, TEST_SETTINGS, &[("when", Tables(Scope::TargetWhen), "Sources and settings under a condition.")]],
            Self::Files => &[&[("match", Texts, "The sources, as paths or globs.")]],
            Self::Public => &[&[PUBLIC_STD]],
            Self::Dependency => &[DEPENDENCY],
            Self::Check => &[CHECK],
            Self::Instances => &[INSTANCES],
            Self::Case => &[&[("match", Map(&Scalars), "The values that a combination must have.")]],
            Self::FileValue => &[&[("file", Text, "The file whose text is the value.")]],
            Self::When => &[&[IF, ERROR]],
            Self::ProjectWhen => &[&[IF, ERROR, BUDGET]],
            Self::TargetWhen => &[&[IF, ERROR], TARGET, TEST_SETTINGS],
            Self::Test => &[TEST, TEST_SETTINGS, &[("when", Tables(Scope::TestWhen), "Keys under a condition.")]],
            Self::TestWhen => &[&[IF], TEST, TEST_SETTINGS],
            Self::Budget => &[LIMITS],
            Self::Condition => &[CONDITION],
            Self::Command => &[COMMAND],
            Self::Option => &[&[
                ("default", Scalar, "The value unless --set gives another. It fixes the type."),
                ("values", Texts, "The values that are allowed."),
                ("description", Text, "What the option is for."),
            ]],
        };
        let listed = groups.iter().copied().flatten();
        let has_settings = matches!(
            self,
            Self::Project
                | Self::Profile
                | Self::Target
                | Self::Files
                | Self::When
                | Self::ProjectWhen
                | Self::TargetWhen
                | Self::Check
                | Self::Instances
                | Self::Case
        );
        let settings = if has_settings { SETTING_KEYS } else { &[] };
        let has_usage = has_settings || matches!(self, Self::Public | Self::Dependency);
        let usage = if has_usage { USAGE_KEYS } else { &[] };
        (listed.map(|&(name, shape, description)| Key { name, shape, description }))
            .chain(settings.iter().map(Key::from))
            .chain(usage.iter().map(Key::from))
    }

    pub(super) fn required(self) -> &'static [&'static str] {
        match self {
            Self::Target => &["kind"],
            Self::Files | Self::Case => &["match"],
            Self::Instances => &["source", "matrix"],
            Self::FileValue => &["file"],
            Self::When | Self::ProjectWhen | Self::TargetWhen | Self::TestWhen => &["if"],
            Self::Test => &["run"],
            Self::Option => &["default"],
            _ => &[],
        }
    }
}
