//! Running CMake. Each run is an early build of one step, so it is repeated just when something has
//! changed that CMake has read, listed or looked for.

use std::collections::BTreeMap;
use std::path::Path;

use cubuild_os::Digest;
use cuda_model::{Action, ActionGraph, ActionKind, FilePath, Layout};
use cuda_toolchain::{CmakeAnswer, CmakePackage, CmakeRequest, CmakeRun, Found};

use crate::early_builds::{self, EarlyBuilds};
use crate::error::Error;
use crate::watched::Watched;

/// What it takes to run CMake for one build directory.
#[derive(Clone, Copy)]
pub(crate) struct Cmake<'a> {
    pub(crate) early: &'a EarlyBuilds,
    pub(crate) layout: &'a Layout,
}

/// The searches of one load. A manifest is evaluated several times, and each search is judged once.
#[derive(Debug, Default)]
pub(crate) struct Searches {
    /// Each package, or why it cannot be had.
    results: BTreeMap<CmakeRequest, Result<CmakePackage, String>>,
    /// What the results rest on, also where no package was found.
    pub(crate) watched: Watched,
}

impl Searches {
    /// The inner error says why there is no such package. The outer one is a failure to ask.
    pub(crate) fn find(
        &mut self,
        request: &CmakeRequest,
        found: &Found,
        cmake: Cmake<'_>,
    ) -> Result<Result<CmakePackage, String>, Error> {
        if let Some(result) = self.results.get(request) {
            return Ok(result.clone());
        }
        let digest = Digest::of(format!("{request:?}").as_bytes()).to_string();
        let result = match found.cmake_search(request) {
            Ok(run) => cmake
                .ask(&format!("package-{digest:.16}"), run, found, &mut self.watched)?
                .package(request),
            Err(why) => Err(why),
        };
        self.results.insert(request.clone(), result.clone());
        Ok(result)
    }
}

impl Cmake<'_> {
    /// Brings the answer in the early build `name` up to date, and reads it.
    pub(super) fn ask(
        &self,
        name: &str,
        run: CmakeRun,
        found: &Found,
        watched: &mut Watched,
    ) -> Result<CmakeAnswer, Error> {
        let _lock = self.early.lock(self.layout)?;
        let layout = early_builds::layout_of(name, self.layout);
        let [script, output] = [CmakeRun::SCRIPT, CmakeRun::ANSWER].map(FilePath::build);
        let (path, args) =
            (layout.absolute(&output), vec![run.cmake, "-P".to_owned(), layout.absolute(&script)]);

        let mut graph = ActionGraph::new(layout, found.toolchain.platform.clone());
        graph.files.extend(run.files.into_iter().map(|(name, text)| (FilePath::build(name), text)));
        let mut action = Action::new(ActionKind::Generate, "ask CMake".to_owned(), args, output);
        action.inputs.extend(graph.files.iter().map(|(path, _)| path.clone()));
        graph.actions.push(action);
        self.early.run(&graph, &run.env, watched, &mut |_| {})?;

        let answer = CmakeAnswer::new(&std::fs::read(&path).map_err(Error::io("read", &path))?);
        // An error may have a cause that no file shows, such as a lack of memory, so it is not kept.
        if answer.failure().is_some() {
            cubuild_os::remove_file(Path::new(&path)).map_err(Error::io("remove", &path))?;
        }
        let is_outside = |file: &&String| !Path::new(file).starts_with(graph.layout.build_dir());
        watched.files.extend(answer.files().filter(is_outside).cloned());
        watched.variables.extend(answer.variables());
        Ok(answer)
    }
}
