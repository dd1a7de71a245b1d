//! The directories in which a compiler looks for headers.

use std::path::Path;

use crate::driver::Driver;
use crate::invocation::host_args;

/// The options that name one, in the same word or in the next.
const OPTIONS: [&str; 7] =
    ["-I", "-iquote", "-isystem", "-idirafter", "-isysroot", "--sysroot=", "--sysroot"];

/// Those that the command `args` of nvcc, GCC or clang names, in their order. It runs in `dir`.
pub fn include_dirs(args: &[String], dir: &Path) -> Vec<String> {
    let is_nvcc = args.first().and_then(|program| Driver::of(program)) == Some(Driver::Nvcc);
    let of_nvcc = is_nvcc.then(|| host_args(&args[1..], dir));
    let (mut dirs, mut words) = (Vec::new(), of_nvcc.as_deref().unwrap_or(args).iter());
    while let Some(word) = words.next() {
        match OPTIONS.iter().find_map(|option| word.strip_prefix(option)) {
            Some("") => dirs.extend(words.next().cloned()),
            dir => dirs.extend(dir.map(str::to_owned)),
        }
    }
    dirs
}
