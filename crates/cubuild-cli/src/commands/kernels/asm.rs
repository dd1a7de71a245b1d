//! `asm`: one kernel's machine code or PTX, beside its source or beside that of the build before.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use clap::Args;
use cubuild::model::BuildError;
use cubuild::toolchain::Found;
use cubuild_os::{Process, path_text};
use cuda_kernels::Line;
use serde_json::json;

use super::ptx_source;
use super::survey::{self, Code, FoundKernel, Subject, Survey, no_such_kernel};
use super::table::shortened;
use crate::error::Error;
use crate::options::Options;
use crate::output::json::emit;
use crate::session::Session;

/// How many of the kernels that a pattern could mean are listed.
const MOST_LISTED: usize = 20;

#[derive(Args)]
pub(crate) struct Asm {
    /// The kernel: its name, a part of that, or a glob. The path of a file is taken for --file
    #[arg(value_name = "PATTERN", num_args = 1..=2, required = true)]
    pub(crate) words: Vec<String>,
    #[command(flatten)]
    pub(crate) subject: Subject,
    /// Show its PTX, and not its machine code
    #[arg(long)]
    ptx: bool,
    /// Show the difference from the build before
    #[arg(long)]
    diff: bool,
    #[command(flatten)]
    pub(crate) options: Options,
}

struct Lister<'a> {
    session: &'a Session,
    given: &'a Asm,
    survey: &'a Survey,
}

pub(crate) fn asm(session: &Session, given: &Asm) -> Result<(), Error> {
    given.options.refuse_emulation("asm")?;
    let code = if given.ptx { Code::MachineOrPtx } else { Code::Machine };
    let survey = given.subject.survey(session, &given.options, code)?;

    let (lister, mut sources) = (Lister { session, given, survey: &survey }, Sources::new(&survey));
    let (mut listings, mut lacking) = (Vec::new(), Vec::new());
    for entry in one_kernel(&given.words, &survey.entries)? {
        match lister.lines(entry, true)? {
            Some(lines) => listings.push((entry, lines)),
            None => lacking.push(no_ptx(entry)),
        }
    }
    if listings.is_empty() {
        return Err(Error::NoPtx(lacking));
    }
    lacking.iter().for_each(|text| tell!("note: {text}"));
    let mut has_origins = false;
    for (entry, lines) in listings {
        let kernel = &entry.kernel;
        has_origins |= lines.iter().any(|line| line.origin.is_some());
        let text =
            if given.diff { lister.difference(entry, &lines)? } else { sources.beside(&lines) };
        if given.options.json() {
            let fields = json!({ "name": kernel.name, "architecture": kernel.arch.to_string(), "targets": entry.owners, "text": text });
            emit("code", fields);
        } else {
            let name = shortened(&kernel.name, given.options.verbose);
            let (arch, owners) = (kernel.arch, entry.owners.join(", "));
            match kernel.is_ptx {
                true => say!("// {name} for compute_{arch} in {owners}: PTX only\n{text}"),
                false => say!(
                    "// {name} for sm_{arch} in {owners}: {} registers\n{text}",
                    kernel.registers
                ),
            }
        }
    }
    if !has_origins && !given.diff && survey.plan.is_some() {
        tell!(
            "note: the code has no line information; `lineinfo = true` or `--profile debug` puts the source beside it"
        );
    }
    Ok(())
}

/// The one kernel that the pattern means, for each architecture.
fn one_kernel<'a>(
    words: &[String],
    entries: &'a [FoundKernel],
) -> Result<Vec<&'a FoundKernel>, Error> {
    let pattern = words.join(" ");
    let mut chosen: Vec<&FoundKernel> = entries
        .iter()
        .filter(|entry| words.iter().all(|word| entry.kernel.matches(word)))
        .collect();
    if chosen.iter().any(|entry| entry.kernel.is_named(&pattern)) {
        chosen.retain(|entry| entry.kernel.is_named(&pattern));
    }
    chosen.sort_by_key(|entry| entry.kernel.arch);
    let names: BTreeSet<&str> = chosen.iter().map(|entry| entry.kernel.name.as_str()).collect();
    let listed: String = names
        .iter()
        .take(MOST_LISTED)
        .map(|name| format!("\n  {}", shortened(name, false)))
        .collect();
    match names.len() {
        0 => Err(no_such_kernel(&pattern, entries)),
        1 => Ok(chosen),
        count => Err(Error::AmbiguousKernel { count, listed }),
    }
}

fn no_ptx(entry: &FoundKernel) -> String {
    let arch = entry.kernel.arch;
    format!(
        "the binary has no PTX of this kernel for sm_{arch}; build it with `--arch {arch}`, without `-real`"
    )
}

