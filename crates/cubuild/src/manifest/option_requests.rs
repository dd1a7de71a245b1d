//! The values that manifests give to the options of their dependencies.
//!
//! A dependency is built once, so all who use it must agree. The user decides before the main
//! manifest, and that before the others.

use std::collections::BTreeMap;

use super::diagnostics::Diagnostic;
use super::option_value::parse_bool;
use super::tree::Place;

#[derive(Debug, Clone, Default)]
pub(crate) struct OptionRequests(Vec<Request>);

#[derive(Debug, Clone)]
pub(super) struct Request {
    pub(super) dependency: String,
    pub(super) option: String,
    pub(super) value: String,
    /// The dependency whose manifest asks, unless it is the main one.
    pub(super) asker: Option<String>,
    pub(super) place: Place,
}

impl OptionRequests {
    pub(super) fn add(&mut self, request: Request) {
        self.0.push(request);
    }

    /// The options of `dependency` with their values. `earlier` has those that may still come.
    pub(super) fn values(
        &self,
        dependency: &str,
        earlier: &Self,
        of_user: &[(String, String)],
    ) -> Vec<(String, String)> {
        let mut requests: Vec<&Request> = self
            .0
            .iter()
            .chain(&earlier.0)
            .filter(|request| request.dependency == dependency)
            .collect();
        requests.sort_by_key(|request| request.asker.is_none());
        let requested =
            requests.into_iter().map(|request| (request.option.as_str(), &request.value));
        let given =
            of_user.iter().filter_map(|(name, value)| Some((option_of(dependency, name)?, value)));
        let values: BTreeMap<&str, &String> = requested.chain(given).collect();
        values.into_iter().map(|(name, value)| (name.to_owned(), value.clone())).collect()
    }

    pub(super) fn place_of(&self, dependency: &str, option: &str) -> Option<Place> {
        let request = self
            .0
            .iter()
            .find(|request| request.dependency == dependency && request.option == option);
        request.map(|request| request.place.clone())
    }

    /// The options on which two dependencies disagree, while nobody above them decides.
    pub(super) fn conflicts(&self, of_user: &[(String, String)]) -> Vec<Diagnostic> {
        let mut first: BTreeMap<(&str, &str), &Request> = BTreeMap::new();
        let mut conflicts = Vec::new();
        for request in &self.0 {
            let Request { dependency, option, value, asker, place } = request;
            let other = *first.entry((dependency, option)).or_insert(request);
            // The main manifest is read first.
            let (Some(asker), Some(other_asker)) = (asker, &other.asker) else { continue };
            let is_given =
                |(name, _): &(String, String)| option_of(dependency, name) == Some(option);
            let agree = *value == other.value
                || parse_bool(value).is_some_and(|on| Some(on) == parse_bool(&other.value));
            if !agree && !of_user.iter().any(is_given) {
                let message = format!(
                    "`{asker}` sets `{option}` of `{dependency}` to `{value}`, and `{other_asker}` to `{}`, but it is built once; \
                     decide with `options` under `[dependency.{dependency}]` in the main manifest, or with `--set {dependency}::{option}={value}`",
                    other.value
                );
                conflicts.push(Diagnostic { place: Some(place.clone()), message });
            }
        }
        conflicts
    }
}

/// The option of `dependency` that a user means by `name`, as in `geometry::exact` or `geometry.exact`.
pub(super) fn option_of<'a>(dependency: &str, name: &'a str) -> Option<&'a str> {
    let rest = name.strip_prefix(dependency)?;
    rest.strip_prefix("::").or_else(|| rest.strip_prefix('.'))
}
