//! Kernels on the CPU: beside a plain loop, on one core and on two, and under the check for races.

use std::time::Instant;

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
    let seconds_with = |name: &str, value: &str| -> Vec<f64> {
        let run =
            project.with(&format!("CUBUILD_EMULATE_{name}"), value).cubuild("run --emulate").ok();
        run.stdout.split_whitespace().flat_map(str::parse).collect()
    };
    let seconds = medians(5, || {
        [seconds_with("CORES", "1"), seconds_with("CORES", "2"), seconds_with("CHECK", "racecheck")]
            .concat()
    });
    let [plain, saxpy, product, _, saxpy_on_two, product_on_two, _, saxpy_checked, product_checked] =
        seconds[..]
    else {
        panic!("the program has not printed three times");
    };
    heading("Emulated kernels", &["One core", "Two cores", "racecheck"]);
    row("saxpy on 16M threads", &[saxpy, saxpy_on_two, saxpy_checked]);
    row("A tiled 512² product", &[product, product_on_two, product_checked]);
    heading("On one core", &["Emulated", "A plain loop"]);
    row("saxpy on 16M elements", &[saxpy, plain]);

    let runs = medians(3, || {
        let home = Sandbox::named("home");
        home.cubuild("new hello").ok();
        let seconds = || {
            let start = Instant::now();
            home.cubuild("run -C hello --emulate").ok();
            start.elapsed().as_secs_f64()
        };
        vec![seconds(), seconds()]
    });
    heading("A new project", &["With an empty cache", "Again"]);
    row("run --emulate", &runs);
}
