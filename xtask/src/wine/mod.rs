//! `wine`: cubuild.exe under Wine, with NVIDIA's nvcc.exe, Ninja's ninja.exe, and a stand-in for MSVC.

mod checks;
mod program;

use std::path::PathBuf;
use std::process::{Command, Stdio};

use cubuild_tests::{Run, Sandbox, repository, tools};

use crate::Outcome;

/// nvcc accepts a compiler only in a tree like this.
const VISUAL_STUDIO: &str = r#"set -e
bin=VC/Tools/MSVC/14.44.35207/bin/Hostx64/x64
mkdir -p $bin/1033 VC/Auxiliary/Build VC/Tools/MSVC/14.44.35207/include
x86_64-w64-mingw32-gcc -municode -Wall -Werror -o $bin/cl.exe "$1"
cp $bin/cl.exe $bin/link.exe && cp $bin/cl.exe $bin/lib.exe && touch $bin/1033/clui.dll $bin/c1.dll $bin/c1xx.dll $bin/c2.dll
for name in vcvars64 vcvarsall; do echo '@echo off' > VC/Auxiliary/Build/$name.bat; done"#;

pub(crate) fn run() -> Outcome {
    let windows = Windows::start(program::build()?)?;
    for (name, check) in checks::ALL {
        println!("{name}");
        check(&windows);
    }
    Ok(())
}

/// A running Wine with a developer prompt.
struct Windows {
    machine: Sandbox,
    cubuild: PathBuf,
    /// The directory of the stand-in's programs.
    msvc: PathBuf,
}

impl Windows {
    fn start(cubuild: PathBuf) -> Result<Self, String> {
        tools::program("wine");
        let wheels = tools::for_windows();
        let machine = Sandbox::named("Visual Studio");
        let source = repository().join("xtask/src/wine/msvc.c");
        Run::of(machine.command("sh").args(["-c", VISUAL_STUDIO, "sh"]).arg(source)).ok();
        let toolset = machine.path("VC/Tools/MSVC/14.44.35207");
        let msvc = toolset.join("bin/Hostx64/x64");
        let machine =
            (machine.with("CUDA_HOME", "").with("WINEDEBUG", "-all").with("LC_ALL", "C.UTF-8"))
                .with("WINEPREFIX", machine.outside("prefix"))
                .with("WINEPATH", format!("{};{}", on_drive(&msvc), on_drive(&wheels.join("bin"))))
                .with("INCLUDE", on_drive(&toolset.join("include")))
                .with("CUDA_PATH", on_drive(&wheels.join("nvidia/cu13")))
                .with("CUBUILD_CACHE_DIR", "");
        // Wine's services would keep the pipes of the command that starts them open.
        let boot = "mkdir \"$WINEPREFIX\" && wineserver --persistent && wine wineboot --init";
        crate::run(
            machine.command("sh").args(["-c", boot]).stdout(Stdio::null()).stderr(Stdio::null()),
        )?;
        Ok(Self { machine, cubuild, msvc })
    }

    /// A project whose path has a blank, and a letter outside ASCII.
    fn project(&self, name: &str, manifest: &str, files: &[(&str, &str)]) -> Sandbox {
        let project = self.machine.sibling(&format!("my größe/{name}"));
        project.fill(&format!("[project]\nname = '{name}'\n{manifest}"), files);
        project
    }

    fn command(&self, project: &Sandbox, args: &str) -> Command {
        // With random addresses, Wine now and then finds no room for a new process.
        let mut wine = project.command("setarch");
        wine.args(["--addr-no-randomize", "wine"])
            .arg(&self.cubuild)
            .args(args.split(' '))
            .stdin(Stdio::null());
        wine
    }

    fn cubuild(&self, project: &Sandbox, args: &str) -> Run {
        Run::of(&mut self.command(project, args))
    }
}

impl Drop for Windows {
    fn drop(&mut self) {
        self.machine.sh("wineserver --kill && wineserver --wait");
    }
}

/// Wine has the whole machine as its drive `Z:`.
fn on_drive(path: &std::path::Path) -> String {
    format!("Z:{}", path.display()).replace('/', "\\")
}
