//! The check for unknown keys, missing ones, and values of the wrong shape.

use cuda_model::internal::nearest;

use super::diagnostics::Diagnostic;
use super::keys::Shape::{
    Bool, Choice, Lists, Map, Maps, Named, Table, Tables, Text, TextOrFalse, Texts, TextsOrBool,
};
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

const LISTS: &str = r#"has lists of strings, as in `[["-n", "1"], ["-n", "2"]]`"#;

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
            let fix = match guess {
                Some(guess) => format!("did you mean `{guess}`?"),
                None => where_it_belongs(name, scope),
            };
            let message = format!("unknown key `{name}` {}; {fix}", scope.place());
            diagnostics.push(Diagnostic::at(key, message));
            meant.extend(guess);
            continue;
        };
        check_value(key, value, shape, diagnostics);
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

fn check_value(key: &Node, value: &Node, shape: Shape, diagnostics: &mut Vec<Diagnostic>) {
    let (name, items) = (key.name(), value.items().iter());
    // Each arm gives the nodes that must be strings, and what to say of one that is not.
    let (strings, expected): (Vec<&Node>, &str) = match (shape, &value.value) {
        (Table(scope), _) => return check(value, scope, diagnostics),
        (Tables(scope), _) => return items.for_each(|item| check(item, scope, diagnostics)),
        (Map(inner), _) => return check_map(name, value, *inner, diagnostics),
        (Maps(inner), _) => return items.for_each(|map| check_map(name, map, *inner, diagnostics)),
        (Named(scope), Value::Table(entries)) => {
            // An option may be just its default.
            let is_default = |entry: &Node| {
                scope == Scope::Option && !matches!(entry.value, Value::Table(_) | Value::List(_))
            };
            let tables = entries.iter().filter(|(_, entry)| !is_default(entry));
            return tables.for_each(|(_, entry)| check(entry, scope, diagnostics));
        }
        (Named(_), _) => {
            let message = format!("expected tables by name, as in `[{name}.NAME]`");
            return diagnostics.push(Diagnostic::at(key, message));
        }
        (Bool | TextsOrBool, Value::Bool(_)) | (TextOrFalse, Value::Bool(false)) => return,
        (Bool, Value::Text(text)) if text.contains("${") => return,
        (Bool, _) => {
            let message = format!("`{name}` is `true` or `false`, without quotes");
            return diagnostics.push(Diagnostic::at(value, message));
        }
        (Text | Choice(_), _) => (vec![value], "is one string"),
        (TextOrFalse, _) => (vec![value], "is a path, or `false`"),
        (Texts, _) => (items.collect(), "is a list of strings"),
        (TextsOrBool, _) => (items.collect(), "is `true`, `false` or a list of strings"),
        (Lists, Value::Table(lists)) => {
            (lists.iter().flat_map(|(_, list)| list.items()).collect(), LISTS)
        }
        (Lists, _) => (items.flat_map(Node::items).collect(), LISTS),
        _ => return,
    };
    let wrong = strings.into_iter().filter(|node| node.scalar().is_none());
    diagnostics.extend(wrong.map(|node| Diagnostic::at(node, format!("`{name}` {expected}"))));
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
    let mut scopes = outer.into_iter().chain(SCOPES);
    match scopes.find(|other| other.keys().any(|key| key.name == name)) {
        Some(Scope::Target) if outer.is_some() => "it belongs on the target itself".to_owned(),
        Some(home) => format!("it belongs {}", home.place()),
        None if names.len() <= 16 => format!("expected one of {}", names.join(", ")),
        None => "`cubuild schema` lists the keys".to_owned(),
    }
}
