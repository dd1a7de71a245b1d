//! `python`: the real wheel in the hands of each frontend, which takes too long for CI.

use std::path::Path;

use cubuild_tests::{Sandbox, python, repository, tools};

use crate::Outcome;
use crate::wheel::{self, GLIBC};

/// It gets a machine with the wheel in `../venv`, and panics if something is wrong.
type Check = fn(&Sandbox);

const CHECKS: [(&str, Check); 5] = [
    ("glibc", glibc),
    ("frontends", frontends),
    ("interpreters", interpreters),
    ("torch", torch),
    ("source", source),
];

/// Runs the checks with these names, or all.
pub(crate) fn run(names: &[String]) -> Outcome {
    if let Some(name) = names.iter().find(|name| CHECKS.iter().all(|(known, _)| known != name)) {
        return Err(format!("there is no check `{name}`"));
    }
    let wheel = wheel::build()?;
    for (name, check) in CHECKS {
        if names.is_empty() || names.iter().any(|wanted| wanted == name) {
            check(&machine(&wheel));
            println!("{name}: passed");
        }
    }
    Ok(())
}

fn machine(wheel: &Path) -> Sandbox {
    let machine = Sandbox::named("work").without_rust_or_cuda();
    // The user's own caches spare the downloads. The wheel under test is new to them by its time.
    let caches = std::env::home_dir().unwrap_or_default().join(".cache");
    let wheels = wheel.parent().unwrap_or(wheel);
    let machine = machine
        .with("PIP_CACHE_DIR", caches.join("pip"))
        .with("UV_CACHE_DIR", caches.join("uv"))
        .with("PIP_FIND_LINKS", wheels)
        .with("UV_FIND_LINKS", wheels)
        .with("CUDAARCHS", "90");
    let python = python::interpreter();
    let install = format!("../venv/bin/pip install '{}[cuda]' build uv", wheel.display());
    machine.sh(&format!("'{}' -m venv ../venv && {install}", python.display())).ok();
    machine.with_path(machine.outside("venv/bin"))
}

/// The program runs on the glibc that the tag names, and observes a tool that runs on it too.
fn glibc(machine: &Sandbox) {
    let sysroot = tools::conda(&format!("glibc-{GLIBC}"), &[&format!("sysroot_linux-64={GLIBC}")]);
    let sysroot = sysroot.join("x86_64-conda-linux-gnu/sysroot").display().to_string();
    let on_old = format!("{sysroot}/lib64/ld-{GLIBC}.so --library-path {sysroot}/lib64");
    let build = || machine.sh(&format!("cd app && {on_old} $(command -v cubuild) build")).ok();

    machine.sh("cubuild new app").ok();
    let manifest = machine.read("app/cubuild.toml");
    let reader = format!("run = ['sh', '-c', '{on_old} {sysroot}/usr/bin/iconv note']");
    // A loader that is started by name hides where it searches, so the command must be vouched for.
    // `note` is not declared, and so counts only if its reading is seen.
    let command = format!("[command.copy]\n{reader}\nstdout = 'copy'\ncomplete-inputs = true\n");
    machine.write("app/cubuild.toml", manifest + &command);
    for text in ["first", "second"] {
        machine.write("app/note", text);
        build().lacks("warning");
        assert_eq!(machine.sh("cat app/build/release/gen/copy/copy").stdout, text);
        build().idle();
    }
    machine.sh("rm -r app/build").ok();
    build().has("(app) (from the cache)");
}

