//! The choices of a project's last build, so that `install` can tell when it is about to make others.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use cubuild::Plan;
use cubuild::arch::ArchSet;

/// The path is relative to a profile's directory. The newest such file is that of the last build.
const FILE: &str = ".cubuild/choices-1.json";

type Choices = BTreeMap<String, String>;

/// Notes the choices of a build. If that fails, `install` only lacks a warning.
pub(crate) fn record(plan: &Plan) {
    let path = Path::new(plan.graph.layout.build_dir()).join(FILE);
    let choices = choices(plan);
    if last(plan).is_none_or(|(newest, earlier)| newest != path || earlier != choices) {
        drop(cubuild_os::write_atomically(
            &path,
            serde_json::json!(choices).to_string().as_bytes(),
        ));
    }
}

/// A warning if the last build had other choices than `plan` has.
pub(crate) fn difference(plan: &Plan) -> Option<String> {
    let (_, earlier) = last(plan)?;
    let changed = choices(plan).into_iter().filter_map(|(name, now)| {
        earlier
            .get(&name)
            .filter(|then| **then != now)
            .map(|then| format!("{name} {now}, where that had {then}"))
    });
    let changed = changed.collect::<Vec<_>>().join("; ");
    (!changed.is_empty()).then(|| {
        format!("this installs another build than the last one: {changed}. Give the same options, or have `cubuild configure` remember them")
    })
}

fn choices(plan: &Plan) -> Choices {
    let (loaded, toolchain) = (&plan.loaded, &plan.loaded.found.toolchain);
    let sources = plan.graph.products.iter().flat_map(|product| &product.sources);
    let architectures: ArchSet = sources.flat_map(|source| source.architectures.iter()).collect();
    let fixed = [
        ("the architectures", architectures.to_string()),
        ("the profile", loaded.options.profile.clone()),
        ("the platform", toolchain.platform.triple().to_owned()),
        ("the toolkit", toolchain.toolkit.root.clone()),
        ("the host compiler", toolchain.host.cxx.clone()),
    ];
    let set = loaded
        .manifest_options
        .iter()
        .map(|option| (format!("`{}` as", option.name), option.value.clone()));
    fixed.into_iter().map(|(name, value)| (name.to_owned(), value)).chain(set).collect()
}

fn last(plan: &Plan) -> Option<(PathBuf, Choices)> {
    let files = cubuild::profile_dirs(plan.top_build_dir())
        .into_iter()
        .map(|dir| dir.join(FILE))
        .filter_map(|path| Some((cubuild_os::Stamp::of(&path)?.modified, path)));
    let (_, path) = files.max()?;
    let choices = serde_json::from_slice(&std::fs::read(&path).ok()?).ok()?;
    Some((path, choices))
}
