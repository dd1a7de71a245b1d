//! The expansion of a compile: from the cache, by nvcc's phases, or by its planned command.

use std::collections::BTreeMap;
use std::sync::Arc;

use cuda_model::{CompileHints, Failure, Language};
use nvcc_phases::{Driver, Invocation, PathUse};

use super::context::{Built, Context};
use super::layers::measurements::Measurements;
use super::layers::portable::{Exposure, IdSource, Transfer};
use super::layers::whole_file::WholeFile;
use super::layers::{native_processor, precompiled_header, verify};
use super::phases::list_phases;
use super::placement::{
    Placement, aside_path, flag_that_needs_place, format_of_compile, planned_step,
};
use super::split::{self, Split, SplitOutcome};
use crate::footprint::Footprint;
use crate::step::{Format, Outcome};
use crate::task::Move;

/// A compile's command, read once.
struct Compile<'c, 'a> {
    context: &'c Context<'a>,
    hints: &'a CompileHints,
    /// nvcc's command, if the compile may be split.
    invocation: Option<Invocation>,
    /// The options files that went into `invocation`.
    options_files: Vec<Arc<Footprint>>,
    /// The flags that reach the host compiler, as far as they are known.
    host_flags: Vec<String>,
    has_launcher: bool,
    format: Format,
}

/// One way of doing the compile that has succeeded.
struct Attempt {
    outcome: Outcome,
    moves: Vec<Move>,
    /// How far paths may have reached the output. Without an answer it is not to be cached.
    exposure: Option<Exposure>,
    /// There is none unless the compile was split.
    module_id: Option<String>,
}

pub(super) async fn expand<'a>(
    context: &Context<'a>,
    hints: &'a CompileHints,
    measurements: &Measurements,
) -> Result<Built, Failure> {
    let compile = Compile::read(context, hints).await;
    let in_place_flag = flag_that_needs_place(&compile.host_flags);
    let runs_planned_nvcc = hints.nvcc && compile.invocation.is_none();
    let may_cache = context.request.switches.cache && !compile.has_launcher && !runs_planned_nvcc;
    let (invocation, host_flags) = (compile.invocation.as_ref(), &compile.host_flags);
    let whole_file = match may_cache {
        true => {
            let spelled_out = invocation.map(|own| own.args(&[]));
            let command = spelled_out.as_deref().unwrap_or(&context.action.args);
            native_processor::resolve(context, command, host_flags).await;
            WholeFile::new(context, invocation, host_flags, compile.format)
        }
        false => None,
    };
    if let Some(whole_file) =
        whole_file.as_ref().filter(|_| !(context.request.switches.verify && hints.nvcc))
        && let Some(outcome) = whole_file.restore().await
    {
        let footprint = compile.with_options_files(&outcome).await;
        return Ok(context
            .publish(whole_file.moves(), Outcome { footprint, ..outcome }, true)
            .await);
    }

    let placement = if in_place_flag.is_some() { Placement::InPlace } else { Placement::Aside };
    let transfer = Transfer::of(invocation, host_flags);
    let attempt_with = async |placement, use_cache, id_source: &IdSource| {
        compile.attempt(placement, use_cache, id_source, measurements).await
    };
    let mut id_source = transfer.id_source(context).await;
    let mut attempt = attempt_with(placement, whole_file.is_some(), &id_source).await?;
    if let IdSource::Symbol(symbol) = &id_source
        && !context.list_exclusive_symbols(&attempt.object(context)).await.contains(symbol)
    {
        context.explain(format!("it runs again with a new module id, since `{symbol}` has gone"));
        id_source = IdSource::Contents;
        attempt = attempt_with(placement, whole_file.is_some(), &id_source).await?;
    }
    if attempt.outcome.depends_on_output_path && placement == Placement::Aside {
        context.explain(
            "it names files after its output, so it runs again in place, and is not cached",
        );
        attempt = attempt_with(Placement::InPlace, false, &id_source).await?;
    } else if let Some((whole_file, exposure)) = whole_file.zip(attempt.exposure)
        && attempt.moves == whole_file.moves()
    {
        whole_file
            .store(&attempt.outcome, exposure, attempt.module_id.as_deref().unwrap_or_default())
            .await;
    }
    if let Some(module_id) = &attempt.module_id {
        let object = attempt.object(context);
        if let Err(why) = transfer.take_over(context, &object, &attempt.outcome, module_id).await {
            context.explain(format!("it runs again with its own module id: {why}"));
            attempt = attempt_with(Placement::InPlace, false, &IdSource::Contents).await?;
        }
    }
    let footprint = compile.with_options_files(&attempt.outcome).await;
    Ok(context.publish(attempt.moves, Outcome { footprint, ..attempt.outcome }, false).await)
}

impl Attempt {
    /// The path at which it has left its output.
    fn object(&self, context: &Context<'_>) -> String {
        let aside = self.moves.first().map(|own| own.from.clone());
        aside.unwrap_or_else(|| context.layout.argument(&context.action.outputs[0]))
    }
}

