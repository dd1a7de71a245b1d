//! The project that builds the runtime for one toolkit and one host compiler.

use std::path::PathBuf;

use cubuild_os::Hasher;
use cuda_arch::{Arch, HostFamily, Multiprocessor, OptLevel, Standard};
use cuda_model::{Command, FilePath, Project, Runtime, Target, TargetKind, Toolchain};

use crate::server::ARGUMENT;
use crate::toolkit::Headers;
use crate::translate::quoted;

/// Each file below `native`, with its text.
const SOURCES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/sources.rs"));

/// The project's build directory, relative to its root.
pub const BUILD_DIR: &str = "build";

/// Where a copy of the running program belongs, relative to the project's root.
pub const TRANSLATOR: &str = "translator";

/// The runtime library, relative to the project's root. The stand-in for the driver lies beside it.
pub const RUNTIME: &str = "build/lib/libcubuild-emulator.so";

/// The header that each CUDA source starts with, relative to the project's root.
pub const DEVICE_CHOICE: &str = "common/device_choice.h";

/// The starts of the paths of the sources that kernels spend their time in. The user waits while the runtime
/// is compiled, so only these are optimised.
const HOT_SOURCES: [&str; 9] = [
    "runtime/accesses",
    "runtime/block",
    "runtime/fiber",
    "runtime/grid",
    "runtime/instructions/",
    "runtime/products",
    "runtime/races/block_order",
    "runtime/races/shadow",
    "runtime/synchronization",
];

/// The emulator for one toolchain.
#[derive(Debug)]
pub struct Support<'a> {
    toolchain: &'a Toolchain,
    headers: Headers,
}

impl<'a> Support<'a> {
    /// Reads what it needs of the toolkit's headers.
    pub fn new(toolchain: &'a Toolchain) -> Self {
        Self { toolchain, headers: Headers::read(&toolchain.toolkit.include_dirs) }
    }

    /// A name that differs whenever the files, the project or the translator do.
    pub fn identity(&self) -> String {
        let mut hasher = Hasher::default();
        hasher.all(self.files("").into_iter().flat_map(|(path, text)| [path, text]));
        hasher.add(env!("TRANSLATOR_DIGEST")).add(self.toolchain.host.version.to_string());
        hasher.add(&self.toolchain.toolkit.root).add(self.toolchain.toolkit.version().to_string());
        format!("{:.16}", hasher.finish().to_string())
    }

    /// What must lie in the project's root: each file's relative path, and its text.
    pub fn files(&self, root: &str) -> Vec<(String, String)> {
        let is_hot = |path: &str| HOT_SOURCES.iter().any(|start| path.starts_with(start));
        let is_in = |path: &str, folders: &[&str]| folders.iter().any(|it| path.starts_with(it));
        let generated = [
            ("hot.cpp", joined(is_hot)),
            (
                "cold.cpp",
                joined(|path| !is_hot(path) && is_in(path, &["runtime/", "api/", "libraries/"])),
            ),
            ("generated/build.h", self.build_header(root)),
            ("generated/devices.inc", device_table()),
            ("generated/functions.inc", self.headers.functions()),
            ("generated/driver_errors.inc", self.headers.driver_errors()),
        ];
        let own = SOURCES.iter().map(|(path, text)| (*path, (*text).to_owned()));
        own.chain(generated).map(|(path, text)| (path.to_owned(), text)).collect()
    }

    /// The toolkit's files that some of [`files`](Self::files) are made from, whether they exist or not.
    pub fn headers(&self) -> Vec<PathBuf> {
        Headers::paths(&self.toolchain.toolkit.include_dirs).collect()
    }

