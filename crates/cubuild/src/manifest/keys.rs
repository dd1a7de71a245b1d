//! Every key of the manifest. The check for unknown keys and the JSON Schema both come from here.

use cuda_model::internal::{Form, SETTING_KEYS, SettingKey, USAGE_KEYS, nearest};

use super::diagnostics::Diagnostic;
use super::tree::{Node, Value};

/// A kind of table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Scope {
    Top,
    Project,
    Profile,
    Target,
    Files,
    Public,
    Command,
    /// `when` in a project or a profile.
    When,
    TargetWhen,
    Condition,
    Option,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Shape {
    Bool,
    Text,
    /// A list, or one value for a list of one.
    Texts,
    Choice(&'static [&'static str]),
    Table(Scope),
    /// An array of tables.
    Tables(Scope),
    /// A table of tables by name.
    Named(Scope),
    /// A string, a number or a boolean.
    Scalar,
}

/// A key that some table takes.
#[derive(Debug, Clone, Copy)]
pub(super) struct Key {
    pub(super) name: &'static str,
    pub(super) shape: Shape,
    pub(super) description: &'static str,
}

/// A key as the tables below list it. Settings are not listed here: the model declares them.
type Row = (&'static str, Shape, &'static str);

pub(super) const SCOPES: [Scope; 11] = [
    Scope::Top,
    Scope::Project,
    Scope::Profile,
    Scope::Target,
    Scope::Files,
    Scope::Public,
    Scope::Command,
    Scope::When,
    Scope::TargetWhen,
    Scope::Condition,
    Scope::Option,
];

const KINDS: &[&str] =
    &["executable", "static", "shared", "module", "object", "interface", "ptx", "cubin", "fatbin"];

use Shape::{Bool, Choice, Named, Scalar, Table, Tables, Text, Texts};

#[rustfmt::skip]
const TOP: &[Row] = &[
    ("project", Table(Scope::Project), "The project, and settings for all its targets."),
    ("target", Named(Scope::Target), "The targets by name."),
    ("profile", Named(Scope::Profile), "Additions to release and debug, and further profiles."),
    ("command", Named(Scope::Command), "Commands that generate sources and headers."),
    ("options", Named(Scope::Option), "Options with their defaults, for --set."),
    INCLUDE,
];

const INCLUDE: Row = ("include", Texts, "More manifests, as paths or globs.");

#[rustfmt::skip]
const TARGET: &[Row] = &[
    ("kind", Choice(KINDS), "What the target makes."),
    ("sources", Texts, "The files to compile, as paths or globs."),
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
    ("data", Texts, "Files to place beside the output."),
    ("args", Texts, "Arguments for run and test."),
    ("working-dir", Text, "The directory for run and test."),
];

#[rustfmt::skip]
const CONDITION: &[Row] = &[
    ("os", Texts, "linux or windows."),
    ("processor", Texts, "x86_64 or aarch64."),
    ("host-compiler", Texts, "gcc, clang or msvc."),
    ("cuda", Text, "The toolkit's version, such as >=12.8."),
    ("profile", Texts, "The profile's name."),
    ("option", Texts, "NAME, !NAME, NAME=VALUE or NAME!=VALUE. All must hold."),
    ("library", Texts, "A library that is found, or with ! one that is not. All must hold."),
    ("any", Tables(Scope::Condition), "Conditions of which one must hold."),
    ("not", Table(Scope::Condition), "A condition that must not hold."),
];

/// Names that other build tools use, with the key that does their work here.
#[rustfmt::skip]
const ELSEWHERE: [(&str, &str); 14] = [
    ("type", "kind"), ("srcs", "sources"), ("src", "sources"), ("arch", "architectures"), ("archs", "architectures"),
    ("cuda-architectures", "architectures"), ("dependencies", "deps"), ("includes", "include-dirs"), ("rdc", "separable"),
    ("flags", "cuda-flags"), ("nvcc-flags", "cuda-flags"), ("package", "project"), ("cpu", "processor"), ("links", "libs"),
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
                WHEN,
            ]],
            Self::Profile => &[&[("inherits", Text, "The profile that this one starts from."), WHEN]],
            Self::Target => &[TARGET, &[("when", Tables(Scope::TargetWhen), "Sources and settings under a condition.")]],
            Self::Files => &[&[("match", Texts, "The sources, as paths or globs.")]],
            Self::Public => &[],
            Self::When => &[&[IF, ERROR]],
            Self::TargetWhen => &[&[IF, ERROR], TARGET],
            Self::Condition => &[CONDITION],
            Self::Command => &[&[
                ("run", Texts, "The program and its arguments. No shell reads them."),
                ("inputs", Texts, "The files whose change runs it again, as paths or globs."),
                ("outputs", Texts, "The files that it writes, relative to ${out-dir}."),
                ("stdout", Text, "The output that receives what it prints."),
            ]],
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
                | Self::TargetWhen
        );
        let settings = if has_settings { SETTING_KEYS } else { &[] };
        let usage = if has_settings || self == Self::Public { USAGE_KEYS } else { &[] };
        (listed.map(|&(name, shape, description)| Key { name, shape, description }))
            .chain(settings.iter().map(Key::from))
            .chain(usage.iter().map(Key::from))
    }

    fn required(self) -> &'static [&'static str] {
        match self {
            Self::Target => &["kind"],
            Self::Files => &["match"],
            Self::When | Self::TargetWhen => &["if"],
            Self::Command => &["run"],
            Self::Option => &["default"],
            _ => &[],
        }
    }

    fn place(self) -> &'static str {
        match self {
            Self::Top => "at the top of the file",
            Self::Project => "in [project]",
            Self::Profile => "in a profile",
            Self::Target => "in a target",
            Self::Files => "in a `files` entry",
            Self::Public => "in `public`",
            Self::Command => "in a command",
            Self::When | Self::TargetWhen => "in a `when` block",
            Self::Condition => "in an `if`",
            Self::Option => "in an option",
        }
    }
}

