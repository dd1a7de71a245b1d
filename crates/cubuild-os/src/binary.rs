//! Numbers in binary files.

/// The little-endian number of `size` bytes at `at`, if `bytes` reach that far.
pub fn number_at(bytes: &[u8], at: usize, size: usize) -> Option<usize> {
    Some(bytes.get(at..)?.get(..size)?.iter().rfold(0, |sum, byte| sum << 8 | usize::from(*byte)))
}
