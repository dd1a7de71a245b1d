//! A link line in the spelling of each linker, and the files that it may lead the linker to.

use super::link_line::{LinkLine, parent};
use super::outside_libraries::{file_names, items_of_flags};
use super::{Planner, files, strings, unique};
use crate::{FilePath, LinkItem, TargetKind};

impl Planner<'_> {
    pub(super) fn gnu_link_args(
        &self,
        objects: &[FilePath],
        line: &LinkLine,
        output: &FilePath,
        run_path: &[String],
    ) -> Vec<String> {
        // Options such as --as-needed act on what follows them, and libraries on what precedes them.
        let (late, early): (Vec<_>, Vec<_>) = split_link_flags(&line.usage.flags.link);
        let mut args = early;
        args.extend(strings(["-o", &self.layout.argument(output)]));
        args.extend(objects.iter().map(|path| self.layout.argument(path)));
        for (library, whole) in self.own_libraries(line) {
            args.extend(if whole {
                vec!["-Wl,--whole-archive".to_owned(), library, "-Wl,--no-whole-archive".to_owned()]
            } else {
                vec![library]
            });
        }
        args.extend(late);
        args.extend(line.external.iter().map(|item| match item {
            LinkItem::File(text) | LinkItem::Flag(text) => text.clone(),
            LinkItem::Name(name) if name.ends_with(".a") || name.contains(".so") => {
                format!("-l:{}", name.trim_start_matches(':'))
            }
            LinkItem::Name(name) => format!("-l{name}"),
            LinkItem::Dir(dir) => format!("-L{dir}"),
        }));
        for dir in run_path {
            args.extend(if dir.contains(',') {
                strings(["-Xlinker", "-rpath", "-Xlinker", dir]).to_vec()
            } else {
                vec![format!("-Wl,-rpath,{dir}")]
            });
        }
        args
    }

    /// The run path with which `output` finds its libraries from its place in the build directory.
    pub(super) fn run_path(&self, line: &LinkLine, output: &FilePath) -> Vec<String> {
        let dirs = line.runtime_dirs.iter().map(|dir| match dir {
            FilePath::Build(_) => from_origin(&parent(output), dir),
            _ => self.layout.absolute(dir),
        });
        let dirs = dirs.filter(|dir| !dir.ends_with("/stubs"));
        unique(line.usage.rpath.iter().cloned().chain(dirs))
    }

    pub(super) fn msvc_link_args(
        &self,
        index: usize,
        objects: &[FilePath],
        line: &LinkLine,
        output: &FilePath,
        import: &FilePath,
    ) -> Vec<String> {
        let kind = self.project.targets[index].kind;
        let mut args = strings([
            "/nologo",
            "/INCREMENTAL:NO",
            &format!("/OUT:{}", self.layout.argument(output)),
        ])
        .to_vec();
        args.extend((kind != TargetKind::Executable).then(|| "/DLL".to_owned()));
        args.extend(
            (kind == TargetKind::Shared)
                .then(|| format!("/IMPLIB:{}", self.layout.argument(import))),
        );
        args.extend(
            (self.planned[index].settings.debug == Some(true)).then(|| "/DEBUG".to_owned()),
        );
        // The toolkit's static libraries ask for /MT's runtime, whatever the program uses.
        let runtime = self.planned[index].settings.msvc_runtime.unwrap_or_default();
        args.extend(
            (self.planned[index].uses_cuda && runtime != cuda_arch::MsvcRuntime::Static)
                .then(|| "/NODEFAULTLIB:LIBCMT".to_owned()),
        );
        args.extend_from_slice(&line.usage.flags.link);
        args.extend(objects.iter().map(|path| self.layout.argument(path)));
        args.extend(self.own_libraries(line).map(|(library, whole)| {
            if whole { format!("/WHOLEARCHIVE:{library}") } else { library }
        }));
        args.extend(line.external.iter().map(|item| match item {
            LinkItem::File(text) | LinkItem::Flag(text) => text.clone(),
            LinkItem::Name(name) => format!("{}.lib", name.trim_end_matches(".lib")),
            LinkItem::Dir(dir) => format!("/LIBPATH:{dir}"),
        }));
        args
    }

    /// The project's libraries as arguments, and whether all of each is wanted.
    fn own_libraries<'l>(
        &'l self,
        line: &'l LinkLine,
    ) -> impl Iterator<Item = (String, bool)> + 'l {
        line.own.iter().filter_map(|other| {
            Some((
                self.layout.argument(self.planned[*other].library.as_ref()?),
                self.nodes[*other].target?.whole_archive,
            ))
        })
    }

    /// Every file that the linker might read for a flag, or for a library that is given by name.
    pub(super) fn link_candidates(&self, flags: &[String], external: &[LinkItem]) -> Vec<FilePath> {
        let items = [items_of_flags(flags), external.to_vec()].concat();
        let dirs = self.search_dirs(&items);
        let files = items.iter().flat_map(|item| match item {
            LinkItem::Name(name) => file_names(name, self.msvc()),
            _ => Vec::new(),
        });
        let paths = files
            .flat_map(|file| dirs.iter().map(move |dir| FilePath::new(&format!("{dir}/{file}"))));
        paths
            .map(|path| self.layout.classify(&path))
            .chain(files::named_in(flags, self.layout))
            .collect()
    }
}

/// Link flags that name libraries, and the others.
fn split_link_flags(flags: &[String]) -> (Vec<String>, Vec<String>) {
    let names_library = |flag: &String| {
        flag.starts_with("-l")
            || (!flag.starts_with('-') && (flag.ends_with(".a") || flag.ends_with(".so")))
    };
    // From the first library on the order is the user's own, as in `--start-group -la -lb --end-group`.
    let Some(mut first) = flags.iter().position(names_library) else {
        return (Vec::new(), flags.to_vec());
    };
    let brackets = ["--start-group", "--whole-archive", "-Bstatic", "--push-state", "-Xlinker"];
    while first > 0 && brackets.iter().any(|opening| flags[first - 1].contains(opening)) {
        first -= 1;
    }
    (flags[first..].to_vec(), flags[..first].to_vec())
}

/// `to` as the loader finds it from a binary in `from`, both in the build directory.
fn from_origin(from: &FilePath, to: &FilePath) -> String {
    if from == to {
        return "$ORIGIN".to_owned();
    }
    let up = "/..".repeat(from.as_str().split('/').filter(|part| *part != ".").count());
    format!("$ORIGIN{up}/{to}")
}
