//! Looking at files for the planner, which reads none itself.

use std::path::{Path, PathBuf};

use cuda_model::internal::{Lookups, options_files};
use cuda_model::{ActionGraph, ActionKind, FilePath, LibraryFile, PlanOptions, Project};
use cuda_toolchain::Found;

use crate::error::{Error, RequestError};
use crate::watched::Watched;

/// Reads the options files that the project names, and inspects the external libraries that it links.
pub(crate) fn look_up(
    project: &Project,
    found: &mut Found,
    options: &mut PlanOptions,
    watched: &mut Watched,
) {
    // An options file may name others.
    while let Some(name) = options_files(project, options)
        .into_iter()
        .find(|name| !options.options_files.contains_key(name))
    {
        let mut words = Vec::new();
        // A generated one may not exist yet, and the first plan must be the same as the next.
        let path = options.layout.classify(&FilePath::new(&name));
        let absolute = options.layout.absolute(&path);
        if !matches!(path, FilePath::Build(_))
            && let Ok(text) = std::fs::read_to_string(&absolute)
        {
            words = cuda_arch::nvcc::OptionsFile::parse(&text).words;
            watched.files.insert(absolute);
        }
        options.options_files.insert(name, words);
    }
    found.find_libraries(Lookups::toolkit_libraries(project, options).iter().map(String::as_str));
    found.look_up(&Lookups::of(project, &found.toolchain, options));
    let files = found.toolchain.library_files.iter();
    let with_device_code = files.filter(|(_, kind)| **kind == LibraryFile::DeviceArchive);
    watched.files.extend(with_device_code.map(|(path, _)| path.clone()));
}

/// Refuses a copy or a command whose output is, through a symbolic link, the user's file that it reads.
pub(crate) fn check_inputs_are_no_outputs(graph: &ActionGraph) -> Result<(), Error> {
    let layout = &graph.layout;
    let writes_anything = |kind| matches!(kind, ActionKind::Copy | ActionKind::Generate);
    for action in graph.actions.iter().filter(|action| writes_anything(action.kind)) {
        let places: Vec<(&FilePath, PathBuf)> = (action.outputs.iter())
            .filter_map(|output| {
                let dir = Path::new(&layout.absolute(output)).parent()?.canonicalize().ok()?;
                Some((output, dir.join(output.file_name())))
            })
            .filter(|(_, place)| !place.starts_with(layout.build_dir()))
            .collect();
        let inputs = action.inputs.iter().filter(|input| !matches!(input, FilePath::Build(_)));
        for input in inputs.filter(|_| !places.is_empty()) {
            let real = Path::new(&layout.absolute(input)).canonicalize().unwrap_or_default();
            if let Some((output, _)) = places.iter().find(|(_, place)| *place == real) {
                let (output, input) = (layout.argument(output), input.to_string());
                return Err(RequestError::OutputIsInput { output, input }.into());
            }
        }
    }
    Ok(())
}
