//! Source text in a cache entry, masked so that only someone who has the source can read it.
//!
//! Messages quote lines of code, and a compiler may write the code again as C. Both are needed after a
//! hit, and entries go to remote caches. So they are mixed with a hash of a secret that the entry's
//! own input gives: whoever gets a hit has that, and a server never sees it.

use cubuild_os::Digest;

use super::workplace::Workplace;
use crate::cache_key::Reach;

/// Masked text unpacks to no more bytes than this.
const LONGEST_TEXT: usize = 1 << 30;

pub(super) struct Mask(Digest);

impl Mask {
    /// The mask of a command with this key. A server knows only a hash of the key.
    ///
    /// The key of a part has the digest of its input. That of a whole compile could be
    /// guessed from its footprint, so the source's own bytes are added.
    pub(super) fn of(place: &Workplace<'_>, reach: Reach, key: Digest) -> Option<Self> {
        let hints = place.action.compile.as_ref().filter(|_| reach == Reach::SharedWhole);
        let source =
            hints.map(|hints| place.read(&place.machine.graph.layout.absolute(&hints.source)));
        Some(Self(Digest::of_parts([&key.0[..], &source.transpose().ok()?.unwrap_or_default()])))
    }

    /// A tag, and then the packed text under a mask that no other text has.
    pub(super) fn put_on(&self, text: &[u8]) -> Vec<u8> {
        let (tag, mut packed) = (self.tag_of(text), lz4_flex::block::compress_prepend_size(text));
        Digest::of_parts([self.0, tag]).mask(&mut packed);
        [&tag.0[..], &packed].concat()
    }

    /// The text again, unless it has another mask or is damaged.
    pub(super) fn take_off(&self, masked: &[u8]) -> Option<Vec<u8>> {
        let (tag, packed) = masked.split_first_chunk()?;
        let (tag, mut packed) = (Digest(*tag), packed.to_vec());
        Digest::of_parts([self.0, tag]).mask(&mut packed);
        let (length, block) = lz4_flex::block::uncompressed_size(&packed).ok()?;
        let text = (length <= LONGEST_TEXT).then(|| lz4_flex::block::decompress(block, length))?;
        text.ok().filter(|text| self.tag_of(text) == tag)
    }

    fn tag_of(&self, text: &[u8]) -> Digest {
        Digest::of_parts([self.0, Digest::of(text)])
    }
}

#[cfg(test)]
mod tests {
    use super::{Digest, Mask};

    #[test]
    fn only_the_same_secret_gives_the_text_back() {
        let [own, other] = [b"one", b"two"].map(|secret| Mask(Digest::of(secret)));
        let masked = own.put_on(b"int secret_formula;");
        assert!(memchr::memmem::find(&masked, b"secret").is_none());
        assert_eq!(own.take_off(&masked).unwrap(), b"int secret_formula;");
        assert_eq!((other.take_off(&masked), own.take_off(&masked[..20])), (None, None));
    }
}
