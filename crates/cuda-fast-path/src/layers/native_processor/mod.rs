//! Lets a compile with `-march=native` use the cache, by what that flag means on this machine.
//!
//! It is safe because the compiler itself is asked, just before the compile, and its whole answer
//! goes into every key of the action. The driver hands the compiler proper that same answer, and no
//! other part of a compiler looks at the processor. Without a clear answer nothing is cached.

#[cfg(test)]
mod tests;

use cubuild_os::Digest;
use cuda_arch::nvcc;
use nvcc_phases::Driver;

use crate::context::CompileContext;
use crate::role::Role;

const FLAGS: [&str; 3] = ["-march=native", "-mtune=native", "-mcpu=native"];

/// Whether this word of a command ends in a flag that [`resolve`] accounts for.
pub(crate) fn ends_in_flag(word: &str) -> bool {
    FLAGS.iter().any(|flag| word.ends_with(flag))
}

/// Asks the compiler what those of `host_flags` mean that name this machine's processor.
///
/// `command` is the compile's own, with its options files spelled out.
pub(crate) async fn resolve(
    context: &CompileContext<'_>,
    command: &[String],
    host_flags: &[String],
) {
    let flags = FLAGS.into_iter().filter(|flag| host_flags.iter().any(|given| given == flag));
    let mut flags: Vec<String> = flags.map(str::to_owned).collect();
    let Some((program, options)) = command.split_first().filter(|_| !flags.is_empty()) else {
        return;
    };
    flags.push("-v".to_owned());
    if Driver::of(program) == Some(Driver::Nvcc) {
        let options = nvcc::parse(options).into_iter();
        let of_host = options
            .filter(|option| ["-ccbin", "-allow-unsupported-compiler"].contains(&option.name()));
        flags = vec![format!("-Xcompiler={}", flags.join(","))];
        flags.extend(of_host.flat_map(|option| option.spelled));
    }
    let question = ["-E", "-x", "c++", "/dev/null"].map(str::to_owned);
    let args = [std::slice::from_ref(program), &flags, &question].concat();
    let result = context.run(context.command(Role::Probe, args)).await;
    if let Some(meaning) = meaning(&result.printed).filter(|_| result.succeeded()) {
        context.processor.get_or_init(|| meaning);
    }
}

/// The digest of the options with which the driver starts the compiler proper, without its paths.
fn meaning(printed: &str) -> Option<Digest> {
    let is_compiler = |line: &&str| line.contains("cc1plus ") || line.contains(" -cc1 ");
    let line = printed.lines().filter(|line| line.starts_with(' ')).rfind(is_compiler)?;
    let words = line.split_whitespace().filter(|word| !word.contains('/'));
    // The driver leaves `native` in place where it cannot tell the processor.
    let is_resolved = !words.clone().any(|word| word.trim_matches('"').ends_with("native"));
    is_resolved.then(|| Digest::of_parts(words))
}
