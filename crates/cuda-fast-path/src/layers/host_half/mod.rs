//! The host half of a split compile, which runs neither for an edit of device code nor after ptxas.
//!
//! The host compiler sees device code in two places. cudafe++ leaves it between `#if 0` and `#endif`,
//! which is no part of the key. And the fatbin is one block of data, so the host code is compiled
//! with an empty one, and the real one is put into the object afterwards.
//!
//! cudafe++ itself is put off while a cache hit may spare it. It writes line markers, so its output
//! serves only for the very same text. But the host compile also has a loose key, made of the text
//! that cudafe++ would read. If cudafe++ has passed the same code in silence before, it has nothing
//! to say now, and runs only if the host compile is a miss.

#[cfg(test)]
mod tests;

use cubuild_engine::{Command, Memo, RunResult, Summary, Workplace, until};
use cubuild_os::Digest;
use cuda_model::Event;
use nvcc_phases::{Host, Phase, Tool};

use crate::format::Mark;
use crate::layers::early_stubs::{self, Stubs};
use crate::layers::known_text::{self, Text};
use crate::layers::lazy::outline;
use crate::layers::phase_cache::{PhaseKeys, Read};
use crate::layers::warm_front_ends::choice::Promise;
use crate::layers::{late_collection, pruning, warm_front_ends};
use crate::pipeline::{PhaseFailed, Pipeline};
use crate::promises::Promises;
use crate::shortcut::Shortcut;

/// The host half after its front end has run, or has been put off.
pub(crate) struct Front<'p> {
    host: &'p Host,
    text: Text,
    /// The result of cudafe++, unless that has been put off.
    result: Option<RunResult>,
}

pub(crate) async fn front<'p>(
    pipeline: &Pipeline<'_>,
    host: &'p Host,
    promises: Promises,
) -> Result<Front<'p>, PhaseFailed> {
    let text =
        known_text::recall_or_preprocess(pipeline, &host.preprocess, promises.preprocess).await?;
    let is_silent = match silence(pipeline, host, &text) {
        Some(memo) => memo.get(pipeline.context).await.is_some(),
        None => false,
    };
    let result = match is_silent {
        true => None,
        false => Some(front_end(pipeline, host, &text, promises.front_end).await?),
    };
    Ok(Front { host, text, result })
}

async fn front_end(
    pipeline: &Pipeline<'_>,
    host: &Host,
    text: &Text,
    promise: Promise,
) -> Result<RunResult, PhaseFailed> {
    let (context, phase, input) = (pipeline.context, &host.front_end, &host.preprocess.outputs[0]);
    let mut command = pipeline.command(phase);
    let keys =
        PhaseKeys::with_inputs(pipeline, phase.tool, &mut command, &[(input, text.summary)], &[])
            .without_loose();
    if let Some(result) = keys.restore(pipeline, phase).await {
        return Ok(result);
    }
    text.provide(pipeline, &host.preprocess, &mut command).await?;
    if context.options.weigh_includes {
        let input = input.clone();
        let weigh = move |place: &Workplace<'_>| {
            Ok(nvcc_phases::include_shares(&place.read(&input)?, &|path| {
                place.is_projects_own(path)
            }))
        };
        let includes = context.compute("weigh the includes", weigh).await;
        context.tell(Event::Parsed { action: context.request.index, includes });
    }
    let result = warm_front_ends::run(pipeline, phase, command, promise).await?;
    let result = pruning::host_bodies::put_back(pipeline, host, text.summary, result).await?;
    keys.store(pipeline, &result).await;
    if let Some(memo) = silence(pipeline, host, text).filter(|_| result.printed.is_empty()) {
        memo.put(context, &(), result.footprint.clone()).await;
    }
    Ok(result)
}

/// The memo that cudafe++ had nothing to say about this code.
fn silence(pipeline: &Pipeline<'_>, host: &Host, text: &Text) -> Option<Memo<()>> {
    let mut command = Command { outputs: Vec::new(), ..pipeline.command(&host.front_end) };
    let texts = [(&*host.preprocess.outputs[0], text.summary)];
    let key = PhaseKeys::with_inputs(pipeline, Tool::FrontEnd, &mut command, &texts, &[]).loose?;
    pipeline.use_cache.then(|| Memo::new("silent", key))
}

/// The runs of fatbinary for an empty fatbin and for the real one, if the halves may be kept apart.
pub(crate) fn fatbinaries(pipeline: &Pipeline<'_>) -> Option<[Phase; 2]> {
    let flags = &pipeline.phases.host.as_ref()?.compile.args;
    // Under LTO the object holds the assembly as text.
    let is_possible = !flags.iter().any(|flag| flag.starts_with("-flto"))
        && pipeline.phases.unknown_flag(Tool::HostCompile).is_none();
    pipeline.phases.fatbinary_apart().filter(|_| is_possible && pipeline.allows(Shortcut::HostHalf))
}

/// What must set an object's anonymous namespaces apart, besides its code, if that can see their name.
///
/// With given paths, the module id is the same in every checkout. nvcc's own derives from the source's path.
fn visible_place(pipeline: &Pipeline<'_>, text: Summary) -> Option<Digest> {
    let context = pipeline.context;
    let is_visible = context.has_given_paths() && Mark::SeesModuleId.is_on(text);
    let path =
        (!context.options.hide_paths).then(|| context.layout.absolute(&context.hints.source));
    is_visible.then(|| Digest::of_parts(path))
}

