//! `generate msbuild`: a solution for Visual Studio, whose projects let cubuild do the building.

mod project_file;
mod solution;
mod solution_file;
mod target;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use cubuild::Plan;
use cubuild::model::BuildError;
use cubuild_os::path_text;

use self::solution::{MARK, Project, Solution, identifier};
use super::editors::Generated;
use crate::error::Error;
use crate::options::Options;
use crate::session::Session;

/// Writes the solution. `first` is the plan for the options as they are given.
pub(crate) fn generate(
    session: &Session,
    options: &Options,
    first: &Plan,
) -> Result<Vec<Generated>, Error> {
    let solution = Solution::gather(session, options, first)?;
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
            cubuild_os::remove_file(&path).map_err(BuildError::io("remove", &path))?;
        }
    }
    let mut results = Vec::new();
    for (path, text) in files {
        let written = !path.exists() || is_ours(&path);
        // Visual Studio offers to reload whatever is touched.
        if written {
            cubuild_os::write_if_changed(&path, text.as_bytes())
                .map_err(BuildError::io("write", &path))?;
        }
        if !written || results.is_empty() {
            results.push(Generated { path, written });
        }
    }
    Ok(results)
}

impl Solution {
    fn gather(session: &Session, options: &Options, first: &Plan) -> Result<Self, Error> {
        let (project, platform) = (&first.loaded.project, &first.graph.platform);
        let all =
            ["debug", "release"].into_iter().chain(project.profiles.keys().map(String::as_str));
        let manifests = first.loaded.watched.files.iter().filter(|file| file.ends_with(".toml"));
        let mut solution = Self {
            name: project.name.clone(),
            profiles: cubuild::model::internal::unique(all.map(str::to_owned)),
            platform: if platform.cpu() == "aarch64" { "ARM64" } else { "x64" },
            is_for_windows: platform.is_windows(),
            root: first.graph.layout.root().to_owned(),
            manifests: manifests.cloned().collect(),
            projects: Vec::new(),
        };
        let program = std::env::current_exe().map_err(BuildError::io("find", "cubuild"))?;
        let mut projects: BTreeMap<String, Project> = BTreeMap::new();
        for profile in &solution.profiles {
            let mut options = options.clone();
            options.profile = Some(profile.clone());
            let plan = session.plan(&options)?;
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
                let configuration = target.configuration(&path_text(&program), &options);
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
