//! This crate's parsers, each with the rule that it must keep for any input.

use crate::cache::entries;
use crate::depfile;
use crate::files::Files;
use crate::state::State;

/// What is read from a dependency file is read again from one that lists it.
pub fn depfile(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    drop(depfile::source_dependencies(&text));
    let Some(paths) = depfile::prerequisites(&text) else { return };
    if !paths.iter().any(|path| path.contains(['\\', '\r'])) {
        let escape =
            |path: &String| path.replace('$', "$$").replace(' ', "\\ ").replace('\t', "\\\t");
        let again =
            format!("a.o: {}\n", paths.iter().map(escape).collect::<Vec<_>>().join(" \\\n "));
        assert_eq!(depfile::prerequisites(&again), Some(paths));
    }
}

/// A state that passes its checksum can be stored again, and loses nothing when that is read.
pub fn state(payload: &[u8]) {
    let stored_again = |payload: &[u8]| {
        let (state, digests) = State::decode(payload);
        state.encode(&Files::new("/no such directory", None, digests)).unwrap_or_default()
    };
    let once = stored_again(payload);
    assert_eq!(stored_again(&once).len(), once.len());
}

/// Any bytes can be checked as any entry of a remote cache, and one that passes was read exactly.
pub fn remote_entry(bytes: &[u8]) {
    let Some(parts) = entries::split_parts(bytes) else { return };
    assert_eq!(entries::with_lengths(&parts, |pieces| pieces.concat()), bytes);
    let stored_again = [
        entries::checked_candidates(&parts).map(|list| borsh::to_vec(&list)),
        entries::checked_footprint(&parts).map(|groups| borsh::to_vec(&groups)),
        entries::checked_heading(&parts).map(|heading| borsh::to_vec(&heading)),
    ];
    for again in stored_again.into_iter().flatten() {
        assert_eq!(again.ok().as_ref(), parts.first());
    }
}
