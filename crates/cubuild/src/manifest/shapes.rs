//! The check for unknown keys, missing ones, and values of the wrong shape.

use cuda_model::internal::nearest;

use super::diagnostics::Diagnostic;
use super::keys::Shape::{Bool, Choice, Map, Maps, Named, Table, Tables, Text, TextOrFalse, Texts};
use super::keys::{KINDS, Key, SCOPES, Scope, Shape};
use super::tree::{Node, Value};

/// Names that other build tools use, with the key that does their work here.
#[rustfmt::skip]
const ELSEWHERE: [(&str, &str); 24] = [
    ("type", "kind"), ("srcs", "sources"), ("src", "sources"), ("arch", "architectures"), ("archs", "architectures"),
    ("cuda-architectures", "architectures"), ("dependencies", "deps"), ("includes", "include-dirs"), ("rdc", "separable"),
    ("flags", "cuda-flags"), ("nvcc-flags", "cuda-flags"), ("package", "project"), ("cpu", "processor"), ("links", "libs"),
    ("tag", "rev"), ("branch", "rev"), ("commit", "rev"), ("hash", "sha256"), ("foreach", "each"), ("dependencies", "dependency"),
    ("spills", "spill-bytes"), ("max-registers", "registers"), ("match", "kernels"), ("environment", "env"),
];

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
            TextOrFalse
                if value.scalar().is_none() && !matches!(value.value, Value::Bool(false)) =>
            {
                diagnostics.push(Diagnostic::at(value, format!("`{name}` is a path, or `false`")))
            }
            Shape::TextsOrBool if !matches!(value.value, Value::Bool(_)) => {
                let wrong = value.items().iter().filter(|item| item.scalar().is_none());
                let message = format!("`{name}` is `true`, `false` or a list of strings");
                diagnostics.extend(wrong.map(|item| Diagnostic::at(item, &message)));
            }
            Shape::Lists => {
                let lists: Vec<&Node> = match &value.value {
                    Value::Table(entries) => entries.iter().map(|(_, list)| list).collect(),
                    _ => value.items().iter().collect(),
                };
                let wrong =
                    lists.into_iter().flat_map(Node::items).filter(|item| item.scalar().is_none());
                let message = format!(
                    "`{name}` has lists of strings, as in `[[\"-n\", \"1\"], [\"-n\", \"2\"]]`"
                );
                diagnostics.extend(wrong.map(|item| Diagnostic::at(item, &message)));
            }
            Map(inner) => check_map(name, value, *inner, diagnostics),
            Maps(inner) => {
                value.items().iter().for_each(|item| check_map(name, item, *inner, diagnostics))
            }
            _ => {}
        }
    }
    let has_a_task = ["run", "template", "text"]
        .iter()
        .any(|name| table.get(name).is_some() || meant.contains(name));
    if scope == Scope::Command && !has_a_task {
        diagnostics.push(Diagnostic::at(table, "`run` is missing; add it, or `template`"));
    }
    for name in
        scope.required().iter().filter(|name| table.get(name).is_none() && !meant.contains(name))
    {
        let example =
            if *name == "kind" { format!(", one of {}", KINDS.join(", ")) } else { String::new() };
        diagnostics.push(Diagnostic::at(table, format!("`{name}` is missing; add it{example}")));
    }
}

fn check_map(name: &str, map: &Node, shape: Shape, diagnostics: &mut Vec<Diagnostic>) {
    if !matches!(map.value, Value::Table(_)) {
        return diagnostics
            .push(Diagnostic::at(map, format!("`{name}` takes `{{ NAME = VALUE }}`")));
    }
    for (_, value) in map.entries() {
        let items = match (shape, &value.value) {
            (Shape::ScalarOrFile, Value::Table(_)) => {
                check(value, Scope::FileValue, diagnostics);
                continue;
            }
            (Shape::Scalars, _) => value.items(),
            _ => std::slice::from_ref(value),
        };
        let wrong =
            items.iter().filter(|item| matches!(item.value, Value::List(_) | Value::Table(_)));
        diagnostics.extend(
            wrong.map(|item| Diagnostic::at(item, "expected a string, a number or a boolean")),
        );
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
