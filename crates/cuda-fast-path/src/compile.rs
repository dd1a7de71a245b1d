//! The expansion of a compile: from the cache, by nvcc's phases, or by its planned command.

use std::collections::BTreeMap;
use std::sync::Arc;

use cubuild_engine::{Built, Footprint, Move, Placement, RunResult, aside_path};
use cuda_arch::nvcc::Artifact;
use cuda_model::{CompileHints, Failure, Language};
use nvcc_phases::{Driver, Invocation, PathUse};

use crate::context::CompileContext;
use crate::format::Format;
use crate::layers::lazy::library::{self, Need};
use crate::layers::portable::ties::Exposure;
use crate::layers::portable::{self, IdSource, Transfer};
use crate::layers::whole_file::WholeFile;
use crate::layers::{lazy, native_processor, pruning, verify};
use crate::pipeline::list_phases;
use crate::placement::placement_for;
use crate::promises::Promises;
use crate::split::{self, Split, SplitOutcome};

/// A compile's command, read once.
struct Compile<'a> {
    context: &'a CompileContext<'a>,
    hints: &'a CompileHints,
    /// nvcc's command, if the compile may be split.
    invocation: Option<Invocation>,
    /// What nvcc says of an `-arch=native` that `invocation` has spelled out. No cached result holds it.
    warning_of_native: String,
    /// The options files that went into `invocation`.
    options_files: Vec<Arc<Footprint>>,
    /// The flags that reach the host compiler, as far as they are known.
    host_flags: Vec<String>,
    has_launcher: bool,
    format: Format,
}

/// One way of doing the compile that has succeeded.
struct Attempt {
    result: RunResult,
    moves: Vec<Move>,
    /// How far paths may have reached the output. Without an answer it is not to be cached.
    exposure: Option<Exposure>,
    /// There is none unless the compile was split.
    module_id: Option<String>,
}

pub(crate) async fn expand(
    context: &CompileContext<'_>,
    promises: Promises,
) -> Result<Built, Failure> {
    let (compile, hints) = (Compile::read(context).await, context.hints);
    let runs_planned_nvcc = hints.nvcc && compile.invocation.is_none();
    let may_cache = context.has_cache() && !compile.has_launcher && !runs_planned_nvcc;
    let (invocation, host_flags) = (compile.invocation.as_ref(), &compile.host_flags);
    let whole_file = match may_cache {
        true => {
            let spelled_out = invocation.map(|invocation| invocation.args(&[]));
            let command = spelled_out.as_deref().unwrap_or(&context.action.args);
            native_processor::resolve(context, command, host_flags).await;
            WholeFile::new(context, invocation, host_flags, compile.format)
        }
        false => None,
    };
    if let Some(whole_file) =
        whole_file.as_ref().filter(|_| !(context.options.verify && hints.nvcc))
        && let Some(mut result) = whole_file.restore().await
    {
        drop(promises);
        result.printed.insert_str(0, &compile.warning_of_native);
        return compile.publish(whole_file.moves(), result, true).await;
    }

    let (placement, transfer) = (placement_for(host_flags), Transfer::of(invocation, host_flags));
    let attempt_with = async |placement, use_cache, id_source: &IdSource| {
        compile.attempt(placement, use_cache, id_source, Promises::default()).await
    };
    let shared_id = whole_file.as_ref().and_then(WholeFile::shared_id);
    let mut id_source = transfer.id_source(context, shared_id.as_ref()).await;
    let mut attempt =
        compile.attempt(placement, whole_file.is_some(), &id_source, promises).await?;
    if let Some(symbol) = id_source.symbol()
        && !portable::exclusive_symbols(context, &attempt.object(context)).await.contains(symbol)
    {
        context.explain(format!("it runs again with a new module id, since `{symbol}` has gone"));
        id_source = IdSource::Contents;
        attempt = attempt_with(placement, whole_file.is_some(), &id_source).await?;
    }
    if attempt.result.depends_on_output_path && placement == Placement::Aside {
        context.explain(
            "it names files after its output, so it runs again in place, and is not cached",
        );
        attempt = attempt_with(Placement::InPlace, false, &id_source).await?;
    } else if let Some((whole_file, exposure)) = whole_file.zip(attempt.exposure)
        && attempt.moves == whole_file.moves()
    {
        let module_id = attempt.module_id.as_deref().unwrap_or_default();
        whole_file.store(&attempt.result, exposure, module_id).await;
        if let Some(memo) = &shared_id {
            id_source.share(context, memo, &attempt.object(context), module_id).await;
        }
    }
    if let Some(module_id) = &attempt.module_id {
        let object = attempt.object(context);
        if let Err(why) = transfer.take_over(context, &object, &attempt.result, module_id).await {
            context.explain(format!("it runs again with its own module id: {why}"));
            attempt = attempt_with(Placement::InPlace, false, &IdSource::Contents).await?;
        }
    }
    if attempt.module_id.is_some() {
        attempt.result.printed.insert_str(0, &compile.warning_of_native);
    }
    compile.publish(attempt.moves, attempt.result, false).await
}

