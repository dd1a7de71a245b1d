//! A quick slice of the model test. `cargo xtask soak` runs it for longer.

use cubuild_tests::{Soak, short_or_long};

fn soak(backend: &'static str, cuda: bool, steps: usize) {
    Soak { backend, cuda, seed: 7, steps }.run().unwrap_or_else(|mismatch| panic!("{mismatch}"));
}

#[test]
fn the_direct_backend_on_cuda_sources() {
    soak("direct", true, short_or_long(4, 6));
}

#[test]
fn the_direct_backend_on_host_sources() {
    soak("direct", false, short_or_long(20, 35));
}

#[test]
fn ninja() {
    soak("ninja", false, 20);
}

#[test]
fn make() {
    soak("make", false, 20);
}
