//! A solution for Visual Studio, whose projects let cubuild do the building.

mod project_file;
mod solution;
mod solution_file;
mod target;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use self::solution::{MARK, Project, Solution, identifier};
use super::settings::Generated;
use crate::error::Error;
use crate::plan::Plan;

/// Writes a solution for Visual Studio beside the profiles of `first`, with a configuration for each profile.
///
/// `program` is the `cubuild` program. `plan_of` gives the plan of a profile, and the options with which
/// that program makes the same plan. The result has the solution, and each file that was kept.
pub fn solution<E: From<Error>>(
    first: &Plan,
    program: &Path,
    mut plan_of: impl FnMut(&str) -> Result<(Plan, Vec<String>), E>,
) -> Result<Vec<Generated>, E> {
    let solution = Solution::gather(first, &cubuild_os::path_text(program), &mut plan_of)?;
    let top = first.top_build_dir();
    let mut files =
        vec![(top.join(format!("{}.sln", solution.name)), solution_file::text(&solution))];
    for project in &solution.projects {
        let path = solution.path_of(project);
        files.push((top.join(&path), project_file::project(&solution, project)));
        files.push((top.join(path + ".filters"), project_file::filters(&solution, project)));
    }

    let former =
        std::fs::read_dir(top.join(solution.projects_dir())).into_iter().flatten().flatten();
    let current: BTreeSet<&PathBuf> = files.iter().map(|(path, _)| path).collect();
    for path in former.map(|entry| entry.path()).filter(|path| !current.contains(path)) {
        if path.extension().is_some_and(|end| end == "vcxproj" || end == "filters")
            && is_ours(&path)
        {
            cubuild_os::remove_file(&path).map_err(Error::io("remove", &path))?;
        }
    }
    let mut results = Vec::new();
    for (path, text) in files {
        let written = !path.exists() || is_ours(&path);
        // Visual Studio offers to reload whatever is touched.
        if written {
            cubuild_os::write_if_changed(&path, text.as_bytes())
                .map_err(Error::io("write", &path))?;
        }
        if !written || results.is_empty() {
            results.push(Generated { path, written });
        }
    }
    Ok(results)
}

impl Solution {
    fn gather<E>(
        first: &Plan,
        program: &str,
        plan_of: &mut impl FnMut(&str) -> Result<(Plan, Vec<String>), E>,
    ) -> Result<Self, E> {
        let (project, platform) = (&first.loaded.project, &first.graph.platform);
        let all =
            ["debug", "release"].into_iter().chain(project.profiles.keys().map(String::as_str));
        let manifests = first.loaded.watched.files.iter().filter(|file| file.ends_with(".toml"));
        let mut solution = Self {
            name: project.name.clone(),
            profiles: cuda_model::internal::unique(all.map(str::to_owned)),
            platform: if platform.cpu() == "aarch64" { "ARM64" } else { "x64" },
            is_for_windows: platform.is_windows(),
            root: first.graph.layout.root().to_owned(),
            manifests: manifests.cloned().collect(),
            projects: Vec::new(),
        };
        let mut projects: BTreeMap<String, Project> = BTreeMap::new();
        for profile in &solution.profiles {
            let (plan, options) = plan_of(profile)?;
            let by_goal = plan.actions_by_goal();
            for product in &plan.graph.products {
                let actions = by_goal.get(product.name.as_str()).map_or(&[][..], Vec::as_slice);
                let target = target::Target { plan: &plan, product, actions };
                let project = projects.entry(product.name.clone()).or_insert_with(|| Project {
                    // The name of a dependency's target has colons, which that of a file cannot.
                    name: product.name.replace("::", "."),
                    id: identifier(&[&solution.name, &product.name]),
                    configurations: BTreeMap::new(),
                    files: BTreeSet::new(),
                });
                let configuration = target.configuration(program, &options);
                project.configurations.insert(profile.clone(), configuration);
                project.files.extend(target.files());
            }
        }
        solution.projects = projects.into_values().collect();
        // F5 starts the first project, until the user chooses another.
        solution.projects.sort_by_key(|project| {
            !project.configurations.values().any(|configuration| {
                configuration.launch.as_ref().is_some_and(|launch| !launch.is_test)
            })
        });
        Ok(solution)
    }
}

fn is_ours(path: &Path) -> bool {
    std::fs::read_to_string(path).is_ok_and(|text| text.contains(MARK))
}