/// The host compiler's flag that sets them apart, for this preprocessed `text` and its host `code`.
pub(crate) fn naming_flag(pipeline: &Pipeline<'_>, text: Summary, code: Summary) -> Option<String> {
    let suffix = Digest::of_parts([
        visible_place(pipeline, text)?,
        code.loose_digest.unwrap_or(code.digest),
    ]);
    Some(nvcc_phases::anonymous_namespace_flag(&pipeline.phases.module_id, suffix))
}

impl Front<'_> {
    /// Compiles the host code with the `empty` fatbin, as soon as there are stubs. There are none if cicc
    /// `has_ended` without them.
    pub(crate) async fn compile_apart(
        &mut self,
        pipeline: &Pipeline<'_>,
        empty: &Phase,
        has_ended: impl Fn() -> bool,
    ) -> Result<(), PhaseFailed> {
        let is_settled = || pipeline.stubs.get().is_some() || has_ended();
        let parse = self.result.as_ref().map(|result| result.duration).unwrap_or_default();
        let mut early = None;
        if let Some(stubs) = early_stubs::guess(pipeline, parse, is_settled).await {
            early = Some((stubs.summary.digest, self.compile(pipeline, &stubs, empty).await));
        }
        until(|| is_settled().then_some(())).await;
        let stubs = self.real_stubs(pipeline);
        match early {
            Some((guess, result))
                if stubs.as_ref().is_some_and(|it| it.summary.digest == guess) =>
            {
                pipeline.context.explain("the host code was compiled while cicc optimised");
                return result;
            }
            Some(_) => pipeline.forget(Tool::HostCompile),
            None => {}
        }
        match stubs {
            Some(stubs) => self.compile(pipeline, &stubs, empty).await,
            None => Ok(()),
        }
    }

    /// The stubs of the run of cicc that has made the device code.
    pub(crate) fn real_stubs(&self, pipeline: &Pipeline<'_>) -> Option<Stubs> {
        Some(Stubs { path: self.host.stub.clone(), summary: pipeline.stubs.get()? })
    }

    /// Compiles what cudafe++ leaves, with the kernel stubs and the fatbin that `fatbinary` writes.
    pub(crate) async fn compile(
        &mut self,
        pipeline: &Pipeline<'_>,
        stubs: &Stubs,
        fatbinary: &Phase,
    ) -> Result<(), PhaseFailed> {
        let (host, phase) = (self.host, &self.host.compile);
        let mut fatbin = pipeline.run(fatbinary, pipeline.command(fatbinary)).await?.summary(0);
        if pipeline.is_lazy {
            fatbin = outline::override_stubs(pipeline, host).await?;
        }
        let place = visible_place(pipeline, self.text.summary).unwrap_or_default().to_string();
        let keys = |command: &mut Command, text: Read<'_>| {
            let (texts, others) = ([text, (&host.stub, stubs.summary)], [(&*host.fatbin, fatbin)]);
            PhaseKeys::with_inputs(pipeline, phase.tool, command, &texts, &others).with(&place)
        };
        let mut command = pipeline.command(phase);
        // This entry stands for both phases, so it has the arguments and the footprint of each.
        let args = [&host.front_end.args[..], &command.args].concat();
        let text = (&*host.preprocess.outputs[0], self.text.summary);
        let by_text = keys(&mut Command { args, ..command.clone() }, text);
        if by_text.restore(pipeline, phase).await.is_some() {
            return Ok(());
        }
        let front = match self.result.take() {
            Some(result) => result,
            None => front_end(pipeline, host, &self.text, Promise::default()).await?,
        };
        let front = self.result.insert(front);

        let code = front.summary(0);
        let mut by_host_code = keys(&mut command, (&host.front_end.outputs[0], code));
        // Only the preprocessor's text shows that clang could put a line number into a name.
        if !host.is_compiled_by_gcc() && self.text.summary.loose_digest.is_none() {
            by_host_code = by_host_code.without_loose();
        }
        command.args.extend(naming_flag(pipeline, self.text.summary, code));
        let result = match by_host_code.restore(pipeline, phase).await {
            Some(result) => result,
            None => {
                command.copies.push((stubs.path.clone(), host.included_stub.clone()));
                let result = match late_collection::for_host_code(pipeline, host, &command).await {
                    Some(result) => pipeline.record_and_check(phase, result)?,
                    None => pipeline.run(phase, command).await?,
                };
                by_host_code.store(pipeline, &result).await;
                result
            }
        };
        if pipeline.use_cache {
            let footprint = pipeline
                .context
                .join(vec![front.footprint.clone(), result.footprint.clone()])
                .await;
            by_text.store(pipeline, &RunResult { footprint, ..result }).await;
        }
        Ok(())
    }

    /// Puts the fatbin that `full` has written into the object, and tells whether that was possible.
    pub(crate) async fn embed(&self, pipeline: &Pipeline<'_>, full: &Phase) -> bool {
        let (empty, full) =
            (self.host.fatbin.clone(), full.outputs.last().cloned().unwrap_or_default());
        let embed = move |object, place: &Workplace<'_>| {
            let [empty, full] = [place.read(&empty)?, place.read(&full)?];
            let [empty, full] = [&empty, &full].map(|text| String::from_utf8_lossy(text));
            Ok(nvcc_phases::embed_fatbin(object, &empty, &full))
        };
        match pipeline.context.rewrite_object("embed", &pipeline.output.path, embed).await {
            Ok(summary) => {
                let mut log = pipeline.log.borrow_mut();
                log.last.iter_mut().for_each(|last| last.summaries = vec![summary]);
                true
            }
            Err(why) => {
                pipeline.context.explain(format!(
                    "the host code is compiled again, with the device code: {why}"
                ));
                pipeline.forget(Tool::HostCompile);
                false
            }
        }
    }
}
