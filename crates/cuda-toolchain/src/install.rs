//! Installing NVIDIA's wheels into the user's cache, through pip.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use cubuild_os::Process;
use cuda_model::internal::{near_miss, unique};
use cuda_model::{Cancel, Environment, Platform};

use crate::candidates::NVCC;
use crate::catalog::{self, CATALOG};
use crate::dirs::{cache_dir, expand, no_home, prefix_of};
use crate::error::Error;
use crate::toolkit::ArmFlavor;

/// Lists what an installed toolkit holds, one item a line. It is written last.
pub(crate) const RECORD: &str = "cubuild-toolkit-1.txt";

/// `crt` and `nvvm` are named so that their versions match nvcc's.
const COMPILER: [&str; 2] = ["nvcc", "nvvm"];
const BASE: [&str; 4] = ["cudart", "cccl", "crt", "nvtx"];

/// Not every release has these in `cuda-toolkit`, and any newer one reads older files.
const INSPECTORS: [&str; 2] = ["nvidia-cuda-cuobjdump", "nvidia-cuda-nvdisasm"];

/// A request for a toolkit. What is installed already is kept, and added to.
#[derive(Debug, Clone)]
pub struct Install {
    version: String,
    with: Vec<String>,
    target: Option<Platform>,
    cancel: Cancel,
}

impl Install {
    /// The compiler and the runtime of a release such as `13.0`, or of an exact one such as `13.0.2`.
    pub fn new(version: &str) -> Self {
        Self {
            version: version.to_owned(),
            with: Vec::new(),
            target: None,
            cancel: Cancel::default(),
        }
    }

    /// Adds libraries, such as `cublas`. `cuobjdump` brings that tool and nvdisasm.
    #[must_use]
    pub fn with(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.with.extend(names.into_iter().map(Into::into));
        self
    }

    /// Adds the libraries of a platform, for cross builds.
    #[must_use]
    pub fn target(mut self, platform: Platform) -> Self {
        self.target = Some(platform);
        self
    }

    /// Stops pip when `cancel` says so.
    #[must_use]
    pub fn cancel(mut self, cancel: Cancel) -> Self {
        self.cancel = cancel;
        self
    }

    /// The toolkit's root, if all that is asked for is installed.
    pub fn installed(&self, env: &Environment) -> Option<PathBuf> {
        let dir = self.dir(env).ok()?;
        self.items().ok()?.is_subset(&recorded(&dir)).then(|| root(&dir))?
    }

    /// Installs what is missing, and returns the toolkit's root. `progress` gets pip's lines.
    ///
    /// The toolkit appears in one step, so an interrupted run leaves the old one or none.
    pub fn run(&self, env: &Environment, progress: &mut dyn FnMut(&str)) -> Result<PathBuf, Error> {
        let (dir, mut items) = (self.dir(env)?, self.items()?);
        let parent = dir.parent().unwrap_or(&dir);
        fs::create_dir_all(parent).map_err(Error::io("create", parent))?;
        let lock = File::create(parent.join(".lock")).map_err(Error::io("write in", parent))?;
        if lock.try_lock().is_err() {
            progress("waiting for another installation");
            drop(lock.lock());
        }
        if let Some(root) = self.installed(env) {
            return Ok(root);
        }
        let exact = |items: &BTreeSet<String>| {
            items.iter().find_map(|item| item.strip_prefix("version ")).map(str::to_owned)
        };
        let pin = exact(&items)
            .or(exact(&recorded(&dir)))
            .unwrap_or_else(|| format!("{}.*", self.version));
        items.extend(recorded(&dir));
        items.retain(|item| !item.starts_with("version "));

        let [new, old] = [".new", ".old"].map(|name| parent.join(name));
        let clear = || [&new, &old].iter().for_each(|dir| drop(fs::remove_dir_all(dir)));
        clear();
        let result = self.fetch(env, &new, &pin, items, progress).and_then(|()| {
            drop(fs::rename(&dir, &old));
            fs::rename(&new, &dir).map_err(Error::io("create", &dir))
        });
        clear();
        result?;
        root(&dir).ok_or_else(|| self.no_nvcc())
    }