/// Checks the keys and the shapes of values, also under conditions that do not hold.
pub(super) fn check(table: &Node, scope: Scope, diagnostics: &mut Vec<Diagnostic>) {
    if !matches!(table.value, Value::Table(_)) {
        return diagnostics.push(Diagnostic::at(
            table,
            "expected a table, as `[target.NAME]` or `{ key = value }` makes one",
        ));
    }
    let mut meant = Vec::new();
    for (key, value) in table.entries() {
        let name = key.name();
        let Some(Key { shape, .. }) = scope.keys().find(|known| known.name == name) else {
            let guess = likely_meant(name, scope);
            let fix = guess.map_or_else(
                || where_it_belongs(name, scope),
                |guess| format!("did you mean `{guess}`?"),
            );
            diagnostics.push(Diagnostic::at(
                key,
                format!("unknown key `{name}` {}; {fix}", scope.place()),
            ));
            meant.extend(guess);
            continue;
        };
        match shape {
            Table(inner) => check(value, inner, diagnostics),
            Tables(inner) => value.items().iter().for_each(|item| check(item, inner, diagnostics)),
            Named(inner) if matches!(value.value, Value::Table(_)) => {
                let tables = value.entries().iter().filter(|(_, entry)| {
                    inner != Scope::Option
                        || matches!(entry.value, Value::Table(_) | Value::List(_))
                });
                tables.for_each(|(_, entry)| check(entry, inner, diagnostics));
            }
            Named(_) => diagnostics.push(Diagnostic::at(
                key,
                format!("expected tables by name, as in `[{name}.NAME]`"),
            )),
            Bool if matches!(&value.value, Value::Text(text) if text.contains("${")) => {}
            Bool if !matches!(value.value, Value::Bool(_)) => diagnostics.push(Diagnostic::at(
                value,
                format!("`{name}` is `true` or `false`, without quotes"),
            )),
            Text | Choice(_) if value.scalar().is_none() => {
                diagnostics.push(Diagnostic::at(value, format!("`{name}` is one string")))
            }
            Texts => {
                let wrong = value.items().iter().filter(|item| item.scalar().is_none());
                diagnostics
                    .extend(wrong.map(|item| {
                        Diagnostic::at(item, format!("`{name}` is a list of strings"))
                    }));
            }
            _ => {}
        }
    }
    for name in
        scope.required().iter().filter(|name| table.get(name).is_none() && !meant.contains(name))
    {
        let example =
            if *name == "kind" { format!(", one of {}", KINDS.join(", ")) } else { String::new() };
        diagnostics.push(Diagnostic::at(table, format!("`{name}` is missing; add it{example}")));
    }
}

/// The key that an unknown one is another tool's name for, or a slip for.
fn likely_meant(name: &str, scope: Scope) -> Option<&'static str> {
    let names = || scope.keys().map(|key| key.name);
    let foreign = ELSEWHERE.iter().find(|(theirs, ours)| {
        *theirs == name.replace('_', "-") && names().any(|known| known == *ours)
    });
    foreign.map(|(_, ours)| *ours).or_else(|| nearest(name, names()))
}

fn where_it_belongs(name: &str, scope: Scope) -> String {
    let names: Vec<&str> = scope.keys().map(|key| key.name).collect();
    // The nearest table that takes it is the likeliest.
    let outer = matches!(scope, Scope::Public | Scope::Files).then_some(&Scope::Target);
    let mut scopes = outer.into_iter().chain(&SCOPES);
    match scopes.find(|other| other.keys().any(|key| key.name == name)) {
        Some(Scope::Target) if outer.is_some() => "it belongs on the target itself".to_owned(),
        Some(home) => format!("it belongs {}", home.place()),
        None if names.len() <= 16 => format!("expected one of {}", names.join(", ")),
        None => "`cubuild schema` lists the keys".to_owned(),
    }
}
