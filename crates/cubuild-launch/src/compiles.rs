//! The compiles of one command as an ordinary graph, with one action for each source.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use cubuild_engine::{Messages, Peers, Settings, private_dir_beside, run_once};
use cuda_fast_path::{FastPath, PathPolicy};
use cuda_model::{
    Action, ActionGraph, ActionKind, BuildError, Cancel, CompileHints, Dependencies, Event,
    FilePath, Language,
};
use nvcc_phases::{Depfile, Driver};

use crate::command_line::{CommandLine, SourceCompile};
use crate::hidden_paths;
use crate::mark::{MARK_VARIABLE, is_newer};
use crate::small_sources::SmallSources;
use crate::tally::Tally;
use crate::variables::EMULATOR_VARIABLE;

pub(crate) struct Compiles {
    line: CommandLine,
    graph: ActionGraph,
    source_root: Option<String>,
}

/// What the compiles have come to.
pub(crate) struct Done {
    /// What the compiler would have printed, in the order of the sources.
    pub(crate) printed: String,
    /// The status of the first that failed, or 0.
    pub(crate) status: i32,
    pub(crate) tally: Tally,
    pub(crate) reservation: Reservation,
}

/// A launch's place among its peers, and its sole right to its private directories, until this is dropped.
#[derive(Debug)]
pub(crate) struct Reservation {
    /// Where the objects wait for the link.
    objects_dir: Option<PathBuf>,
    _locks: Option<File>,
    peers: Option<Arc<Peers>>,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.objects_dir.iter().for_each(|dir| drop(std::fs::remove_dir_all(dir)));
    }
}

impl Compiles {
    /// The command `line`, to run in the root of the empty `graph` with the variables `env` set or
    /// removed. `source_root` is the top of its source tree, unless that lies in the graph's root.
    pub(crate) fn new(
        line: CommandLine,
        mut graph: ActionGraph,
        source_root: Option<String>,
        env: Vec<(String, Option<String>)>,
    ) -> Self {
        let env: Arc<[_]> = env.into();
        for compile in &line.compiles {
            let mut action = action_of(compile, &graph);
            action.env = env.clone();
            graph.actions.push(action);
        }
        Self { line, graph, source_root }
    }

    /// Adds the flags that keep the paths of this machine out of the outputs.
    pub(crate) fn hide_paths(&mut self) {
        for (number, compile) in self.line.compiles.iter().enumerate() {
            let flags =
                hidden_paths::flags(&compile.args, &self.graph, self.source_root.as_deref());
            let end = compile.args.len();
            self.graph.actions[number].args.splice(end..end, flags);
        }
    }

    /// The command that must follow the compiles, if they are to be linked.
    pub(crate) fn link(&self) -> Option<&[String]> {
        self.line.link.as_ref().map(|link| &link.args[..])
    }

    /// Does the compiles as the compiler would. After an error the command must run as it is.
    pub(crate) fn run(
        &self,
        mut settings: Settings,
        mut fast_path: FastPath,
        has_terminal: bool,
        events: &mut dyn FnMut(Event),
    ) -> Result<Done, BuildError> {
        let reservation = self.reserve(Peers::join(&settings.env), &settings.cancel);
        settings.messages = Messages::Verbatim { has_terminal };
        (settings.source_root, settings.peers) =
            (self.source_root.clone(), reservation.peers.clone());
        // Without peers or a jobserver, the build system counts this process as one job.
        if settings.peers.is_none() && settings.jobserver.is_none() {
            settings.jobs = Some(1);
        }
        fast_path.paths = PathPolicy::AsGiven;
        let is_lazy = fast_path.lazy.is_some();
        let mark = settings
            .env
            .get(MARK_VARIABLE)
            .filter(|_| is_lazy || settings.env.get(EMULATOR_VARIABLE).is_some());
        let is_new = |compile: &SourceCompile| {
            mark.is_some_and(|it| is_newer(&self.path(&compile.source), it))
        };
        fast_path.has_new_sources = is_lazy && self.line.compiles.iter().any(is_new);
        let depfile = |compile: &SourceCompile| {
            let mark = mark.filter(|_| compile.language == Language::Cuda);
            Some(mark.into_iter().fold(compile.depfile.clone()?, Depfile::with_prerequisite))
        };
        fast_path.depfiles = self.line.compiles.iter().map(depfile).collect();

        let remote_hits =
            || settings.cache.as_ref()?.remote_stats().map(|stats| stats.compiles as u64);
        let (old_files, earlier_hits) = (self.files_of_later_sources(), remote_hits().unwrap_or(0));
        let (mut busy, mut compiled, mut missed_for_paths) = (Duration::ZERO, BTreeSet::new(), 0);
        let mut reports = run_once(&self.graph, &settings, &fast_path, &mut |event| {
            match &event {
                Event::Span(span) => {
                    busy += span.duration;
                    compiled
                        .extend(cuda_fast_path::is_compiler(&span.phase).then_some(span.action));
                }
                Event::MissedForPaths { .. } if !fast_path.hide_paths => missed_for_paths += 1,
                _ => {}
            }
            events(event);
        })?;
        let mut tally = Tally::of_compiles(&reports, remote_hits().unwrap_or(0) - earlier_hits);
        tally.missed_for_paths = missed_for_paths;
        for (action, report) in reports.iter().enumerate() {
            if report.cached.is_some() {
                events(Event::Explained { action, text: "it comes from the cache".to_owned() });
            } else if report.code == 0 && !compiled.contains(&action) {
                tally.hits_by_phases += 1;
            }
        }
        let small = self.size_of_c_source().and_then(|bytes| SmallSources::of_compile(bytes, busy));
        tally.small_sources = small.filter(|_| tally.misses > 0).unwrap_or_default();
        let failed = reports.iter().position(|report| report.code != 0);
        if let Some(first) = failed.filter(|_| self.stops_at_a_failure()) {
            reports.truncate(first + 1);
            old_files.iter().skip(first).flatten().for_each(OldFile::put_back);
        }
        let status = failed.map_or(0, |first| reports[first].code);
        Ok(Done {
            printed: reports.into_iter().map(|report| report.printed).collect(),
            status,
            tally,
            reservation,
        })
    }