impl Lister<'_> {
    /// The kernel's code, or `None` if PTX is wanted and cannot be had. With `is_current`, the entry
    /// is of this build, so its source can be compiled again for the PTX.
    fn lines(
        &self,
        FoundKernel { kernel, path, owners }: &FoundKernel,
        is_current: bool,
    ) -> Result<Option<Vec<Line>>, Error> {
        let (bytes, env) = (survey::read(path)?, &self.session.env);
        if self.given.ptx {
            let plan = self.survey.plan.as_ref().filter(|_| is_current && !self.given.diff);
            return match (ptx_source::embedded(&bytes, kernel), plan) {
                (None, Some(plan)) => ptx_source::compiled(plan, kernel, owners, env),
                (lines, _) => Ok(lines),
            };
        }
        let cubin =
            cuda_kernels::cubin_of(&bytes, kernel).map_err(|why| survey::damaged(path, why))?;
        let program = self.found()?.tool("nvdisasm").map_err(Error::NoDisassembler)?;
        let file = tempfile::NamedTempFile::new()
            .and_then(|file| std::fs::write(file.path(), cubin).map(|()| file));
        let file = file.map_err(BuildError::io("write", "a temporary file"))?;
        let args = [
            &program,
            "-c",
            "-g",
            "-fun",
            &kernel.symbol_index.to_string(),
            &path_text(file.path()),
        ];
        let exit = Process::new(&args, Path::new("."), env)
            .run()
            .map_err(BuildError::io("run", &program))?;
        match cuda_kernels::sass_listing(&exit.output, &kernel.symbol) {
            lines if exit.success() && !lines.is_empty() => Ok(Some(lines)),
            _ => {
                let reason = exit.output.lines().next_back().unwrap_or_default().to_owned();
                Err(Error::Disassembly { program, arch: kernel.arch, reason })
            }
        }
    }

    fn found(&self) -> Result<Found, Error> {
        if let Some(plan) = &self.survey.plan {
            return Ok(plan.loaded.found.clone());
        }
        let config = self.session.config(&self.given.options)?;
        config
            .query()
            .find()
            .or_else(|error| config.query().find_without_toolkit().ok_or(error.into()))
    }

    /// The difference from the build before. It has no addresses, since one more instruction would change all that follow.
    fn difference(&self, entry: &FoundKernel, lines: &[Line]) -> Result<String, Error> {
        let before = self.survey.before.as_ref().ok_or(Error::NoEarlierBuild)?;
        let same = before.iter().filter(|old| {
            old.kernel.name == entry.kernel.name && old.kernel.arch == entry.kernel.arch
        });
        let earlier = same
            .min_by_key(|old| old.owners != entry.owners)
            .map(|old| self.lines(old, false)?.ok_or_else(|| Error::NoPtx(vec![no_ptx(old)])));
        let text = |lines: &[Line]| {
            lines
                .iter()
                .map(|line| format!("{}{}\n", indentation(line), line.text))
                .collect::<String>()
        };
        let (old, new) = (text(&earlier.transpose()?.unwrap_or_default()), text(lines));
        Ok(match old == new {
            true => "// the same as in the build before\n".to_owned(),
            false => similar::TextDiff::from_lines(&old, &new)
                .unified_diff()
                .header("the build before", "this build")
                .to_string(),
        })
    }
}

/// The sources that line information names, each read once.
struct Sources {
    root: String,
    texts: HashMap<String, Vec<String>>,
}

impl Sources {
    fn new(survey: &Survey) -> Self {
        let root = survey.plan.as_ref().map_or(".", |plan| plan.graph.layout.root());
        Self { root: format!("{root}/"), texts: HashMap::new() }
    }

    /// The code, with each line of the source above the instructions that come of it.
    fn beside(&mut self, lines: &[Line]) -> String {
        let (mut text, mut shown) = (String::new(), None);
        for line in lines {
            if let Some((file, number)) = line
                .origin
                .as_ref()
                .filter(|origin| shown != Some(*origin) && !line.text.ends_with(':'))
            {
                let read = || {
                    let bytes = std::fs::read(Path::new(&self.root).join(file)).unwrap_or_default();
                    String::from_utf8_lossy(&bytes)
                        .lines()
                        .map(|line| line.trim().to_owned())
                        .collect()
                };
                let source = self
                    .texts
                    .entry(file.clone())
                    .or_insert_with(read)
                    .get((*number as usize).wrapping_sub(1));
                let place = format!("{}:{number}", file.strip_prefix(&self.root).unwrap_or(file));
                text += format!("// {place}  {}", source.map_or("", String::as_str)).trim_end();
                text += "\n";
                shown = line.origin.as_ref();
            }
            let address =
                line.address.as_ref().map(|address| format!("{address}  ")).unwrap_or_default();
            text += &format!("{}{address}{}\n", indentation(line), line.text);
        }
        text
    }
}

fn indentation(line: &Line) -> &'static str {
    let is_outer = line.text.ends_with(':')
        || line.text.starts_with(".entry")
        || ["{", "}", ")"].contains(&line.text.as_str());
    if is_outer { "" } else { "    " }
}
