//! The toolkits and programs that tests and benchmarks need. Each is installed on first use, once.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use cubuild::model::{Environment, Platform};
use cubuild::toolchain::Install;

/// The release of NVIDIA's wheels that the tests are written against.
pub const PINNED: &str = "13.0.2";

/// The file that marks a tool as installed.
const COMPLETE: &str = ".complete";

fn environment() -> Environment {
    std::env::vars_os().collect()
}

/// NVIDIA's wheels of a release, with more libraries or tools.
pub fn wheels(version: &str, with: &[&str], aarch64: bool) -> PathBuf {
    let target = aarch64.then(|| Platform::new("aarch64-unknown-linux-gnu"));
    let install =
        target.into_iter().fold(Install::new(version).with(with.iter().copied()), Install::target);
    // Another release must not become the newest one that the user's own builds find.
    let env = if version == PINNED {
        environment()
    } else {
        environment().with("CUBUILD_CACHE_DIR", tools_dir())
    };
    install.installed(&env).unwrap_or_else(|| {
        eprintln!("Installing NVIDIA's wheels of CUDA {version} through pip into your cache. This happens once.");
        let mut progress = |line: &str| { if line.starts_with("Collecting") { eprintln!("  {line:.100}"); } };
        install.run(&env, &mut progress).unwrap_or_else(|error| panic!("{error}"))
    })
}

/// The root of CUDA 13.0, as the wheels install it.
pub fn cuda13() -> PathBuf {
    wheels(PINNED, &["cublas", "curand", "cuobjdump"], false)
}

/// The root of a toolkit with aarch64 libraries. It is another release, so that 13.0 stays as the wheels are.
pub fn cuda_for_aarch64() -> PathBuf {
    wheels("13.1.1", &[], true)
}

/// The root of CUDA 12.6, as conda installs it.
pub fn cuda12() -> PathBuf {
    conda_cuda("12.6", &["cuda-driver-dev"])
}

/// CUDA 13, and in the long form of a test also CUDA 12.
pub fn one_toolkit_or_both() -> Vec<PathBuf> {
    crate::short_or_long(vec![cuda13()], vec![cuda13(), cuda12()])
}

/// The root of a release from conda-forge.
pub fn conda_cuda(release: &str, more: &[&str]) -> PathBuf {
    let version = format!("cuda-version={release}");
    let name = [&["cuda", release], more].concat().join("-");
    conda(&name, &[&[version.as_str(), "cuda-nvcc-impl", "cuda-cudart-dev"], more].concat())
}

/// The C++ compiler of a current distribution: GCC 15, with the headers and libraries of glibc 2.39.
pub fn current_gcc() -> PathBuf {
    let arch = std::env::consts::ARCH;
    let platform = if arch == "x86_64" { "linux-64".to_owned() } else { format!("linux-{arch}") };
    let packages = [format!("gxx_impl_{platform}=15"), format!("sysroot_{platform}=2.39")];
    let prefix = conda("gcc-15-glibc-2.39", &[&packages[0], &packages[1]]);
    prefix.join(format!("bin/{arch}-conda-linux-gnu-g++"))
}

/// A clang that nvcc 13.0 supports as its host compiler.
pub fn clang_for_nvcc() -> PathBuf {
    program("clang++-19")
}

/// A sysroot with the standard library of this Rust for another target.
pub fn rust_std(triple: &str) -> PathBuf {
    let version = crate::Run::of(Command::new("rustc").arg("--version")).stdout;
    let package = format!("rust-std-{triple}={}", version.split(' ').nth(1).unwrap_or_default());
    conda(&package.replace('=', "-"), &["--no-deps", &package])
}

