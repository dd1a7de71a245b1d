//! `compile_commands.json`, read from the planned commands and translated for clangd.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use cubuild_os::{Digest, Hasher, Stamp};
use cuda_arch::Arch;
use cuda_arch::nvcc::OptionsFile;
use cuda_model::{Action, ActionGraph, CompileHints, FilePath, Layout};
use cuda_toolchain::Found;
use tinyjson::JsonValue;

use crate::error::Error;

/// Which commands the compilation database holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum CompileCommands {
    /// nvcc's are translated to clang's, for one architecture.
    #[default]
    Clangd,
    /// The commands as they are run.
    Exact,
    /// No database is written.
    None,
}

/// Holds the digest of the commands and the stamp of the database that was made of them.
const STAMP: &str = ".cubuild/compile-commands";

/// clang's CUDA headers include this one of cuRAND, which many toolkits lack.
const STAND_IN: &str = ".cubuild/clangd/curand_mtgp32_kernel.h";

/// How every database of cubuild's starts, unless it is empty. Other tools indent theirs.
const OWN_START: &[u8] = b"[\n{\"directory\":\"";

/// How clangd is told to read a CUDA source.
const CLANG_FOR_CUDA: &str =
    "clang++ -xcuda --cuda-host-only -nocudalib --no-cuda-version-check -Wno-unknown-cuda-version";

/// The options that change how a source reads, and whose value is the next word.
const READ_WITH_VALUE: [&str; 7] =
    ["-isystem", "-include", "-iquote", "-idirafter", "-I", "-D", "-U"];

/// How the other flags start that clangd gets. GCC has more, and clang refuses some of them.
const READ_ALONE: &str =
    "-D -U -I -isystem -std= --sysroot -fgpu-rdc -fno-exceptions -fno-rtti -pthread -Wall -Wextra";

/// The compilation database of a plan.
pub(crate) struct Database<'a> {
    pub(crate) graph: &'a ActionGraph,
    pub(crate) found: &'a Found,
    pub(crate) style: CompileCommands,
}

impl Database<'_> {
    /// Like `update`, but another tool's database stays. Then the result is a notice of that.
    pub(crate) fn update_own(&self, path: &Path) -> Result<Option<String>, Error> {
        let mut start = Vec::new();
        drop(
            File::open(path)
                .and_then(|file| file.take(OWN_START.len() as u64).read_to_end(&mut start)),
        );
        let is_empty =
            start.iter().all(|byte| b"[] \n".contains(byte)) && start.len() < OWN_START.len();
        if self.style != CompileCommands::None && start != OWN_START && !is_empty {
            return Ok(Some(format!(
                "{} is another tool's, and stays; delete it to get cubuild's",
                path.display()
            )));
        }
        self.update(path).map(|()| None)
    }

    /// Writes it to `path`, unless that is up to date.
    pub(crate) fn update(&self, path: &Path) -> Result<(), Error> {
        let (graph, style) = (self.graph, self.style);
        if style == CompileCommands::None {
            return Ok(());
        }
        let build_dir = Path::new(graph.layout.build_dir());
        let compiles =
            || graph.actions.iter().filter_map(|action| Some((action, action.compile.as_ref()?)));
        let mut commands = Hasher::default();
        commands.add(env!("CARGO_PKG_VERSION")).add([style as u8]).all(&graph.include_path);
        for (action, _) in compiles() {
            commands.add(
                Hasher::default()
                    .all(&action.args)
                    .all(action.write_files.iter().map(|(_, text)| text))
                    .finish(),
            );
        }
        let stamp = || format!("{} {}", file_stamp(path), commands.finish());
        if std::fs::read_to_string(build_dir.join(STAMP)).is_ok_and(|old| old == stamp()) {
            return Ok(());
        }

        let (mut known, mut text, mut separator) = (HashSet::new(), "[\n".to_owned(), "");
        for (action, hints) in compiles() {
            let args = match style {
                CompileCommands::Exact => without_launcher(action).to_vec(),
                _ if known.insert(&hints.source) => for_clangd(self, action, hints),
                _ => continue,
            };
            text.push_str(std::mem::replace(&mut separator, ",\n"));
            text.push_str(&entry(&graph.layout, &hints.source, &action.outputs[0], args));
        }
        text.push_str("\n]\n");
        let write = |path: &Path, text: &str| {
            cubuild_os::write_if_changed(path, text.as_bytes())
                .map(drop)
                .map_err(Error::io("write", path))
        };
        write(&build_dir.join(STAND_IN), "")?;
        write(path, &text)?;
        write(&build_dir.join(STAMP), &stamp())
    }
}

