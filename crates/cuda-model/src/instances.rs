//! Instances: one source, compiled once for each combination of some defines.

use crate::error::{PlanError, Problem, near_miss};
use crate::path::FilePath;
use crate::settings::Settings;

/// One compile of a source, with its own defines.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Instance {
    /// The source. It is not compiled without an instance, even if `sources` lists it.
    pub source: FilePath,
    /// The macros that tell it from the source's other instances, each with its value.
    pub values: Vec<(String, String)>,
    /// Its settings, which are narrower than those of the target's `files`.
    pub settings: Settings,
}

/// Every combination of the values of some macros, with exceptions.
///
/// ```
/// use cuda_model::{Matrix, Target};
///
/// let instances = Matrix::new("attention.cu")
///     .axis("DTYPE", ["float", "double"])
///     .axis("HEAD", [64, 128])
///     .except([("DTYPE", "double"), ("HEAD", "128")])
///     .instances()?;
/// assert_eq!(instances.len(), 3);
/// let target = Target::static_library("attention").instances(instances);
/// # Ok::<(), cuda_model::PlanError>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Matrix {
    source: FilePath,
    axes: Vec<Axis>,
    exceptions: Vec<Selection>,
    cases: Vec<(Selection, Settings)>,
}

#[derive(Debug, Clone, PartialEq)]
struct Axis {
    name: String,
    values: Vec<String>,
}

/// Pairs of a macro and a value. It takes the combinations in which each of those macros has one
/// of the values that it is paired with.
#[derive(Debug, Clone, PartialEq)]
struct Selection(Vec<(String, String)>);

impl Instance {
    /// Its values as a user reads them, such as `DTYPE=float HEAD=64`.
    pub fn description(&self) -> String {
        self.defines().collect::<Vec<_>>().join(" ")
    }

    /// Its values as a part of an identifier, such as `float_64`.
    pub fn label(&self) -> String {
        let words = self.values.iter().flat_map(|(_, value)| {
            value.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').filter(|w| !w.is_empty())
        });
        words.collect::<Vec<_>>().join("_").replace('-', "m")
    }

    /// Its settings and its defines, laid over those of its source.
    pub(crate) fn settings_over(&self, of_source: &Settings) -> Settings {
        let mut settings = of_source.clone();
        settings.merge(&self.settings);
        for (name, _) in &self.values {
            settings.usage.defines.retain(|define| define.split('=').next() != Some(name));
        }
        settings.usage.defines.extend(self.defines());
        settings
    }

    pub(crate) fn defines(&self) -> impl Iterator<Item = String> {
        self.values.iter().map(|(name, value)| format!("{name}={value}"))
    }
}

impl Matrix {
    /// How many combinations a matrix may have, before its exceptions.
    pub const MAX_COMBINATIONS: usize = 10_000;

    /// A matrix over `source`, without a macro yet.
    pub fn new(source: impl Into<FilePath>) -> Self {
        Self { source: source.into(), axes: Vec::new(), exceptions: Vec::new(), cases: Vec::new() }
    }

    /// Adds a macro, with the values that it takes.
    #[must_use]
    pub fn axis(mut self, name: &str, values: impl IntoIterator<Item = impl ToString>) -> Self {
        let values = values.into_iter().map(|value| value.to_string()).collect();
        self.axes.push(Axis { name: name.to_owned(), values });
        self
    }

    /// Leaves out the combinations that have these values. A macro that is named twice may have either.
    #[must_use]
    pub fn except(
        mut self,
        values: impl IntoIterator<Item = (impl ToString, impl ToString)>,
    ) -> Self {
        self.exceptions.push(Selection::new(values));
        self
    }

    /// Changes settings, such as `supports`, for the combinations that have these values. Without
    /// any value, that is all of them. Later cases are narrower.
    #[must_use]
    pub fn case(
        mut self,
        values: impl IntoIterator<Item = (impl ToString, impl ToString)>,
        change: impl FnOnce(&mut Settings),
    ) -> Self {
        let mut settings = Settings::default();
        change(&mut settings);
        self.cases.push((Selection::new(values), settings));
        self
    }

