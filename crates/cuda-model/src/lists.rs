//! Small helpers for lists, and for the lists of words that commands are.

use std::collections::HashSet;
use std::hash::Hash;

/// `items` with only the first of each value.
pub fn unique<T: Clone + Eq + Hash>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = HashSet::new();
    items.into_iter().filter(|item| seen.insert(item.clone())).collect()
}

pub(crate) fn strings<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(str::to_owned).into()
}

/// `flag` if `is_wanted`, for a command to be extended with.
pub(crate) fn flag_if(is_wanted: bool, flag: &str) -> Option<String> {
    is_wanted.then(|| flag.to_owned())
}