impl Attempt {
    /// The path at which it has left its output.
    fn object(&self, context: &CompileContext<'_>) -> String {
        let aside = self.moves.first().map(|moved| moved.from.clone());
        aside.unwrap_or_else(|| context.output_path())
    }
}

impl<'a> Compile<'a> {
    async fn read(context: &'a CompileContext<'a>) -> Self {
        let (action, hints) = (context.action, context.hints);
        // Behind a launcher, the compiler is no longer the first argument.
        let compiler_at =
            action.args.iter().position(|arg| action.tools.contains(arg)).unwrap_or(0);
        let mut compile = Self {
            context,
            hints,
            invocation: None,
            warning_of_native: String::new(),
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
        let may_split = !context.options.no_split && !compile.has_launcher;
        match compile.parse(&action.args[compiler_at..]).await {
            Ok(mut invocation) => {
                if may_split && invocation.is_native() {
                    invocation = compile.spell_out(&invocation).await.unwrap_or(invocation);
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
    async fn spell_out(&mut self, native: &Invocation) -> Option<Invocation> {
        let (mut phases, _) = list_phases(self.context, native).await.ok()?;
        let warnings = std::mem::take(&mut phases.warnings);
        let of_gpus = native.with_machine_code(phases.devices.iter().map(|device| device.arch));
        // Without a GPU, nvcc warns, and then does what it does if no architecture is named.
        for spelled in [of_gpus, native.with_machine_code([])] {
            let (mut its_phases, _) = list_phases(self.context, &spelled).await.ok()?;
            // To ask for the GPUs, nvcc puts its own directory on `PATH` once more.
            its_phases.env.clone_from(&phases.env);
            let own_warning = warnings.strip_suffix(&std::mem::take(&mut its_phases.warnings));
            if let Some(warning) = own_warning.filter(|_| its_phases == phases) {
                self.warning_of_native = warning.to_owned();
                return Some(spelled);
            }
        }
        None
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
        mut promises: Promises,
    ) -> Result<Attempt, Failure> {
        let context = self.context;
        if let Some(invocation) = &self.invocation {
            let to = invocation.output().to_owned();
            let from =
                if placement == Placement::Aside { aside_path(context, &to) } else { to.clone() };
            let invocation = invocation.with_output(&from);
            let split = Split {
                context,
                invocation: &invocation,
                format: self.format,
                use_cache,
                placement,
                id_source,
            };
            let with_warning = |mut failure: Failure| {
                failure.output.insert_str(0, &self.warning_of_native);
                failure
            };
            match split::expand(split, &mut promises).await.map_err(with_warning)? {
                SplitOutcome::Built { result, exposure, module_id } => {
                    let moves = if from == to { Vec::new() } else { vec![Move { from, to }] };
                    let (result, exposure) = (*result, Some(exposure));
                    return Ok(Attempt { result, moves, exposure, module_id: Some(module_id) });
                }
                SplitOutcome::Declined(why) => context.explain(format!("nvcc runs whole: {why}")),
            }
        }
        if context.options.lazy.is_some() && self.hints.language == Language::Cuda {
            lazy::decline(context, "it is not split into nvcc's phases");
        }
        let (mut command, moves) = context.planned(self.format, placement);
        command.kind.allows_daemons = self.has_launcher;
        drop(promises);
        let may_prune = !self.hints.nvcc && !self.has_launcher && placement == Placement::Aside;
        let pruned =
            if may_prune { pruning::source::compile(context, &command).await } else { None };
        let result = match pruned {
            Some((result, steps)) if context.options.verify => {
                verify::compare_with_whole_source(context, steps).await.map(|()| result)?
            }
            Some((result, _)) => result,
            None => context.run(command).await,
        };
        if !result.succeeded() {
            context.write_depfile(&result).await;
            return Err(context.failure(result.code, result.printed));
        }
        // nvcc by itself makes another object each time, and names symbols after the checkout.
        let paths = self.host_flags.iter().map(|flag| PathUse::of_host_flag(flag)).max();
        // clang names a CUDA source's private symbols after its path.
        let is_launched_cuda = context.has_given_paths() && self.hints.language == Language::Cuda;
        let paths = if is_launched_cuda { Some(PathUse::Any) } else { paths };
        let exposure = paths.filter(|_| !self.hints.nvcc).map(|paths| Exposure {
            paths,
            names_working_dir: paths != PathUse::None,
            ..Exposure::default()
        });
        Ok(Attempt { result, moves, exposure, module_id: None })
    }

    /// Ends the action. Its footprint gets the options files, which a key holds spelled out instead.
    async fn publish(
        &self,
        moves: Vec<Move>,
        result: RunResult,
        cached: bool,
    ) -> Result<Built, Failure> {
        self.join_lazy_build(&moves).await?;
        let parts = self.options_files.iter().chain([&result.footprint]).cloned().collect();
        let footprint = self.context.join(parts).await;
        self.context.write_depfile(&result).await;
        Ok(self.context.publish(moves, RunResult { footprint, ..result }, cached).await)
    }

    /// Gives the library of lazy builds to an output that needs it. The cache has the output without that.
    async fn join_lazy_build(&self, moves: &[Move]) -> Result<(), Failure> {
        let context = self.context;
        let object =
            moves.first().map_or_else(|| context.output_path(), |moved| moved.from.clone());
        let mut need = library::need_of(context, &object).await;
        if need == Need::MachineCode {
            let placement = if moves.is_empty() { Placement::InPlace } else { Placement::Aside };
            let (mut command, _) = context.planned(self.format, placement);
            let is_nvcc = Driver::of(command.program()) == Some(Driver::Nvcc);
            command.args.push(if is_nvcc { "-Xcompiler=-fno-lto" } else { "-fno-lto" }.to_owned());
            let result = context.run(command).await;
            if !result.succeeded() {
                return Err(context.failure(result.code, result.printed));
            }
            need = library::need_of(context, &object).await;
        }
        if need == Need::Library { library::link_into(context, &object).await } else { Ok(()) }
    }
}

/// How to tell that the compiler's output is whole.
fn format_of_compile(context: &CompileContext<'_>, artifact: Option<Artifact>) -> Format {
    let extension = context.action.outputs[0].file_name().rsplit('.').next();
    match (artifact, extension) {
        _ if context.request.graph.platform.is_windows() => Format::Linked,
        // Another build system may have its compiler write for any system.
        (None, _) if context.has_given_paths() => Format::Linked,
        (Some(Artifact::Ptx), _) | (None, Some("ptx")) => Format::Ptx,
        (Some(Artifact::Fatbin), _) | (None, Some("fatbin")) => Format::Fatbin,
        (_, Some("optixir")) => Format::OptixIr,
        _ => Format::Object,
    }
}
