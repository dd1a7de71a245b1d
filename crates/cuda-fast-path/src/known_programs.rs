//! Tells a toolchain's own programs, whose variables are known, from wrappers, which may read any.

use std::collections::BTreeSet;

use cubuild_observe::Report;
use nvcc_phases::Driver;

/// The programs that compilers start, by their names without a platform or a version.
/// nvcc starts each of them through a shell.
const TOOLCHAIN: &str = "cc1 cc1plus lto1 wrapper collect2 as ld ld.bfd ld.gold gold lld ld.lld mold ld.mold \
    ar ranlib objcopy dwp bundler packager cudafe++ cicc ptxas fatbinary nvlink bin2c tileiras nvprune \
    __nvcc_device_query sh dash bash";

/// Whether a program has run that is no part of a toolchain, or that stands in for one.
pub(crate) fn has_wrapper(report: &Report) -> bool {
    let paths: BTreeSet<&str> =
        report.programs.iter().map(|program| program.path.as_str()).collect();
    let names: BTreeSet<&str> =
        paths.iter().map(|path| path.rsplit('/').next().unwrap_or(path)).collect();
    let is_part = |name: &&str| {
        let last = name.rsplit('-').find(|part| !part.starts_with(|c: char| c.is_ascii_digit()));
        Driver::of(name).is_some() || TOOLCHAIN.split_whitespace().any(|part| Some(part) == last)
    };
    // nvcc starts the drivers for C and for C++, and they start no other.
    let of_host =
        paths.iter().filter(|path| Driver::of(path).is_some_and(|driver| driver != Driver::Nvcc));
    let host_dirs: BTreeSet<&str> =
        of_host.clone().map(|path| path.rsplit_once('/').map_or("", |(dir, _)| dir)).collect();
    report.programs.iter().any(|program| program.runs_script)
        || !names.iter().all(is_part)
        || names.len() < paths.len()
        || host_dirs.len() > 1
        || of_host.count() > 1 + usize::from(names.contains("nvcc"))
}
