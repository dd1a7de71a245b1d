//! The role of each argument of a command for GCC or clang.
//!
//! A command is declined unless each of its options is known to leave it one compile for each source.
//! So are the long spellings, such as `--assemble`, which GCC has for nearly everything.

use cuda_model::Language;
use nvcc_phases::{DepfileOption, Driver};

use super::role::{Argument, Role, extension};

/// The options whose value may be the next word.
const WITH_VALUE: [&str; 37] = [
    "-o",
    "-x",
    "-MF",
    "-MT",
    "-MQ",
    "-I",
    "-D",
    "-U",
    "-A",
    "-B",
    "-L",
    "-l",
    "-T",
    "-u",
    "-e",
    "-z",
    "-include",
    "-include-pch",
    "-imacros",
    "-isystem",
    "-iquote",
    "-idirafter",
    "-iprefix",
    "-iwithprefix",
    "-iwithprefixbefore",
    "-isysroot",
    "--sysroot",
    "--param",
    "-target",
    "-mllvm",
    "-Xclang",
    "-Xassembler",
    "-Xlinker",
    "-Xcuda-ptxas",
    "-Xcuda-fatbinary",
    "-Xarch_host",
    "-Xarch_device",
];

/// How the options start that are for the linker alone.
const FOR_LINK: [&str; 7] = ["-l", "-L", "-Wl,", "-Xlinker", "-shared", "-rdynamic", "-fuse-ld="];

/// How more options start that leave a compile what it is, though the shortcuts may not know them.
/// Any files that they add are found by watching the compiler.
const KEEP_ONE_COMPILE: [&str; 13] = [
    "-f",
    "-W",
    "-m",
    "-nostd",
    "-nodefaultlibs",
    "-nostartfiles",
    "--coverage",
    "--cuda-",
    "--no-cuda-",
    "--offload-arch=",
    "-nocuda",
    "-nogpu",
    "--ptxas-path=",
];

/// With these the driver makes no object, or one of another form, or writes files of its own.
const EXCEPTIONS: [&str; 6] =
    ["-fsyntax-only", "-fmodule", "-fdeps-", "-Wa,-a", "-objc", "--cuda-device-only"];

pub(super) fn arguments(
    driver: Driver,
    words: &[String],
    read: &mut dyn FnMut(&str) -> Option<String>,
) -> Result<Vec<Argument>, String> {
    let words = with_response_files(words, read)?;
    let (mut words, mut arguments) = (words.into_iter(), Vec::<Argument>::new());
    let mut language = None;
    while let Some(word) = words.next() {
        let mut spelled = vec![word.clone()];
        if !word.starts_with('-') {
            let role = role_of_file(&word, language.as_deref(), driver);
            arguments.push(Argument { words: spelled, role });
            continue;
        }
        if WITH_VALUE.contains(&word.as_str()) {
            let missing = || format!("`{word}` has no value");
            spelled.push(words.next().ok_or_else(missing)?);
        }
        let value_of = |name: &str| {
            let joined = word.strip_prefix(name)?;
            Some(spelled.get(1).map_or(joined, String::as_str).to_owned())
        };
        let role = role_of_option(&word, &value_of)?;
        if role == Role::Language {
            language = value_of("-x").filter(|name| name != "none");
        }
        arguments.push(Argument { words: spelled, role });
    }
    Ok(arguments)
}

fn role_of_file(path: &str, language: Option<&str>, driver: Driver) -> Role {
    match language.unwrap_or(extension(path)) {
        "c++" | "cc" | "cp" | "cpp" | "cxx" | "CPP" | "C" => Role::Source(Language::Cxx),
        "c" => Role::Source(Language::C),
        "cu" | "cuda" if driver == Driver::Clang => Role::Source(Language::Cuda),
        _ => Role::OtherFile,
    }
}

fn role_of_option(word: &str, value_of: &dyn Fn(&str) -> Option<String>) -> Result<Role, String> {
    let starts_with_any = |starts: &[&str]| starts.iter().any(|start| word.starts_with(start));
    if word == "-" {
        return Err("it reads its standard input".into());
    }
    let is_known = WITH_VALUE.contains(&word)
        || nvcc_phases::path_use(word).is_some()
        || starts_with_any(&["-MF", "-MT", "-MQ", "-o", "-x"])
        || starts_with_any(&KEEP_ONE_COMPILE);
    if !is_known || word == "-E" || starts_with_any(&EXCEPTIONS) {
        let name = word.split(['=', ',']).next().unwrap_or(word);
        return Err(format!("it has `{name}`"));
    }
    if let Some(language) = value_of("-x") {
        return match language.as_str() {
            "c" | "c++" | "cuda" | "none" => Ok(Role::Language),
            _ => Err(format!("its language is `{language}`")),
        };
    }
    let named_file = (value_of("-o").map(Role::Output))
        .or_else(|| value_of("-MF").map(DepfileOption::File).map(Role::Depfile))
        .or_else(|| value_of("-MT").map(DepfileOption::Target).map(Role::Depfile))
        .or_else(|| value_of("-MQ").map(DepfileOption::TargetToQuote).map(Role::Depfile));
    Ok(named_file.unwrap_or(match word {
        "-c" => Role::StopsAt("o"),
        "-MD" => Role::Depfile(DepfileOption::Write),
        "-MMD" => Role::Depfile(DepfileOption::WriteOwn),
        "-MP" => Role::Depfile(DepfileOption::EmptyRules),
        _ if starts_with_any(&FOR_LINK) => Role::ForLink,
        _ => Role::Option,
    }))
}

/// `words` with those of each response file in its place.
fn with_response_files(
    words: &[String],
    read: &mut dyn FnMut(&str) -> Option<String>,
) -> Result<Vec<String>, String> {
    let mut all = Vec::new();
    for word in words {
        let Some(file) = word.strip_prefix('@') else {
            all.push(word.clone());
            continue;
        };
        // A shell's rules agree with the drivers' but for backslashes and comments.
        let inside = read(file)
            .filter(|text| !text.contains(['\\', '#', '\r']))
            .and_then(|text| shlex::split(&text))
            .filter(|inside| !inside.iter().any(|word| word.starts_with('@')));
        all.extend(inside.ok_or("its response file is not understood")?);
    }
    Ok(all)
}
