//! The files, the command and the variables with which CMake is asked.

use cubuild_os::path_text;
use cuda_model::internal::Consumer;
use cuda_model::{CudaCompiler, Environment, Language};

use super::package::{CmakePackage, CmakeRequest};
use super::probes::Probes;
use crate::found::Found;

const FIXED_FILES: [(&str, &str); 5] = [
    (CmakeRun::SCRIPT, include_str!("ask.cmake")),
    ("reply.cmake", include_str!("reply.cmake")),
    ("CMakeLists.txt", include_str!("project.cmake")),
    ("find.cmake", include_str!("find.cmake")),
    ("probe.cmake", include_str!("probe.cmake")),
];

/// These would change how CMake sets up the project, and are meant for other builds.
const WITHHELD: [&str; 6] = [
    "CMAKE_GENERATOR",
    "CMAKE_GENERATOR_PLATFORM",
    "CMAKE_GENERATOR_TOOLSET",
    "CMAKE_CONFIGURATION_TYPES",
    "CUDAARCHS",
    "MAKEFLAGS",
];

/// One run of CMake. Write `files` into a folder, and run `cmake -P` on the script among them.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct CmakeRun {
    /// The program.
    pub cmake: String,
    /// Each file's name and text.
    pub files: Vec<(&'static str, String)>,
    /// All variables of the program.
    pub env: Environment,
}

impl CmakeRun {
    /// The name of the script.
    pub const SCRIPT: &str = "ask.cmake";
    /// The name of the file that it writes beside itself, for [`CmakeAnswer`](super::CmakeAnswer).
    pub const ANSWER: &str = "answer.txt";
}

/// What differs between two runs with one toolchain.
struct Question {
    /// Cache variables, besides those of the toolchain and of the request.
    variables: Vec<(String, String)>,
    /// The calls that find the packages, and those that add the probes.
    packages: String,
    probes: String,
}

impl Found {
    /// The run that looks for a package, or why there can be none.
    pub fn cmake_search(&self, request: &CmakeRequest) -> Result<CmakeRun, String> {
        let question = Question {
            variables: switches([("CUBUILD_MAY_RETRY", self.has_toolkit())]),
            packages: find_call(request) + &call("cubuild_describe", [&request.package]),
            probes: String::new(),
        };
        self.cmake_run(request, question)
    }

    /// The run that tells what the targets of `packages` are for `consumers`, who name them as CMake does.
    ///
    /// There must be at least one package, and each must be able to join the others.
    pub fn cmake_probes(
        &self,
        packages: &[&CmakePackage],
        consumers: &[Consumer],
    ) -> Result<CmakeRun, String> {
        let probes = self.probes(packages, consumers);
        let finds_toolkit =
            self.has_toolkit() && packages.iter().any(|package| package.knows_languages);
        let mut variables = switches([
            ("CUBUILD_FIND_TOOLKIT", finds_toolkit),
            ("CUBUILD_ENABLE_CUDA", probes.has_cuda),
        ]);
        let mut calls = String::new();
        for CmakePackage { request, dir, main, .. } in packages {
            // Another package that needs this one must not find a different copy first.
            variables.extend(dir.clone().map(|dir| (format!("{}_DIR", request.package), dir)));
            calls += &find_call(request);
            if main.as_ref().is_some_and(|name| name.starts_with("cubuild::")) {
                calls += &call("cubuild_add_target_of_variables", [&request.package]);
            }
        }
        let probes = probes.arguments().map(|arguments| call("cubuild_probe", arguments));
        let probes = ["cubuild_prepare_probes()\n".to_owned()].into_iter().chain(probes).collect();
        self.cmake_run(&packages[0].request, Question { variables, packages: calls, probes })
    }

    pub(super) fn probes(&self, packages: &[&CmakePackage], consumers: &[Consumer]) -> Probes {
        // Enabling CUDA takes seconds, so it is done only where it can change the answer.
        let has_sources =
            consumers.iter().any(|consumer| consumer.languages.contains(&Language::Cuda));
        let matters = |package: &&CmakePackage| {
            package.needs_cuda || (package.knows_languages && has_sources)
        };
        let has_cuda = self.has_toolkit() && packages.iter().any(matters);
        Probes::new(consumers, self.toolchain.host.cc.is_some(), has_cuda)
    }

