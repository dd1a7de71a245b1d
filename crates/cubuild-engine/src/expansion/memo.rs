//! A value that an expansion has learned about a command, kept in the cache for later builds.

use std::marker::PhantomData;
use std::sync::Arc;

use borsh::{BorshDeserialize, BorshSerialize};

use super::context::Context;
use crate::cache_key::{CacheKey, Storage};
use crate::footprint::Footprint;
use crate::run_result::RunResult;

/// The place in the cache of a `T`. A remote cache can read it, so it must not quote the source.
pub struct Memo<T> {
    key: CacheKey,
    value: PhantomData<T>,
}

impl<T: BorshSerialize + BorshDeserialize> Memo<T> {
    /// The memo called `name` about the command of `key`. Its outputs are not kept.
    ///
    /// If the value depends on what the command reads, the key must have the command's inputs by now.
    pub fn new(name: &str, mut key: CacheKey) -> Self {
        key.command.outputs.clear();
        Self { key: key.with(format!("memo: {name}")), value: PhantomData }
    }

    /// The value, if one is known whose footprint holds.
    pub async fn get(&self, context: &Context<'_>) -> Option<T> {
        borsh::from_slice(&context.restore(&self.key).await.ok()?.note).ok()
    }

    /// Keeps a value for as long as `footprint` holds.
    pub async fn put(&self, context: &Context<'_>, value: &T, footprint: Arc<Footprint>) {
        if let Ok(note) = borsh::to_vec(value) {
            let result = RunResult { note, footprint, ..RunResult::default() };
            context.store(Storage::new(self.key.clone(), result)).await;
        }
    }
}
