//! What nvcc says of itself and of its layout.

use std::path::Path;

use cubuild_os::is_same_file;
use cuda_arch::{Arch, Support};

use crate::probe::{Prober, macro_value, macro_version};

/// The answer to a dry run, and the architectures.
#[derive(Debug, Clone)]
pub(crate) struct Nvcc {
    pub(crate) path: String,
    pub(crate) support: Support,
    dry_run: String,
}

impl Nvcc {
    /// nvcc runs the host compiler even for a dry run, but does not check its version.
    pub(crate) fn probe(
        prober: &Prober,
        path: &str,
        host: &str,
        flags: &[String],
    ) -> Result<Self, String> {
        let mut args = vec![path, "--dryrun", "--keep", "-ccbin", host, "-c", "probe.cu"];
        args.extend(flags.iter().map(String::as_str));
        // A wrapper may lead to another toolkit at any time, so its answer is not kept.
        let watched =
            |dry_run: &str| is_same_file(path, &tool(dry_run, "nvcc")?).then(|| helpers(dry_run));
        let dry_run = prober.cached(&args, watched)?;
        let listing = prober.cached(&[path, "--list-gpu-code"], |_| watched(&dry_run))?;
        let support = parse_support(&dry_run, &listing)
            .ok_or_else(|| format!("`{path}` does not answer as nvcc does"))?;
        Ok(Self { path: path.to_owned(), support, dry_run })
    }

    /// A variable of nvcc's profile, such as `TOP`.
    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        variable(&self.dry_run, name)
    }

    /// The directories in a variable that holds `-I`, `-isystem` or `-L` flags.
    pub(crate) fn dirs(&self, name: &str) -> Vec<String> {
        let flags = self.variable(name).unwrap_or_default().replace('\\', "/");
        let bare = |word: String| {
            let options = ["-I", "-L", "/LIBPATH:", "-isystem"];
            options.iter().find_map(|option| word.strip_prefix(option)).unwrap_or(&word).to_owned()
        };
        shlex::split(&flags).into_iter().flatten().map(bare).filter(|dir| !dir.is_empty()).collect()
    }

    /// The directory of the real nvcc, behind any wrapper script.
    pub(crate) fn bin(&self) -> &Path {
        self.variable("_HERE_")
            .map(Path::new)
            .or(Path::new(&self.path).parent())
            .unwrap_or(Path::new("/"))
    }

    pub(crate) fn helpers(&self) -> Vec<String> {
        helpers(&self.dry_run)
    }

    /// A program of the toolkit, found as nvcc would.
    pub(crate) fn tool(&self, name: &str) -> Option<String> {
        tool(&self.dry_run, name)
    }
}

fn variable<'a>(dry_run: &'a str, name: &str) -> Option<&'a str> {
    dry_run
        .lines()
        .rev()
        .find_map(|line| line.strip_prefix("#$ ")?.strip_prefix(name)?.strip_prefix('='))
        .map(str::trim)
}

fn tool(dry_run: &str, name: &str) -> Option<String> {
    let within = |list: &str| cubuild_os::which(name, variable(dry_run, list).map(AsRef::as_ref));
    let found = within("CICC_PATH").or_else(|| within("_HERE_")).or_else(|| within("PATH"))?;
    Some(cubuild_os::path_text(found.canonicalize().ok()?))
}

fn helpers(dry_run: &str) -> Vec<String> {
    let programs = ["nvcc", "cudafe++", "cicc", "ptxas", "fatbinary", "nvlink"]
        .iter()
        .filter_map(|name| tool(dry_run, name));
    let data = [
        ("_HERE_", "nvcc.profile"),
        ("NVVMIR_LIBRARY_DIR", "libdevice.10.bc"),
        ("_HERE_", "crt/link.stub"),
        ("TOP", "include/crt/host_runtime.h"),
    ];
    let data = data.iter().filter_map(|(dir, name)| {
        Path::new(variable(dry_run, dir)?).join(name).canonicalize().ok()
    });
    programs.chain(data.map(cubuild_os::path_text)).collect()
}

fn parse_support(dry_run: &str, listing: &str) -> Option<Support> {
    let macros = ["__CUDACC_VER_MAJOR__", "__CUDACC_VER_MINOR__", "__CUDACC_VER_BUILD__"];
    let version = macro_version(dry_run, macros)?;
    let default = Arch::new(u16::try_from(macro_value(dry_run, "__CUDA_ARCH__")? / 10).ok()?);
    let names = listing.split_whitespace().filter(|word| word.starts_with("sm_"));
    let listed: Vec<Arch> = names.flat_map(str::parse).collect();
    (!listed.is_empty()).then(|| Support::new(version, listed, default))
}
