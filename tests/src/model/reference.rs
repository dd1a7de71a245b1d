//! What a build should give: the planned commands run one after another, in an empty directory.

use std::fs;
use std::path::Path;

use cubuild::{Config, Manifest};

use crate::{Run, Sandbox, device_code};

/// What a build's program prints, and its device code. There is none if the build has failed.
pub(super) type Behaviour = Option<(String, Vec<String>)>;

/// The behaviour of the program in the directory of a profile.
pub(super) fn behaviour(sandbox: &Sandbox, profile_dir: &Path, cuda: bool) -> Behaviour {
    let program = profile_dir.join("bin/app");
    let code = if cuda { device_code(&program) } else { Vec::new() };
    Some((Run::of(&mut sandbox.command(program)).ok().stdout, code))
}

/// Builds with plain tools from scratch. No backend, state or cache has a part in it.
pub(super) fn from_scratch(sandbox: &Sandbox, cuda: bool) -> Behaviour {
    let dir = sandbox.outside("scratch");
    drop(fs::remove_dir_all(&dir));
    let manifest = Manifest::read(&sandbox.root).expect("the manifest is right");
    let loaded = Config::new(sandbox.env.clone()).build_dir(&dir).load(&manifest);
    let graph = loaded.and_then(cubuild::Loaded::plan).expect("the project can be planned").graph;
    for action in &graph.actions {
        for output in &action.outputs {
            let path = graph.layout.absolute(output);
            fs::create_dir_all(Path::new(&path).parent().expect("a file")).expect("a directory");
        }
        let run = Run::of(sandbox.command(&action.args[0]).args(&action.args[1..]));
        if run.status != 0 {
            return None;
        }
        if let Some(output) = &action.stdout {
            fs::write(graph.layout.absolute(output), run.stdout).expect("a written file");
        }
    }
    behaviour(sandbox, Path::new(graph.layout.build_dir()), cuda)
}
