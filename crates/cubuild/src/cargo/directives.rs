//! The lines that a build script prints for Cargo.

use std::io::Write;
use std::path::Path;

use cuda_arch::HostFamily;
use cuda_model::{FilePath, LinkItem, Product};

use super::host::Cargo;
use crate::{Error, Plan};

#[derive(Default)]
pub(super) struct Directives {
    lines: Vec<(String, String)>,
}

impl Directives {
    pub(super) fn add(&mut self, key: &str, value: impl Into<String>) {
        self.lines.push((key.to_owned(), value.into()));
    }

    pub(super) fn rerun_if_changed(&mut self, path: &str) {
        self.add("rerun-if-changed", path);
    }

    pub(super) fn rerun_if_env_changed(&mut self, name: &str) {
        self.add("rerun-if-env-changed", name);
    }

    pub(super) fn warning(&mut self, text: &str) {
        text.split(['\n', '\r'])
            .filter(|line| !line.trim().is_empty())
            .for_each(|line| self.add("warning", line));
    }

    /// Prints them all, unless one would spill into a second line, which Cargo would obey too.
    pub(super) fn print(self) -> Result<Vec<String>, Error> {
        let mut seen = std::collections::HashSet::new();
        let mut lines: Vec<String> =
            self.lines.iter().map(|(key, value)| format!("cargo::{key}={value}")).collect();
        lines.retain(|line| {
            !(line.starts_with("cargo::rerun") || line.starts_with("cargo::rustc-link-search"))
                || seen.insert(line.clone())
        });
        if let Some(line) = lines.iter().find(|line| line.contains(['\n', '\r'])) {
            return Err(Error::Request(format!(
                "Cargo cannot be told `{}`, which has a line break; remove it",
                line.escape_debug()
            )));
        }
        writeln!(std::io::stdout(), "{}", lines.join("\n"))
            .map_err(Error::io("write to", "the standard output"))?;
        Ok(lines)
    }

    /// All that the crate must link for `archive`.
    pub(super) fn link(
        &mut self,
        plan: &Plan,
        archive: &Product,
        cargo: &Cargo,
    ) -> Result<(), Error> {
        let (toolchain, windows) = (&plan.loaded.found.toolchain, plan.graph.platform.is_windows());
        let whole = plan.loaded.project.targets.iter().any(|target| target.whole_archive);
        for (index, item) in archive.link.iter().enumerate() {
            match item {
                LinkItem::File(path) => {
                    let (dir, file) = path.rsplit_once('/').unwrap_or((".", path));
                    self.add("rustc-link-search", format!("native={dir}"));
                    // The toolkit's archives are not bundled: two crates would bring two copies.
                    let kind = match index {
                        0 if whole => "static:+whole-archive,+verbatim",
                        0 => "static:+verbatim",
                        _ if file.ends_with(".a") => "static:-bundle,+verbatim",
                        _ => "dylib:+verbatim",
                    };
                    self.add("rustc-link-lib", format!("{kind}={file}"));
                }
                LinkItem::Dir(dir) => self.add("rustc-link-search", format!("native={dir}")),
                LinkItem::Name(name) if name.ends_with(".a") || name.contains(".so") => self.add(
                    "rustc-link-lib",
                    format!("dylib:+verbatim={}", name.trim_start_matches(':')),
                ),
                LinkItem::Name(name) => self.add("rustc-link-lib", name),
                // A link argument would not reach the crates that depend on this one.
                LinkItem::Flag(flag) => {
                    match (flag.as_str(), flag.strip_prefix("-l"), flag.strip_prefix("-L")) {
                        ("-pthread", ..) => self.add("rustc-link-lib", "pthread"),
                        ("-fopenmp", ..) => self.add(
                            "rustc-link-lib",
                            if toolchain.host.family == HostFamily::Gnu { "gomp" } else { "omp" },
                        ),
                        (_, Some(name), _) => self.add("rustc-link-lib", name),
                        (_, _, Some(dir)) => self.add("rustc-link-search", format!("native={dir}")),
                        _ => self.add("rustc-link-arg", flag),
                    }
                }
                _ => {}
            }
        }
        if !windows {
            self.add(
                "rustc-link-lib",
                if cargo.crt_static() { "static:-bundle=stdc++" } else { "stdc++" },
            );
        }
        self.runtime_libraries(plan, archive, cargo)
    }

