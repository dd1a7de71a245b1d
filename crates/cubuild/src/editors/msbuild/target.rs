//! What Visual Studio is to know of one target in one profile.

use std::collections::BTreeSet;
use std::path::Path;

use cubuild_os::path_text;
use cuda_model::internal::unique;
use cuda_model::{Action, FilePath, Language, Product, TargetKind};

use crate::compile_commands::host_arguments;
use crate::plan::Plan;

const HEADER_EXTENSIONS: [&str; 7] = ["h", "hh", "hpp", "hxx", "cuh", "inl", "inc"];

/// nvcc includes these unasked. With them, IntelliSense knows `__global__` and `threadIdx`.
const IMPLICIT_HEADERS: [&str; 2] = ["cuda_runtime.h", "device_launch_parameters.h"];

/// A target in one plan, with its own actions.
pub(super) struct Target<'a> {
    pub(super) plan: &'a Plan,
    pub(super) product: &'a Product,
    pub(super) actions: &'a [&'a Action],
}

pub(super) struct Configuration {
    pub(super) build: Vec<String>,
    pub(super) clean: Vec<String>,
    pub(super) output: Option<String>,
    pub(super) parsing: Parsing,
    pub(super) launch: Option<Launch>,
}

/// How IntelliSense reads the sources.
#[derive(Default)]
pub(super) struct Parsing {
    pub(super) defines: Vec<String>,
    pub(super) include_dirs: Vec<String>,
    pub(super) forced_includes: Vec<String>,
    /// Such as `c++17`.
    pub(super) standard: Option<String>,
}

/// How the debugger starts the program.
pub(super) struct Launch {
    pub(super) args: Vec<String>,
    pub(super) dir: String,
    pub(super) dll_dirs: Vec<String>,
    pub(super) is_test: bool,
}

impl Target<'_> {
    pub(super) fn configuration(&self, cubuild: &str, options: &[String]) -> Configuration {
        let (layout, product) = (&self.plan.graph.layout, self.product);
        let command = |verb: &str| {
            let start = [cubuild, verb, &product.name, "-C", layout.root(), "--ignore-configured"];
            start.map(str::to_owned).into_iter().chain(options.to_vec()).collect()
        };
        let launch = (product.kind == TargetKind::Executable).then(|| Launch {
            args: product.args.clone(),
            dir: self.plan.working_dir(product.working_dir.as_ref()),
            dll_dirs: product.runtime_dirs.iter().map(|dir| layout.absolute(dir)).collect(),
            is_test: product.test,
        });
        Configuration {
            build: command("build"),
            clean: command("clean"),
            output: self.plan.path_of(product).map(path_text),
            parsing: self.parsing(),
            launch,
        }
    }

    /// The flags of all its compiles together. Where two differ, those of the first count.
    fn parsing(&self) -> Parsing {
        let (layout, mut parsing) = (&self.plan.graph.layout, Parsing::default());
        let mut has_cuda = false;
        for action in self.actions {
            let Some(hints) = &action.compile else { continue };
            has_cuda |= hints.language == Language::Cuda;
            parsing.add(host_arguments(action, layout));
        }
        // A target of headers has no compile, but it has what it gives to its users.
        let offered = self.product.include_dirs.iter().chain(&self.product.system_include_dirs);
        parsing.include_dirs.extend(offered.map(|dir| layout.absolute(dir)));
        parsing.defines.extend_from_slice(&self.product.defines);
        if has_cuda {
            parsing
                .include_dirs
                .extend_from_slice(&self.plan.loaded.found.toolchain.toolkit.include_dirs);
            parsing.forced_includes.splice(0..0, IMPLICIT_HEADERS.map(str::to_owned));
        }

        let mut macros = BTreeSet::new();
        parsing.defines.retain(|define| macros.insert(define.split('=').next().map(str::to_owned)));
        let dirs = parsing.include_dirs.iter().map(|dir| layout.absolute(&FilePath::new(dir)));
        parsing.include_dirs = unique(dirs);
        parsing.forced_includes = unique(parsing.forced_includes);
        parsing
    }

    /// Its sources, the headers beside them, and those in the include directories that it offers.
    pub(super) fn files(&self) -> BTreeSet<String> {
        let layout = &self.plan.graph.layout;
        let compiled =
            self.actions.iter().filter_map(|action| Some(&action.compile.as_ref()?.source));
        let sources = compiled.chain(self.product.sources.iter().map(|source| &source.path));
        let mut files: BTreeSet<String> = sources.map(|source| layout.absolute(source)).collect();

        let beside: BTreeSet<String> =
            files.iter().filter_map(|file| Path::new(file).parent().map(path_text)).collect();
        beside.iter().for_each(|dir| self.add_headers(Path::new(dir), false, &mut files));
        let declared =
            self.plan.loaded.project.targets.iter().find(|target| target.name == self.product.name);
        let usages =
            declared.into_iter().flat_map(|target| [&target.settings.usage, &target.public]);
        for dir in usages.flat_map(|usage| &usage.include_dirs).map(|dir| layout.absolute(dir)) {
            self.add_headers(Path::new(&dir), true, &mut files);
        }
        files
    }

    fn add_headers(&self, dir: &Path, is_recursive: bool, files: &mut BTreeSet<String>) {
        let is_own = dir.starts_with(self.plan.graph.layout.root());
        if !is_own || dir.starts_with(path_text(self.plan.top_build_dir())) {
            return;
        }
        for entry in std::fs::read_dir(dir).into_iter().flatten().flatten() {
            let path = entry.path();
            if entry.file_name().as_encoded_bytes().starts_with(b".") {
                continue;
            } else if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                is_recursive.then(|| self.add_headers(&path, true, files));
            } else if is_header(&path) {
                files.insert(path_text(path));
            }
        }
    }
}

pub(super) fn is_header(path: &Path) -> bool {
    path.extension().is_some_and(|end| HEADER_EXTENSIONS.iter().any(|known| end == *known))
}

impl Parsing {
    /// Takes what it needs from the arguments of GCC, clang or MSVC.
    fn add(&mut self, args: Vec<String>) {
        let mut args = args.into_iter();
        while let Some(arg) = args.next() {
            let mut value_of = |options: &[&str]| {
                let joined = options.iter().find_map(|option| arg.strip_prefix(option))?;
                if joined.is_empty() { args.next() } else { Some(joined.to_owned()) }
            };
            if let Some(define) = value_of(&["-D", "/D"]) {
                self.defines.push(define);
            } else if let Some(dir) = value_of(&["-I", "/I", "-isystem", "/external:I"]) {
                self.include_dirs.push(dir);
            } else if let Some(header) = value_of(&["-include", "/FI"]) {
                self.forced_includes.push(header);
            } else if let Some(standard) = value_of(&["-std=", "/std:"]) {
                let standard = standard.replace("gnu", "c");
                self.standard =
                    self.standard.take().or(standard.starts_with("c++").then_some(standard));
            } else if ["-c", "-o", "-MF", "-MT"].contains(&arg.as_str()) {
                // An absolute path follows, which could start like an option of MSVC.
                args.next();
            }
        }
    }
}
