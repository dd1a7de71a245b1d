//! The headers that a compiler says it read.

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

/// The headers in the output of `cl /showIncludes`, and the rest of that output.
pub(crate) fn shown_includes(output: &str, source_name: &str) -> (Vec<String>, String) {
    let (mut paths, mut rest) = (Vec::new(), String::new());
    for line in output.lines().filter(|line| *line != source_name) {
        match line.strip_prefix("Note: including file:") {
            Some(path) => paths.push(path.trim().to_owned()),
            None => rest.extend([line, "\n"]),
        }
    }
    (paths, rest)
}

#[cfg(test)]
mod tests {
    #[test]
    fn reads_both_formats() {
        let gcc = "obj/a.o : /x/a\\ b.cu \\\n    /x/c$$d\\#.h C:\\y\\e.h\n\n/x/other.h:\n";
        assert_eq!(super::prerequisites(gcc).unwrap(), ["/x/a b.cu", "/x/c$d#.h", "C:\\y\\e.h"]);
        assert_eq!(super::prerequisites(""), None);
        let (paths, rest) =
            super::shown_includes("a.cpp\nNote: including file:  C:\\b c.h\nwarning\n", "a.cpp");
        assert_eq!((paths, rest.as_str()), (vec!["C:\\b c.h".to_owned()], "warning\n"));
    }
}
