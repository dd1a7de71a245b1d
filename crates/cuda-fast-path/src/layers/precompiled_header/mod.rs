//! A run of the host compiler that starts from a precompiled header of the head that others share.
//!
//! The argument for its safety is with `nvcc_phases::HostCommand`, `HostCode` and `CxxSource`. A header
//! lasts for one build, or while an executor has peers. It is used only while the footprint of its making holds,
//! and that of each user includes it. Whatever goes wrong, the caller compiles in the usual way.

pub(crate) mod choice;
mod footprints;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use cubuild_engine::{
    Command, Footprint, ListedHeader, Output, RunResult, Workplace, prerequisites,
};
use cubuild_os::Digest;
use nvcc_phases::{Cut, CxxSource, HEADERS_DIR, Host, HostCode, HostCommand};

use self::choice::{Choice, Seat};
use crate::context::CompileContext;
use crate::pipeline::Pipeline;
use crate::role::Role;

/// A compile that may have a head in common with others.
struct Candidate<'a> {
    context: &'a CompileContext<'a>,
    command: &'a Command,
    flags: HostCommand,
}

/// A precompiled header that is ready.
struct Header {
    /// The cut as the other compiles know it, and as the compile's own text has it.
    shared: Cut,
    cut: Digest,
    path: String,
    footprint: Arc<Footprint>,
}

/// The result of the host compile `command`, if a precompiled header has served for it.
pub(crate) async fn for_host_code(
    pipeline: &Pipeline<'_>,
    host: &Host,
    command: &Command,
    seat: Seat,
) -> Option<RunResult> {
    let (context, input) = (pipeline.context, host.compile.inputs.first()?);
    // Debug information would tell of the head's stand-in for the source.
    let is_possible = host.is_compiled_by_gcc() && pipeline.phases.host_keeps_lines().is_none();
    let candidate = Candidate::new(context, command, input, &seat).filter(|_| is_possible)?;
    let rest = context.private(&format!("rest/{}", input.rsplit('/').next()?));
    let code = || (HostCode::new(&pipeline.phases.module_id), input.clone());
    // The first part is the head, and the second the rest.
    let write_part = async |cut, part: usize, path: &str| {
        let ((code, input), path) = (code(), path.to_owned());
        let divide = move |place: &Workplace<'_>| match code.divide(&place.read(&input)?, cut) {
            Some(parts) => place.write_new(&path, &parts[part]).map(Ok),
            None => Ok(Err(format!("{input} has changed"))),
        };
        context.compute("divide the host code", divide).await
    };
    let (reader, path) = code();
    let cuts =
        context.compute("list host cuts", move |place| Ok(reader.cuts(&place.read(&path)?))).await;
    let header =
        candidate.header(seat, cuts, async |cut, path| write_part(cut, 0, path).await).await?;

    let compile = async {
        write_part(header.cut, 1, &rest).await?;
        let mut command = command.clone();
        command.replace_argument(input, &rest);
        command.args.extend(["-iquote".to_owned(), context.request.work.clone()]);
        let mut result = candidate.compile(command, &header).await?;
        let (code, _) = code();
        let restore = move |object: Vec<u8>, _: &Workplace<'_>| Ok(code.restore(&object));
        let restored =
            context.rewrite_object("restore the module id", &pipeline.output.path, restore).await;
        result.summaries = vec![restored.map_err(|why| why.to_string())?];
        Ok(result)
    };
    candidate.conclude(&header, compile.await)
}

/// The result of `command`, which compiles a C++ source, if a precompiled header has served for it.
pub(crate) async fn for_source(
    context: &CompileContext<'_>,
    command: &Command,
    seat: Seat,
) -> Option<RunResult> {
    let path = context.layout.absolute(&context.hints.source);
    let candidate = Candidate::new(context, command, &path, &seat)?;
    let (text, as_read) = context.read(&path).await;
    let source = CxxSource::read(&text?, &path)?;
    let write_head = async |cut, path: &str| {
        let [header, twice] = source.header(cut).ok_or("it has no such head")?;
        let (input, output) = (format!("{path}.twice"), context.private("head.ii"));
        context.write(&input, &twice).await;
        candidate.run_in_silence(candidate.flags.preprocessing(&input, &output), &output).await?;
        let is_eager = context.options.eager;
        let judge =
            move |place: &Workplace<'_>| Ok(CxxSource::judge(&place.read(&output)?, is_eager));
        context.compute("judge the head", judge).await.map_err(|why| why.to_string())?;
        context.write(path, &header).await;
        Ok(())
    };
    let header = candidate.header(seat, source.cuts(), write_head).await?;
    let result = candidate.conclude(&header, candidate.compile(command.clone(), &header).await)?;
    // The head was chosen by the source as it was then.
    Some(RunResult {
        footprint: context.join(vec![result.footprint.clone(), as_read]).await,
        ..result
    })
}

impl<'a> Candidate<'a> {
    fn new(
        context: &'a CompileContext<'a>,
        command: &'a Command,
        input: &str,
        seat: &Seat,
    ) -> Option<Self> {
        let flags = seat.has_prospects().then(|| HostCommand::new(&command.args, input))??;
        Some(Self { context, command, flags })
    }

