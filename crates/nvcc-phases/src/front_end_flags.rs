//! The options of nvcc that are known to be safe for the shortcuts of cudafe++ and cicc.
//!
//! Those shortcuts give a front end the same code in another layout, or reuse what it has made of
//! that. An option is listed here if it does not make a front end look at the layout or at the
//! source files, as `-src-in-ptx` does. The options that record lines are accounted for in `paths`.

use cuda_arch::nvcc::{Argument, Handling};

/// The safe options among those that reach a compile. What they hand to the host compiler is
/// judged in that one's command.
const OPTIONS: &str = "-include -I -isystem -D -U -x -ccbin -allow-unsupported-compiler -cudart \
    -cudadevrt -ldir -target-dir -objtemp -Xcompiler -Xptxas -Xfatbin -forward-unknown-to-host-compiler \
    -forward-unknown-to-host-linker -forward-unknown-opts -std -stdlib -O -g -pg -m -m64 -noeh \
    -ftemplate-backtrace-limit -ftemplate-depth -nohdinitlist -nohdmoveforward -expt-relaxed-constexpr \
    -extended-lambda -expt-extended-lambda -static-global-template-stub \
    -device-entity-has-hidden-visibility -default-stream -frandom-seed -arch -code -gencode -rdc -G \
    -lineinfo -dopt -Ofc -dlto -lto -gen-opt-lto -split-compile -split-compile-extended -e -maxrregcount \
    -use_fast_math -ftz -prec-div -prec-sqrt -fmad -extra-device-vectorization -restrict \
    -keep-device-functions -ewp -jtd -device-stack-protector -no-compress -compress-mode -shared -w \
    -Werror -Wreorder -Wconversion -Wdefault-stream-launch -Wmissing-launch-bounds \
    -Wext-lambda-captures-this -Wno-deprecated-declarations -Wno-deprecated-gpu-targets -res-usage \
    -err-no -no-err-no -diag-error -diag-suppress -diag-warn -brief-diag -fmax-errors";

/// The options and the variables whose words go to a front end as they are.
const HANDING_ON: [&str; 2] = ["-Xcudafe", "-Xcicc"];
const VARIABLES: [&str; 3] = ["CUDAFE_FLAGS", "NVVM_FLAGS", "LLVMC_FLAGS"];

/// How the safe ones among those words start.
const OWN_FLAGS: [&str; 6] = [
    "--diag_suppress",
    "--diag_warning",
    "--diag_error",
    "--display_error_number",
    "--promote_warnings",
    "-O",
];

/// The first option, or flag in a variable of `env`, that is not known to be safe.
pub(crate) fn unknown(options: &[Argument], env: &[(String, Option<String>)]) -> Option<String> {
    let in_options = options.iter().find_map(|option| match option.option {
        _ if matches!(option.handling(), Handling::Makes(_) | Handling::Replaced) => None,
        Some(known) if HANDING_ON.contains(&known.name) => unknown_in(&option.elements().join(" ")),
        Some(known) if !known.steps.compile => None,
        Some(known) if OPTIONS.split(' ').any(|name| name == known.name) => None,
        // nvcc hands on what it does not know itself, or else it fails.
        None if crate::host_flags::path_use(option.name()).is_some() => None,
        _ => Some(option.name().to_owned()),
    });
    let mut variables = env.iter().filter(|(name, _)| VARIABLES.contains(&name.as_str()));
    in_options.or_else(|| variables.find_map(|(_, value)| unknown_in(value.as_deref()?)))
}

fn unknown_in(flags: &str) -> Option<String> {
    let words = flags.split_whitespace().map(|word| word.trim_matches(['"', '\'']));
    let mut flags = words.filter(|word| word.starts_with('-'));
    flags.find(|flag| !OWN_FLAGS.iter().any(|start| flag.starts_with(start))).map(str::to_owned)
}

#[cfg(test)]
mod tests {
    use cuda_arch::nvcc::{self, NvccOption};

    fn unknown(line: &str, cudafe_flags: &str) -> Option<String> {
        let env = [("CUDAFE_FLAGS".to_owned(), Some(cudafe_flags.to_owned()))];
        super::unknown(&nvcc::parse(&shlex::split(line).unwrap()), &env)
    }

    #[test]
    fn an_option_is_unknown_wherever_it_is_written() {
        let usual =
            "-c -O3 -lm -MD -fPIC --use_fast_math -Xcudafe --diag_suppress=177,--diag_suppress,20";
        assert_eq!(unknown(usual, ""), None);
        assert_eq!(unknown("--source-in-ptx", "").unwrap(), "-src-in-ptx");
        assert_eq!(unknown("-Xcicc -O2,-show-src", "").unwrap(), "-show-src");
        assert_eq!(unknown("--new-in-14", "").unwrap(), "--new-in-14");
        assert_eq!(unknown(usual, "--no_wrap_diagnostics").unwrap(), "--no_wrap_diagnostics");
    }

    #[test]
    fn every_listed_option_is_one_of_nvccs() {
        for name in super::OPTIONS.split(' ') {
            assert_eq!(NvccOption::spelled(name).map(|option| option.name), Some(name));
        }
    }
}