/// The prefix of the oldest Rust that cubuild supports, with the standard library for aarch64 too.
pub fn oldest_rust() -> PathBuf {
    let version = env!("CARGO_PKG_RUST_VERSION");
    let own = format!("rust-std-{}-unknown-linux-gnu", std::env::consts::ARCH);
    let packages = ["rust", &own, "rust-std-aarch64-unknown-linux-gnu"]
        .map(|name| format!("{name}={version}"));
    conda(&format!("rust-{version}"), &["--no-deps", &packages[0], &packages[1], &packages[2]])
}

/// A program by name: from `PATH`, or else installed.
pub fn program(name: &str) -> PathBuf {
    let on_path = || {
        std::env::split_paths(&std::env::var_os("PATH")?)
            .map(|dir| dir.join(name))
            .find(|path| path.is_file())
    };
    match name {
        // The benchmarks compare with current releases, whatever the system has.
        "cmake" => pip("cmake==4.*").join("cmake/data/bin/cmake"),
        "sccache" => pip("sccache==0.16.*").join("bin/sccache"),
        "sccache-dist" => pip("sccache==0.16.*").join("bin/sccache-dist"),
        "cuobjdump" | "nvdisasm" => cuda13().join("bin").join(name),
        _ => on_path().unwrap_or_else(|| {
            let package = match name {
                "ninja" => "ninja-build",
                "clang++-19" => "clang-19",
                "clang++-22" => "clang-22",
                "aarch64-linux-gnu-g++" => "g++-aarch64-linux-gnu",
                "qemu-aarch64" => "qemu-user",
                "x86_64-w64-mingw32-gcc" => "gcc-mingw-w64-x86-64",
                "llvm-lib-22" => "llvm-22",
                "wine" => "wine wine64",
                "bwrap" => "bubblewrap",
                same => same,
            };
            apt(package);
            on_path().unwrap_or_else(|| panic!("the package {package} has no {name}"))
        }),
    }
}

/// The distribution's nginx. Its package is unpacked, since installing it would start a server.
pub fn nginx() -> PathBuf {
    let unpack = |dir: &Path| {
        let script = r#"mkdir -p "$1/lists/partial" && cd "$1" &&
            apt="apt-get -qq -o Dir::State::Lists=$1/lists -o Dir::Cache=$1/lists -o APT::Sandbox::User=" &&
            $apt update && $apt download nginx && dpkg -x nginx_*.deb . && rm -r lists"#;
        let mut shell = Command::new("sh");
        shell.args(["-c", script, "sh"]).arg(dir);
        shell
    };
    once("nginx", "apt", unpack).join("usr/sbin/nginx")
}

/// The program of SeaweedFS, which has an S3 server.
pub fn seaweedfs() -> PathBuf {
    conda("seaweedfs-4", &["seaweedfs=4"]).join("bin/weed")
}

/// The directory of a Python package, for `PYTHONPATH`.
pub fn pip(requirement: &str) -> PathBuf {
    pip_for(requirement, &[])
}

/// Like [`pip`], with options such as another platform.
pub fn pip_for(requirement: &str, options: &[&str]) -> PathBuf {
    let args = [&[requirement], options].concat();
    pip_into(&args.concat().replace(".*", "").replace(['=', ':'], "-"), &args)
}

/// The directory of the wheels of CUDA 13.0 and of Ninja for Windows.
pub fn for_windows() -> PathBuf {
    let parts = ["cuda-nvcc", "cuda-crt", "nvvm", "cuda-runtime", "cuda-cccl"];
    let parts = parts.map(|part| format!("nvidia-{part}==13.0.*"));
    let others = ["ninja", "--platform", "win_amd64", "--only-binary=:all:"];
    pip_into("windows-13.0", &parts.iter().map(String::as_str).chain(others).collect::<Vec<_>>())
}

fn pip_into(name: &str, args: &[&str]) -> PathBuf {
    once(name, "pip", |dir| {
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "--quiet", "--target"]).arg(dir).args(args);
        pip.env("PIP_ROOT_USER_ACTION", "ignore");
        pip
    })
}

