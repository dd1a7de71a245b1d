//! The kernels of a build or of any binary: their figures, their changes and their code. It needs the
//! feature `kernels`.
//!
//! ```no_run
//! use cubuild::kernels::{Selection, Survey};
//!
//! let plan = cubuild::build("cubuild.toml")?;
//! let survey = Survey::of_build(&plan, &[], &Selection::default())?.matching(&["gemm*".into()])?;
//! for (found, change) in survey.kernels.iter().zip(survey.compare(None).changes) {
//!     println!("{}: {} registers, {change:?}", found.kernel.name, found.kernel.registers);
//! }
//! # Ok::<(), cubuild::Error>(())
//! ```

mod changes;
mod code;
mod history;
mod survey;

pub use cuda_kernels::{
    Image, ImageKind, Kernel, Launch, Limit, Line, Occupancy, demangle, inspect, runnable,
    short_name,
};

pub use self::changes::{Baseline, Change, Comparison, Figures};
pub use self::survey::{FoundKernel, Selection, Survey};
