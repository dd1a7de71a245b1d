//! The headers that a compiler says it read.

use std::collections::HashMap;

use tinyjson::JsonValue;

/// The prerequisites of the first rule in a dependency file of GCC, clang or nvcc.
pub(crate) fn prerequisites(text: &str) -> Option<Vec<String>> {
    let joined = text.replace("\\\r\n", " ").replace("\\\n", " ");
    let rule = joined.lines().next()?;
    let mut chars = rule[rule.find(": ").or(rule.find(":\t"))? + 1..].chars().peekable();
    let (mut paths, mut path) = (Vec::new(), String::new());
    while let Some(c) = chars.next() {
        match (c, chars.peek()) {
            ('\\', Some(' ' | '\t' | '#' | ':')) | ('$', Some('$')) => path.extend(chars.next()),
            (' ' | '\t', _) => paths.extend((!path.is_empty()).then(|| std::mem::take(&mut path))),
            _ => path.push(c),
        }
    }
    paths.extend((!path.is_empty()).then_some(path));
    Some(paths)
}

/// The headers in the file that `cl /sourceDependencies` writes.
pub(crate) fn source_dependencies(text: &str) -> Option<Vec<String>> {
    fn field<'a>(object: &'a JsonValue, name: &str) -> Option<&'a JsonValue> {
        object.get::<HashMap<String, JsonValue>>()?.get(name)
    }
    let whole: JsonValue = text.parse().ok()?;
    let headers: &Vec<JsonValue> = field(field(&whole, "Data")?, "Includes")?.get()?;
    headers.iter().map(|header| Some(header.get::<String>()?.replace('\\', "/"))).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn reads_both_formats() {
        let gcc = "obj/a.o : /x/a\\ b.cu \\\n    /x/c$$d\\#.h C:\\y\\e.h\n\n/x/other.h:\n";
        assert_eq!(super::prerequisites(gcc).unwrap(), ["/x/a b.cu", "/x/c$d#.h", "C:\\y\\e.h"]);
        assert_eq!(super::prerequisites(""), None);
        let msvc =
            r#"{"Version": "1.2", "Data": {"Source": "c:\\a.cpp", "Includes": ["c:\\ü b\\c.h"]}}"#;
        assert_eq!(super::source_dependencies(msvc).unwrap(), ["c:/ü b/c.h"]);
        assert_eq!(super::source_dependencies(&msvc[..40]), None);
    }
}
