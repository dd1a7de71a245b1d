//! Two small inputs with one head, to try whether a front end's forks do what its cold runs do.

use cubuild_os::Digest;

use super::front_end::{FrontEnd, Names};
use super::rest::{HEAD, beside};
use crate::module_id::ID_LENGTH;
use crate::phases::Tool;

/// The preprocessor's options that only say what it reads. Some take the next argument.
const INPUT_OPTIONS: [&str; 5] = ["-D", "-U", "-I", "-isystem", "-include"];

const HEADER: &str = "#pragma once\n#define TWICE(x) ((x) + (x))\nint counted = __COUNTER__;\n";

const SOURCE: &str = "#include \"check.h\"\n#define UNUSED 1\n#include \"check.h\"\n\n\
    int second = TWICE(__COUNTER__);\nconst char *file = __FILE__;\n\n\n\n\n\n\n\n\n\
    #include \"check.h\"\nint line = __LINE__;\n";

const HEADER_CODE: &str = "\
namespace { struct Hidden { int value; }; }
template <class T> __attribute__((device)) T twice(T value) { return value + value; }
static __attribute__((device)) int counter;
template <class T> static __attribute__((global)) void in_head(T *out) { *out = 1; }
";

const SOURCE_CODE: &str = "\
__attribute__((constant)) float table[4] = {1, 2, 3, 4};
template <class T> __attribute__((global)) void generic(T *out) { out->value = twice(counter++); }
template __attribute__((global)) void generic<Hidden>(Hidden *);
static __attribute__((global)) void local(float *out) { *out = twice(table[counter]); }
__attribute__((global)) void named(const char **out) { *out = __builtin_FILE(); }
void *address() { return (void *)local; }
void *other_address() { return (void *)in_head<int>; }
";

/// Code that cudafe++ and cicc warn of. Some of it they mind in the main file only.
const WARNED_OF: &str = "static int unused_NAME() { int unused; return 0; }\n";

/// The two runs of a self-check, and their files.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SelfCheck {
    /// The run that becomes the server.
    pub first: FrontEnd,
    /// The run that is done both cold and as a fork.
    pub second: FrontEnd,
    /// The command of its cold run.
    pub cold_args: Vec<String>,
    /// The paths of its outputs.
    pub outputs: Vec<String>,
    /// The files to write first, each with its text.
    pub files: Vec<(String, String)>,
    /// The end of the head that the two inputs share.
    pub cut: Option<Digest>,
}

impl FrontEnd {
    /// The command without what makes no difference to how the program forks.
    pub fn args_to_check(&self) -> Vec<String> {
        let mut args = self.args.iter();
        let mut kept = Vec::new();
        while let Some(arg) = args.next() {
            match INPUT_OPTIONS
                .iter()
                .find(|option| self.tool == Tool::Preprocess && arg.starts_with(*option))
            {
                Some(option) if arg == option => drop(args.next()),
                Some(_) => {}
                None if arg.ends_with(HEAD) => kept.push(HEAD.to_owned()),
                None => kept.push(arg.clone()),
            }
        }
        kept
    }

    /// A self-check of this command, with its files in `dir`. Its code may draw warnings.
    pub fn self_check(&self, dir: &str, with_warnings: bool) -> SelfCheck {
        let warned_of =
            |name| if with_warnings { WARNED_OF.replace("NAME", name) } else { String::new() };
        let mut files = vec![(format!("{dir}/check.h"), HEADER.to_owned())];
        let [first, second] = [("first", 0), ("the second", 9)].map(|(stem, blank_lines)| {
            let source = match self.tool {
                Tool::Preprocess => format!("{dir}/{stem}.cu"),
                _ if self.names.source.starts_with('/') => format!("/check/./{stem}.cu"),
                _ => format!("./check/{stem}.cu"),
            };
            let with_dir = |arg: String| if arg == HEAD { beside(&source, HEAD) } else { arg };
            let args = self.args_to_check().into_iter().map(with_dir).collect();
            let blank = "\n".repeat(blank_lines);
            let text = match self.tool {
                Tool::Preprocess => format!("{blank}{SOURCE}"),
                _ => format!(
                    "# 0 \"{source}\"\n# 1 \"/check//\"\n# 0 \"<built-in>\"\n# 1 \"{source}\"\n{blank}\
                     # 1 \"/check/{stem}.h\" 1\n# 1 \"/check/shared.h\" 1\n{HEADER_CODE}{}{}\n\
                     # 2 \"/check/{stem}.h\" 2\n{}# 11 \"{source}\" 2\n{SOURCE_CODE}{}",
                    warned_of("in_head"),
                    "void declared(int);\n".repeat(1000),
                    warned_of("in_header"),
                    warned_of("in_source"),
                ),
            };
            let source_path = format!("/check/{stem}.cu");
            let head = beside(&source, HEAD);
            let names = Names { work: dir.to_owned(), stem: stem.to_owned(), source, source_path };
            let module_id = format!("{:0<ID_LENGTH$}", format!("_0000000{blank_lines}_8_check_cu_"));
            let run = Self { args, names, module_id, head, deferred_defines: Vec::new(), is_movable: false, ..self.clone() };
            files.extend([(run.input(), text), (run.real_path("module_id"), run.module_id.clone())]);
            run
        });
        let real = |arg: &String| match arg.ends_with(HEAD) {
            true => second.names.source.clone(),
            false => String::from_utf8_lossy(&second.with_real_names(arg.as_bytes())).into_owned(),
        };
        let cold_args = second.args.iter().map(real).collect();
        let outputs = second.outputs.iter().map(|ending| second.real_path(ending)).collect();
        // The preprocessor's head ends in a header that it skips, and the others' in the first header.
        let cuts = first.cuts(files[1].1.as_bytes(), &|_| false);
        let cut = if self.tool == Tool::Preprocess { cuts.last() } else { cuts.first() };
        SelfCheck { first, second, cold_args, outputs, files, cut: cut.map(|cut| cut.digest) }
    }
}
