//! From `pip install` to a kernel, on a machine with Python and g++ but no Rust and no toolkit.

use cubuild_tests::{Run, Sandbox, images, python};

/// A machine with the virtual environment `../venv`, which is never activated.
fn machine(requirement: &str) -> Sandbox {
    let machine = Sandbox::named("work").with_wheel_under_test().without_rust_or_cuda();
    machine.sh("command -v cargo || command -v nvcc").status(127);
    Run::of(machine.command(python::interpreter()).args(["-m", "venv", "../venv"])).ok();
    machine.sh(&format!("../venv/bin/pip install '{requirement}'")).ok();
    machine.sh("../venv/bin/cubuild new --template python gpu-squares").ok();
    machine
}

fn python(machine: &Sandbox, statement: &str) -> Run {
    machine.sh(&format!("../venv/bin/python -c 'import gpu_squares as it; {statement}'"))
}

fn change_the_module(machine: &Sandbox) {
    machine.edit("gpu-squares/csrc/core.cu", "? count : 0", "? count : 41");
}

#[test]
fn one_install_builds_a_program_a_wheel_and_an_editable_install() {
    let machine = machine("cubuild[cuda]");
    machine
        .sh("../venv/bin/cubuild new app && ../venv/bin/python -m cubuild run -C app")
        .ok()
        .has("venv/lib/python")
        .has("(from the environment that holds this program)")
        .has("No GPU is available");

    let pip = |args: &str| machine.sh(&format!("../venv/bin/pip {args}")).ok();
    pip("wheel --no-build-isolation -C arch=90 ./gpu-squares");
    pip("install gpu_squares-0.1.0-cp310-abi3-linux_*.whl");
    let module = python(&machine, "print(it._core.__file__)").ok().has("site-packages").stdout;
    assert_eq!(images(module.trim().as_ref()), "sm_90 compute_90");
    python(&machine, "it.square([2])").status(1).has("RuntimeError: CUDA failed");

    // The rebuilds keep this variable, although no later command has it.
    machine
        .with("CUDAARCHS", "80-real")
        .sh("../venv/bin/pip install --no-build-isolation -e ./gpu-squares")
        .ok();
    machine.edit("gpu-squares/src/gpu_squares/__init__.py", "Arithmetic", "Squares");
    python(&machine, "print(it.__doc__, it.gpu_count())").ok().has("Squares on the GPU. 0");
    change_the_module(&machine);
    let module = python(&machine, "assert it.gpu_count() == 41; print(it._core.__file__)").ok();
    assert_eq!(images(module.stdout.trim().as_ref()), "sm_80");
    machine.write("gpu-squares/csrc/new.cu", "#error a new file counts too\n");
    python(&machine, "").status(1).has("could not be rebuilt").has("a new file counts too");

    pip("uninstall --yes gpu-squares");
    python(&machine, "").status(1).has("No module named 'gpu_squares'");
    machine.sh("cd gpu-squares && ../../venv/bin/cubuild clean && test ! -e build").ok();
}

#[test]
fn an_isolated_build_takes_its_own_toolkit_and_leaves_no_stale_module() {
    let machine = machine("cubuild");
    machine.sh("../venv/bin/pip uninstall --yes cubuild").ok();
    machine.write("gpu-squares/csrc/a header.h", "#define UNUSED 1\n");
    machine.edit(
        "gpu-squares/csrc/core.cu",
        "#include <vector>",
        "#include <vector>\n#include \"a header.h\"",
    );
    // The toolkit that the project asks for comes before one on `PATH`.
    let machine = machine.with_path(cubuild_tests::tools::cuda12().join("bin"));
    machine
        .sh("../venv/bin/pip install -v -C arch=80 -e ./gpu-squares")
        .ok()
        .has("CUDA 13.0")
        .has("pip-build-env");

    machine.sh("rm -r gpu-squares/build").ok();
    python(&machine, "print(it.gpu_count())").ok().has("0");
    machine.write("gpu-squares/csrc/new.cu", "");
    python(&machine, "").status(1).has("csrc has changed");
    machine.sh("mv gpu-squares/csrc/new.cu gpu-squares/csrc/notes.txt").ok();
    python(&machine, "").ok();
    machine.edit("gpu-squares/csrc/a header.h", "1", "2");
    python(&machine, "").status(1).has("is out of date, since").has("a header.h has changed");

    change_the_module(&machine);
    machine.sh("../venv/bin/pip install cubuild").ok();
    python(&machine, "print(it.gpu_count())").ok().has("41");
}
