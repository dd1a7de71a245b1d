//! The outputs that the last build has replaced, to compare their kernels with.
//!
//! After a build, each output with device code gets a hard link below `latest`. That costs no space
//! until a later build replaces the output, and the old file then moves to `before`.

use std::fs;
use std::path::{Path, PathBuf};

use cubuild_os::{Digest, Stamp};
use cuda_model::{FilePath, Product};

use crate::plan::Plan;

const LATEST: &str = ".cubuild/history/latest";
const BEFORE: &str = ".cubuild/history/before";

/// The products that can have kernels: those with CUDA sources, and all that may have linked such.
pub(super) fn with_kernels(plan: &Plan) -> impl Iterator<Item = &Product> {
    let products = &plan.graph.products;
    let has_cuda = products.iter().any(|product| !product.sources.is_empty());
    products.iter().filter(move |product| {
        !product.sources.is_empty() || (has_cuda && product.kind.is_linked())
    })
}

impl Plan {
    /// Notes the outputs of a build, so that a [`Survey`](super::Survey) of the next one can tell what
    /// has changed. Whatever fails here only leaves less to compare with.
    pub fn remember_kernels(&self) {
        let mut has_begun = false;
        for product in with_kernels(self) {
            for file in product.code_files() {
                // Under Ninja and Make, nvcc writes such a file anew in place.
                let is_copied = product.file.is_none();
                let Ok(output) = Path::new(&self.graph.layout.absolute(&file)).canonicalize()
                else {
                    continue;
                };
                let (latest, before) = (place(self, LATEST, &file), place(self, BEFORE, &file));
                if is_same(&output, &latest, is_copied) {
                    continue;
                }
                if latest.exists() {
                    if !std::mem::replace(&mut has_begun, true) {
                        drop(fs::remove_dir_all(
                            Path::new(self.graph.layout.build_dir()).join(BEFORE),
                        ));
                    }
                    drop(create_parent(&before).and_then(|()| fs::rename(&latest, &before)));
                }
                let keep = || {
                    if is_copied {
                        fs::copy(&output, &latest).map(drop)
                    } else {
                        fs::hard_link(&output, &latest)
                    }
                };
                drop(create_parent(&latest).and_then(|()| keep()));
            }
        }
    }
}

/// The version of `file` from before the last build that has replaced any output.
pub(super) fn before(plan: &Plan, file: &FilePath) -> Option<PathBuf> {
    Some(place(plan, BEFORE, file)).filter(|path| path.is_file())
}

/// The name is a digest, so that searching the build directory for a library finds only the real one.
fn place(plan: &Plan, dir: &str, file: &FilePath) -> PathBuf {
    let name = format!("{:.20}", Digest::of(file.as_str().as_bytes()).to_string());
    Path::new(plan.graph.layout.build_dir()).join(dir).join(name)
}

fn is_same(output: &Path, latest: &Path, is_copied: bool) -> bool {
    let identity =
        |path: &Path| Stamp::of(path).map(|stamp| (stamp.size, stamp.modified, stamp.inode));
    match is_copied {
        true => Digest::of_file(latest)
            .is_ok_and(|digest| Digest::of_file(output).is_ok_and(|other| digest == other)),
        false => identity(output) == identity(latest),
    }
}

fn create_parent(path: &Path) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}