    /// The project that builds the runtime.
    pub fn project(&self) -> Project {
        let lister = Target::executable("list-errors")
            .sources(["tools/list_errors.cpp"])
            .deps(["cuda::cudart_static"]);
        let program = lister.output(&self.toolchain.platform);
        let args = program.iter().map(|file| format!("{BUILD_DIR}/{}", file.as_str()));
        let mut errors = Command::new("errors", args).stdout("runtime_errors.inc");
        errors.inputs.extend(program);

        let mut hot = self.part("hot", "hot.cpp");
        hot.settings.opt_level = Some(OptLevel::O2);
        let mut variables = self.part("variables", "debugging/variables.cpp");
        variables.settings.debug = Some(true);
        let mut driver = Target::shared_library("cuda")
            .sources(["stand_ins/driver.cpp"])
            .deps(["cubuild-emulator"]);
        driver.version = Some("1".to_owned());
        let mut runtime = Target::shared_library("cubuild-emulator")
            .sources(["stand_ins/missing_functions.cpp"])
            .include_dirs(["generated"])
            .system_include_dirs(self.toolkit_dirs())
            .deps(["hot", "cold", "variables", "texts", "threads"])
            .libs(["dl"])
            // Its threads outlive a library that has loaded it.
            .link_flags([
                "-Wl,-z,nodelete,-z,defs,-Bsymbolic-functions,--version-script=tools/versions.map",
            ]);
        runtime.settings.runtime = Some(Runtime::None);
        let texts = self.part("texts", "stand_ins/error_texts.cpp").deps(["errors"]);

        let targets =
            [lister, hot, self.part("cold", "cold.cpp"), variables, texts, runtime, driver];
        let mut project =
            targets.into_iter().fold(Project::new("emulator").command(errors), Project::target);
        project.settings.std = Standard::cxx("c++20").ok();
        project.settings.opt_level = Some(OptLevel::O0);
        let flags = [
            "-fno-exceptions",
            "-fvisibility=hidden",
            "-ffp-contract=off",
            "-fno-strict-aliasing",
            "-fPIC",
        ];
        project.settings.usage.flags.cxx = flags.map(str::to_owned).to_vec();
        project
    }

    fn part(&self, name: &str, source: &str) -> Target {
        let part =
            Target::new(name, TargetKind::Object).sources([source]).include_dirs(["generated"]);
        part.system_include_dirs(self.toolkit_dirs())
    }

    fn toolkit_dirs(&self) -> impl Iterator<Item = FilePath> {
        self.toolchain.toolkit.include_dirs.iter().map(|dir| FilePath::new(dir))
    }

    /// What the runtime tells the translator.
    fn build_header(&self, root: &str) -> String {
        let Toolchain { host, toolkit, .. } = self.toolchain;
        let list =
            |words: Vec<&String>| Vec::from_iter(words.into_iter().map(|it| quoted(it))).join(", ");
        let real = |dir: &String| std::fs::canonicalize(dir).ok().map(cubuild_os::path_text);
        let library_dirs =
            Vec::from_iter(toolkit.include_dirs.iter().chain(&host.include_dirs).filter_map(real));
        let driver = RUNTIME.replace("libcubuild-emulator.so", "libcuda.so.1");
        let constants = [
            ("const char* kEmulatorRoot", quoted(root)),
            ("const char* kRuntimeLibrary", quoted(&format!("{root}/{RUNTIME}"))),
            ("const char* kDriverLibrary", quoted(&format!("{root}/{driver}"))),
            ("const char* kTranslatorArgument", quoted(ARGUMENT)),
            ("const char* kCompiler[]", list([&host.cxx].into_iter().chain(&host.flags).collect())),
            ("bool kCompilerIsClang", (host.family == HostFamily::Clang).to_string()),
            ("const char* kLibraryDirs[]", list(library_dirs.iter().collect())),
        ];
        let lines = constants.map(|(name, value)| format!("constexpr {name} = {{{value}}};\n"));
        format!("#pragma once\n{}", lines.concat())
    }
}

/// One source that includes many. The library's headers are then read only once.
fn joined(is_wanted: impl Fn(&str) -> bool) -> String {
    let paths = SOURCES.iter().map(|(path, _)| path);
    let own = paths.filter(|path| path.ends_with(".cpp") && is_wanted(path));
    own.map(|path| format!("#include \"{path}\"\n")).collect()
}

/// The rows of `Device` in the runtime's `device.h`.
fn device_table() -> String {
    let known =
        (0..1000).filter_map(|number| Some((number, Multiprocessor::of(Arch::new(number))?)));
    known
        .map(|(number, own)| {
            format!("{{{number}, {}, {}, {}}},\n", own.warps, own.blocks, own.shared_kib)
        })
        .collect()
}
