//! Builds code that observes its own compile, with shortcuts and with plain tools, and compares the two.
//!
//! Each shortcut is taken whether or not it pays. A new one needs no change here.

mod sources;
mod table;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Mutex;

use cubuild::direct::Shortcut;

use self::sources::{MAIN, NAMES};
use self::table::Expected;
pub use self::table::{OBSERVATIONS, Observation};
use crate::{Run, Sandbox, device_code};

/// One way to build the rows.
#[derive(Debug, Clone)]
pub struct Trial {
    /// The root of the toolkit.
    pub cuda: PathBuf,
    /// The C++ compiler.
    pub host_compiler: PathBuf,
    /// The only shortcut that is on, of those that can be switched off. Otherwise all are.
    pub only: Option<Shortcut>,
    /// Whether Ninja builds under `cubuild exec`, in place of the direct backend.
    pub under_exec: bool,
    /// What is done to the project before each of its builds.
    pub changes: &'static [Change],
}

/// What might let a build reuse work that it should not.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// The project is new.
    Written,
    /// Its code moves down and to the right.
    Shifted,
    /// The header gets another name.
    Renamed,
    /// The project is written again in another folder, at another time.
    OtherCheckout,
}

impl Change {
    /// Every change, in a fit order.
    pub const ALL: &[Self] = &[Self::Written, Self::Shifted, Self::Renamed, Self::OtherCheckout];
}

/// All that a build shows of what its code has observed.
#[derive(Debug, PartialEq)]
struct Observed {
    has_succeeded: bool,
    /// The lines of the diagnostics. nvcc repeats them for each architecture.
    diagnostics: BTreeSet<String>,
    /// What the program prints, and the lines of its device code.
    values: Vec<String>,
}

impl Trial {
    /// Builds each of `rows` on all cores, and describes every difference from plain tools.
    pub fn differences(&self, rows: &[Observation]) -> Vec<String> {
        // With one cache, the toolkit is measured once, and each row meets the results of the others.
        let home = self.sandbox();
        let (open, found) = (Mutex::new(rows.iter().enumerate()), Mutex::new(Vec::new()));
        let next = || open.lock().expect("no thread has failed").next();
        std::thread::scope(|scope| {
            for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
                scope.spawn(|| {
                    while let Some((number, row)) = next() {
                        let difference =
                            self.compare(row, &home.sibling(&number.to_string())).err();
                        found.lock().expect("no thread has failed").extend(difference);
                    }
                });
            }
        });
        found.into_inner().expect("no thread has failed")
    }

    /// What `--explain` says about the builds of a row, which must give no difference.
    pub fn explanation(&self, row: &Observation) -> String {
        self.compare(row, &self.sandbox()).unwrap_or_else(|difference| panic!("{difference}"))
    }

    fn sandbox(&self) -> Sandbox {
        let is_off = |own: &&Shortcut| self.only.is_some_and(|only| only != **own);
        let off: Vec<&str> = Shortcut::ALL.iter().filter(is_off).map(|own| own.name()).collect();
        (Sandbox::named("project").with("CUBUILD_EAGER", "1"))
            .with("CUBUILD_WITHOUT", off.join(","))
            .with("CUDA_HOME", &self.cuda)
            .with("CXX", &self.host_compiler)
            .with_path(crate::tools::program("ninja").parent().expect("a file"))
    }

    fn compare(&self, row: &Observation, first: &Sandbox) -> Result<String, String> {
        let (mut project, mut header, mut margin) = (first.clone(), "common.h", "");
        let mut explanation = String::new();
        for change in self.changes {
            match change {
                Change::Written => {}
                Change::Shifted => margin = "// A new line.\n\n",
                Change::Renamed => header = "renamed.h",
                Change::OtherCheckout => {
                    project = project.sibling(&format!("{}b", first.root.display()))
                }
            }
            write(&project, row, header, margin);
            let plain = observed(&project, row, "plain", &build_with_ninja(&project, "plain", ""));
            let build = match self.under_exec {
                true => build_with_ninja(&project, "build", "exec --explain --"),
                false => project.cubuild("build --explain --keep-going -j2"),
            };
            let own = observed(&project, row, "build", &build);
            let fault = plain.why_unfit(row.expected).or_else(|| own.difference(&plain));
            if let Some(fault) = fault {
                return Err(format!("{}, {change:?}: {fault}\n{self:?}\n{}", row.name, build.text));
            }
            explanation += &build.text;
        }
        Ok(explanation)
    }
}