    /// The bytes of the source, if the command only compiles one, which is C.
    fn size_of_c_source(&self) -> Option<u64> {
        let [compile] = &self.line.compiles[..] else { return None };
        let is_one = compile.language == Language::C && self.line.link.is_none();
        is_one.then(|| Some(self.path(&compile.source).metadata().ok()?.len()))?
    }

    /// Waits for those of the `peers` that write the same outputs.
    fn reserve(&self, peers: Option<Peers>, cancel: &Cancel) -> Reservation {
        let (layout, link) = (&self.graph.layout, self.line.link.as_ref());
        let outputs: BTreeSet<String> = match link {
            Some(link) => [layout.absolute(&FilePath::new(&link.output))].into(),
            None => self
                .graph
                .actions
                .iter()
                .map(|action| layout.absolute(&action.outputs[0]))
                .collect(),
        };
        let _locks = peers.as_ref().and_then(|peers| peers.lock_outputs(&outputs, cancel));
        // After a cancellation, the directory may still be that of another launch.
        let objects_dir =
            link.filter(|_| !cancel.is_cancelled()).map(|link| self.path(&link.objects_dir));
        Reservation { objects_dir, _locks, peers: peers.map(Arc::new) }
    }

    /// GCC and clang go on with their other sources after a failure, and nvcc does not.
    fn stops_at_a_failure(&self) -> bool {
        Driver::of(&self.line.compiles[0].args[0]) == Some(Driver::Nvcc)
    }

    /// For each source but the first, the files that must stay as they are if an earlier one fails.
    fn files_of_later_sources(&self) -> Vec<Vec<OldFile>> {
        let files_of = |compile: &SourceCompile| {
            let paths = compile.depfile.iter().map(Depfile::path).chain([&*compile.output]);
            paths.map(|path| OldFile::read(self.path(path))).collect()
        };
        let later = self.line.compiles.iter().skip(1).filter(|_| self.stops_at_a_failure());
        later.map(files_of).collect()
    }

    fn path(&self, path: &str) -> PathBuf {
        Path::new(self.graph.layout.root()).join(path)
    }
}

/// What stood at a path before the launch.
struct OldFile {
    path: PathBuf,
    contents: Option<(Vec<u8>, SystemTime)>,
}

impl OldFile {
    fn read(path: PathBuf) -> Self {
        let modified = std::fs::metadata(&path).and_then(|status| status.modified());
        Self { contents: std::fs::read(&path).ok().zip(modified.ok()), path }
    }

    /// A file that cannot be put back is removed, so that it is made again.
    fn put_back(&self) {
        let write = |(bytes, modified): &(Vec<u8>, SystemTime)| {
            cubuild_os::write_if_changed(&self.path, bytes)?;
            File::open(&self.path)?.set_modified(*modified)
        };
        if self.contents.as_ref().is_none_or(|contents| write(contents).is_err()) {
            drop(std::fs::remove_file(&self.path));
        }
    }
}

fn action_of(compile: &SourceCompile, graph: &ActionGraph) -> Action {
    let [source, object] = [&compile.source, &compile.output].map(|path| FilePath::new(path));
    // One source may be compiled to one place twice, with other defines, and both objects be kept.
    let paths = [&object, &source].map(|path| graph.layout.absolute(path));
    let identity =
        [&paths[..], &nvcc_phases::flags_for_host_source(&compile.args[1..])].concat().join("\n");
    let output = graph.layout.argument(&object);
    // The command's own dependency file is written afterwards, from the files that this one lists.
    let listing = compile.depfile.as_ref().map_or("-MD", Depfile::flag);
    let depfile = format!("{}/headers.d", private_dir_beside(&output));
    let more = ["-o", &output, listing, "-MF", &depfile].map(str::to_owned);
    let args = [&compile.args[..], &more].concat();
    let mut action = Action::new(ActionKind::Compile, format!("compile {source}"), args, object);
    action.inputs.push(source.clone());
    action.tools = graph.tools.iter().chain(&action.args[..1]).cloned().collect();
    action.dependencies = Dependencies::Gcc(FilePath::new(&depfile));
    let mut hints = CompileHints::nvcc(source, identity);
    let is_nvcc = Driver::of(&compile.args[0]) == Some(Driver::Nvcc);
    hints.nvcc = is_nvcc && compile.language == Language::Cuda;
    hints.language = match compile.language {
        // nvcc hides the host compiler's command, so its source cannot be pruned.
        Language::Cxx if is_nvcc => Language::C,
        language => language,
    };
    action.compile = Some(hints);
    action
}
