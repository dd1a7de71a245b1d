//! Real tools, and scratch projects to use them on. The suites and `cargo xtask` both build on this.

#![allow(clippy::print_stderr)]

mod background;
mod device_code;
mod model;
mod observations;
mod program;
pub mod python;
mod sandbox;
mod stand_in;
pub mod tools;
mod waiting;
mod web_server;

use std::path::Path;

pub use background::Background;
pub use device_code::{device_code, have_same_device_code, images};
pub use model::Soak;
pub use observations::{Change, OBSERVATIONS, Observation, Trial};
pub use program::{cargo, program, use_release_build};
pub use sandbox::{Run, Sandbox};
pub use waiting::{has_ended, wait_for};
pub use web_server::{WebRequest, WebServer, reply};

/// The example programs that need no vendor library. Each fails if its answer is wrong.
pub const EMULATED_EXAMPLES: [&str; 4] = ["saxpy", "libraries", "hopper", "tiles"];

/// The root of the repository.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the package is in the repository")
}

/// The variable with which `cargo xtask thorough` asks for the long form of each test.
pub const THOROUGH_VARIABLE: &str = "CUBUILD_TEST_THOROUGH";

/// Chooses between the short form of a test, which CI can afford, and its long form.
pub fn short_or_long<T>(short: T, long: T) -> T {
    if std::env::var_os(THOROUGH_VARIABLE).is_some() { long } else { short }
}

/// Numbers that look random and are the same on every run.
pub struct Seeded(pub u64);

impl Seeded {
    /// The next number below `bound`.
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }
}
