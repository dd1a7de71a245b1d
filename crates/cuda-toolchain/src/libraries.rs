//! Libraries by the names that `deps` use, found inside the one chosen toolkit.

use std::path::{Path, PathBuf};

use cubuild_os::path_text;
use cuda_model::internal::{near_miss, unique};
use cuda_model::{Library, LinkItem, Toolchain};

use crate::catalog::{self, Entry};
use crate::dirs::{dir_with, expand, is_searched_by_loader, path_list, real_dirs, wheels_dir};
use crate::driver_stub::LINK_NAME;
use crate::found::Found;
use crate::variables::VARIABLES;

/// These come with the driver. Linking takes a stub, which must never be loaded.
const FROM_DRIVER: [&str; 2] = ["cuda_driver", "nvml"];

/// These are no part of a toolkit release, and may be anywhere on the system.
const SEPARATE: [&str; 5] = ["cuda_driver", "nvml", "OpenCL", "cudnn", "nccl"];

/// The libraries that the emulator's runtime stands in for.
const EMULATED: [&str; 5] = ["cudart", "cuda_driver", "cublas", "cublasLt", "nvrtc"];

impl Found {
    /// Looks for `names` and for the CUDA runtime, and records each result in the toolchain.
    ///
    /// A name that is no kind of library is passed over, for the planner to report.
    pub fn find_libraries<'a>(&mut self, names: impl IntoIterator<Item = &'a str>) {
        for name in
            names.into_iter().chain(["cuda::cudart_static", "cuda::cudart", "cuda::cudadevrt"])
        {
            if !self.toolchain.libraries.contains_key(name)
                && let Some(result) = self.library(name)
            {
                let result = result.or_else(|why| self.made_stub(name).ok_or(why));
                self.toolchain.libraries.insert(name.to_owned(), result);
            }
        }
    }

    /// A stub that cubuild makes, if `name` is the driver's. It serves a dependency, and makes no condition true.
    fn made_stub(&self, name: &str) -> Option<Library> {
        let (entry, _) = catalog::lookup(name.to_ascii_lowercase().strip_prefix("cuda::")?)?;
        let is_possible = entry.name == "cuda_driver" && !self.toolchain.platform.is_windows();
        let mut library = Library::default();
        library.include_dirs.push(self.header_dir(entry, &[]).ok().filter(|_| is_possible)?);
        library.link.push(LinkItem::File(path_text(self.driver_stubs().ok()?.join(LINK_NAME))));
        library.of_driver = true;
        Some(library)
    }

    /// Every name of the form `cuda::NAME`.
    pub fn library_names() -> Vec<String> {
        catalog::names()
    }

    /// Whether `name` is of the form `cuda::NAME`, and no toolkit has such a library.
    pub fn is_misspelled(name: &str) -> bool {
        name.split_once("::").is_some_and(|(space, rest)| {
            space.eq_ignore_ascii_case("cuda") && catalog::lookup(rest).is_none()
        })
    }

    /// The library `name` or why it cannot be had, if that is the name of a library at all.
    pub fn library(&self, name: &str) -> Option<Result<Library, String>> {
        let msvc = self.toolchain.platform.is_windows();
        let mut library = Library::default();
        match name.split_once("::").map(|(space, rest)| (space.to_ascii_lowercase(), rest)) {
            Some((space, rest)) if space == "cuda" => return Some(self.of_toolkit(rest)),
            Some((space, rest)) if space == "pkg" => return Some(self.of_pkg_config(rest)),
            _ if name == "python" => return Some(self.python().map(|python| python.library(msvc))),
            _ if name == "mpi" => return Some(self.mpi()),
            _ if name == "torch" => return Some(self.torch()),
            _ if name == "openmp" && msvc => library.compile_flags.push("/openmp".to_owned()),
            _ if name == "threads" && msvc => {}
            _ if name == "openmp" || name == "threads" => {
                let flag = if name == "openmp" { "-fopenmp" } else { "-pthread" };
                library.compile_flags.push(flag.to_owned());
                library.link.push(LinkItem::Flag(flag.to_owned()));
            }
            _ => return None,
        }
        Some(Ok(library))
    }

    /// Where the user has installed packages: `CMAKE_PREFIX_PATH`, then the active environments,
    /// which are of no use to a cross build.
    pub(crate) fn prefixes(&self) -> Vec<PathBuf> {
        let env = &self.prober.env;
        // CMake's own lists have semicolons, and many write the variable so.
        let given = path_list(env, "CMAKE_PREFIX_PATH")
            .into_iter()
            .flat_map(|entry| path_text(entry).split(';').map(PathBuf::from).collect::<Vec<_>>());
        let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].into_iter().filter(|_| !self.cross);
        let active = active.filter_map(|name| env.get_os(name)).flat_map(|prefix| {
            let prefix = Path::new(prefix);
            // Wheels put their packages among Python's, and conda on Windows in `Library`.
            let inner = ["Library", "lib/python3*/site-packages", "Lib/site-packages"];
            let inner = inner.into_iter().flat_map(|pattern| expand(prefix, pattern));
            [prefix.to_owned()].into_iter().chain(inner).collect::<Vec<_>>()
        });
        unique(given.chain(active).flat_map(std::path::absolute))
    }

    fn of_toolkit(&self, name: &str) -> Result<Library, String> {
        let Some((entry, static_form)) = catalog::lookup(name) else {
            let fix =
                near_miss(&format!("cuda::{name}"), catalog::names().iter().map(String::as_str));
            return Err(format!(
                "there is no library `cuda::{name}`; {}",
                fix.as_deref().unwrap_or("`cubuild doctor` lists them")
            ));
        };
        if !self.has_toolkit() {
            return Err(format!("`cuda::{name}` needs a CUDA toolkit, and none was found"));
        }
        let emulator = self.toolchain.emulator.as_ref().filter(|_| EMULATED.contains(&entry.name));
        let (mut library, is_archive) = match emulator {
            // NVRTC needs no GPU. Only its machine code does, so the emulator has one of its functions.
            Some(_) if entry.name != "nvrtc" => Default::default(),
            _ => self
                .locate(entry, static_form)
                .map_err(|tried| self.missing(name, entry, &tried))?,
        };
        if let Some(emulator) = emulator {
            let headers =
                self.header_dir(entry, &[]).map_err(|tried| self.missing(name, entry, &tried))?;
            library
                .include_dirs
                .extend(self.toolchain.toolkit.include_dirs.iter().cloned().chain([headers]));
            library.link.insert(0, LinkItem::File(emulator.runtime.clone()));
            library.runtime_dirs.extend(Path::new(&emulator.runtime).parent().map(path_text));
        }
        for (dep, is_optional) in entry.needs(static_form) {
            match self.of_toolkit(&dep) {
                Ok(other) => {
                    library.include_dirs.extend(other.include_dirs);
                    library.link.extend(other.link);
                    library.runtime_dirs.extend(other.runtime_dirs);
                    library.device_archives.extend(other.device_archives);
                }
                Err(_) if is_optional => {}
                Err(why) => return Err(format!("`cuda::{name}` needs another library: {why}")),
            }
        }
        let system: &[&str] = match (self.toolchain.platform.is_windows(), entry.name) {
            (false, "nvtx3") => &["dl"],
            (false, _) if is_archive && entry.name != "cudadevrt" => &["rt", "pthread", "dl"],
            (true, "nvrtc" | "nvJitLink" | "nvptxcompiler_static") if is_archive || static_form => {
                &["user32", "Ws2_32"]
            }
            _ => &[],
        };
        library.link.extend(system.iter().map(|name| LinkItem::Name((*name).to_owned())));
        // A library that is named twice would be taken for part of a cycle.
        library.link = unique(library.link.into_iter().rev()).into_iter().rev().collect();
        (library.include_dirs, library.runtime_dirs) =
            (unique(library.include_dirs), unique(library.runtime_dirs));
        Ok(library)
    }

    /// The library's own file and headers, and whether it is an archive. Or else the places tried.
    fn locate(&self, entry: Entry, static_form: bool) -> Result<(Library, bool), Vec<String>> {
        let (windows, mut library) = (self.toolchain.platform.is_windows(), Library::default());
        let (dirs, patterns) =
            (self.library_dirs(entry), entry.file_patterns(static_form, windows));
        let shortest = |dir: &String, pattern: &String| {
            expand(Path::new(dir), pattern).into_iter().min_by_key(|path| path.as_os_str().len())
        };
        let file = dirs.iter().find_map(|dir| patterns.iter().find_map(|name| shortest(dir, name)));
        if file.is_none() && !patterns.is_empty() {
            return Err(dirs);
        }
        // The folders beside which its headers and DLLs may lie.
        let near: Vec<&Path> =
            file.iter().flat_map(|file| file.ancestors().skip(1).take(3)).collect();
        if !entry.header.is_empty() {
            library.include_dirs.push(self.header_dir(entry, &near)?);
        }
        let Some(file) = file.as_ref().map(path_text) else { return Ok((library, false)) };
        let is_archive = file.ends_with(".a");
        library.of_driver = FROM_DRIVER.contains(&entry.name);
        if windows && !static_form {
            let bins = |dir: &&Path| ["bin", "bin/x64", "bin/x86_64"].map(|bin| dir.join(bin));
            library.runtime_dirs = real_dirs(near.iter().flat_map(bins));
        } else if !is_archive && !windows && !library.of_driver {
            library.runtime_dirs.push(path_text(near[0]));
            library.runtime_dirs.retain(|dir| !is_searched_by_loader(dir, &self.toolchain.host));
        }
        library
            .device_archives
            .extend((static_form && entry.name == "cufft").then(|| file.clone()));
        library.link.push(LinkItem::File(file));
        Ok((library, is_archive))
    }

    /// The directory that has the library's header, or else the places tried.
    fn header_dir(&self, entry: Entry, near: &[&Path]) -> Result<String, Vec<String>> {
        let Toolchain { toolkit, host, .. } = &self.toolchain;
        let given = path_list(&self.prober.env, "CUBUILD_LIBRARY_PATH");
        let mut dirs = Vec::from_iter(toolkit.include_dirs.iter().map(PathBuf::from));
        dirs.extend(near.iter().map(|dir| dir.join("include")));
        dirs.extend(given.iter().map(|dir| dir.join("include")));
        if SEPARATE.contains(&entry.name) {
            dirs.extend(host.include_dirs.iter().map(PathBuf::from));
        }
        let dirs = real_dirs(dirs);
        let tried = || dirs.iter().map(|dir| format!("{dir} (for {})", entry.header)).collect();
        dir_with(&dirs, entry.header).cloned().ok_or_else(tried)
    }

    fn library_dirs(&self, entry: Entry) -> Vec<String> {
        let (toolkit, env) = (&self.toolchain.toolkit, &self.prober.env);
        let (root, is_separate) = (Path::new(&toolkit.root), SEPARATE.contains(&entry.name));
        let below = |prefix: PathBuf| ["lib64", "lib/x64", "lib", "."].map(|lib| prefix.join(lib));
        let of_library = format!("{}_ROOT", entry.name.to_ascii_uppercase());
        let given = [&of_library, "CUBUILD_LIBRARY_PATH"]
            .into_iter()
            .filter(|name| VARIABLES.contains(name));
        let mut dirs: Vec<PathBuf> =
            given.flat_map(|name| path_list(env, name)).flat_map(below).collect();
        if FROM_DRIVER.contains(&entry.name.trim_end_matches("_static")) {
            dirs.extend(toolkit.lib_dirs.iter().map(|dir| Path::new(dir).join("stubs")));
        }
        dirs.extend(toolkit.lib_dirs.iter().map(PathBuf::from));
        if !self.cross {
            let apart = ["extras/CUPTI/lib64", "nvvm/lib64", "nvvm/lib/x64", "compute-sanitizer"];
            dirs.extend(apart.map(|dir| root.join(dir)));
            // Wheels such as cuDNN's lie beside the toolkit's, and conda's in the environment itself.
            dirs.extend(wheels_dir(&toolkit.root).map(|dir| dir.join(entry.name).join("lib")));
            dirs.extend(root.join("conda-meta").is_dir().then(|| root.join("lib")));
            let of_loader = path_list(env, "LD_LIBRARY_PATH").into_iter();
            dirs.extend(of_loader.filter(|dir| is_separate || !self.is_another_toolkits(dir)));
        }
        if is_separate {
            dirs.extend(self.toolchain.host.lib_dirs.iter().map(PathBuf::from));
        }
        if is_separate && !self.cross {
            dirs.extend(["/usr/lib/wsl/lib", "/usr/local/nvidia/lib64"].map(PathBuf::from));
        }
        real_dirs(dirs)
    }

    fn is_another_toolkits(&self, dir: &Path) -> bool {
        let is_ours =
            real_dirs([dir]).iter().any(|dir| self.toolchain.toolkit.lib_dirs.contains(dir));
        !is_ours && !expand(dir, "libcudart*").is_empty()
    }

    fn missing(&self, name: &str, entry: Entry, tried: &[String]) -> String {
        let toolkit = &self.toolchain.toolkit;
        let release = toolkit.version().release();
        let installed_here = Path::new(&toolkit.root)
            .ancestors()
            .any(|dir| dir.join(crate::install::RECORD).is_file());
        let get = match entry.name {
            "nvToolsExt" if toolkit.version() >= cuda_arch::Version::new(12, 9, 0) => {
                "It was removed in CUDA 12.9; use `cuda::nvtx3`".to_owned()
            }
            "cuda_driver" => "Install the driver or its stub (conda: cuda-driver-dev)".to_owned(),
            _ if installed_here && !entry.wheel.is_empty() && !name.ends_with("_static") => {
                format!("Run `cubuild toolkit install {release} --with {}`", entry.wheel)
            }
            _ => format!("Install it for CUDA {release}"),
        };
        let tried: String = tried.iter().map(|dir| format!("\n    {dir}")).collect();
        let loader = self
            .prober
            .env
            .get("LD_LIBRARY_PATH")
            .map_or("not set".to_owned(), |list| format!("{list}, but for other toolkits"));
        format!(
            "`cuda::{name}` was not found in{tried}\n    LD_LIBRARY_PATH ({loader})\n  {get}, or put its prefix in CUBUILD_LIBRARY_PATH."
        )
    }
}
