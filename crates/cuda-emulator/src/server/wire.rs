//! The two kinds of values that the runtime and the translator exchange: numbers, and bytes behind their length.

use std::io::{self, Read};

#[derive(Debug)]
pub(super) struct Request<R>(pub(super) R);

impl<R: Read> Request<R> {
    pub(super) fn number(&mut self) -> io::Result<u64> {
        let mut bytes = [0; size_of::<u64>()];
        self.0.read_exact(&mut bytes).map(|()| u64::from_ne_bytes(bytes))
    }

    pub(super) fn bytes(&mut self) -> io::Result<Vec<u8>> {
        let (length, mut bytes) = (self.number()?, Vec::new());
        self.0.by_ref().take(length).read_to_end(&mut bytes).map(|_| bytes)
    }
}

#[derive(Debug, Default)]
pub(super) struct Answer(pub(super) Vec<u8>);

impl Answer {
    pub(super) fn number(&mut self, number: impl TryInto<u64>) -> &mut Self {
        self.0.extend(number.try_into().unwrap_or(u64::MAX).to_ne_bytes());
        self
    }

    pub(super) fn bytes(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.number(bytes.as_ref().len()).0.extend(bytes.as_ref());
        self
    }

    /// The number of some items, and then each as `write` gives it.
    pub(super) fn list<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T) -> &mut Self,
    ) -> &mut Self {
        let items = Vec::from_iter(items);
        self.number(items.len());
        items.into_iter().fold(self, &mut write)
    }
}
