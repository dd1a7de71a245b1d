//! Content hashes.

use std::ffi::OsStr;
use std::fmt;
use std::io;
use std::path::Path;

/// The first 128 bits of a BLAKE3 hash.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(pub [u8; 16]);

crate::stored!(Digest { 0 });

/// Hashes a sequence of parts, such that where one ends and the next begins counts.
#[derive(Debug, Clone, Default)]
pub struct Hasher(Vec<u8>);

impl Digest {
    /// Of some bytes.
    pub fn of(bytes: &[u8]) -> Self {
        blake3::hash(bytes).into()
    }

    /// Of a sequence of parts.
    pub fn of_parts(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        Hasher::default().all(parts).finish()
    }

    /// Of some variables, each with its value.
    pub fn of_variables(variables: &[(&OsStr, &OsStr)]) -> Self {
        let parts = variables.iter().flat_map(|(name, value)| [name, value]);
        Self::of_parts(parts.map(|part| part.as_encoded_bytes()))
    }

    /// Of a file's contents. It equals [`of`](Self::of) for the same bytes.
    pub fn of_file(path: &Path) -> io::Result<Self> {
        Ok(blake3::Hasher::new().update_reader(std::fs::File::open(path)?)?.finalize().into())
    }

    /// Mixes `bytes` with an endless hash of this digest. Doing it again gives them back.
    pub fn mask(self, bytes: &mut [u8]) {
        let mut stream =
            blake3::Hasher::new_derive_key("cubuild mask").update(&self.0).finalize_xof();
        let mut block = [0; 4096];
        for piece in bytes.chunks_mut(block.len()) {
            stream.fill(&mut block);
            piece.iter_mut().zip(block).for_each(|(byte, mask)| *byte ^= mask);
        }
    }
}

impl Hasher {
    /// Adds a part.
    pub fn add(&mut self, part: impl AsRef<[u8]>) -> &mut Self {
        let part = part.as_ref();
        self.0.extend_from_slice(&(part.len() as u64).to_le_bytes());
        self.0.extend_from_slice(part);
        self
    }

    /// Adds a list of parts, and where it ends.
    pub fn all(&mut self, parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> &mut Self {
        for part in parts {
            self.add(part);
        }
        self.0.extend_from_slice(&u64::MAX.to_le_bytes());
        self
    }

    /// The digest of what was added.
    pub fn finish(&self) -> Digest {
        Digest::of(&self.0)
    }
}

impl From<blake3::Hash> for Digest {
    fn from(hash: blake3::Hash) -> Self {
        Self(std::array::from_fn(|index| hash.as_bytes()[index]))
    }
}

impl AsRef<[u8]> for Digest {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}
