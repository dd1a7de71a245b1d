//! `asm`: one kernel's machine code or PTX, beside its source or beside that of the build before.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use clap::Args;
use cubuild::Plan;
use cubuild::kernels::{FoundKernel, Line, Selection, Survey};
use cubuild::toolchain::Found;
use serde_json::json;

use super::subject::Subject;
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
    plan: Option<&'a Plan>,
}

pub(crate) fn asm(session: &Session, given: &Asm) -> Result<(), Error> {
    given.options.require_machine_code("asm")?;
    let mut selection = Selection::default();
    selection.with_ptx = given.ptx;
    let (survey, plan) = given.subject.survey(session, &given.options, selection)?;
    let (survey, plan) = (survey.matching(&given.words)?, plan.as_ref());

    let (lister, mut sources) =
        (Lister { session, given, survey: &survey, plan }, Sources::new(plan));
    let (mut listings, mut lacking) = (Vec::new(), Vec::new());
    for entry in one_kernel(&given.words.join(" "), &survey.kernels)? {
        match lister.lines(entry)? {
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
    if !has_origins && !given.diff && plan.is_some() {
        tell!(
            "note: the code has no line information; `lineinfo = true` or `--profile debug` puts the source beside it"
        );
    }
    Ok(())
}

/// The one of the kernels that match `pattern` which it means, for each architecture.
fn one_kernel<'a>(
    pattern: &str,
    matching: &'a [FoundKernel],
) -> Result<Vec<&'a FoundKernel>, Error> {
    let mut chosen: Vec<&FoundKernel> = matching.iter().collect();
    if chosen.iter().any(|entry| entry.kernel.is_named(pattern)) {
        chosen.retain(|entry| entry.kernel.is_named(pattern));
    }
    chosen.sort_by_key(|entry| entry.kernel.arch);
    let names: BTreeSet<&str> = chosen.iter().map(|entry| entry.kernel.name.as_str()).collect();
    let listed: String = names
        .iter()
        .take(MOST_LISTED)
        .map(|name| format!("\n  {}", shortened(name, false)))
        .collect();
    match names.len() {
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
    /// The kernel's code, or `None` if PTX is wanted and cannot be had.
    fn lines(&self, entry: &FoundKernel) -> Result<Option<Vec<Line>>, Error> {
        if !self.given.ptx {
            return Ok(Some(entry.machine_code(&self.found()?, &self.session.env)?));
        }
        let arch = entry.kernel.arch;
        let started = || tell!("note: the binary has no PTX for sm_{arch}, so it is made now");
        // The source of the build before is gone, so a difference needs the PTX in both binaries.
        Ok(match (entry.embedded_ptx()?, self.plan) {
            (None, Some(plan)) if !self.given.diff => entry.compiled_ptx(plan, started)?,
            (lines, _) => lines,
        })
    }

    fn found(&self) -> Result<Found, Error> {
        if let Some(plan) = self.plan {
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
            .map(|old| self.lines(old)?.ok_or_else(|| Error::NoPtx(vec![no_ptx(old)])));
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
    fn new(plan: Option<&Plan>) -> Self {
        let root = plan.map_or(".", |plan| plan.graph.layout.root());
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
