//! What the lines of a header say about reading it a second time.

use crate::comments::Uncommented;

/// The outline of a header.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct HeaderShape {
    /// Whether all of it is under `#pragma once`, or under a guard whose name no program may undefine.
    pub is_read_once: bool,
    /// Whether a second reading would only include the same headers again, and repeat declarations that may be repeated.
    pub is_repeatable: bool,
    /// The names of the headers that it may include.
    pub includes: Vec<String>,
}

impl HeaderShape {
    /// There is none if the text's lines, or the names that it includes, are in doubt.
    pub fn of(text: &[u8]) -> Option<Self> {
        let Uncommented { lines, unsure } = Uncommented::new(text)?;
        let text = String::from_utf8_lossy(&[&lines[..], &unsure].concat()).into_owned();
        let lines: Vec<Vec<&str>> =
            text.lines().map(words).filter(|line| !line.is_empty()).collect();
        let included = |line: &Vec<&str>| {
            let name = line.get(2)?;
            Some(name.strip_prefix(['<', '"'])?.split(['>', '"']).next()?.to_owned())
        };
        let is_include =
            |line: &&Vec<&str>| matches!(line[..], ["#", "include" | "include_next", ..]);
        let includes = lines.iter().filter(is_include).map(included).collect::<Option<_>>()?;
        let body = without_refusal(&lines);
        let is_read_once = match body {
            [first, ..] if first[..] == ["#", "pragma", "once"] => true,
            [test, define, ..] => {
                matches!((&test[..], &define[..]), (["#", "ifndef", name], ["#", "define", same, ..])
                    if name == same && name.starts_with('_'))
                    && branches(body) == [body.len() - 1]
            }
            _ => false,
        };
        let is_repeatable = unsure.is_empty() && body.iter().all(|line| may_be_repeated(line));
        Some(Self { is_read_once, is_repeatable, includes })
    }
}

/// The words of a line. The `#` of a directive is one of its own.
fn words(line: &str) -> Vec<&str> {
    let directive = line.trim_start().strip_prefix('#');
    directive.map(|_| "#").into_iter().chain(directive.unwrap_or(line).split_whitespace()).collect()
}

/// The lines inside an `#if` around all of a header whose `#else` is an error, or else all lines.
fn without_refusal<'l, 't>(lines: &'l [Vec<&'t str>]) -> &'l [Vec<&'t str>] {
    match lines {
        [first, body @ .., other, error, _]
            if first.starts_with(&["#", "if"])
                && other[..] == ["#", "else"]
                && error.starts_with(&["#", "error"])
                && branches(lines) == [lines.len() - 3, lines.len() - 1] =>
        {
            body
        }
        _ => lines,
    }
}

/// The numbers of the lines that go on with or end an outermost condition.
fn branches(lines: &[Vec<&str>]) -> Vec<usize> {
    let (mut depth, mut found) = (0, Vec::new());
    for (number, line) in lines.iter().enumerate() {
        let ["#", directive, ..] = line[..] else { continue };
        depth += i32::from(directive.starts_with("if"));
        let is_branch = directive.starts_with("el") || directive.starts_with("endif");
        found.extend((is_branch && depth == 1).then_some(number));
        depth -= i32::from(directive.starts_with("endif"));
    }
    found
}

fn may_be_repeated(line: &[&str]) -> bool {
    let is_name =
        |word: &str| word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_:".contains(&byte));
    let ends = |word: &str| word.strip_suffix(';').is_some_and(is_name);
    match line {
        ["#", "pragma", "once"] | ["}"] => true,
        ["#", "include", name] => name.starts_with('<'),
        ["namespace", name, "{"] => is_name(name),
        ["struct" | "class", name] => ends(name),
        ["using", name, "=", other] => is_name(name) && ends(other),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::HeaderShape;

    #[test]
    fn a_header_is_repeatable_only_if_it_defines_nothing() {
        let shape = |text: &str| {
            let shape = HeaderShape::of(text.as_bytes()).unwrap();
            (shape.is_read_once, shape.is_repeatable, shape.includes.join(" "))
        };
        let empty = "#if !defined(OLD)\n#pragma once\n// Generated.\n# include <a/b.h>\nnamespace n {\nstruct S;\nusing T = S;\n} // n\n#else\n#error \"no\"\n#endif\n";
        assert_eq!(shape(empty), (true, true, "a/b.h".to_owned()));
        for (old, new) in [
            ("struct S;", "int i;"),
            ("struct S;", "struct S {};"),
            ("struct S;", "#define A"),
            ("<a/b.h>", "\"a/b.h\""),
        ] {
            assert_eq!(shape(&empty.replace(old, new)), (true, false, "a/b.h".to_owned()), "{new}");
        }
        assert_eq!(
            shape(&empty.replace("#error \"no\"", "int i;")),
            (false, false, "a/b.h".to_owned())
        );

        let guarded = "#ifndef _A\n#define _A 1\n#if B\n#else\n#endif\n#endif\n";
        assert!(
            shape(guarded).0
                && !shape(&format!("{guarded}int i;\n")).0
                && !shape(&guarded.replace('_', "")).0
        );
        assert_eq!(HeaderShape::of(b"#include NAME\n"), None);
    }
}
