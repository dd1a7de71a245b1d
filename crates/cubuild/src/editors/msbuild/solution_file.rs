//! The text of the `.sln` file.

use super::solution::{MARK, Solution, identifier};

/// The identifiers by which Visual Studio knows a C++ project, and a folder of the solution.
const CXX_PROJECT: &str = "{8BC9CEB8-8B4A-11D0-8D11-00A0C91BC942}";
const FOLDER: &str = "{2150E333-8FDC-42A3-9474-1A3956D46DE8}";

pub(super) fn text(solution: &Solution) -> String {
    let mut lines = vec![
        // Without the byte order mark, the file would be read in the system's code page.
        "\u{feff}".to_owned(),
        "Microsoft Visual Studio Solution File, Format Version 12.00".to_owned(),
        "# Visual Studio Version 17".to_owned(),
        format!("# {MARK}"),
    ];
    for project in &solution.projects {
        let (name, id) = (&project.name, &project.id);
        let path = solution.path_of(project).replace('/', "\\");
        lines.push(format!(r#"Project("{CXX_PROJECT}") = "{name}", "{path}", "{id}""#));
        lines.push("EndProject".to_owned());
    }

    // No target has a blank in its name.
    let (name, id) = ("Solution Items", identifier(&[&solution.name]));
    lines.push(format!(r#"Project("{FOLDER}") = "{name}", "{name}", "{id}""#));
    lines.push("\tProjectSection(SolutionItems) = preProject".to_owned());
    let manifests = solution.manifests.iter().map(|path| solution.native(path));
    lines.extend(manifests.map(|path| format!("\t\t{path} = {path}")));
    lines.extend(["\tEndProjectSection", "EndProject", "Global"].map(str::to_owned));

    let pair = |profile: &str| format!("{profile}|{}", solution.platform);
    lines.push("\tGlobalSection(SolutionConfigurationPlatforms) = preSolution".to_owned());
    lines.extend(solution.profiles.iter().map(|profile| format!("\t\t{0} = {0}", pair(profile))));
    lines.push("\tEndGlobalSection".to_owned());
    lines.push("\tGlobalSection(ProjectConfigurationPlatforms) = postSolution".to_owned());
    for project in &solution.projects {
        for profile in &solution.profiles {
            let (id, pair) = (&project.id, pair(profile));
            lines.push(format!("\t\t{id}.{pair}.ActiveCfg = {pair}"));
            if project.configurations.contains_key(profile) {
                lines.push(format!("\t\t{id}.{pair}.Build.0 = {pair}"));
            }
        }
    }
    lines.extend(["\tEndGlobalSection", "EndGlobal", ""].map(str::to_owned));
    lines.join("\r\n")
}
