//! What a plan needs to know of files. Planning touches none, so its caller looks them up first.

use std::collections::BTreeSet;

use cuda_arch::{Flags, HostFamily};

use super::libraries::{file_names, is_archive, items_of_flags, system_library, toolkit_library};
use super::options::PlanOptions;
use super::preprocessor::Preprocessor;
use crate::path::{FilePath, file_paths};
use crate::project::Project;
use crate::settings::Usage;
use crate::toolchain::{LinkItem, Toolchain};

/// The files and directories that a project names. All paths are absolute, and none is generated.
#[derive(Debug, Default)]
pub struct Lookups {
    /// The directories in which some link searches.
    pub library_dirs: BTreeSet<String>,
    /// The names of the files that some link searches for.
    pub library_names: BTreeSet<String>,
    /// The archives that are named by their paths.
    pub archives: BTreeSet<String>,
    /// The system include directories, any of which may be one of the compiler's own.
    pub system_include_dirs: BTreeSet<String>,
}

impl Lookups {
    /// The toolkit's libraries that `-l` among nvcc's flags may mean, by their names in `deps`.
    pub fn toolkit_libraries(project: &Project, options: &PlanOptions) -> BTreeSet<String> {
        nvcc_values(project, options, "-l").iter().map(|name| toolkit_library(name)).collect()
    }

    /// The lookups for a project whose dependencies `toolchain` has already.
    pub fn of(project: &Project, toolchain: &Toolchain, options: &PlanOptions) -> Self {
        let (layout, mut lookups, mut items) = (&options.layout, Self::default(), Vec::new());
        let of_environment = Usage { flags: options.flags.clone(), ..Usage::default() };
        let mut of_libraries = Usage::default();
        let outside = toolchain.libraries.iter().filter(|(name, _)| !name.starts_with("cuda::"));
        let of_packages = toolchain.consumer_libraries.iter().map(|answer| &answer.library);
        for library in outside.flat_map(|(_, library)| library).chain(of_packages) {
            items.extend_from_slice(&library.link);
            of_libraries.system_include_dirs.extend(file_paths(&library.include_dirs));
            of_libraries.flags.cxx.extend_from_slice(&library.compile_flags);
        }
        for usage in project.all_usage().chain([&of_environment, &of_libraries]) {
            let Flags { host, cxx, c, link, .. } = &usage.flags;
            items.extend(items_of_flags(link));
            items.extend(usage.lib_dirs.iter().map(|dir| LinkItem::Dir(layout.absolute(dir))));
            items.extend(usage.libs.iter().map(|lib| system_library(lib, layout)));
            let dirs = usage.system_include_dirs.iter().map(|dir| layout.absolute(dir));
            lookups.system_include_dirs.extend(dirs);
            for flags in [host, cxx, c].into_iter().filter(|flags| !flags.is_empty()) {
                let (preprocessor, _) = Preprocessor::new(&Usage::default(), flags, layout);
                lookups.system_include_dirs.extend(preprocessor.system_dirs);
            }
        }
        items.extend(nvcc_values(project, options, "-L").into_iter().map(LinkItem::Dir));
        items.extend(nvcc_values(project, options, "-l").into_iter().map(LinkItem::Name));

        let existing = |path: &str| match layout.file(path) {
            FilePath::Build(_) => None,
            path => Some(layout.absolute(&path)),
        };
        let msvc = toolchain.host.family == HostFamily::Msvc;
        for item in &items {
            match item {
                LinkItem::Dir(dir) => lookups.library_dirs.extend(existing(dir)),
                LinkItem::Name(name) => lookups.library_names.extend(file_names(name, msvc)),
                LinkItem::File(path) if is_archive(path) => lookups.archives.extend(existing(path)),
                _ => {}
            }
        }
        lookups.library_dirs.extend(toolchain.host.lib_dirs.iter().cloned());
        lookups
    }
}

/// The options files that nvcc's flags name, as written. Those that `options` has are read for more.
pub fn options_files(project: &Project, options: &PlanOptions) -> BTreeSet<String> {
    nvcc_values(project, options, "-optf")
}

/// Every value that any list of flags for nvcc gives to the option `name`.
fn nvcc_values(project: &Project, options: &PlanOptions, name: &str) -> BTreeSet<String> {
    let lists = project.all_usage().map(|usage| &usage.flags.cuda);
    let lists = lists.chain([&options.flags.cuda, &options.nvcc_prepend, &options.nvcc_append]);
    lists.flat_map(|flags| options.read_nvcc_flags(flags).values(name)).collect()
}