    fn no_nvcc(&self) -> Error {
        Error::Install(format!("the wheels of CUDA {} hold no nvcc", self.version))
    }

    fn fetch(
        &self,
        env: &Environment,
        into: &Path,
        pin: &str,
        mut items: BTreeSet<String>,
        progress: &mut dyn FnMut(&str),
    ) -> Result<(), Error> {
        let added = items.iter().filter_map(|item| item.strip_prefix("library "));
        let extras = Vec::from_iter(COMPILER.into_iter().chain(BASE).chain(added)).join(",");
        let mut packages = vec![format!("cuda-toolkit[{extras}]=={pin}")];
        if items.contains("cuobjdump") {
            packages.extend(INSPECTORS.map(|name| format!("{name}==13.*")));
        }
        self.pip(env, into, &packages, progress)?;
        let wheel = expand(into, "cuda_toolkit-*").pop().and_then(|path| {
            Some(path.file_stem()?.to_str()?.strip_prefix("cuda_toolkit-")?.to_owned())
        });
        let (root, version) = root(into).zip(wheel).ok_or_else(|| self.no_nvcc())?;

        if items.contains("target aarch64") {
            let staging = into.join("aarch64");
            // The compiler's wheel has a header that the target needs too.
            let mut args = vec![format!("cuda-toolkit[{extras}]=={version}")];
            args.extend((17..40).map(|glibc| format!("--platform=manylinux_2_{glibc}_aarch64")));
            args.push("--platform=manylinux2014_aarch64".to_owned());
            self.pip(env, &staging, &args, progress)?;
            add_arm_target(&root, &staging.join(root.strip_prefix(into).unwrap_or(&root)))?;
            drop(fs::remove_dir_all(staging));
        }
        let headers = root.join("include");
        if headers.is_dir() {
            give_one_time(&headers, SystemTime::now()).map_err(Error::io("write in", &headers))?;
        }
        items.insert(format!("version {version}"));
        let record = into.join(RECORD);
        fs::write(&record, items.into_iter().map(|item| item + "\n").collect::<String>())
            .map_err(Error::io("write", &record))
    }

    fn pip(
        &self,
        env: &Environment,
        into: &Path,
        packages: &[String],
        progress: &mut dyn FnMut(&str),
    ) -> Result<(), Error> {
        let is_installed = |name: &&str| cubuild_os::which(name, env.get_os("PATH")).is_some();
        let python = ["python3", "python"].into_iter().find(is_installed).ok_or_else(|| {
            Error::Install("there is no Python on PATH; install python3 and pip".to_owned())
        })?;
        let target = cubuild_os::path_text(into);
        let mut args = vec![python, "-m", "pip", "install", "--only-binary=:all:"];
        args.extend(["--no-compile", "--no-input", "--target", &target]);
        args.extend(packages.iter().map(String::as_str));
        let env = env
            .clone()
            .with("PIP_ROOT_USER_ACTION", "ignore")
            .with("PIP_DISABLE_PIP_VERSION_CHECK", "1")
            .with("PIP_USER", "0")
            .with("PYTHONUNBUFFERED", "1");
        let pip = Process::new(&args, into.parent().unwrap_or(into), &env).cancel(&self.cancel);
        let exit = pip.stream(progress).map_err(Error::io("run", python))?;
        let why = match exit.output.lines().next_back().unwrap_or_default() {
            _ if exit.success() => return Ok(()),
            last if last.contains("No module named pip") => {
                "Python has no pip; install it (Debian: python3-pip)".to_owned()
            }
            last => format!("pip could not install `{}`: {last}", packages[0]),
        };
        Err(Error::Install(why))
    }