/// pip, build and uv give the same wheel, with and without isolation, and auditwheel accepts it.
fn frontends(machine: &Sandbox) {
    machine.sh("cubuild new --template python squares").ok();
    let mut first = None;
    for command in [
        "pip wheel -w out -C no-cache=1 .",
        "pip wheel -w out --no-build-isolation .",
        "python -m build -o out",
        "python -m build -o out --no-isolation",
        "uv build -o out",
        "uv build -o out --no-build-isolation -C no-cache=1",
    ] {
        let project = machine.sibling("work/squares");
        project.sh(&format!("rm -rf out build && {command}")).ok().lacks("holds the path");
        let digest = project.sh("sha256sum out/squares-0.1.0-cp310-abi3-linux_*.whl").ok().stdout;
        assert_eq!(*first.get_or_insert_with(|| digest.clone()), digest, "{command}");
    }

    let ask = "python -c 'import squares; print(\"GPUs:\", squares.gpu_count())'";
    let repair = "pip install auditwheel patchelf && auditwheel repair squares/out/*.whl";
    machine.sh(&format!("{repair} && pip install wheelhouse/*manylinux* && {ask}")).ok();
    let mut count = 0;
    for command in ["pip install", "uv pip install", "uv pip install --no-build-isolation"] {
        machine.sh(&format!("pip uninstall --yes squares && {command} -e ./squares")).ok();
        let edit = [count, count + 1].map(|count| format!("? count : {count}"));
        machine.edit("squares/csrc/core.cu", &edit[0], &edit[1]);
        count += 1;
        machine.sh(ask).ok().has(&format!("GPUs: {count}"));
    }

    // `uv run` installs the project again when one of these files has changed.
    let keys = "[tool.uv]\ncache-keys = [{ file = '*.toml' }, { file = 'csrc/**' }]\n";
    machine.write("squares/pyproject.toml", machine.read("squares/pyproject.toml") + keys);
    machine.sh(&format!("cd squares && uv run {ask}")).ok().has("GPUs: 3");
    machine.edit("squares/csrc/core.cu", "? count : 3", "? count : 4");
    machine.sh(&format!("cd squares && uv run {ask}")).ok().has("GPUs: 4");
}

/// The oldest and a new Python build, and each loads the other's wheel for the stable ABI.
fn interpreters(machine: &Sandbox) {
    machine.sh("cubuild new --template python squares").ok();
    let install = |python: &str, wheels: &str| {
        let install = format!("{python}/bin/pip install --force-reinstall {wheels}/*.whl");
        machine.sh(&format!("{install} && {python}/bin/python -c 'import squares'")).ok();
    };
    let kinds = [
        ("old", &["python=3.10"][..], "cp310-abi3"),
        ("new", &["python=3.14", "python-gil"], "cp310-abi3"),
        ("threaded", &["python=3.14", "python-freethreading"], "cp314-cp314t"),
    ];
    for (name, packages, tag) in kinds {
        let prefix = tools::conda(&packages.join("-").replace('=', "-"), packages);
        machine.sh(&format!("'{}/bin/python' -m venv {name}", prefix.display())).ok();
        machine.sh(&format!("{name}/bin/pip wheel -w {name}-wheel ./squares")).ok().has(tag);
        install(name, &format!("{name}-wheel"));
    }
    install("old", "new-wheel");
    install("new", "old-wheel");
}

/// pip gives an isolated build the newest torch with its toolkit, and the wheel finds that torch.
fn torch(machine: &Sandbox) {
    machine.sh("cubuild new --template torch ops").ok();
    machine.sh("pip wheel -v --no-deps -w out ./ops").ok().lacks("warning: ops/");
    machine.sh("uv venv user && uv pip install -p user out/*.whl").ok();
    let module = "user/lib/*/site-packages/ops/_core.so";
    machine.sh(&format!("ldd {module}")).ok().has("torch/lib/libtorch_cpu.so").lacks("not found");
    machine.sh(&format!("strings {module}")).ok().has("torch/csrc/stable/").lacks("site-packages");
    let call = "x = torch.empty(3, device=\"meta\"); print(ops.muladd(x, x, 1).shape)";
    machine.sh(&format!("user/bin/python -c 'import ops, torch; {call}'")).ok().has("Size([3])");
}

/// pip builds cubuild itself from the repository's last commit, where there is Rust.
fn source(machine: &Sandbox) {
    let with_rust = machine.with("PATH", std::env::var_os("PATH").unwrap_or_default());
    let url = format!("git+file://{}", repository().display());
    machine.sh("pip uninstall --yes cubuild").ok();
    with_rust.sh(&format!("../venv/bin/pip install --no-cache-dir '{url}'")).ok();
    machine.sh("cubuild new --template python squares").ok();
    machine.sh("pip install --no-build-isolation ./squares && python -c 'import squares'").ok();
}
