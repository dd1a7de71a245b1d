//! A front end's command in a form that serves many sources, so that one process can fork for them.
//!
//! The front ends are the preprocessor, cudafe++ and cicc. Each reads its input from the start, and
//! what it has done at some point follows from what it has read. So a process that has read a head,
//! the start that several inputs share, is in the state that each of their runs would reach there.
//!
//! Only the names of files differ. The command therefore holds aliases, and the real names are put
//! back into the outputs. No code can see those aliases: it learns the name of its file from its line
//! marker, and every line of code has its real one (see `text`).

mod folders;
mod front_end;
mod modules;
mod rest;
mod self_check;
mod stand_in;
mod text;

pub use self::folders::FORCED_HEADERS;
pub use self::front_end::{Divided, FrontEnd};
pub use self::modules::NO_FOLDER;
pub use self::self_check::SelfCheck;
pub use self::stand_in::ALIAS;