    fn dir(&self, env: &Environment) -> Result<PathBuf, Error> {
        let wrong =
            |why: &str| Error::Toolkit(format!("cannot install CUDA `{}`: {why}", self.version));
        let numbers: Option<Vec<u32>> =
            self.version.split('.').map(|part| part.parse().ok()).collect();
        let Some([major, minor, ..]) = numbers.as_deref() else {
            return Err(wrong("name a release, such as `13.0`"));
        };
        if *major < 13 {
            return Err(wrong(&format!(
                "NVIDIA's wheels hold nvcc from 13.0 on; for this one, run `micromamba create -n cuda cuda-version={major}.{minor} cuda-nvcc-impl cuda-cudart-dev`, and activate it"
            )));
        }
        Ok(cache_dir(env).ok_or_else(no_home)?.join("toolkits").join(format!("{major}.{minor}")))
    }

    /// The request as lines of the record.
    fn items(&self) -> Result<BTreeSet<String>, Error> {
        let mut items = BTreeSet::from(["compiler".to_owned()]);
        if self.version.split('.').count() > 2 {
            items.insert(format!("version {}", self.version));
        }
        let wheels = || CATALOG.iter().map(|entry| entry.wheel).filter(|wheel| !wheel.is_empty());
        for name in self.with.iter().map(|name| name.trim_start_matches("cuda::")) {
            let wheel = wheels()
                .find(|wheel| *wheel == name)
                .or(catalog::lookup(name).map(|(entry, _)| entry.wheel))
                .filter(|wheel| !wheel.is_empty());
            match wheel {
                _ if name == "cuobjdump" => items.extend([name.to_owned()]),
                Some(wheel) if BASE.contains(&wheel) || COMPILER.contains(&wheel) => {}
                Some(wheel) => items.extend([format!("library {wheel}")]),
                None => {
                    let fix = near_miss(name, wheels())
                        .unwrap_or_else(|| format!("there are {}", unique(wheels()).join(", ")));
                    return Err(Error::Toolkit(format!(
                        "there is no wheel `{name}` in the toolkit; {fix}"
                    )));
                }
            }
        }
        match self.target.as_ref().filter(|target| target.cpu() != std::env::consts::ARCH) {
            Some(target) if target.cpu() == "aarch64" && !target.is_windows() => {
                items.insert("target aarch64".to_owned());
            }
            Some(target) => {
                return Err(Error::Toolkit(format!(
                    "there are no wheels for `{}`; the target can be `aarch64-unknown-linux-gnu`",
                    target.triple()
                )));
            }
            None => {}
        }
        Ok(items)
    }
}

/// Moves the toolkit for aarch64 at `from` among the targets of the one at `root`, without its programs.
fn add_arm_target(root: &Path, from: &Path) -> Result<(), Error> {
    let targets = root.join("targets");
    let to = targets.join(ArmFlavor::Server.dir());
    let moved = fs::create_dir_all(&targets).and_then(|()| fs::rename(from, &to));
    moved.map_err(Error::io("create", &to))?;
    ["bin", "nvvm"].iter().for_each(|name| drop(fs::remove_dir_all(to.join(name))));
    // Once there is a `targets`, nvcc looks in it for this machine's files too.
    #[cfg(unix)]
    for name in ["include", "lib"] {
        let native = targets.join(format!("{}-linux", std::env::consts::ARCH));
        let link = |()| std::os::unix::fs::symlink(format!("../../{name}"), native.join(name));
        fs::create_dir_all(&native).and_then(link).map_err(Error::io("create", &native))?;
    }
    Ok(())
}

/// GCC takes equal headers for one if they were written in the same second, and Thrust has such.
/// Left to chance, two installations would preprocess differently, and share no cache entries.
fn give_one_time(dir: &Path, time: SystemTime) -> io::Result<()> {
    fs::read_dir(dir)?.try_for_each(|entry| {
        let path = entry?.path();
        match path.is_dir() {
            true => give_one_time(&path, time),
            false => File::options().write(true).open(path)?.set_modified(time),
        }
    })
}

fn recorded(dir: &Path) -> BTreeSet<String> {
    fs::read_to_string(dir.join(RECORD)).unwrap_or_default().lines().map(str::to_owned).collect()
}

fn root(dir: &Path) -> Option<PathBuf> {
    prefix_of(expand(dir, &format!("nvidia/cu*/bin/{NVCC}")).pop()?)
}
