//! When Cargo must run the build script again, and no more often.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use cuda_model::{FilePath, LinkItem};

use super::directives::Directives;
use super::host::{Cargo, VARIABLES};
use crate::plan::Plan;

/// Cargo looks at every file below a watched folder in each build.
const MOST_IN_SMALL_FOLDER: usize = 2_000;

pub(super) fn watch(plan: &Plan, cargo: &Cargo, directives: &mut Directives) {
    let (graph, loaded) = (&plan.graph, &plan.loaded);
    let names =
        loaded.variables().into_iter().map(|(name, _)| name).chain(VARIABLES.map(str::to_owned));
    names.for_each(|name| directives.rerun_if_env_changed(&name));
    // An editor and a shell rarely agree on PATH, so it counts only where it can choose the toolkit.
    if !loaded.found.named {
        directives.rerun_if_env_changed("PATH");
    }

    // Cargo can only be given names, so those of a command that may read any are the ones that are set.
    for name in backend_direct::variables_read(graph, &cargo.env) {
        directives.rerun_if_env_changed(&name);
    }

    let declared =
        graph.actions.iter().flat_map(|action| action.inputs.iter().chain(&action.optional_inputs));
    let declared =
        declared.chain(graph.products.iter().flat_map(|product| &product.link_candidates));
    let mut files: BTreeSet<String> = declared
        .filter(|path| !matches!(path, FilePath::Build(_)))
        .map(|path| graph.layout.absolute(path))
        .collect();
    let linked = graph.products.iter().flat_map(|product| &product.link);
    files.extend(linked.filter_map(|item| {
        if let LinkItem::File(path) = item { Some(path.clone()) } else { None }
    }));
    let runs_always = graph.actions.iter().any(|action| action.always);
    match backend_direct::discovered_inputs(graph).filter(|_| !runs_always) {
        Some(headers) => files.extend(headers),
        None => directives.rerun_if_changed(&format!("{}/.always", graph.layout.build_dir())),
    }
    files.extend(graph.tools.iter().chain(&loaded.watched.files).cloned());
    files.extend(cuda_toolchain::internal::default_file(&cargo.env).map(cubuild_os::path_text));
    // A missing file would run the script every time. One in OUT_DIR is newer than its start.
    for file in files
        .iter()
        .filter(|file| Path::new(file).is_file() && !Path::new(file).starts_with(&cargo.out_dir))
    {
        directives.rerun_if_changed(file);
    }

    // A new file matters where a glob looks, and where it could shadow a header.
    let usages = loaded.project.all_usage();
    let includes = usages
        .flat_map(|usage| usage.include_dirs.iter().chain(&usage.system_include_dirs))
        .map(|dir| graph.layout.absolute(dir));
    let sources = graph
        .actions
        .iter()
        .filter_map(|action| action.compile.as_ref())
        .map(|hints| graph.layout.absolute(&hints.source));
    let beside = sources.filter_map(|path| Some(path.rsplit_once('/')?.0.to_owned()));
    // A folder of Rust sources changes with every edit, and the script itself may write to it.
    let beside = BTreeSet::from_iter(beside).into_iter().filter(|dir| !holds_rust(dir));
    // Of the folders in which a condition, a check or CMake has missed a file, most are too large or
    // change too often. Those that remain are the project's, and the small ones that hold packages.
    let prefixes = cargo.env.get_os("CMAKE_PREFIX_PATH").map(std::env::split_paths);
    let prefixes: Vec<PathBuf> =
        prefixes.into_iter().flatten().flat_map(std::fs::canonicalize).collect();
    let holds_packages = |dir: &Path| {
        dir.iter().any(|name| name == "cmake")
            || prefixes.iter().any(|prefix| dir.starts_with(prefix))
    };
    let of_absent = loaded.watched.dirs_of_absent().into_iter().filter(|dir| {
        let path = Path::new(dir);
        match path.starts_with(graph.layout.root()) {
            true => !holds_rust(dir),
            false => holds_packages(path) && is_small(path),
        }
    });
    let dirs: BTreeSet<String> = loaded
        .watched
        .dirs
        .iter()
        .cloned()
        .chain(includes)
        .chain(beside)
        .chain(of_absent)
        .collect();
    for dir in dirs.into_iter().filter(|dir| !graph.include_path.contains(dir)) {
        // Cargo looks at all below a folder, and the build itself changes what holds OUT_DIR.
        if Path::new(&dir).canonicalize().is_ok_and(|real| {
            !cargo.out_dir.starts_with(&real)
                && !real.starts_with(&cargo.out_dir)
                && !holds_a_build(&real)
        }) {
            directives.rerun_if_changed(&dir);
        }
    }
}

/// Cargo follows links, so a `target` in this folder counts wherever it leads.
fn holds_a_build(dir: &Path) -> bool {
    dir.join("target").is_dir() && dir.join("Cargo.toml").is_file()
}

fn is_small(dir: &Path) -> bool {
    let (mut open, mut count) = (vec![dir.to_owned()], 0);
    while let Some(dir) = open.pop() {
        for entry in std::fs::read_dir(dir).into_iter().flatten().flatten() {
            count += 1;
            if count > MOST_IN_SMALL_FOLDER {
                return false;
            }
            open.extend(Some(entry.path()).filter(|path| path.is_dir()));
        }
    }
    true
}

fn holds_rust(dir: &str) -> bool {
    std::fs::read_dir(dir)
        .into_iter()
        .flatten()
        .flatten()
        .any(|entry| entry.path().extension().is_some_and(|extension| extension == "rs"))
}
