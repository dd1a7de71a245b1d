//! The role of each argument of a command for GCC or clang.
//!
//! An option that is not listed here is taken to have no value of its own. If it has one after all,
//! that value looks like an input which is no source. A compile with such an input is declined, and
//! so is a link in which it follows an unknown option.

use super::depfile::Request;
use super::{Argument, Role, SourceKind, extension};
use crate::Decline;

/// The options whose value may be the next word.
const WITH_VALUE: [&str; 33] = [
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
];

/// How the options start that are for the linker alone.
const FOR_LINK: [&str; 7] = ["-l", "-L", "-Wl,", "-Xlinker", "-shared", "-rdynamic", "-fuse-ld="];

/// With these the driver makes no object, or prints what is asked for.
const NO_PLAIN_COMPILE: [&str; 8] = ["-E", "-S", "-M", "-MM", "-MG", "-v", "-###", "-fsyntax-only"];

/// The same for the options that start so, and those that write files or read options of their own.
const NO_PLAIN_COMPILE_STARTS: [&str; 18] = [
    "-print-",
    "--print-",
    "-dump",
    "--help",
    "--version",
    "--verbose",
    "--output",
    "--language",
    "--analyze",
    "--precompile",
    "-emit-",
    "-fmodule",
    "-fdeps-",
    "-MJ",
    "-Wp,-M",
    "-Xpreprocessor",
    "-aux-info",
    "-wrapper",
];

/// How the options start that are known to have no value in the next word.
const WITHOUT_VALUE: [&str; 9] = ["-f", "-m", "-g", "-O", "-W", "-w", "-std", "-p", "-static"];

pub(super) fn arguments(
    words: &[String],
    read: &mut dyn FnMut(&str) -> Option<String>,
) -> Result<Vec<Argument>, Decline> {
    let words = with_response_files(words, read)?;
    let (mut words, mut arguments) = (words.into_iter(), Vec::<Argument>::new());
    let (mut language, mut may_await_value) = (None, false);
    while let Some(word) = words.next() {
        let mut spelled = vec![word.clone()];
        if !word.starts_with('-') {
            let role = role_of_file(&word, language.as_deref());
            if may_await_value && role == Role::OtherFile {
                return Err(Decline::new("it has an option that is not understood"));
            }
            may_await_value = false;
            arguments.push(Argument { words: spelled, role });
            continue;
        }
        if WITH_VALUE.contains(&word.as_str()) {
            let missing = || Decline::new(format!("`{word}` has no value"));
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
        let starts_known = WITH_VALUE.iter().chain(&WITHOUT_VALUE).any(|own| word.starts_with(own));
        may_await_value = role == Role::Option && !starts_known;
        arguments.push(Argument { words: spelled, role });
    }
    Ok(arguments)
}

fn role_of_file(path: &str, language: Option<&str>) -> Role {
    match language.unwrap_or(extension(path)) {
        "c++" | "cc" | "cp" | "cpp" | "cxx" | "CPP" | "C" => Role::Source(SourceKind::Cxx),
        "c" => Role::Source(SourceKind::C),
        _ => Role::OtherFile,
    }
}

fn role_of_option(word: &str, value_of: &dyn Fn(&str) -> Option<String>) -> Result<Role, Decline> {
    let starts_with_any = |starts: &[&str]| starts.iter().any(|start| word.starts_with(start));
    if word == "-" {
        return Err(Decline::new("it reads its standard input"));
    }
    if NO_PLAIN_COMPILE.contains(&word) || starts_with_any(&NO_PLAIN_COMPILE_STARTS) {
        let name = word.split(['=', ',']).next().unwrap_or(word);
        return Err(Decline::new(format!("it has `{name}`")));
    }
    if let Some(language) = value_of("-x") {
        return match language.as_str() {
            "c" | "c++" | "none" => Ok(Role::Language),
            _ => Err(Decline::new(format!("its language is `{language}`"))),
        };
    }
    let named_file = (value_of("-o").map(Role::Output))
        .or_else(|| value_of("-MF").map(Request::File).map(Role::Depfile))
        .or_else(|| value_of("-MT").map(Request::Target).map(Role::Depfile))
        .or_else(|| value_of("-MQ").map(Request::TargetToQuote).map(Role::Depfile));
    Ok(named_file.unwrap_or(match word {
        "-c" => Role::StopsAt("o"),
        "-MD" | "-MMD" => Role::Depfile(Request::Write),
        "-MP" => Role::Depfile(Request::EmptyRules),
        _ if starts_with_any(&FOR_LINK) => Role::ForLink,
        _ => Role::Option,
    }))
}

/// `words` with those of each response file in its place.
fn with_response_files(
    words: &[String],
    read: &mut dyn FnMut(&str) -> Option<String>,
) -> Result<Vec<String>, Decline> {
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
        all.extend(inside.ok_or_else(|| Decline::new("its response file is not understood"))?);
    }
    Ok(all)
}