    fn cmake_run(&self, request: &CmakeRequest, question: Question) -> Result<CmakeRun, String> {
        let (program, package) =
            (self.prober.env.get("CMAKE").unwrap_or("cmake"), &request.package);
        let cmake = self.prober.locate(program).ok_or_else(|| {
            format!("`{program}` is needed to find the package `{package}`, and is not on PATH; install CMake 3.21 or newer, as by `pip install cmake`, or name it in CMAKE")
        })?;
        let common = self.variables(request).into_iter();
        let variables = (common.map(|(name, value)| (name.to_owned(), value)))
            .chain(request.variables.iter().cloned())
            .chain(question.variables);
        let definitions = variables.map(|(name, value)| {
            let (name, kind) = name.split_once(':').unwrap_or((&name, "STRING"));
            call("set", [name, &value, "CACHE", kind, "", "FORCE"])
        });
        let mut files = FIXED_FILES.map(|(name, text)| (name, text.to_owned())).to_vec();
        files.push(("variables.cmake", definitions.collect()));
        files.extend([("packages.cmake", question.packages), ("probes.cmake", question.probes)]);
        Ok(CmakeRun { cmake, files, env: self.cmake_environment() })
    }

    /// The cache variables that give CMake this toolchain.
    fn variables(&self, request: &CmakeRequest) -> Vec<(&'static str, String)> {
        let (toolchain, host) = (&self.toolchain, &self.toolchain.host);
        let prefixes: Vec<String> = self.prefixes().iter().map(path_text).collect();
        let mut variables = vec![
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
            variables.extend(self.cuda_variables());
        }
        variables
    }

    fn cuda_variables(&self) -> Vec<(&'static str, String)> {
        let (toolchain, toolkit) = (&self.toolchain, &self.toolchain.toolkit);
        let mut variables = vec![("CUDAToolkit_ROOT", toolkit.root.clone())];
        // No compiler knows where the libraries of the wheels and of conda are.
        let mut flags: Vec<String> =
            toolkit.lib_dirs.iter().map(|dir| format!("\"-L{dir}\"")).collect();
        if toolchain.cuda_compiler == CudaCompiler::Clang {
            flags.push(format!("\"--cuda-path={}\"", toolkit.clang_root));
            flags.push("-Wno-unknown-cuda-version".to_owned());
            variables.push(("CMAKE_CUDA_COMPILER", toolchain.host.cxx.clone()));
            // CMake would link a program to identify clang, for which not every installation has the parts.
            let only_compile = "-c --cuda-host-only -nocudainc -nocudalib -D__CUDACC__";
            variables.push(("CUBUILD_FLAGS_TO_IDENTIFY", only_compile.to_owned()));
            // CMake would try only old architectures, which newer toolkits have dropped.
            let default = toolkit.support.default_arch();
            variables.push(("CMAKE_CUDA_ARCHITECTURES", default.to_string()));
        } else {
            // Whether the host compiler will do has been decided already.
            flags.push("-allow-unsupported-compiler".to_owned());
            flags.extend_from_slice(&toolkit.nvcc_flags);
            let host = &toolchain.host.cxx;
            variables.push(("CMAKE_CUDA_COMPILER", toolkit.nvcc.clone()));
            variables.push(("CMAKE_CUDA_HOST_COMPILER", host.clone()));
        }
        variables.push(("CMAKE_CUDA_FLAGS", flags.join(" ")));
        variables
    }

    fn cmake_environment(&self) -> Environment {
        let env = self.prober.env.changed(&self.toolchain.env);
        let mut env = WITHHELD.iter().fold(env, |env, name| env.without(name));
        if self.prober.locate("ninja").is_some() {
            env = env.with("CMAKE_GENERATOR", "Ninja");
        }
        // CMake does not find the libraries of NVIDIA's wheels by itself, and many packages ask for them.
        self.has_toolkit().then(|| self.for_other_tools(&env, true).ok()).flatten().unwrap_or(env)
    }
}

fn switches<const N: usize>(all: [(&str, bool); N]) -> Vec<(String, String)> {
    all.map(|(name, is_on)| (name.to_owned(), if is_on { "ON" } else { "OFF" }.to_owned())).to_vec()
}

fn find_call(request: &CmakeRequest) -> String {
    let components = (!request.components.is_empty()).then(|| "COMPONENTS".to_owned());
    let rest = request.version.iter().chain(&components).chain(&request.components);
    call("cubuild_find", [&request.package].into_iter().chain(rest))
}

/// A line of CMake that passes each argument as it is.
fn call(command: &str, arguments: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let quoted = arguments.into_iter().map(|argument| {
        let escaped = argument.as_ref().replace('\\', r"\\").replace('"', "\\\"");
        format!("\"{}\"", escaped.replace('$', r"\$"))
    });
    format!("{command}({})\n", quoted.collect::<Vec<_>>().join(" "))
}
