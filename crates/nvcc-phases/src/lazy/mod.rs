//! What a lazy build must know of nvcc: its stubs, its PTX, and the phases that make one kernel's code.

mod device_half;
mod ptx;
mod stubs;
mod variables;

pub use ptx::Ptx;
pub use stubs::{
    PACKAGE_SECTION, PLACEHOLDER, registers_variables, unoptimized, why_stubs_cannot_wait,
    with_stub_overrides,
};
pub use variables::why_kernel_cannot_stand_alone;