impl<'c, 'a> Compile<'c, 'a> {
    async fn read(context: &'c Context<'a>, hints: &'a CompileHints) -> Self {
        let action = context.action;
        // Behind a launcher, the compiler is no longer the first argument.
        let compiler_at =
            action.args.iter().position(|arg| action.tools.contains(arg)).unwrap_or(0);
        let mut compile = Self {
            context,
            hints,
            invocation: None,
            options_files: Vec::new(),
            host_flags: action.args.clone(),
            has_launcher: compiler_at > 0,
            format: format_of_compile(context, None),
        };
        if !hints.nvcc {
            // A launched command may use nvcc for a C or C++ source too.
            if action.args.first().and_then(|program| Driver::of(program)) == Some(Driver::Nvcc) {
                compile.host_flags.extend(nvcc_phases::flags_for_host_source(&action.args[1..]));
            }
            return compile;
        }
        let may_split = context.request.switches.split && !compile.has_launcher;
        match compile.parse(&action.args[compiler_at..]).await {
            Ok(mut invocation) => {
                if may_split && invocation.is_native() {
                    invocation = compile.spelled_out(&invocation).await.unwrap_or(invocation);
                }
                compile.host_flags = invocation.host_args();
                compile.format = format_of_compile(context, Some(invocation.artifact()));
                compile.invocation = may_split.then_some(invocation);
            }
            Err(why) if may_split => context.explain(format!("nvcc runs whole: {why}")),
            Err(_) => {}
        }
        compile
    }

    /// A command with the architectures that `-arch=native` stands for, if it has the very same phases.
    /// Unlike that option, it means the same on every machine, and so can be cached.
    async fn spelled_out(&self, native: &Invocation) -> Option<Invocation> {
        let (phases, _) = list_phases(self.context, self.hints, native).await.ok()?;
        let spelled = native.with_machine_code(phases.devices.iter().map(|device| device.arch));
        let (mut its_phases, _) = list_phases(self.context, self.hints, &spelled).await.ok()?;
        // To ask for the GPUs, nvcc puts its own directory on `PATH` once more.
        its_phases.env.clone_from(&phases.env);
        (its_phases == phases).then_some(spelled)
    }

    /// Parses nvcc's command. Each options file that it names is read, and the parse begun anew.
    async fn parse(&mut self, args: &[String]) -> Result<Invocation, nvcc_phases::Decline> {
        let (context, planned) = (self.context, &self.context.action.write_files);
        let planned =
            planned.iter().map(|(path, text)| (context.layout.argument(path), Some(text.clone())));
        let mut texts: BTreeMap<String, Option<String>> = planned.collect();
        loop {
            let mut unread = None;
            let parsed = Invocation::parse(args, &mut |path| {
                texts
                    .get(path)
                    .cloned()
                    .unwrap_or_else(|| unread.replace(path.to_owned()).and(None))
            });
            let Some(path) = unread else { return parsed };
            let (text, footprint) = context.read(&path).await;
            self.options_files.push(footprint);
            texts.insert(path, text);
        }
    }

    async fn attempt(
        &self,
        placement: Placement,
        use_cache: bool,
        id_source: &IdSource,
        measurements: &Measurements,
    ) -> Result<Attempt, Failure> {
        let context = self.context;
        if let Some(invocation) = &self.invocation {
            let to = invocation.output().to_owned();
            let from =
                if placement == Placement::Aside { aside_path(context, &to) } else { to.clone() };
            let invocation = invocation.with_output(&from);
            let split = Split {
                context,
                hints: self.hints,
                invocation: &invocation,
                format: self.format,
                use_cache,
                placement,
                id_source,
            };
            match split::expand(split, measurements).await? {
                SplitOutcome::Built { outcome, exposure, module_id } => {
                    let moves = if from == to { Vec::new() } else { vec![Move { from, to }] };
                    let (outcome, exposure) = (*outcome, Some(exposure));
                    return Ok(Attempt { outcome, moves, exposure, module_id: Some(module_id) });
                }
                SplitOutcome::Declined(why) => context.explain(format!("nvcc runs whole: {why}")),
            }
        }
        let (mut step, moves) = planned_step(context, self.format, placement);
        step.outputs[0].summarized = true;
        step.allows_daemons = self.has_launcher;
        let may_precompile =
            !self.hints.nvcc && !self.has_launcher && placement == Placement::Aside;
        let precompiled = match may_precompile {
            true => {
                precompiled_header::for_source(
                    context,
                    &step,
                    &context.layout.absolute(&self.hints.source),
                )
                .await
            }
            false => None,
        };
        context.share_no_more();
        let outcome = match precompiled {
            Some(outcome) if context.request.switches.verify => {
                verify::compare_with_cold_compile(context, step).await.map(|()| outcome)?
            }
            Some(outcome) => outcome,
            None => context.run(step).await,
        };
        if !outcome.succeeded() {
            context.write_depfile(&outcome, false).await;
            return Err(context.failure(outcome.code, outcome.printed));
        }
        // nvcc by itself makes another object each time, and names symbols after the checkout.
        let paths = self.host_flags.iter().map(|flag| PathUse::of_host_flag(flag)).max();
        // clang names a CUDA source's private symbols after its path.
        let is_launched_cuda =
            context.request.launching.is_some() && self.hints.language == Language::Cuda;
        let paths = if is_launched_cuda { Some(PathUse::Any) } else { paths };
        let exposure = paths.filter(|_| !self.hints.nvcc).map(|paths| Exposure {
            paths,
            sees_paths: false,
            sees_module_id: false,
            names_working_dir: paths != PathUse::None,
            in_code: None,
        });
        Ok(Attempt { outcome, moves, exposure, module_id: None })
    }

    /// The footprint of an outcome, and of the options files. A key holds those spelled out instead.
    async fn with_options_files(&self, outcome: &Outcome) -> Arc<Footprint> {
        self.context
            .join(self.options_files.iter().chain([&outcome.footprint]).cloned().collect())
            .await
    }
}
