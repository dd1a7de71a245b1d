//! Tests: how they are run and judged, and those that are any command.

use std::time::Duration;

use crate::path::FilePath;

/// How a test is run and judged.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default))]
#[non_exhaustive]
pub struct TestSettings {
    /// After this long it fails, and all its processes are ended.
    pub timeout: Option<Duration>,
    /// Variables that it gets.
    pub env: Vec<(String, String)>,
    /// Words by which users choose it.
    pub labels: Vec<String>,
    /// Regular expressions of which its output must match one. Its status then does not count.
    pub pass_regex: Vec<String>,
    /// Regular expressions of which its output must match none.
    pub fail_regex: Vec<String>,
    /// How many GPUs it needs for itself. A fraction is a share of one. By default, one.
    pub gpus: Option<f64>,
    /// Lists of arguments, each with a name. With any, it is one test for each.
    pub cases: Vec<(String, Vec<String>)>,
}

/// A test that is any command.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default))]
#[non_exhaustive]
pub struct Test {
    /// The name by which users know it.
    pub name: String,
    /// The program and its arguments. No shell reads them.
    pub args: Vec<String>,
    /// The directory in which it runs. By default, the project's root.
    pub working_dir: Option<FilePath>,
    /// The targets and commands that are built before it runs.
    pub needs: Vec<String>,
    /// How it is run and judged.
    pub settings: TestSettings,
}

impl Test {
    /// A test that needs nothing to be built.
    pub fn new(name: impl Into<String>, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            name: name.into(),
            args: args.into_iter().map(Into::into).collect(),
            ..Self::default()
        }
    }
}