/// A directory with the wheels that these requirements need, for pip's `--find-links`.
pub fn wheelhouse(requirements: &[String]) -> PathBuf {
    let mut hasher = std::hash::DefaultHasher::new();
    std::hash::Hash::hash(requirements, &mut hasher);
    once(&format!("wheels-{:x}", std::hash::Hasher::finish(&hasher)), "pip", |dir| {
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "download", "--quiet", "--dest"]).arg(dir).args(requirements);
        pip
    })
}

/// The prefix of an environment with these packages of conda-forge.
pub fn conda(name: &str, packages: &[&str]) -> PathBuf {
    let dir = tools_dir().join(name);
    if dir.join(COMPLETE).exists() {
        return dir;
    }
    let program = conda_program();
    once(name, "conda-forge", |dir| {
        let mut create = Command::new(&program);
        create
            .args([
                "create",
                "--yes",
                "--quiet",
                "--override-channels",
                "--channel",
                "conda-forge",
                "--prefix",
            ])
            .arg(dir)
            .args(packages);
        create
    })
}

/// The user's own program for conda's packages, which knows their mirrors, or else micromamba.
fn conda_program() -> PathBuf {
    let works = |program: &&str| Command::new(program).arg("--version").output().is_ok();
    ["micromamba", "mamba", "conda"].into_iter().find(works).map_or_else(micromamba, PathBuf::from)
}

/// micromamba itself is a package of conda-forge. The library rattler, from pip, can install one.
pub fn micromamba() -> PathBuf {
    const SCRIPT: &str = "import asyncio, sys, rattler
async def install():
    system = rattler.VirtualPackage.detect()
    packages = await rattler.solve(['conda-forge'], ['micromamba'], virtual_packages=system)
    await rattler.install(packages, sys.argv[1], show_progress=False)
asyncio.run(install())";
    let library = pip("py-rattler==0.30.*");
    let install = |dir: &Path| {
        let mut python = Command::new("python3");
        python.args(["-c", SCRIPT]).arg(dir).env("PYTHONPATH", library);
        python
    };
    once("micromamba", "conda-forge", install).join("bin/micromamba")
}

/// The program of the .NET SDK, which has MSBuild.
pub fn dotnet() -> PathBuf {
    conda("dotnet-10", &["dotnet-sdk=10"]).join("lib/dotnet/dotnet")
}

fn apt(package: &str) {
    let _lock = lock();
    eprintln!("Installing {package} through apt.");
    let root = Command::new("id").arg("-u").output().is_ok_and(|id| id.stdout == b"0\n");
    let script = format!(
        "apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends {package} >/dev/null"
    );
    let words: &[&str] = if root { &["sh", "-c"] } else { &["sudo", "sh", "-c"] };
    let status = Command::new(words[0]).args(&words[1..]).arg(script).status();
    assert!(
        status.is_ok_and(|status| status.success()),
        "the tests need the package {package}; install it, and run them again"
    );
}

fn tools_dir() -> PathBuf {
    cubuild::toolchain::cache_dir(&environment())
        .expect("set HOME or CUBUILD_CACHE_DIR")
        .join("test-tools")
}

fn lock() -> File {
    std::fs::create_dir_all(tools_dir()).expect("the cache is writable");
    let file = File::create(tools_dir().join(".lock")).expect("the cache is writable");
    file.lock().expect("the cache takes locks");
    file
}

fn once(name: &str, source: &str, command: impl FnOnce(&Path) -> Command) -> PathBuf {
    let dir = tools_dir().join(name);
    let done = dir.join(COMPLETE);
    if !done.exists() {
        let _lock = lock();
        if !done.exists() {
            eprintln!("Installing {name} from {source} into {}. This happens once.", dir.display());
            drop(std::fs::remove_dir_all(&dir));
            assert!(
                command(&dir).status().is_ok_and(|status| status.success()),
                "{name} could not be installed"
            );
            File::create(done).expect("the cache is writable");
        }
    }
    dir
}
