//! Doing one action, by the cheapest way that is sure to give its result.

use std::fs;
use std::path::Path;

use cuda_model::{BuildError, Dependencies, Outcome};
use nvcc_phases::Invocation;

use crate::files::{clock, lock};
use crate::footprint::{Compile, Footprint, Search, absolute};
use crate::job::{Job, Step, Stop};
use crate::state::{Cost, Record};
use crate::whole_file::WholeFile;
use crate::{depfile, split};

/// An action that succeeded.
pub(crate) struct Done {
    pub(crate) record: Record,
    pub(crate) outcome: Outcome,
    pub(crate) output: String,
    /// The files that a compile read, known for certain or not.
    pub(crate) read: Vec<String>,
}

/// What the tools of an action tell.
pub(crate) struct Ran {
    pub(crate) output: String,
    /// The headers that they read, if they tell.
    pub(crate) headers: Option<Vec<String>>,
    /// Whether the output would be the same in another checkout, unless it names this one.
    pub(crate) portable: bool,
    /// Whether the output may enter the cache.
    pub(crate) cacheable: bool,
    pub(crate) summaries: split::Summaries,
}

impl Job<'_> {
    /// Does the action. If that fails, none of its outputs is left.
    pub(crate) fn perform(&self) -> Result<Done, Stop> {
        let layout = &self.build.graph.layout;
        let outputs: Vec<String> =
            self.action.outputs.iter().map(|path| layout.absolute(path)).collect();
        self.make(&outputs)
            .inspect_err(|_| outputs.iter().for_each(|path| drop(fs::remove_file(path))))
    }

    fn make(&self, outputs: &[String]) -> Result<Done, Stop> {
        let (action, layout) = (self.action, &self.build.graph.layout);
        for path in outputs.iter().map(Path::new) {
            let dir = path.parent().unwrap_or(path);
            fs::create_dir_all(dir).map_err(BuildError::io("create", dir))?;
            // A tool that fails to write must not find an old output taken for its own.
            cubuild_os::remove_file(path).map_err(BuildError::io("replace", path))?;
        }
        for (file, text) in &action.write_files {
            let path = layout.absolute(file);
            cubuild_os::write_if_changed(Path::new(&path), text.as_bytes())
                .map_err(BuildError::io("write", &path))?;
        }
        let mut record = Record { facts: self.facts.clone(), footprint: Footprint::default() };
        let (outcome, output, read) = match &action.compile {
            Some(_) => self.compile(&outputs[0], &mut record)?,
            None => (Outcome::Built, self.run_whole()?.output, Vec::new()),
        };
        for path in outputs {
            let missing = || {
                Stop::Failed(self.failure(
                    1,
                    format!("{output}the command succeeded, but did not write `{path}`\n"),
                ))
            };
            if Path::new(path).is_dir() {
                drop(fs::remove_dir_all(path));
                return Err(BuildError::Request(format!("`{path}` is a folder, whose changes would go unseen; list its files in `outputs`")).into());
            }
            record.facts.outputs.push(self.build.files.made(path).ok_or_else(missing)?);
        }
        record.facts.cost = merged_cost(&self.earlier, &lock(&self.cost));
        Ok(Done { record, outcome, output, read })
    }

    fn compile(
        &self,
        object: &str,
        record: &mut Record,
    ) -> Result<(Outcome, String, Vec<String>), Stop> {
        let (action, options) = (self.action, self.build.options);
        let nvcc = action.compile.as_ref().is_some_and(|hints| hints.nvcc);
        // Behind a launcher the compiler is no longer the first argument.
        let compiler_at =
            action.args.iter().position(|arg| action.tools.contains(arg)).unwrap_or(0);
        let invocation =
            nvcc.then(|| Invocation::parse(&action.args[compiler_at..], Path::new(self.cwd())));
        let mut host_args = match &invocation {
            Some(Ok(invocation)) => invocation.host_args(),
            _ => action.args.clone(),
        };
        host_args.extend(
            action
                .write_files
                .iter()
                .flat_map(|(_, text)| text.lines())
                .map(|line| line.trim_matches('"').to_owned()),
        );
        let search = Search::new(&host_args, &self.env, &self.build.graph.include_path, self.cwd());
        let start = clock(Path::new(&format!("{object}.start")))
            .map_err(BuildError::io("write beside", object))?;

        let whole = compiler_at > 0 || (nvcc && !options.split);
        let invocation = invocation.filter(|_| !whole).and_then(|parsed| {
            parsed.map_err(|why| self.explain(format!("nvcc runs whole: {why}"))).ok()
        });
        let cached = (!whole && nvcc == invocation.is_some())
            .then(|| WholeFile::new(self, invocation.as_ref(), &host_args))
            .flatten();
        if let Some((footprint, output)) = cached
            .as_ref()
            .filter(|_| !options.verify)
            .and_then(|cached| cached.restore(&search, object))
        {
            record.footprint = footprint;
            return Ok((Outcome::Cached, output, record.footprint.paths().collect()));
        }
        let ran = match invocation
            .map(|invocation| split::compile(self, &invocation, &search, start, cached.is_some()))
            .transpose()?
            .flatten()
        {
            Some(ran) => ran,
            None => self.run_whole()?,
        };

        let source = self.build.graph.layout.absolute(&action.inputs[0]);
        let headers = ran.headers.iter().flatten().map(|path| absolute(self.cwd(), path));
        let mut read: Vec<String> = headers.filter(|path| *path != source).collect();
        read.sort_unstable();
        read.dedup();
        read.insert(0, source);
        let taken = match ran.headers {
            Some(_) => Compile {
                read: &read,
                args: &host_args,
                cwd: self.cwd(),
                start,
                files: self.build.files,
            }
            .footprint(search),
            None => Err("the compiler did not say which headers it read".to_owned()),
        };
        match taken {
            Ok(taken) => {
                if let Some(cached) = cached.filter(|_| taken.repeatable && ran.cacheable) {
                    cached.store(&taken.footprint, &ran, object);
                    ran.summaries.store(self, &taken.footprint);
                }
                record.footprint = taken.footprint;
                read = record.footprint.paths().collect();
            }
            Err(cause) => record.facts.uncertain = Some(cause),
        }
        Ok((Outcome::Built, ran.output, read))
    }

    /// Runs the planned command as it is.
    fn run_whole(&self) -> Result<Ran, Stop> {
        let (action, layout) = (self.action, &self.build.graph.layout);
        let nvcc = action.compile.as_ref().is_some_and(|hints| hints.nvcc);
        let stdout = action.stdout.as_ref().map(|path| layout.absolute(path));
        if let Dependencies::Gcc(file) = &action.dependencies {
            drop(fs::remove_file(layout.absolute(file)));
        }
        let phase = if nvcc { "nvcc" } else { action.kind.name() };
        let step = Step {
            args: &action.args,
            env: &self.env,
            phase,
            arch: None,
            ahead: 100,
            stdout: stdout.as_deref().map(Path::new),
        };
        let exit = self.run(&step)?;
        let output = if nvcc { nvcc_phases::without_repeats(&exit.output) } else { exit.output };
        let (headers, output) = match &action.dependencies {
            Dependencies::Gcc(file) => (
                fs::read_to_string(layout.absolute(file))
                    .ok()
                    .and_then(|text| depfile::prerequisites(&text)),
                output,
            ),
            Dependencies::Msvc => {
                let (headers, rest) =
                    depfile::shown_includes(&output, action.inputs[0].file_name());
                (Some(headers), rest)
            }
            _ => (None, output),
        };
        if exit.code != 0 {
            return Err(Stop::Failed(self.failure(exit.code, output)));
        }
        // nvcc by itself makes another object each time, and names symbols after the checkout.
        Ok(Ran {
            output,
            headers,
            portable: !action
                .args
                .iter()
                .any(|arg| nvcc_phases::Phases::host_flag_keeps_lines(arg)),
            cacheable: !nvcc,
            summaries: split::Summaries::default(),
        })
    }
}

/// What came from the cache this time may have to be compiled the next.
fn merged_cost(earlier: &Cost, now: &Cost) -> Cost {
    let skipped: Vec<_> = earlier
        .peaks
        .iter()
        .filter(|(phase, _)| !now.peaks.iter().any(|(own, _)| own == phase))
        .cloned()
        .collect();
    let millis = if skipped.is_empty() { now.millis } else { earlier.millis.max(now.millis) };
    Cost { millis, peaks: [&now.peaks[..], &skipped].concat() }
}
