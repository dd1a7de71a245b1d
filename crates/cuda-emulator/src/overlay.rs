//! The one header of the toolkit that clang must read otherwise than nvcc does.
//!
//! Programs declare `__shared__ cuda::barrier<…>`. nvcc never runs the destructor of a shared
//! variable, and clang refuses one whose destructor has a body. That body only tells the hardware
//! that the barrier is gone, so clang is shown a copy of the header without it.

use std::path::{Path, PathBuf};

use cubuild_os::path_text;

/// Where the releases of the toolkit define the barrier of a block, newest first.
const BARRIER_HEADERS: [&str; 4] = [
    "cuda/__barrier/barrier_block_scope.h",
    "cuda/std/__cuda/barrier.h",
    "cuda/std/detail/libcxx/include/__cuda/barrier.h",
    "cuda/std/barrier",
];

/// The toolkit's header that is replaced, if it has one.
pub(crate) fn replaced_header(include_dirs: &[String]) -> Option<PathBuf> {
    let places = BARRIER_HEADERS
        .iter()
        .flat_map(|name| include_dirs.iter().map(move |dir| Path::new(dir).join(name)));
    places.into_iter().find(|path| path.is_file())
}

/// The copy, and the file for clang's `-ivfsoverlay`. Their paths are relative to the include folder.
pub(crate) fn files(include_dirs: &[String]) -> [(&'static str, String); 2] {
    let header = replaced_header(include_dirs);
    let text = header.as_ref().and_then(|path| std::fs::read_to_string(path).ok());
    let entry = header.filter(|_| text.is_some()).map(|path| {
        format!(
            r#"{{"type": "file", "name": {:?}, "external-contents": "barrier.h"}}"#,
            path_text(path)
        )
    });
    let overlay = format!(
        r#"{{"version": 0, "overlay-relative": true, "use-external-names": false, "roots": [{}]}}"#,
        entry.unwrap_or_default()
    );
    [("barrier.h", with_empty_destructor(&text.unwrap_or_default())), ("overlay.json", overlay)]
}

/// `header` without the statements of `~barrier()`. Every line keeps its number.
fn with_empty_destructor(header: &str) -> String {
    let bodies = header.match_indices("~barrier()").filter_map(|(at, name)| {
        let rest = header[at + name.len()..].trim_start().strip_prefix('{')?;
        let mut depth = 1;
        let length = rest.find(|letter| {
            depth += i32::from(letter == '{') - i32::from(letter == '}');
            depth == 0
        })?;
        Some((header.len() - rest.len(), length))
    });
    let mut result = header.to_owned();
    if let Some((start, length)) = bodies.last() {
        let body = start..start + length;
        result.replace_range(body.clone(), &"\n".repeat(header[body].matches('\n').count()));
    }
    result
}

#[cfg(test)]
mod tests {
    use super::with_empty_destructor;

    #[test]
    fn only_the_statements_of_the_destructor_go() {
        let header = "~barrier();\n~barrier()\n{\n  if (a) { b(); }\n}\nvoid c() { x.~barrier(); }";
        assert_eq!(
            with_empty_destructor(header),
            "~barrier();\n~barrier()\n{\n\n}\nvoid c() { x.~barrier(); }"
        );
        assert_eq!(with_empty_destructor("~barrier() { {"), "~barrier() { {");
    }
}
