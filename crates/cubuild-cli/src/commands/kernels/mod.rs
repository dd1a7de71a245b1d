//! `kernels`: what each kernel uses, and what has changed.

pub(crate) mod asm;
mod page;
mod rows;
mod subject;
mod table;

use std::cmp::Reverse;
use std::io::Write;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use cubuild::kernels::{Baseline, Change, Comparison, FoundKernel, Launch, Selection, Survey};
use cubuild::model::BuildError;

use self::rows::{Report, Row};
pub(crate) use self::subject::Subject;
use crate::error::Error;
use crate::options::Options;
use crate::output::json::tagged;
use crate::session::Session;

const USUAL_BLOCK: u32 = 256;

#[derive(Args)]
pub(crate) struct Kernels {
    /// A part of the kernels' names, or a glob. The path of a file is taken for --file
    #[arg(value_name = "PATTERN", num_args = 0..=2)]
    pub(crate) words: Vec<String>,
    #[command(flatten)]
    pub(crate) subject: Subject,
    /// The threads of a block, for occupancy [default: the kernel's launch bounds, or 256]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1024))]
    block_size: Option<u32>,
    /// The dynamic shared memory of a block, for occupancy
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    dynamic_shared: u64,
    /// What to sort by, the worst first
    #[arg(long, value_enum, default_value_t)]
    sort: Order,
    /// Show only the kernels that have changed
    #[arg(long)]
    changed: bool,
    /// Compare with this file, and not with the build before
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Write the figures to this file, for --baseline
    #[arg(long, value_name = "FILE")]
    save_baseline: Option<PathBuf>,
    /// Also write a page with charts [default: cubuild-kernels.html in the profile's directory]
    #[arg(long, value_name = "FILE", num_args = 0..=1)]
    html: Option<Option<PathBuf>>,
    #[command(flatten)]
    pub(crate) options: Options,
}

#[derive(ValueEnum, Clone, Copy, Default)]
enum Order {
    #[default]
    Name,
    Registers,
    Spills,
    Stack,
    Shared,
    Constant,
    Code,
    Occupancy,
}

pub(crate) fn kernels(session: &Session, given: &Kernels) -> Result<(), Error> {
    given.options.require_machine_code("kernels")?;
    let baseline = given.baseline.as_deref().map(Baseline::read).transpose()?;
    let (survey, plan) = given.subject.survey(session, &given.options, Selection::default())?;
    let survey = survey.matching(&given.words)?;
    if let Some(path) = &given.save_baseline {
        Baseline::of(&survey).write(path)?;
    }

    let report = given.report(&survey, baseline);
    if given.options.json() {
        let mut stdout = std::io::BufWriter::new(std::io::stdout().lock());
        let gone =
            report.gone.iter().map(|kernel| tagged("kernel-gone", serde_json::json!(kernel)));
        for event in report.rows.iter().map(|row| tagged("kernel", row.json())).chain(gone) {
            drop(writeln!(stdout, "{event}"));
        }
    } else {
        say!("{}", table::text(&report, given.options.verbose));
    }
    let Some(path) = &given.html else { return Ok(()) };
    let dir = plan.as_ref().map_or("", |plan| plan.graph.layout.build_dir());
    let path = path.clone().unwrap_or_else(|| PathBuf::from(dir).join(cubuild::KERNELS_PAGE));
    let title =
        plan.as_ref().map_or(&survey.kernels[0].owners[0], |plan| &plan.loaded.project.name);
    let page = page::html(&report, title);
    let written = std::path::absolute(&path)
        .and_then(|path| cubuild_os::write_atomically(&path, page.as_bytes()));
    written.map_err(BuildError::io("write", &path))?;
    tell!("note: wrote {}", path.display());
    Ok(())
}

impl Kernels {
    fn report(&self, survey: &Survey, baseline: Option<Baseline>) -> Report {
        let reference = match &self.baseline {
            Some(path) => Some(format!("`{}`", path.display())),
            None => survey.before.as_ref().map(|_| "the build before".to_owned()),
        };
        let Comparison { changes, mut gone, .. } = survey.compare(baseline);
        // What the user has filtered out is not gone.
        gone.retain(|_| {
            self.baseline.is_none() || (self.words.is_empty() && self.subject.is_whole())
        });
        let row = |(entry, change): (&FoundKernel, Change)| {
            let block_size = self.block_size.or(entry.kernel.max_threads).unwrap_or(USUAL_BLOCK);
            let launch = Launch { block_size, dynamic_shared: self.dynamic_shared };
            let (figures, occupancy) = (entry.figures(), entry.kernel.occupancy(launch));
            Row { entry: entry.clone(), figures, change, launch, occupancy }
        };
        let mut rows: Vec<Row> = survey.kernels.iter().zip(changes).map(row).collect();
        rows.retain(|row| !self.changed || row.change != Change::None);
        rows.sort_by(|one, other| {
            (one.name(), one.entry.kernel.arch).cmp(&(other.name(), other.entry.kernel.arch))
        });
        rows.sort_by_key(|row| Reverse(self.sort.badness(row)));
        Report { rows, gone, reference }
    }
}

impl Order {
    fn badness(self, Row { figures, occupancy, .. }: &Row) -> u64 {
        match self {
            Self::Name => 0,
            Self::Registers => figures.registers,
            Self::Spills => figures.spill_bytes,
            Self::Stack => figures.stack_bytes,
            Self::Shared => figures.shared_bytes,
            Self::Constant => figures.constant_bytes,
            Self::Code => figures.code_bytes,
            Self::Occupancy => {
                occupancy.as_ref().map_or(0, |occupancy| (1e6 * (1.0 - occupancy.fraction)) as u64)
            }
        }
    }
}