fn write(project: &Sandbox, row: &Observation, header: &str, margin: &str) {
    let indented = if margin.is_empty() { "\n  " } else { "\n     " };
    let mut files = vec![(format!("src/{header}"), row.header())];
    for (name, extension) in NAMES.into_iter().flat_map(|name| [(name, "cu"), (name, "cpp")]) {
        files.push((format!("src/{name}.{extension}"), row.source(header, name, extension)));
    }
    for (path, text) in files {
        project.write_now(&path, margin.to_owned() + &text.replace("\n  ", indented));
    }
    if !project.path("main.cpp").exists() {
        project.fill(&row.manifest(), &[("main.cpp", MAIN)]);
    }
}

/// Runs plain commands into the build directory `dir`, behind the `prefix` of cubuild's if there is one.
fn build_with_ninja(project: &Sandbox, dir: &str, prefix: &str) -> Run {
    project.cubuild(&format!("generate ninja --build-dir {dir}")).ok();
    let ninja = format!("ninja --quiet -k0 -j2 -C {dir}/release");
    if prefix.is_empty() {
        project.sh(&ninja)
    } else {
        project.cubuild(&format!("{prefix} {ninja}"))
    }
}

fn observed(project: &Sandbox, row: &Observation, dir: &str, build: &Run) -> Observed {
    // Each tool says where a diagnostic lies, and indents the code that it quotes.
    let is_diagnostic = |line: &&str| {
        let is_located = ["/src/", "In file included"].iter().any(|mark| line.contains(mark));
        let is_the_builds =
            [" -o ", "explain: ", "FAILED: "].iter().any(|mark| line.contains(mark));
        (is_located || line.starts_with("  ")) && !is_the_builds
    };
    let diagnostics = build.text.lines().filter(is_diagnostic).map(str::to_owned).collect();
    let mut values = Vec::new();
    if build.status == 0 {
        let program = project.path(&format!("{dir}/release/bin/app"));
        let printed = Run::of(&mut project.command(&program)).ok().text;
        let texts = [printed].into_iter().chain(device_code(&program));
        values = texts.flat_map(|text| Vec::from_iter(text.lines().map(str::to_owned))).collect();
    }
    if row.expected == Expected::DistinctValues {
        number_the_hashes(&mut values);
    }
    Observed { has_succeeded: build.status == 0, diagnostics, values }
}

/// Replaces each long number by its rank in the order in which they first appear.
fn number_the_hashes(lines: &mut [String]) {
    let mut hashes = Vec::new();
    for line in lines {
        let mut words = line.split([' ', ';', ',']);
        let Some(hash) = words.find(|word| word.len() > 12 && word.parse::<i128>().is_ok()) else {
            continue;
        };
        if !hashes.iter().any(|known| known == hash) {
            hashes.push(hash.to_owned());
        }
        let rank = hashes.iter().position(|known| known == hash).unwrap_or_default();
        *line = line.replace(hash, &format!("hash {rank}"));
    }
}

impl Observed {
    /// Why a row that gives this with plain tools tests less than it should, if it does.
    fn why_unfit(&self, expected: Expected) -> Option<String> {
        let is_fit = match expected {
            Expected::Values => self.has_succeeded,
            Expected::DistinctValues => self.values.iter().any(|line| line.contains("hash 1")),
            Expected::Warnings => self.has_succeeded && !self.diagnostics.is_empty(),
            Expected::Errors => !self.has_succeeded && !self.diagnostics.is_empty(),
        };
        (!is_fit).then(|| format!("plain tools give no {expected:?}, but {:#?}", self.diagnostics))
    }

    fn difference(&self, plain: &Self) -> Option<String> {
        let odd: Vec<_> = self.diagnostics.symmetric_difference(&plain.diagnostics).collect();
        let unequal = self.values.iter().zip(&plain.values).find(|(own, its)| own != its);
        (self != plain).then(|| match unequal {
            Some((own, its)) => format!("it has `{own}`, and plain tools give `{its}`"),
            None => format!("only one of the builds has failed, or has said {odd:#?}"),
        })
    }
}
