//! A toolchain and a project as plain data. The tests of the Ninja and Make backends include this file too.

use cuda_arch::{Arch, Support, Version};
use cuda_model::{
    Command, FilePath, Layout, PlanOptions, Platform, Project, Runtime, Target, TargetKind,
    Toolchain,
};

pub(crate) fn toolchain(windows: bool) -> Toolchain {
    let support = Support::new(
        Version::new(13, 0, 88),
        [75, 80, 86, 89, 90, 100, 103, 120].map(Arch::new),
        Arch::new(75),
    );
    match windows {
        true => Toolchain::classic(
            Platform::new("x86_64-pc-windows-msvc"),
            "C:/Program Files/CUDA",
            support,
        ),
        false => Toolchain::classic(Platform::new("x86_64-unknown-linux-gnu"), "/cuda", support),
    }
}

pub(crate) fn options(windows: bool) -> PlanOptions {
    PlanOptions::new(if windows {
        Layout::new(r"C:\my src", r"C:\my src\build\release")
    } else {
        Layout::new("/src", "/src/build/release")
    })
}

pub(crate) fn project(targets: impl IntoIterator<Item = Target>) -> Project {
    targets
        .into_iter()
        .fold(Project::new("demo").architectures("80-real;90".parse().unwrap()), Project::target)
}

/// A project with every kind of action.
pub(crate) fn mixed() -> Project {
    let mut tables = Command::new("tables", ["python3", "tables.py", "build/release/gen/tables"]);
    (tables.inputs, tables.outputs) =
        (vec!["tables.py".into()], vec!["tables.h".into(), "tables.c".into()]);
    let mut shared = Target::shared_library("plugin")
        .sources(["plugin.cu"])
        .configure(|settings| settings.runtime = Some(Runtime::Shared));
    shared.version = Some("1.2.3".to_owned());
    let mut app = Target::executable("app")
        .sources([FilePath::new("my app/main.cpp"), tables.output("tables.c")])
        .deps(["kernels", "plugin", "tables", "blob"]);
    app.data.push("input.txt".into());
    let kernels = Target::static_library("kernels")
        .sources(["a.cu"])
        .separable(true)
        .public_include_dirs(["include"])
        .defines(["PAIR=1,2"]);
    project([kernels, shared, Target::new("blob", TargetKind::Fatbin).sources(["blob.cu"]), app])
        .command(tables)
}
