//! The facts that stand for what cubuild cannot see of a step. They make it run again.
//!
//! Nobody can see which variables a program reads. Those of a toolchain's own programs are known,
//! and are in the key. For a user's command, and behind a wrapper, they all count.

use std::collections::BTreeSet;

use cubuild_observe::Report;
use nvcc_phases::Driver;

use super::workplace::Workplace;
use super::writes::{name, parent};
use crate::footprint::{ENVIRONMENT, Fact, Facts};
use crate::step::Step;

/// The programs that compilers start, by their names without a platform or a version.
/// nvcc starts each of them through a shell.
const TOOLCHAIN: &str = "cc1 cc1plus lto1 wrapper collect2 as ld ld.bfd ld.gold gold lld ld.lld mold ld.mold \
    ar ranlib objcopy dwp bundler packager cudafe++ cicc ptxas fatbinary nvlink bin2c tileiras nvprune \
    __nvcc_device_query sh dash bash";

pub(super) fn facts(place: &Workplace<'_>, step: &Step<'_>, report: &Report) -> Facts {
    let (action, mut facts) = (place.action, Facts::new());
    let is_command = action.is_users_command();
    if is_command || (!step.tools.is_empty() && has_wrapper(report)) {
        let variables = place.machine.world().variables(action.variables.as_deref());
        facts.push((format!("{ENVIRONMENT}/variables"), variables));
    }
    // Where nothing is watched, and behind a launcher, a tool goes by the files that it names itself.
    let is_trusted = match is_command {
        true => action.complete_inputs,
        false => step.allows_daemons || place.machine.observer().is_err(),
    };
    if let Some(gap) = report.gap.as_ref().filter(|_| !is_trusted) {
        let cause = format!("{gap}, so what it reads is not known");
        facts.push((place.cwd().to_owned(), Fact::Unknown { cause }));
    }
    facts
}

/// Whether a program has run that is no part of a toolchain, or that stands in for one.
fn has_wrapper(report: &Report) -> bool {
    let paths: BTreeSet<&str> =
        report.programs.iter().map(|program| program.path.as_str()).collect();
    let names: BTreeSet<&str> = paths.iter().map(|path| name(path)).collect();
    let is_part = |name: &&str| {
        let last = name.rsplit('-').find(|part| !part.starts_with(|c: char| c.is_ascii_digit()));
        Driver::of(name).is_some() || TOOLCHAIN.split_whitespace().any(|part| Some(part) == last)
    };
    // nvcc starts the drivers for C and for C++, and they start no other.
    let of_host =
        paths.iter().filter(|path| Driver::of(path).is_some_and(|own| own != Driver::Nvcc));
    let host_dirs: BTreeSet<&str> = of_host.clone().map(|path| parent(path)).collect();
    report.programs.iter().any(|program| program.runs_script)
        || !names.iter().all(is_part)
        || names.len() < paths.len()
        || host_dirs.len() > 1
        || of_host.count() > 1 + usize::from(names.contains("nvcc"))
}
