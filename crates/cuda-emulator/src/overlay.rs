//! The headers of the toolkit that clang cannot take as they are. It is shown mended copies.

use std::path::{Path, PathBuf};

use cubuild_os::path_text;

struct Mend {
    /// The name of the copy.
    name: &'static str,
    /// Where the releases of the toolkit have the header, newest first.
    places: &'static [&'static str],
    apply: fn(&str) -> String,
}

const MENDS: [Mend; 2] = [
    // Programs declare `__shared__ cuda::barrier<…>`. nvcc never runs the destructor of a shared
    // variable, and clang refuses one whose destructor has a body. That body only tells the hardware
    // that the barrier is gone.
    Mend {
        name: "barrier.h",
        places: &[
            "cuda/__barrier/barrier_block_scope.h",
            "cuda/std/__cuda/barrier.h",
            "cuda/std/detail/libcxx/include/__cuda/barrier.h",
            "cuda/std/barrier",
        ],
        apply: with_empty_destructor,
    },
    // In CUDA 12.0, inline PTX for sm_90 has registers such as `%pu`, which clang takes for operands.
    Mend {
        name: "intrinsics.h",
        places: &["crt/device_functions.hpp"],
        apply: with_plain_registers,
    },
];

impl Mend {
    fn header(&self, include_dirs: &[String]) -> Option<PathBuf> {
        let mut paths = (self.places.iter())
            .flat_map(|name| include_dirs.iter().map(move |dir| Path::new(dir).join(name)));
        paths.find(|path| path.is_file())
    }
}

/// The toolkit's headers that are replaced.
pub(crate) fn replaced_headers(include_dirs: &[String]) -> Vec<PathBuf> {
    MENDS.iter().filter_map(|mend| mend.header(include_dirs)).collect()
}

/// The copies, and the file for clang's `-ivfsoverlay`. Their paths are relative to the include folder.
pub(crate) fn files(include_dirs: &[String]) -> Vec<(&'static str, String)> {
    let (mut files, mut entries) = (Vec::new(), Vec::new());
    for mend in &MENDS {
        let Some(header) = mend.header(include_dirs) else { continue };
        let Ok(text) = std::fs::read_to_string(&header) else { continue };
        files.push((mend.name, (mend.apply)(&text)));
        entries.push(format!(
            r#"{{"type": "file", "name": {:?}, "external-contents": {:?}}}"#,
            path_text(header),
            mend.name
        ));
    }
    let overlay = format!(
        r#"{{"version": 0, "overlay-relative": true, "use-external-names": false, "roots": [{}]}}"#,
        entries.join(", ")
    );
    files.push(("overlay.json", overlay));
    files
}

/// `header` with other names for the registers that start with a single `%`.
fn with_plain_registers(header: &str) -> String {
    header.replace(" %p", " own_p").replace(" %rs", " own_rs").replace("{%rs", "{own_rs")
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
    use super::{with_empty_destructor, with_plain_registers};

    #[test]
    fn only_registers_with_a_single_percent_sign_are_renamed() {
        assert_eq!(
            with_plain_registers("mov.b32 {%rs0, %rs1}, %0; selp.b32 %1, 1, %%pm0, %pu;"),
            "mov.b32 {own_rs0, own_rs1}, %0; selp.b32 %1, 1, %%pm0, own_pu;"
        );
    }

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
