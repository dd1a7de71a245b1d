//! System calls that a program makes in its own code, which no wrapper of the C library sees.
//!
//! Programs in Rust often do, and the coreutils of some distributions are among them. The kernel can
//! report such calls for the usual kind of program (`filter`, `supervisor`). All other code that a
//! step has loaded is searched for them (`scan`), and is a gap if it seems to have any.

mod calls;
mod filter;
mod scan;
mod supervisor;

pub(crate) use self::filter::covers;
pub(crate) use self::scan::Scans;
pub(crate) use self::supervisor::Supervisor;
