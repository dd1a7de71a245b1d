//! Installed CMake packages. CMake itself is asked for them, and for what their targets mean.

pub(crate) mod answer;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use cubuild_os::{Hasher, Process, path_text};
use cuda_model::{CudaCompiler, Library};

use self::answer::Answer;
use crate::Found;
use crate::dirs::path_list;

const QUESTION: &str = include_str!("question.cmake");
const REPLY: &str = include_str!("reply.cmake");

/// The folders below a prefix in which a new package, or what a find module looks for, would show.
const SEARCHED: [&str; 8] =
    ["include", "lib", "lib64", "share", "cmake", "lib/cmake", "lib64/cmake", "share/cmake"];

/// What CMake's `find_package` is asked.
#[doc(hidden)]
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct CmakeRequest {
    /// The package's name, such as `fmt`.
    pub package: String,
    /// A version as `find_package` takes it: `9.1`, or the range `9...<12`.
    pub version: Option<String>,
    /// The components that it must have.
    pub components: Vec<String>,
    /// Variables that are set first, such as `Boost_USE_STATIC_LIBS`.
    pub variables: Vec<(String, String)>,
    /// Whether the package's debug libraries are wanted, where it has such.
    pub debug: bool,
}

/// A package that CMake has found.
#[doc(hidden)]
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct CmakePackage {
    /// Its version, if it tells one.
    pub version: Option<String>,
    /// The folder of its configuration file. One that a find module has found has none.
    pub dir: Option<String>,
    /// Its imported targets. CMake does not list aliases, although they can be asked for.
    pub targets: Vec<String>,
    /// Those of the names asked for that are targets.
    pub libraries: BTreeMap<String, Library>,
    /// The files that the answer rests on.
    pub files: Vec<String>,
}

impl CmakeRequest {
    /// Asks for any version of a package.
    pub fn new(package: impl Into<String>) -> Self {
        Self { package: package.into(), ..Self::default() }
    }
}

impl CmakePackage {
    /// The name of what a package stands for as a whole: its main target, or else its variables.
    pub const MAIN: &'static str = "cubuild::main";
}

impl Found {
    /// A package with the meanings of the targets `names`, or why it cannot be had.
    ///
    /// The answer is kept until a file of the package changes, or a folder in which CMake looks.
    #[doc(hidden)]
    pub fn cmake_package(
        &self,
        request: &CmakeRequest,
        names: &[&str],
    ) -> Result<CmakePackage, String> {
        let (env, package) = (&self.prober.env, &request.package);
        let program = env.get("CMAKE").unwrap_or("cmake");
        let cmake = self.prober.locate(program).ok_or_else(|| {
            format!("`{program}` is needed to find the package `{package}`, and is not on PATH; install CMake 3.21 or newer, as by `pip install cmake`, or name it in CMAKE")
        })?;
        let args = self.arguments(request, names);
        let mut key = Hasher::default();
        key.all([QUESTION, REPLY, &cmake]).all(&args);
        for (name, value) in env.iter().filter(|(name, _)| guides_search(&name.to_string_lossy())) {
            key.add(name.as_encoded_bytes()).add(value.as_encoded_bytes());
        }
        let watched = |text: &str| {
            let answer = Answer(text);
            [files(&answer), self.searched_dirs(&answer, package), vec![cmake.clone()]].concat()
        };
        let text = self.prober.remembered(key, watched, || self.ask_cmake(&cmake, &args))?;
        let answer = Answer(&text);
        if answer.one("found").is_none() {
            return Err(not_found(request, &answer));
        }
        Ok(CmakePackage {
            version: answer.one("version").map(str::to_owned),
            dir: answer.one("dir").map(str::to_owned),
            targets: answer.all("imported").into_iter().map(str::to_owned).collect(),
            libraries: answer.libraries(&self.toolchain).into_iter().collect(),
            files: files(&answer),
        })
    }

