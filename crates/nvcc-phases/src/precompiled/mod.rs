//! Compiles by GCC that start from a precompiled header, which holds the head that they share.
//!
//! Such a header is the compiler's own state after the head, and GCC itself refuses one that was
//! made with other flags, or that ends within a declaration. It forgets what some pragmas have set,
//! so a head with those is not taken. It may also warn of more than a cold run would. So a run that
//! prints anything, or whose object names the header, is done again in the usual way.

mod command;
mod host_code;
mod pragmas;
mod source;

pub use self::command::{HEADERS_DIR, HostCommand};
pub use self::host_code::HostCode;
pub use self::source::CxxSource;