fn entry(layout: &Layout, source: &FilePath, output: &FilePath, args: Vec<String>) -> String {
    let json = |value: JsonValue| value.stringify().unwrap_or_default();
    let [dir, file, output] =
        [layout.root().to_owned(), layout.absolute(source), layout.absolute(output)]
            .map(|path| json(path.into()));
    let args = json(JsonValue::Array(args.into_iter().map(JsonValue::String).collect()));
    format!(r#"{{"directory":{dir},"file":{file},"output":{output},"arguments":{args}}}"#)
}

/// Whether the database is as a build in `profile_dir` left it.
pub(crate) fn is_ours(profile_dir: &Path, database: &Path) -> bool {
    std::fs::read_to_string(profile_dir.join(STAMP))
        .is_ok_and(|stamp| stamp.starts_with(&file_stamp(database).to_string()))
}

fn file_stamp(path: &Path) -> Digest {
    Stamp::of(path).map(Stamp::digest).unwrap_or_default()
}

/// A compile's arguments, with those of its options file in that file's place.
fn with_options_inline(action: &Action, args: &[String]) -> Vec<String> {
    let inline = |arg: &String| match action.write_files.first() {
        Some((file, text)) if arg.ends_with(file.as_str()) => {
            OptionsFile::parse(text.trim_start_matches('\u{feff}')).words
        }
        _ => vec![arg.clone()],
    };
    args.iter().flat_map(inline).collect()
}

/// The arguments of a compile as a host compiler would take them, for an editor's own parser.
pub(crate) fn host_arguments(action: &Action, layout: &Layout) -> Vec<String> {
    let args = with_options_inline(action, without_launcher(action));
    match action.compile.as_ref().is_some_and(|hints| hints.nvcc) {
        true => nvcc_phases::host_args(&args[1..], Path::new(layout.root())),
        false => args[1..].to_vec(),
    }
}

/// Behind a launcher, the compiler is no longer the first argument.
fn without_launcher(action: &Action) -> &[String] {
    let compiler_at = action.args.iter().position(|arg| action.tools.contains(arg));
    &action.args[compiler_at.unwrap_or(0)..]
}

fn for_clangd(database: &Database<'_>, action: &Action, hints: &CompileHints) -> Vec<String> {
    let (layout, toolkit) = (&database.graph.layout, &database.found.toolchain.toolkit);
    if !hints.nvcc {
        return with_options_inline(action, without_launcher(action));
    }
    // An editor's clang is often older than the toolkit, and an unknown architecture is an error.
    let arch =
        hints.architectures.iter().next().map_or(toolkit.support.default_arch(), |(arch, _)| arch);
    let arch = match arch.number() {
        91.. => Arch::new(90),
        87 | 88 => Arch::new(86),
        _ => arch,
    };
    let mut clang: Vec<String> = CLANG_FOR_CUDA.split(' ').map(str::to_owned).collect();
    clang.push(format!("--cuda-path={}", toolkit.clang_root));
    clang.push(format!("--cuda-gpu-arch=sm_{arch}"));
    if database.found.cross {
        clang.push(format!("--target={}", database.graph.platform.triple()));
    }
    let mut host = host_arguments(action, layout).into_iter();
    while let Some(arg) = host.next() {
        if READ_WITH_VALUE.contains(&arg.as_str()) {
            clang.extend([arg].into_iter().chain(host.next()));
        } else if READ_ALONE.split(' ').any(|start| arg.starts_with(start)) {
            clang.push(arg);
        }
    }
    let implied = &database.found.toolchain.host.include_dirs;
    for dir in toolkit.include_dirs.iter().filter(|dir| !implied.contains(dir)) {
        clang.extend(["-isystem".to_owned(), dir.clone()]);
    }
    let stand_in_dir = STAND_IN.rsplit_once('/').map_or("", |(dir, _)| dir);
    clang.extend(["-idirafter".to_owned(), format!("{}/{stand_in_dir}", layout.build_dir())]);
    clang.extend(["-c".to_owned(), layout.absolute(&hints.source)]);
    clang
}