    fn arguments(&self, request: &CmakeRequest, names: &[&str]) -> Vec<String> {
        let (toolchain, host) = (&self.toolchain, &self.toolchain.host);
        let components = (!request.components.is_empty()).then(|| "COMPONENTS".to_owned());
        let arguments = request.version.iter().chain(&components).chain(&request.components);
        let prefixes: Vec<String> = self.prefixes().iter().map(path_text).collect();
        let mut variables = vec![
            ("CUBUILD_PACKAGE", request.package.clone()),
            ("CUBUILD_ARGUMENTS", arguments.cloned().collect::<Vec<_>>().join(";")),
            ("CUBUILD_NAMES", names.join(";")),
            ("CUBUILD_LANGUAGES", if host.cc.is_some() { "C;CXX" } else { "CXX" }.to_owned()),
            ("CMAKE_BUILD_TYPE", if request.debug { "Debug" } else { "Release" }.to_owned()),
            ("CMAKE_PREFIX_PATH", prefixes.join(";")),
            ("CMAKE_CXX_COMPILER", host.cxx.clone()),
            // It lists build directories of the past, which nobody has asked for.
            ("CMAKE_FIND_USE_PACKAGE_REGISTRY", "OFF".to_owned()),
        ];
        variables.extend(host.cc.iter().map(|cc| ("CMAKE_C_COMPILER", cc.clone())));
        let sysroots = host.flags.iter().filter_map(|flag| flag.strip_prefix("--sysroot="));
        variables.extend(sysroots.map(|dir| ("CMAKE_SYSROOT", dir.to_owned())));
        if self.cross {
            variables.push(("CMAKE_SYSTEM_NAME", "Linux".to_owned()));
            variables.push(("CMAKE_SYSTEM_PROCESSOR", toolchain.platform.cpu().to_owned()));
        }
        if self.has_toolkit() {
            variables.push(("CUDAToolkit_ROOT", toolchain.toolkit.root.clone()));
        }
        if self.has_toolkit() && toolchain.cuda_compiler == CudaCompiler::Nvcc {
            let toolkit = &toolchain.toolkit;
            // nvcc does not know where the libraries of the wheels and of conda are.
            let dirs = toolkit.lib_dirs.iter().map(|dir| format!("\"-L{dir}\""));
            let flags: Vec<String> = toolkit.nvcc_flags.iter().cloned().chain(dirs).collect();
            variables.push(("CMAKE_CUDA_COMPILER", toolkit.nvcc.clone()));
            variables.push(("CMAKE_CUDA_HOST_COMPILER", host.cxx.clone()));
            variables.push(("CMAKE_CUDA_FLAGS", flags.join(" ")));
        }
        let given = request.variables.iter().map(|(name, value)| (name.as_str(), value.clone()));
        let definitions = variables.into_iter().chain(given);
        let generator = self.prober.locate("ninja").map(|_| "-GNinja".to_owned());
        definitions.map(|(name, value)| format!("-D{name}={value}")).chain(generator).collect()
    }

    /// Configures `question.cmake` in a temporary folder, and returns the lines of its answer.
    fn ask_cmake(&self, cmake: &str, args: &[String]) -> Result<String, String> {
        let failed = |error: std::io::Error| format!("cannot ask `{cmake}`: {error}");
        let scratch = tempfile::tempdir().map_err(failed)?;
        let (source, build) = (scratch.path(), scratch.path().join("build"));
        let files = [
            ("CMakeLists.txt", QUESTION),
            ("reply.cmake", REPLY),
            ("build/.cmake/api/v1/query/codemodel-v2", ""),
            ("build/.cmake/api/v1/query/cmakeFiles-v1", ""),
        ];
        for (name, text) in files {
            cubuild_os::write_atomically(&source.join(name), text.as_bytes()).map_err(failed)?;
        }
        let env = ["CMAKE_GENERATOR", "CMAKE_CONFIGURATION_TYPES", "CUDAARCHS", "MAKEFLAGS"]
            .iter()
            .fold(self.prober.env.changed(&self.toolchain.env), |env, name| env.without(name));
        // CMake does not find the libraries of NVIDIA's wheels by itself, and many packages ask for them.
        let env = self
            .has_toolkit()
            .then(|| self.for_other_tools(&env, true).ok())
            .flatten()
            .unwrap_or(env);
        let mut misses = String::new();
        let configure = [&[cmake.to_owned(), "-S..".to_owned(), "-B.".to_owned()], args].concat();
        for command in [configure, [cmake, "-P", "../reply.cmake"].map(str::to_owned).to_vec()] {
            let exit = Process::new(&command, &build, &env).run().map_err(failed)?;
            if !exit.success() {
                let from_error = exit.output.find("CMake Error").unwrap_or(0);
                let said = exit.output[from_error..].lines().filter(|line| !line.trim().is_empty());
                let said: String = said.take(12).map(|line| format!("\n    {line}")).collect();
                return Err(format!("CMake has failed on the package:{said}"));
            }
            // Find modules say only in this way what they lack.
            let lacking =
                exit.output.lines().filter_map(|line| line.strip_prefix("-- Could NOT find "));
            misses.extend(lacking.map(|line| format!("missed {line}\n")));
        }
        let text = std::fs::read_to_string(build.join("answer.txt")).map_err(failed)? + &misses;
        let own = format!("file {}", path_text(source));
        Ok(text
            .lines()
            .filter(|line| !line.starts_with(&own))
            .flat_map(|line| [line, "\n"])
            .collect())
    }

