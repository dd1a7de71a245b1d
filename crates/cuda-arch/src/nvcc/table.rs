//! The one table of nvcc's options, from CUDA 11.8 to 13.5.
//!
//! An option that is missing here is passed on as a switch. If it has a value after all, that looks
//! like a second source, and the command runs as it is.

use self::Artifact::{Cubin, Fatbin, Object, Other, Ptx};
use self::Handling::{Makes, Replaced, RunsWhole};

/// What is known of one option.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct NvccOption {
    /// The short spelling with its dash, such as `-gencode`. Code knows the option by this name.
    pub name: &'static str,
    /// The long spelling without its two dashes, where it is another word.
    other_name: Option<&'static str>,
    /// What follows the option.
    pub value: Value,
    /// The steps of a build whose result it can change.
    pub steps: Steps,
    /// What it means for splitting and caching a compile.
    pub handling: Handling,
    /// Whether a host compiler has an option with the same short spelling and the same purpose.
    pub(super) is_shared: bool,
}

/// What follows an option.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Value {
    /// Nothing.
    None,
    /// Text, which a cache key holds as it is.
    Text,
    /// One or more paths, which a cache key holds relative to the directories that it knows.
    Paths,
}

/// Some of the steps that turn CUDA sources into a program.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Steps {
    /// Compiling one source.
    pub compile: bool,
    /// Linking relocatable device code.
    pub device_link: bool,
    /// The device link under LTO, which also generates the machine code.
    pub lto_link: bool,
    /// Linking the program or library.
    pub host_link: bool,
}

/// What an option means for splitting and caching a compile.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Handling {
    /// It is passed on, and is part of the key.
    Keyed,
    /// It says what the command makes.
    Makes(Artifact),
    /// It changes no output of the phases, and the engine does its work instead.
    Replaced,
    /// With it, nvcc runs whole and nothing is cached.
    RunsWhole,
}

/// What a command makes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Artifact {
    /// An object file.
    Object,
    /// PTX.
    Ptx,
    /// Machine code for one architecture.
    Cubin,
    /// Device code for several architectures.
    Fatbin,
    /// Anything else.
    Other,
}

const NO_STEP: Steps =
    Steps { compile: false, device_link: false, lto_link: false, host_link: false };
const COMPILE: Steps = Steps { compile: true, ..NO_STEP };
const LTO_LINK: Steps = Steps { lto_link: true, ..NO_STEP };
const DEVICE_LINK: Steps = Steps { device_link: true, ..LTO_LINK };
const HOST_LINK: Steps = Steps { host_link: true, ..NO_STEP };
/// Whichever step generates machine code.
const CODEGEN: Steps = Steps { compile: true, ..LTO_LINK };
const DEVICE_STEPS: Steps = Steps { compile: true, ..DEVICE_LINK };
const HOST_STEPS: Steps = Steps { host_link: true, ..COMPILE };
const BOTH_LINKS: Steps = Steps { host_link: true, ..DEVICE_LINK };
const ALL_STEPS: Steps = Steps { compile: true, ..BOTH_LINKS };

impl NvccOption {
    /// The option that has this short or long spelling.
    pub fn spelled(spelling: &str) -> Option<&'static Self> {
        match spelling.strip_prefix("--") {
            Some(long) => {
                OPTIONS.iter().find(|option| option.other_name.unwrap_or(&option.name[1..]) == long)
            }
            None => OPTIONS.iter().find(|option| option.name == spelling),
        }
    }

    const fn or(self, other_name: &'static str) -> Self {
        Self { other_name: Some(other_name), ..self }
    }

    const fn shared(self) -> Self {
        Self { is_shared: true, ..self }
    }

    const fn handled(self, handling: Handling) -> Self {
        Self { handling, ..self }
    }
}

const fn switch(name: &'static str, steps: Steps) -> NvccOption {
    let (value, handling) = (Value::None, Handling::Keyed);
    NvccOption { name, other_name: None, value, steps, handling, is_shared: false }
}

const fn text(name: &'static str, steps: Steps) -> NvccOption {
    NvccOption { value: Value::Text, ..switch(name, steps) }
}

