//! Searches in long texts, which are fast in a build script too.
//!
//! Cargo does not optimise a build script or its dependencies, and the crate memchr is then a hundred times
//! slower. The C library is always optimised.

/// The offset of the first `needle` in `text`.
pub fn find(text: &[u8], needle: impl AsRef<[u8]>) -> Option<usize> {
    match needle.as_ref() {
        #[cfg(target_os = "linux")]
        needle if !crate::IS_OPTIMIZED => find_by_c_library(text, needle),
        [byte] => memchr::memchr(*byte, text),
        needle => memchr::memmem::find(text, needle),
    }
}

/// Whether `needle` is in `text`.
pub fn contains(text: &[u8], needle: impl AsRef<[u8]>) -> bool {
    find(text, needle).is_some()
}

/// The offsets of each `needle` in `text` that does not overlap the one before. An empty one is nowhere.
pub fn find_all(text: &[u8], needle: impl AsRef<[u8]>) -> impl Iterator<Item = usize> {
    let mut from = 0;
    std::iter::from_fn(move || {
        let needle = Some(needle.as_ref()).filter(|needle| !needle.is_empty())?;
        let at = from + find(&text[from..], needle)?;
        from = at + needle.len();
        Some(at)
    })
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn find_by_c_library(text: &[u8], needle: &[u8]) -> Option<usize> {
    // SAFETY: It reads only the two slices, and returns null or a pointer into the first.
    let found = unsafe {
        libc::memmem(text.as_ptr().cast(), text.len(), needle.as_ptr().cast(), needle.len())
    };
    (!found.is_null()).then(|| found.addr() - text.as_ptr().addr())
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_needle_is_found_once() {
        let all = |needle: &str| Vec::from_iter(super::find_all(b"aaa\0aab", needle));
        assert_eq!(
            [all("aa"), all("\0"), all("c"), all("")],
            [vec![0, 4], vec![3], vec![], vec![]]
        );
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn the_c_library_finds_what_memchr_does() {
        for text in [&b""[..], b"a", b"ab\0abc"] {
            for needle in [&b""[..], b"a", b"\0a", b"abc", b"abcd"] {
                assert_eq!(
                    super::find_by_c_library(text, needle),
                    memchr::memmem::find(text, needle)
                );
            }
        }
    }
}
