//! Budgets, which limit what a kernel may use. They are checked after a build, or as actions within it.

#[cfg(feature = "budgets")]
pub(crate) mod actions;
pub(crate) mod check;