    /// The combinations, for [`Target::instances`](crate::Target::instances). The last macro varies fastest.
    pub fn instances(&self) -> Result<Vec<Instance>, PlanError> {
        let count = self.count()?;
        for selection in &self.exceptions {
            self.check(selection).map_err(|problem| problem.under("except"))?;
        }
        for (selection, _) in &self.cases {
            self.check(selection).map_err(|problem| problem.under("cases"))?;
        }
        let mut instances = Vec::new();
        for values in (0..count).map(|number| self.combination(number)) {
            if self.exceptions.iter().any(|selection| selection.takes(&values)) {
                continue;
            }
            let mut settings = Settings::default();
            let cases = self.cases.iter().filter(|(selection, _)| selection.takes(&values));
            cases.for_each(|(_, of_case)| settings.merge(of_case));
            instances.push(Instance { source: self.source.clone(), values, settings });
        }
        if instances.is_empty() {
            let message = "the exceptions leave no combination of the matrix; remove one of them";
            return Err(Problem::new(message).under("except").into());
        }
        Ok(instances)
    }

    fn count(&self) -> Result<usize, Problem> {
        let fault = |message: String| Problem::new(message).under("matrix");
        if self.axes.is_empty() {
            return Err(fault("the matrix is empty; write `{ NAME = [VALUE, …] }`".to_owned()));
        }
        if let Some(Axis { name, .. }) = self.axes.iter().find(|axis| axis.values.is_empty()) {
            let message = format!("`{name}` has no value; give it one, or remove it");
            return Err(Problem { value: Some(name.clone()), ..fault(message) });
        }
        let sizes = || self.axes.iter().map(|axis| axis.values.len());
        let count = sizes().try_fold(1_usize, usize::checked_mul);
        count.filter(|count| *count <= Self::MAX_COMBINATIONS).ok_or_else(|| {
            let mut factors: Vec<String> = sizes().take(8).map(|size| size.to_string()).collect();
            factors.extend((self.axes.len() > 8).then(|| "…".to_owned()));
            fault(format!(
                "the matrix has {} combinations, and the limit is {}; remove values, or list the wanted ones in several smaller matrices",
                factors.join(" × "),
                Self::MAX_COMBINATIONS
            ))
        })
    }

    /// A selection that names something unknown would quietly take nothing.
    fn check(&self, selection: &Selection) -> Result<(), Problem> {
        for (name, value) in &selection.0 {
            let Some(axis) = self.axes.iter().find(|axis| axis.name == *name) else {
                let names = || self.axes.iter().map(|axis| axis.name.as_str());
                let fix = near_miss(name, names()).unwrap_or_else(|| {
                    format!("it has {}", names().collect::<Vec<_>>().join(", "))
                });
                return Err(Problem::about(name, format!("the matrix has no `{name}`; {fix}")));
            };
            if !axis.values.contains(value) {
                let known = axis.values.join(", ");
                let message =
                    format!("`{name}` is never `{value}` in the matrix; write one of {known}");
                return Err(Problem::about(value, message));
            }
        }
        Ok(())
    }

    fn combination(&self, mut number: usize) -> Vec<(String, String)> {
        let mut values = Vec::with_capacity(self.axes.len());
        for Axis { name, values: choices } in self.axes.iter().rev() {
            values.push((name.clone(), choices[number % choices.len()].clone()));
            number /= choices.len();
        }
        values.reverse();
        values
    }
}

impl Selection {
    fn new(values: impl IntoIterator<Item = (impl ToString, impl ToString)>) -> Self {
        Self(
            values.into_iter().map(|(name, value)| (name.to_string(), value.to_string())).collect(),
        )
    }

    fn takes(&self, combination: &[(String, String)]) -> bool {
        combination
            .iter()
            .all(|pair| self.0.contains(pair) || self.0.iter().all(|(name, _)| *name != pair.0))
    }
}
