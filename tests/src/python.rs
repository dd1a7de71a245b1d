//! cubuild as a Python package: its wheel, and virtual environments on a machine without Rust.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use crate::{Run, Sandbox, repository, tools};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// maturin, set up to run in the repository.
pub fn maturin() -> Command {
    let mut maturin = Command::new(tools::pip("maturin==1.*").join("bin/maturin"));
    maturin.current_dir(repository());
    maturin
}

/// The requirements of the package, without those of its extra and of old interpreters.
pub fn dependencies() -> Vec<String> {
    requirements().iter().filter(|line| !line.contains(';')).cloned().collect()
}

/// A directory with all that `cubuild[cuda]` needs, for the toolkit that the tests are written against.
pub fn wheelhouse() -> PathBuf {
    let all = requirements().iter().map(|line| line.replace(" ; extra == 'cuda'", ""));
    tools::wheelhouse(&all.chain([format!("cuda-toolkit=={}", tools::PINNED)]).collect::<Vec<_>>())
}

/// The interpreter that `python3` runs. A version manager's shim would need the user's home.
pub fn interpreter() -> PathBuf {
    let ask = ["-c", "import sys; print(sys.executable)"];
    Run::of(Command::new("python3").args(ask)).ok().stdout.trim().into()
}

impl Sandbox {
    /// The same project on a machine that has the system's programs, but no Rust and no toolkit.
    pub fn without_rust_or_cuda(&self) -> Self {
        let bin = self.outside("bin");
        let script = "mkdir \"$1\" && cd \"$1\" && ln -s /usr/bin/* . && rm -f cargo rustc nvcc";
        Run::of(self.command("sh").args(["-c", script, "sh"]).arg(&bin)).ok();
        self.with("PATH", bin).with("CUDA_HOME", "").with("PYTHONPATH", "")
    }

    /// The same project, where pip finds a wheel of the program under test and asks no index.
    pub fn with_wheel_under_test(&self) -> Self {
        static WHEEL: OnceLock<Vec<u8>> = OnceLock::new();
        let name =
            format!("../wheels/cubuild-{VERSION}-py3-none-linux_{}.whl", std::env::consts::ARCH);
        self.write_now(&name, WHEEL.get_or_init(pack_wheel));
        let links = format!("{} {}", self.outside("wheels").display(), wheelhouse().display());
        self.with("PIP_NO_INDEX", "1").with("PIP_FIND_LINKS", links)
    }

    /// The same project with the package installed for `$PYTHON`, through `PYTHONPATH`.
    pub fn with_backend(&self) -> Self {
        let project = self.with_wheel_under_test().with("PYTHON", interpreter());
        project.sh("$PYTHON -m pip install --target ../backend cubuild").ok();
        project.with("PYTHONPATH", self.outside("backend"))
    }

    /// Calls a hook of the backend as a frontend would. `settings` is a dictionary in Python.
    pub fn hook(&self, name: &str, settings: &str) -> Run {
        let call = format!("import cubuild.build; print(cubuild.build.{name}('dist', {settings}))");
        Run::of(self.command(interpreter()).args(["-c", &call]))
    }
}

/// `maturin build` would compile the program a second time, so maturin writes the metadata alone.
fn pack_wheel() -> Vec<u8> {
    let dir = tempfile::tempdir().expect("a temporary directory");
    write_metadata(&dir.path().join("contents"));
    let script = r#"scripts="contents/cubuild-$1.data/scripts" && mkdir -p "$scripts" &&
        strip -o "$scripts/cubuild" "$2" && cp -r "$3/python/cubuild" contents &&
        python3 -m wheel pack contents && mv ./*.whl packed"#;
    let mut shell = Command::new("sh");
    shell.args(["-c", script, "sh", VERSION]).arg(crate::program()).arg(repository());
    Run::of(shell.env("PYTHONPATH", tools::pip("wheel==0.*")).current_dir(&dir)).ok();
    std::fs::read(dir.path().join("packed")).expect("a wheel")
}

/// Writes the wheel's `.dist-info` into `dir`, and returns the text of its metadata.
fn write_metadata(dir: &Path) -> String {
    std::fs::create_dir_all(dir).expect("a directory");
    Run::of(maturin().args(["pep517", "write-dist-info", "--metadata-directory"]).arg(dir)).ok();
    let file = dir.join(format!("cubuild-{VERSION}.dist-info/METADATA"));
    std::fs::read_to_string(file).expect("maturin writes the metadata")
}

fn requirements() -> &'static [String] {
    static LINES: OnceLock<Vec<String>> = OnceLock::new();
    LINES.get_or_init(|| {
        let metadata = write_metadata(tempfile::tempdir().expect("a temporary directory").path());
        let lines = metadata.lines().filter_map(|line| line.strip_prefix("Requires-Dist: "));
        lines.map(str::to_owned).collect()
    })
}
