//! Where a compile looks for headers, as its arguments and its environment tell.

use cubuild_os::path_text;
use cuda_model::Environment;
use cuda_model::internal::is_absolute;

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Search {
    /// More than the compiler searches do no harm, and their order does not matter.
    pub(super) dirs: Vec<String>,
    /// The operands of `-include`, which are looked for in the working directory too.
    pub(super) forced: Vec<String>,
}

cubuild_os::stored!(Search { dirs, forced });

#[derive(Clone, Copy)]
enum Operand {
    Dir,
    Forced,
    Prefix,
    AfterPrefix,
    Sysroot,
}

/// In GCC's and MSVC's spelling. An option stands before those that it starts with.
const OPTIONS: [(&str, Operand); 20] = [
    ("-I", Operand::Dir),
    ("/I", Operand::Dir),
    ("-isystem", Operand::Dir),
    ("-cxx-isystem", Operand::Dir),
    ("-iquote", Operand::Dir),
    ("-idirafter", Operand::Dir),
    ("/external:I", Operand::Dir),
    ("-external:I", Operand::Dir),
    ("--include-directory-after", Operand::Dir),
    ("--include-directory", Operand::Dir),
    ("--include", Operand::Forced),
    ("-include", Operand::Forced),
    ("-imacros", Operand::Forced),
    ("--imacros", Operand::Forced),
    ("/FI", Operand::Forced),
    ("-iprefix", Operand::Prefix),
    ("-iwithprefixbefore", Operand::AfterPrefix),
    ("-iwithprefix", Operand::AfterPrefix),
    ("--sysroot", Operand::Sysroot),
    ("-isysroot", Operand::Sysroot),
];

impl Search {
    /// For a compiler that runs in `cwd`, and searches `implicit` unasked.
    pub(crate) fn new(args: &[String], env: &Environment, implicit: &[String], cwd: &str) -> Self {
        // Discovery has run in another directory, so it has missed the relative ones among these.
        let variables =
            ["CPATH", "CPLUS_INCLUDE_PATH", "C_INCLUDE_PATH"].map(|name| env.get_os(name));
        let listed = variables.into_iter().flatten().flat_map(std::env::split_paths).map(path_text);
        let mut dirs: Vec<String> = implicit.iter().cloned().chain(listed).collect();
        let (mut forced, mut prefix) = (vec!["cuda_runtime.h".to_owned()], "");
        let mut args = args
            .iter()
            .filter(|arg| *arg != "-Xpreprocessor" && *arg != "-Xclang")
            .flat_map(|arg| {
                arg.strip_prefix("-Wp,")
                    .map_or(vec![arg.as_str()], |list| list.split(',').collect())
            });
        while let Some(arg) = args.next() {
            let option = OPTIONS
                .iter()
                .find_map(|(option, operand)| Some((arg.strip_prefix(option)?, operand)));
            let Some((rest, operand)) = option else { continue };
            let value = if rest.is_empty() {
                args.next().unwrap_or_default()
            } else {
                rest.trim_start_matches('=')
            };
            match operand {
                Operand::Dir => dirs.push(value.to_owned()),
                Operand::Forced => forced.push(value.to_owned()),
                Operand::Prefix => prefix = value,
                Operand::AfterPrefix => dirs.push([prefix, value].concat()),
                Operand::Sysroot => {
                    let outside = implicit.iter().filter(|dir| !dir.starts_with(value));
                    dirs.extend(outside.map(|dir| [value, dir].concat()));
                }
            }
        }
        dirs.iter_mut().for_each(|dir| *dir = absolute(cwd, dir));
        dirs.sort_unstable();
        dirs.dedup();
        Self { dirs, forced }
    }
}

pub(crate) fn absolute(cwd: &str, path: &str) -> String {
    let path = path_text(path);
    if is_absolute(&path) { path } else { format!("{cwd}/{path}") }
}

#[cfg(test)]
mod tests {
    #[test]
    fn reads_every_spelling() {
        let args = "-Ia -I b -Wp,-I,c,-isystemd --include-directory=e -iprefix /p/ -iwithprefixbefore f --sysroot=/s -include g.h";
        let args: Vec<String> = args.split(' ').map(str::to_owned).collect();
        let env = [("CPATH", "h:")].into_iter().collect();
        let search = super::Search::new(&args, &env, &["/usr".to_owned()], "/w");
        assert_eq!(search.dirs.join(" "), "/p/f /s/usr /usr /w/ /w/a /w/b /w/c /w/d /w/e /w/h");
        assert_eq!(search.forced, ["cuda_runtime.h", "g.h"]);
    }
}