    /// The folders whose listings change when a package is installed where CMake looks.
    fn searched_dirs(&self, answer: &Answer<'_>, package: &str) -> Vec<String> {
        let env = &self.prober.env;
        let named = [package.to_owned(), package.to_uppercase()]
            .into_iter()
            .flat_map(|name| [format!("{name}_ROOT"), format!("{name}_DIR")]);
        let mut given = self.prefixes();
        given.extend(named.flat_map(|name| path_list(env, &name)));
        let of_programs = path_list(env, "PATH").into_iter().filter(|dir| dir.ends_with("bin"));
        let prefixes = (answer.all("prefix").into_iter().map(PathBuf::from))
            .chain(of_programs.filter_map(|dir| Some(dir.parent()?.to_owned())))
            .chain(given.clone());
        let multiarch = answer.one("multiarch").into_iter();
        let below: Vec<String> = multiarch
            .flat_map(|name| [format!("lib/{name}"), format!("lib/{name}/cmake")])
            .chain(SEARCHED.map(str::to_owned))
            .collect();
        let searched = prefixes.flat_map(|prefix| below.iter().map(move |dir| prefix.join(dir)));
        // Configuration files take in whatever stands beside them.
        let of_package = answer.one("dir").map(PathBuf::from);
        let of_toolkit = self.toolchain.toolkit.lib_dirs.iter().map(PathBuf::from);
        searched.chain(given).chain(of_package).chain(of_toolkit).map(path_text).collect()
    }
}

/// Whether `find_package`, or a find module, may read this variable.
fn guides_search(name: &str) -> bool {
    let is_cargos = name.starts_with("CARGO_") || name == "OUT_DIR";
    let ends = ["_ROOT", "_DIR", "_HOME", "_PREFIX", "PATH", "FLAGS"];
    let by_end = ends.iter().any(|end| name.ends_with(end)) && name != "MAKEFLAGS";
    !is_cargos && (by_end || name.starts_with("CMAKE_") || name.starts_with("PKG_CONFIG"))
}

/// The package's files that CMake has read, and its libraries. CMake's own change only with it.
fn files(answer: &Answer<'_>) -> Vec<String> {
    let read = answer.all("file").into_iter().filter(|path| Path::new(path).is_absolute());
    let is_cmakes = |path: &&str| path.contains("/share/cmake") && path.contains("/Modules/");
    let own = read.filter(|path| !is_cmakes(path)).map(str::to_owned);
    cuda_model::internal::unique(own.chain(answer.linked_files()))
}

fn not_found(request: &CmakeRequest, answer: &Answer<'_>) -> String {
    let package = &request.package;
    let version = request.version.iter().map(|version| {
        format!(" in version {}", version.replace(&format!("...{}", i32::MAX), " or later"))
    });
    let components = (!request.components.is_empty())
        .then(|| format!(" with the components {}", request.components.join(", ")));
    let wanted: String = version.chain(components).collect();
    let considered = cuda_model::internal::unique(answer.all("considered"));
    let seen: String =
        considered.iter().map(|line| format!("\n  It has passed over {line}")).collect();
    let said: String =
        answer.all("refusal").iter().map(|line| format!("\n  The package says: {line}")).collect();
    let missed =
        answer.all("missed").into_iter().filter(|line| !line.contains(&format!("{package}_DIR")));
    let missed: String =
        missed.map(|line| format!("\n  It could not find {}", line.trim())).collect();
    format!(
        "CMake finds no package `{package}`{wanted}; install it, or put its prefix in CMAKE_PREFIX_PATH{seen}{said}{missed}"
    )
}
