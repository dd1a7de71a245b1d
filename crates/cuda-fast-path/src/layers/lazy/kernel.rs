//! The compile of one kernel, or of all, from a package. A build and a first use share it, and its results.

use std::sync::Arc;

use cubuild_engine::{
    CacheKey, Footprint, Memo, OutputFormat, Reach, RunResult, Storage, Summary, Workplace, all,
};
use cubuild_os::Digest;
use cuda_arch::Arch;
use cuda_model::{BuildError, Failure};
use cxx_prune::{LEFT_OUT, Selection};
use nvcc_phases::{Device, Phases, Ptx};

use super::package::{Package, Wanted};
use crate::context::CompileContext;
use crate::format::Format;
use crate::layers::known_text::Text;
use crate::layers::{pruning, run_time_paths, shared_cicc};
use crate::messages;
use crate::pipeline::{PhaseFailed, Pipeline};
use crate::role::Role;

/// What has come of the request for a module.
pub(super) enum Outcome {
    /// Its fatbin is in the file with this path.
    Module { path: String, messages: String },
    /// The kernel must come from the module of the whole file, for this reason.
    NeedsFile(String),
    /// The object was built for none of the GPUs.
    NoImage,
}

/// Why one attempt has made no module.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Stop {
    /// A tool has failed, and the log says how.
    Failed,
    /// cicc has failed, or has left the kernel out. Pruning or a late selection may be the cause.
    NotTranslated,
    NeedsFile(String),
    OtherCompiler,
}

/// One attempt at a module.
struct Attempt<'a> {
    pipeline: Pipeline<'a>,
    package: &'a Arc<Package>,
    wanted: &'a Wanted,
}

/// Gets a module from the cache, or else awaits `on_start` and compiles it.
pub(super) async fn compile(
    context: &CompileContext<'_>,
    package: &Arc<Package>,
    wanted: &Wanted,
    gpus: &[Arch],
    on_start: impl Future<Output = ()>,
) -> Result<Outcome, Failure> {
    let Some(mut phases) = package.phases.for_gpus(gpus) else { return Ok(Outcome::NoImage) };
    if let Wanted::Kernel(symbol) = wanted {
        phases.assemble_only(symbol);
    }
    let name = Digest::of(format!("{wanted:?} {gpus:?}").as_bytes()).to_string();
    let phases = phases.moved_to(&context.private(&format!("module-{name:.16}")));
    let fatbinary = phases.fatbinary.as_ref().expect("a device half ends with fatbinary");
    let (context, path) = (&context.for_kernels(), fatbinary.outputs[0].clone());
    let (id_file, id) = (phases.module_id_file.clone(), phases.module_id.clone());
    context
        .compute("make its directory", move |place| place.write_new(&id_file, id.as_bytes()))
        .await;

    let mut command = context.command(Role::Nvcc, vec![package.digest().to_string(), name]);
    command.outputs.push(Format::Fatbin.output(&path));
    let key = CacheKey { reach: Reach::Local, ..context.key(command) };
    let needs_file = Memo::<String>::new("needs its file", key.clone());
    if context.has_cache() {
        if let Ok(result) = context.restore(&key).await {
            return Ok(Outcome::Module { path, messages: result.printed });
        } else if let Some(why) = needs_file.get(context).await {
            return Ok(Outcome::NeedsFile(why));
        }
    }
    on_start.await;
    let attempt = |is_quick| Attempt::new(context, &phases, package, wanted, is_quick);
    let mut last = attempt(true);
    let mut result = last.run().await;
    if matches!(result, Err(Stop::NotTranslated)) {
        last = attempt(false);
        result = last.run().await;
    }
    let mut log = last.pipeline.log.take();
    log.entries.sort_by_key(|entry| (entry.tool as u8, entry.arch));
    let printed = messages::without_repeats(&phases, &log.entries);
    let footprint = context.join(log.entries.iter().map(|it| it.footprint.clone()).collect()).await;
    let why = match (result, log.entries.iter().find(|entry| entry.code != 0)) {
        (Ok(()), _) => {
            let result = RunResult { printed: printed.clone(), footprint, ..RunResult::default() };
            if context.has_cache() {
                context.store(Storage::new(key, result)).await;
            }
            return Ok(Outcome::Module { path, messages: printed });
        }
        (_, Some(failed)) => return Err(context.failure(failed.code, printed)),
        (Err(Stop::OtherCompiler), _) => {
            let text = "cicc is of another release than the one that built this; build it again\n";
            return Err(context.failure(1, text.to_owned()));
        }
        (Err(Stop::NeedsFile(why)), _) => why,
        (Err(Stop::Failed | Stop::NotTranslated), None) => {
            "it cannot be told from the others".to_owned()
        }
    };
    if context.has_cache() {
        needs_file.put(context, &why, footprint).await;
    }
    Ok(Outcome::NeedsFile(why))
}

