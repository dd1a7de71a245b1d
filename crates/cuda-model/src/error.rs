//! Why a project cannot be planned.

use std::fmt;

/// All that is wrong with a project.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{}", .0.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"))]
pub struct PlanError(pub(crate) Vec<Problem>);

/// One thing that is wrong, with its fix.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Problem {
    /// The target or command that has it.
    pub target: Option<String>,
    /// The manifest's key for the setting at fault, such as `sources`.
    pub key: Option<String>,
    /// The value at fault, as the project has it, so that a front end can point at it.
    pub value: Option<String>,
    /// What is wrong, and the fix.
    pub message: String,
}

impl PlanError {
    /// The problems. There is at least one.
    pub fn problems(&self) -> &[Problem] {
        &self.0
    }
}

impl From<Problem> for PlanError {
    fn from(problem: Problem) -> Self {
        Self(vec![problem])
    }
}

impl Problem {
    pub(crate) fn new(message: impl ToString) -> Self {
        Self { target: None, key: None, value: None, message: message.to_string() }
    }

    pub(crate) fn about(value: impl ToString, message: impl ToString) -> Self {
        Self { value: Some(value.to_string()), ..Self::new(message) }
    }

    /// Names the setting that has the fault.
    pub(crate) fn under(self, key: &str) -> Self {
        Self { key: Some(key.to_owned()), ..self }
    }

    pub(crate) fn within(self, target: &str) -> Self {
        Self { target: Some(target.to_owned()), ..self }
    }
}

impl From<cuda_arch::Error> for Problem {
    fn from(error: cuda_arch::Error) -> Self {
        match &error {
            cuda_arch::Error::Refused { text, .. } => Self::about(text, &error),
            _ => Self::new(error),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.target {
            Some(target) => write!(f, "in `{target}`: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

/// "did you mean …?" with the one of `known` that `wrong` is probably a slip for.
pub fn near_miss<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    nearest(wrong, known).map(|name| format!("did you mean `{name}`?"))
}

/// The one of `known` that `wrong` is probably a slip for.
pub fn nearest<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |text: &str| text.to_lowercase().replace('_', "-");
    let wrong = plain(wrong);
    let limit = (wrong.len() / 3).clamp(1, 3);
    let close = known.into_iter().filter(|name| name.len().abs_diff(wrong.len()) <= limit);
    let (distance, name) =
        close.map(|name| (strsim::damerau_levenshtein(&wrong, &plain(name)), name)).min()?;
    (distance <= limit).then_some(name)
}
