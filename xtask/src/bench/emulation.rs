//! Kernels on the CPU: beside a plain loop, and on one core and on two.

use cubuild_tests::{Sandbox, repository};

use super::{heading, medians, row};

pub(super) fn emulation() {
    let source = std::fs::read_to_string(repository().join("xtask/kernels/emulated/speed.cu"));
    let project = Sandbox::new(
        "[target.speed]\nkind = 'executable'\nsources = 'speed.cu'\n",
        &[("speed.cu", &source.expect("the benchmark's source"))],
    );
    project.cubuild("build --emulate").ok();
    // The program prints the seconds of the loop, of saxpy and of the product.
    let seconds_on = |cores: &str| -> Vec<f64> {
        let run = project.with("CUBUILD_EMULATE_CORES", cores).cubuild("run --emulate").ok();
        run.stdout.split_whitespace().flat_map(str::parse).collect()
    };
    let seconds = medians(5, || [seconds_on("1"), seconds_on("2")].concat());
    let [plain, saxpy, product, _, saxpy_on_two, product_on_two] = seconds[..] else {
        panic!("the program has not printed three times");
    };
    heading("Emulated kernels", &["One core", "Two cores"]);
    row("saxpy on 16M threads", &[saxpy, saxpy_on_two]);
    row("A tiled 512² product", &[product, product_on_two]);
    heading("On one core", &["Emulated", "A plain loop"]);
    row("saxpy on 16M elements", &[saxpy, plain]);
}