const fn paths(name: &'static str, steps: Steps) -> NvccOption {
    NvccOption { value: Value::Paths, ..switch(name, steps) }
}

/// The values of `-Werror` that name warnings which only nvcc has.
pub(super) const OWN_WARNINGS: [&str; 5] = [
    "all-warnings",
    "cross-execution-space-call",
    "default-stream-launch",
    "ext-lambda-captures-this",
    "missing-launch-bounds",
];

static OPTIONS: &[NvccOption] = &[
    // What the command makes.
    switch("-c", COMPILE).or("compile").handled(Makes(Object)).shared(),
    switch("-dc", COMPILE).or("device-c").handled(Makes(Object)),
    switch("-dw", COMPILE).or("device-w").handled(Makes(Object)),
    switch("-ptx", COMPILE).handled(Makes(Ptx)),
    switch("-cubin", COMPILE).handled(Makes(Cubin)),
    switch("-fatbin", COMPILE).handled(Makes(Fatbin)),
    switch("-cuda", COMPILE).handled(Makes(Other)),
    switch("-optix-ir", COMPILE).handled(Makes(Other)),
    switch("-ltoir", COMPILE).handled(Makes(Other)),
    switch("-tilebc", COMPILE).handled(Makes(Other)),
    switch("-tilecubin", COMPILE).handled(Makes(Other)),
    switch("-tilefatbin", COMPILE).handled(Makes(Other)),
    switch("-E", COMPILE).or("preprocess").handled(Makes(Other)).shared(),
    switch("-M", COMPILE).or("generate-dependencies").handled(Makes(Other)).shared(),
    switch("-MM", COMPILE).or("generate-nonsystem-dependencies").handled(Makes(Other)).shared(),
    switch("-dlink", DEVICE_LINK).or("device-link").handled(Makes(Other)),
    switch("-link", HOST_LINK).handled(Makes(Other)),
    switch("-lib", HOST_LINK).handled(Makes(Other)),
    switch("-run", HOST_LINK).handled(Makes(Other)),
    switch("-h", COMPILE).or("help").handled(Makes(Other)),
    switch("-V", COMPILE).or("version").handled(Makes(Other)),
    switch("-code-ls", COMPILE).or("list-gpu-code").handled(Makes(Other)),
    switch("-arch-ls", COMPILE).or("list-gpu-arch").handled(Makes(Other)),
    // Work that the engine does itself.
    switch("-MD", COMPILE).or("generate-dependencies-with-compile").handled(Replaced).shared(),
    switch("-MMD", COMPILE)
        .or("generate-nonsystem-dependencies-with-compile")
        .handled(Replaced)
        .shared(),
    switch("-MP", COMPILE).or("generate-dependency-targets").handled(Replaced).shared(),
    paths("-MF", COMPILE).or("dependency-output").handled(Replaced).shared(),
    text("-MT", COMPILE).or("dependency-target-name").handled(Replaced).shared(),
    text("-t", DEVICE_STEPS).or("threads").handled(Replaced),
    switch("-jobserver", DEVICE_STEPS).handled(Replaced),
    // Options with which nvcc does more than its phases, or shows them.
    switch("-dryrun", DEVICE_STEPS).handled(RunsWhole),
    switch("-v", DEVICE_STEPS).or("verbose").handled(RunsWhole).shared(),
    switch("-v2", DEVICE_STEPS).or("verbose2").handled(RunsWhole),
    switch("-keep", DEVICE_STEPS).handled(RunsWhole),
    paths("-keep-dir", DEVICE_STEPS).handled(RunsWhole),
    switch("-save-temps", DEVICE_STEPS).handled(RunsWhole).shared(),
    switch("-clean", DEVICE_STEPS).or("clean-targets").handled(RunsWhole),
    paths("-time", DEVICE_STEPS).handled(RunsWhole),
    paths("-odir", DEVICE_STEPS).or("output-directory").handled(RunsWhole),
    paths("-fdevice-time-trace", COMPILE).handled(RunsWhole),
    text("-fdevice-time-trace-granularity", COMPILE).handled(RunsWhole),
    switch("-fdevice-syntax-only", COMPILE).handled(RunsWhole),
    // Files, tools and search paths.
    paths("-o", ALL_STEPS).or("output-file").shared(),
    paths("-optf", ALL_STEPS).or("options-file"),
    paths("-include", COMPILE).or("pre-include").shared(),
    paths("-I", COMPILE).or("include-path").shared(),
    paths("-isystem", COMPILE).or("system-include").shared(),
    text("-D", COMPILE).or("define-macro").shared(),
    text("-U", COMPILE).or("undefine-macro").shared(),
    text("-x", COMPILE).shared(),
    text("-l", BOTH_LINKS).or("library").shared(),
    paths("-L", BOTH_LINKS).or("library-path").shared(),
    paths("-ccbin", ALL_STEPS).or("compiler-bindir"),
    switch("-allow-unsupported-compiler", DEVICE_STEPS),
    paths("-arbin", HOST_LINK).or("archiver-binary"),
    text("-cudart", HOST_LINK),
    text("-cudadevrt", BOTH_LINKS),
    paths("-ldir", DEVICE_STEPS).or("libdevice-directory"),
    text("-target-dir", DEVICE_STEPS).or("target-directory"),
    switch("-noprof", DEVICE_STEPS).or("dont-use-profile"),
    switch("-objtemp", DEVICE_STEPS).or("objdir-as-tempdir"),
    switch("-use-local-env", DEVICE_STEPS),
    switch("-force-cl-env-setup", DEVICE_STEPS),
    text("-qpp-config", DEVICE_STEPS),
    text("-idp", COMPILE).or("input-drive-prefix"),
    text("-ddp", COMPILE).or("dependency-drive-prefix"),
    text("-dp", COMPILE).or("drive-prefix"),
    text("-run-args", HOST_LINK),
    // Options that are handed to one tool.
    text("-Xcompiler", COMPILE).or("compiler-options"),
    text("-Xcudafe", COMPILE).or("cudafe-options"),
    text("-Xcicc", COMPILE).or("cicc-options"),
    text("-Xptxas", CODEGEN).or("ptxas-options"),
    text("-Xtileiras", COMPILE).or("tileiras-options"),
    text("-Xnvasm", COMPILE).or("nvasm-options"),
    text("-Xnvdisasm", COMPILE).or("nvdisasm-options"),
    text("-Xfatbin", DEVICE_STEPS).or("fatbin-options"),
    text("-Xnvprune", DEVICE_LINK).or("nvprune-options"),
    text("-Xnvlink", DEVICE_LINK).or("nvlink-options"),
    text("-Xlinker", HOST_LINK).or("linker-options").shared(),
    text("-Xarchive", HOST_LINK).or("archive-options"),
    switch("-forward-unknown-to-host-compiler", COMPILE),
    switch("-forward-unknown-to-host-linker", HOST_LINK),
    switch("-forward-unknown-opts", HOST_STEPS),
    // The language, and host code.
    text("-std", COMPILE).shared(),
    text("-stdlib", HOST_STEPS).shared(),
    text("-O", COMPILE).or("optimize").shared(),
    switch("-g", COMPILE).or("debug").shared(),
    switch("-pg", HOST_STEPS).or("profile").shared(),
    text("-m", DEVICE_STEPS).or("machine").shared(),
    switch("-m64", DEVICE_STEPS).shared(),
    switch("-noeh", COMPILE).or("no-exceptions"),
    switch("-utf-8", COMPILE).shared(),
    text("-ftemplate-backtrace-limit", COMPILE).shared(),
    text("-ftemplate-depth", COMPILE).shared(),
    switch("-nohdinitlist", COMPILE).or("no-host-device-initializer-list"),
    switch("-nohdmoveforward", COMPILE).or("no-host-device-move-forward"),
    switch("-expt-relaxed-constexpr", COMPILE),
    switch("-extended-lambda", COMPILE),
    switch("-expt-extended-lambda", COMPILE),
    text("-static-global-template-stub", COMPILE),
    text("-device-entity-has-hidden-visibility", COMPILE),
    text("-default-stream", COMPILE),
    text("-frandom-seed", COMPILE).shared(),
    switch("-safety-compat", COMPILE).or("safety-compatibility"),
    // Device code.
    text("-arch", DEVICE_STEPS).or("gpu-architecture"),
    text("-code", DEVICE_STEPS).or("gpu-code"),
    text("-gencode", DEVICE_STEPS).or("generate-code"),
    text("-rdc", COMPILE).or("relocatable-device-code"),
    switch("-G", DEVICE_STEPS).or("device-debug"),
    switch("-lineinfo", CODEGEN).or("generate-line-info"),
    text("-dopt", CODEGEN),
    text("-Ofc", CODEGEN).or("Ofast-compile"),
    switch("-dlto", DEVICE_STEPS).or("dlink-time-opt"),
    switch("-lto", DEVICE_STEPS),
    switch("-gen-opt-lto", CODEGEN),
    text("-split-compile", CODEGEN),
    text("-split-compile-extended", LTO_LINK),
    text("-e", COMPILE).or("entries"),
    text("-maxrregcount", CODEGEN),
    switch("-use_fast_math", COMPILE),
    text("-ftz", COMPILE),
    text("-prec-div", COMPILE),
    text("-prec-sqrt", COMPILE),
    text("-fmad", COMPILE),
    switch("-extra-device-vectorization", COMPILE),
    switch("-restrict", COMPILE),
    switch("-keep-device-functions", COMPILE),
    switch("-src-in-ptx", COMPILE).or("source-in-ptx"),
    switch("-ewp", COMPILE).or("extensible-whole-program"),
    switch("-astoolspatch", COMPILE).or("compile-as-tools-patch"),
    text("-jtd", CODEGEN).or("jump-table-density"),
    switch("-reloc-ptx", DEVICE_LINK).or("relocatable-ptx"),
    text("-device-stack-protector", CODEGEN),
    text("-sanitize", DEVICE_STEPS),
    text("-fdevice-sanitize", DEVICE_STEPS),
    paths("-apply-controls", COMPILE),
    switch("-skip-ptx-semantics-check", COMPILE),
    text("-dQ", COMPILE).or("version-ident"),
    switch("-enable-tile", COMPILE),
    text("-tile-preview", COMPILE),
    switch("-tile-only", COMPILE),
    switch("-simt-only", COMPILE),
    switch("-no-compress", DEVICE_STEPS),
    text("-compress-mode", DEVICE_STEPS),
    switch("-concat", DEVICE_STEPS),
    switch("-prune", DEVICE_LINK),
    // Linking.
    switch("-shared", HOST_LINK).shared(),
    switch("-nodlink", HOST_LINK).or("no-device-link"),
    switch("-r", HOST_LINK).or("relocatable-link").shared(),
    switch("-r", HOST_LINK).or("host-relocatable-link").shared(),
    text("-hls", HOST_LINK).or("host-linker-script"),
    switch("-aug-hls", HOST_LINK).or("augment-host-linker-script"),
    // Messages.
    switch("-w", DEVICE_STEPS).or("disable-warnings").shared(),
    text("-Werror", DEVICE_STEPS).shared(),
    switch("-Wreorder", COMPILE).shared(),
    switch("-Wconversion", COMPILE).shared(),
    switch("-Wdefault-stream-launch", COMPILE),
    switch("-Wmissing-launch-bounds", COMPILE),
    switch("-Wext-lambda-captures-this", COMPILE),
    switch("-Wno-deprecated-declarations", COMPILE).shared(),
    switch("-Wno-deprecated-gpu-targets", DEVICE_STEPS),
    switch("-res-usage", DEVICE_STEPS).or("resource-usage"),
    text("-opt-info", COMPILE).or("optimization-info"),
    switch("-err-no", COMPILE).or("display-error-number"),
    switch("-no-err-no", COMPILE).or("no-display-error-number"),
    text("-diag-error", COMPILE),
    text("-diag-suppress", COMPILE),
    text("-diag-warn", COMPILE),
    text("-brief-diag", COMPILE).or("brief-diagnostics"),
    text("-fmax-errors", COMPILE).shared(),
];
