//! Does the effects that expansions ask for. A worker decides nothing, and may run on any thread.

mod masking;
mod message_style;
mod observed;
mod outputs;
mod process;
mod results;
mod run;
mod searches;
mod sharing;
mod unseen;
mod workplace;
mod writes;

pub(crate) use self::outputs::{clean_up, prepare, publish};
pub(crate) use self::process::ProcessEnd;
pub(crate) use self::results::{restore, store};
pub(crate) use self::run::run;
pub use self::run::{Finished, Local, Run, Runner};
pub(crate) use self::workplace::Machine;
pub use self::workplace::{ToolKnowledge, Workplace};