    /// `cargo run` and `cargo test` put only search paths inside the target folder on the loader's
    /// path, so the shared libraries from outside get links there.
    fn runtime_libraries(
        &mut self,
        plan: &Plan,
        archive: &Product,
        cargo: &Cargo,
    ) -> Result<(), Error> {
        let (links, windows) =
            (cargo.out_dir.join("cubuild-runtime"), plan.graph.platform.is_windows());
        drop(std::fs::remove_dir_all(&links));
        let linked: Vec<&str> = archive
            .link
            .iter()
            .filter_map(|item| {
                if let LinkItem::File(path) = item {
                    path.rsplit('/').next()?.split('.').next()
                } else {
                    None
                }
            })
            .collect();
        for dir in &archive.runtime_dirs {
            let absolute = plan.graph.layout.absolute(dir);
            if !windows {
                self.add("rustc-link-arg", format!("-Wl,-rpath,{absolute}"));
            }
            if matches!(dir, FilePath::Build(_)) {
                self.add("rustc-link-search", format!("native={absolute}"));
                continue;
            }
            for entry in std::fs::read_dir(&absolute).into_iter().flatten().flatten() {
                let name = entry.file_name().to_string_lossy().into_owned();
                let loaded = name.contains(".so") || name.ends_with(".dll");
                // A prefix also takes what a library loads itself, such as nvrtc-builtins.
                if loaded
                    && (linked.iter().any(|stem| name.starts_with(stem))
                        || !plan.loaded.found.toolchain.toolkit.lib_dirs.contains(&absolute)
                            && !windows
                            && archive.link.contains(&LinkItem::Dir(absolute.clone())))
                    && !links.join(&name).exists()
                {
                    std::fs::create_dir_all(&links)
                        .and_then(|()| link(&entry.path(), &links.join(&name)))
                        .map_err(Error::io("link into", &links))?;
                }
            }
        }
        if links.is_dir() {
            self.add("rustc-link-search", format!("native={}", links.display()));
        }
        Ok(())
    }

    /// For the build scripts of dependents, which get it as `DEP_<LINKS>_<KEY>`.
    pub(super) fn metadata(&mut self, plan: &Plan, cargo: &Cargo) {
        if cargo.env.get("CARGO_MANIFEST_LINKS").is_none() {
            return;
        }
        let (graph, toolkit) = (&plan.graph, &plan.loaded.found.toolchain.toolkit);
        let dirs: std::collections::BTreeSet<String> = graph
            .products
            .iter()
            .flat_map(|product| &product.include_dirs)
            .map(|dir| graph.layout.absolute(dir))
            .collect();
        let separator = if cfg!(windows) { ";" } else { ":" };
        for (key, value) in [
            ("root", graph.layout.build_dir().to_owned()),
            ("include", Vec::from_iter(dirs).join(separator)),
            ("architectures", super::module::all_architectures(&graph.products).to_string()),
            ("cuda_root", toolkit.root.clone()),
            ("cuda_include", toolkit.include_dirs.join(separator)),
            ("cuda_version", toolkit.version().release()),
        ] {
            self.add("metadata", format!("{key}={value}"));
        }
    }
}

#[cfg(unix)]
fn link(to: &Path, at: &Path) -> std::io::Result<()> {
    std::os::unix::fs::symlink(to, at)
}

#[cfg(not(unix))]
fn link(to: &Path, at: &Path) -> std::io::Result<()> {
    std::fs::hard_link(to, at).or_else(|_| std::fs::copy(to, at).map(drop))
}