impl<'a> Attempt<'a> {
    /// One that `is_quick` prunes the text, and names the kernel at its end.
    fn new(
        context: &'a CompileContext<'a>,
        phases: &'a Phases,
        package: &'a Arc<Package>,
        wanted: &'a Wanted,
        is_quick: bool,
    ) -> Self {
        let output = cubuild_engine::Output::new("");
        let pipeline = Pipeline::new(context, phases, output, context.has_cache(), is_quick);
        Self { pipeline, package, wanted }
    }

    async fn run(&self) -> Result<(), Stop> {
        let (pipeline, phases) = (&self.pipeline, self.pipeline.phases);
        let devices = all(phases.devices.iter().map(|device| self.compile_for(device))).await;
        devices.into_iter().collect::<Result<(), _>>()?;
        let fatbinary = phases.fatbinary.as_ref().ok_or(Stop::Failed)?;
        let result = pipeline.run(fatbinary, pipeline.command(fatbinary)).await;
        result.map(drop).map_err(|PhaseFailed| Stop::Failed)
    }

    async fn compile_for(&self, device: &Device) -> Result<(), Stop> {
        let (pipeline, text) = (&self.pipeline, self.write_text(device).await?);
        let result = shared_cicc::translate(pipeline, device, &text, Default::default()).await;
        result.map_err(|PhaseFailed| Stop::NotTranslated)?;
        let ptx = self.finish_ptx(device).await?;
        let code = shared_cicc::assemble(pipeline, device, &[ptx]).await;
        code.map(drop).map_err(|PhaseFailed| Stop::Failed)
    }

    /// Writes the text that cicc is to read.
    async fn write_text(&self, device: &Device) -> Result<Text, Stop> {
        let (pipeline, package, phase) = (&self.pipeline, self.package.clone(), &device.preprocess);
        let (path, arch) = (phase.outputs[0].clone(), device.arch);
        let unpack = move |place: &Workplace<'_>| {
            let number = package.phases.devices.iter().position(|device| device.arch == arch);
            let text = number.and_then(|number| package.texts.unpack(number));
            let damaged = || BuildError::Request("a lazy object is damaged".to_owned());
            place.write(&path, &text.ok_or_else(damaged)?)
        };
        pipeline.context.compute("unpack the device text", unpack).await;
        // All kernels of a file have one pruned text, so that they can share a warm front end.
        pruning::of_phase(pipeline, phase).await;

        let (path, package, wanted) =
            (phase.outputs[0].clone(), self.package.clone(), self.wanted.clone());
        let is_early = !pipeline.may_prune;
        let select = move |place: &Workplace<'_>| {
            let mut text = place.read(&path)?;
            if let Wanted::Kernel(symbol) = &wanted {
                match cxx_prune::select(
                    &text,
                    Selection { symbol, id: package.id_of(symbol), is_early },
                ) {
                    Ok(selected) => text = selected,
                    Err(why) => return Ok(Err(Stop::NeedsFile(why.to_string()))),
                }
                place.write(&path, &text)?;
            }
            Ok(Ok(Format::Source.summarize(&text, &place.roots).0))
        };
        let summary = pipeline.context.compute("select the kernel", select).await?;
        let summary = run_time_paths::leave_out(pipeline, phase, summary).await;
        let (footprint, file) = (Arc::<Footprint>::default(), Some(phase.outputs[0].clone()));
        Ok(Text { summary, footprint, file, uses: None })
    }

    /// Makes the PTX that cicc has written fit for ptxas, and returns its summary.
    async fn finish_ptx(&self, device: &Device) -> Result<Summary, Stop> {
        let (ptx, reached) = (device.ptx().to_owned(), device.reachable_code().map(str::to_owned));
        let (package, wanted) = (self.package.clone(), self.wanted.clone());
        let check = move |place: &Workplace<'_>| {
            let text = |path: &str| Ok(String::from_utf8_lossy(&place.read(path)?).into_owned());
            let text = (text(&ptx)?, reached.as_deref().map(text).transpose()?);
            let module = module_of(&package, &wanted, &text.0, text.1.as_deref());
            module.iter().try_for_each(|module| place.write(&ptx, module.as_bytes()))?;
            Ok(module.map(|module| Format::Ptx.summarize(module.as_bytes(), &place.roots).0))
        };
        self.pipeline.context.compute("check the module", check).await
    }
}

/// The PTX of a module, if that is of the build's compiler, and if its one kernel has a body and stands alone.
pub(super) fn module_of(
    package: &Package,
    wanted: &Wanted,
    ptx: &str,
    reached: Option<&str>,
) -> Result<String, Stop> {
    if !ptx.starts_with(&package.compiler) {
        return Err(Stop::OtherCompiler);
    }
    let Wanted::Kernel(symbol) = wanted else { return Ok(ptx.to_owned()) };
    let unknown = || Stop::NeedsFile("its code is not understood".to_owned());
    let (ptx, reached) = Ptx::parse(ptx).zip(reached).ok_or_else(unknown)?;
    if !ptx.kernels().any(|(name, body)| name == symbol && !body.contains(LEFT_OUT)) {
        return Err(Stop::NotTranslated);
    }
    nvcc_phases::why_kernel_cannot_stand_alone(&ptx, reached)
        .map(Stop::NeedsFile)
        .map_or_else(|| Ok(ptx.without_unused_data()), Err)
}