    /// The header at one of `cuts`, if there is one or it would pay to make one.
    async fn header(
        &self,
        mut seat: Seat,
        cuts: Vec<Cut>,
        write_head: impl AsyncFn(Digest, &str) -> Result<(), String>,
    ) -> Option<Header> {
        let (context, dir) = (self.context, self.context.request.shared_dir.as_ref()?);
        let setting =
            [context.layout.root(), self.depfile_flag().unwrap_or_default()].map(str::to_owned);
        let [flags, setting] = [self.flags.digest(), self.command.digest_with_variables(&setting)];
        let as_shared =
            |cut: &Cut| Cut { digest: Digest::of_parts([flags, setting, cut.digest]), ..*cut };
        seat.announce(cuts.iter().map(as_shared).collect());
        let tell = |why| context.explain(format!("the shared headers are not precompiled: {why}"));
        loop {
            let (shared, making) = match context.request.board.until(|| seat.choose()).await {
                Choice::Cold => return None,
                Choice::Use(shared) => (shared, None),
                Choice::Make(shared, hold) => (shared, Some(hold)),
            };
            let cut = cuts.iter().find(|cut| as_shared(cut) == shared)?.digest;
            let path = format!("{dir}/{HEADERS_DIR}/{}.h", shared.digest);
            let header = path.clone();
            if making.is_some() {
                let (args, output) = self.flags.precompiling(&path);
                let make = async {
                    write_head(cut, &path).await?;
                    let footprint = self.run_in_silence(args, &output).await?;
                    let keep = move |place: &Workplace<'_>| {
                        Ok(footprints::keep(place, &header, &footprint))
                    };
                    context.compute("keep the footprint", keep).await
                };
                seat.set_ready(&shared, make.await.map_err(tell).is_ok());
                continue;
            }
            let recall = move |place: &Workplace<'_>| Ok(footprints::recall(place, &header));
            match context.compute("recall the footprint", recall).await.map_err(tell) {
                Ok(footprint) => return Some(Header { shared, cut, path, footprint }),
                Err(()) => seat.set_ready(&shared, false),
            }
        }
    }

    /// Runs the host compiler on a head, and returns the footprint of that.
    async fn run_in_silence(
        &self,
        mut args: Vec<String>,
        output: &str,
    ) -> Result<Arc<Footprint>, String> {
        // The users of a precompiled header do not list the files in it.
        if let Some(flag) = self.depfile_flag() {
            args.extend([flag, "-MF", &format!("{output}.d")].map(str::to_owned));
        }
        let command = Command {
            tool_env: self.command.tool_env.clone(),
            outputs: vec![Output::new(output)],
            ..self.context.command(Role::Precompile, args)
        };
        silent(self.context.run(command).await).map(|result| result.footprint)
    }

    async fn compile(&self, mut command: Command, header: &Header) -> Result<RunResult, String> {
        command.args.extend(["-include".to_owned(), header.path.clone()]);
        let result = silent(self.context.run(command).await)?;
        if result.depends_on_output_path {
            return Err("its object names the precompiled header".to_owned());
        }
        let (head, rest) = (header.footprint.clone(), result.footprint.clone());
        if let Some(path) =
            self.context.compute("find a twin", move |_| Ok(footprints::twin(&head, &rest))).await
        {
            return Err(format!("{path} has the same text as a precompiled file"));
        }
        let footprint =
            self.context.join(vec![header.footprint.clone(), result.footprint.clone()]).await;
        let mut headers = result.headers.clone();
        if let Some(listed) = headers.as_mut().filter(|_| self.depfile_flag().is_some()) {
            let (text, _) = self.context.read(&format!("{}.gch.d", header.path)).await;
            let in_head =
                text.and_then(|text| prerequisites(&text)).ok_or("its headers are not listed")?;
            let in_head = in_head.into_iter().map(|path| ListedHeader { path, is_system: false });
            listed.splice(listed.len().min(1)..listed.len().min(1), in_head);
            listed.retain(|listed| !listed.path.starts_with(&header.path));
        }
        Ok(RunResult { footprint, headers, ..result })
    }

    /// The flag with which a C++ compile lists its headers, if that list is passed on.
    fn depfile_flag(&self) -> Option<&'static str> {
        let mut flags = ["-MD", "-MMD"].into_iter().filter(|_| self.context.is_verbatim());
        flags.find(|flag| self.command.args.iter().any(|arg| arg == flag))
    }

    fn conclude(&self, header: &Header, result: Result<RunResult, String>) -> Option<RunResult> {
        choice::count_use(&self.context.request.board, &header.shared, result.is_ok());
        self.context.explain(match &result {
            Ok(_) => "the host compiler starts from a precompiled header".to_owned(),
            Err(why) => format!("the host compiler starts cold: {why}"),
        });
        result.ok()
    }
}

/// The result, if the command has succeeded without a word, and all that it read is known.
fn silent(result: RunResult) -> Result<RunResult, String> {
    if !result.succeeded() || !result.printed.is_empty() {
        return Err("it has messages that only a cold run gives rightly".to_owned());
    }
    match result.footprint.why_not_cached() {
        Some(cause) => Err(cause.to_string()),
        None => Ok(result),
    }
}
