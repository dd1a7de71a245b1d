//! Equal headers for which it does not matter whether the compiler takes them for one.
//!
//! Under `#pragma once`, GCC skips a header that has the text and the time of one that it has read. A footprint
//! has a fact about those times, and a copy of the headers has others. torch has dozens of such *twins*.
//!
//! That fact is not needed if reading a twin again adds nothing to the program: it only repeats declarations, and
//! includes headers that are read once and have been read whole by then. The last is so unless one of them leads
//! to a twin, and the toolkit's headers lead to no other library's. A dependency file then lists all twins, since it must hold for any times.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cubuild_engine::{ListedHeader, Root, RunResult, Workplace, is_within};
use cubuild_os::Digest;
use nvcc_phases::HeaderShape;

use crate::context::CompileContext;

/// The files that a compile has read, by their names.
struct Headers<'a> {
    place: &'a Workplace<'a>,
    by_name: BTreeMap<String, Vec<(String, Digest)>>,
}

/// Takes the facts about such twins out of the footprint of `result`.
pub(crate) async fn forget_times(context: &CompileContext<'_>, result: &mut RunResult) {
    let (footprint, mut sets) = (result.footprint.clone(), result.footprint.twin_files());
    if sets.is_empty() {
        return;
    }
    let judge = move |place: &Workplace<'_>| {
        let mut headers = Headers { place, by_name: BTreeMap::new() };
        for (path, digest) in footprint.files_read() {
            headers.by_name.entry(name_of(&path).to_owned()).or_default().push((path, digest));
        }
        sets.retain(|twins| headers.are_repeatable(twins) == Some(true));
        Ok((footprint.without_twins(&sets), sets))
    };
    let (footprint, sets) = context.compute("judge the twins", judge).await;
    result.footprint = Arc::new(footprint);
    let Some(listed) = &mut result.headers else { return };
    for twins in sets {
        let Some(first) = listed.iter().find(|header| twins.contains(&header.path)).cloned() else {
            continue;
        };
        let skipped: Vec<String> =
            twins.into_iter().filter(|path| listed.iter().all(|it| it.path != *path)).collect();
        listed.extend(skipped.into_iter().map(|path| ListedHeader { path, ..first.clone() }));
    }
}

impl Headers<'_> {
    /// There is no answer if the shape of a header is not known.
    fn are_repeatable(&self, twins: &[String]) -> Option<bool> {
        let twin = self.shape(self.named(twins.first()?).next()?)?;
        let mut unread: Vec<_> = twin.includes.iter().flat_map(|name| self.named(name)).collect();
        let is_read_once =
            |file: &&(String, Digest)| self.shape(file).is_some_and(|it| it.is_read_once);
        if !twin.is_repeatable
            || twins.iter().any(|path| self.is_of_toolkit(path))
            || !unread.iter().all(is_read_once)
        {
            return Some(false);
        }
        let mut seen = BTreeSet::new();
        while let Some(file) = unread.pop() {
            if twins.contains(&file.0) {
                return Some(false);
            }
            if !self.is_of_toolkit(&file.0) && seen.insert(&file.0) {
                unread.extend(self.shape(file)?.includes.iter().flat_map(|name| self.named(name)));
            }
        }
        Some(true)
    }

    fn is_of_toolkit(&self, path: &str) -> bool {
        self.place.roots.dirs().any(|(root, dir)| root == Root::Toolkit && is_within(path, dir))
    }

    /// The files that an `#include` of `name` may mean.
    fn named(&self, name: &str) -> impl Iterator<Item = &(String, Digest)> + use<'_> {
        let end = name.rsplit("./").next().unwrap_or(name).to_owned();
        self.by_name
            .get(name_of(name))
            .into_iter()
            .flatten()
            .filter(move |(path, _)| path.ends_with(&end))
    }

    fn shape(&self, (path, digest): &(String, Digest)) -> Option<Arc<HeaderShape>> {
        self.place.scan("shape", path, *digest, |text| HeaderShape::of(text).map(Arc::new))?
    }
}

fn name_of(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
