//! One module for each command, with its arguments and what it prints.

pub(crate) mod build;
pub(crate) mod configure;
pub(crate) mod doctor;
pub(crate) mod fetch;
pub(crate) mod generate;
pub(crate) mod inspect;
pub(crate) mod kernels;
pub(crate) mod new;
pub(crate) mod run;
pub(crate) mod test;
pub(crate) mod toolkit;
pub(crate) mod watch;
