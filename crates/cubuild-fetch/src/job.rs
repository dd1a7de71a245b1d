//! What every part of one dependency's fetch needs: its variables, its cancellation and its progress.

use cuda_model::{Cancel, Environment};

use crate::error::Error;
use crate::request::Progress;

pub(crate) struct Job<'a> {
    pub(crate) name: &'a str,
    pub(crate) env: &'a Environment,
    pub(crate) cancel: &'a Cancel,
    pub(crate) progress: &'a mut dyn FnMut(Progress),
}

impl Job<'_> {
    pub(crate) fn say(&mut self, text: impl Into<String>) {
        (self.progress)(Progress::Message { name: self.name.to_owned(), text: text.into() });
    }

    pub(crate) fn announce_restoring(&mut self, damage: String) {
        (self.progress)(Progress::Restoring { name: self.name.to_owned(), damage });
    }

    pub(crate) fn check_cancelled(&self) -> Result<(), Error> {
        if self.cancel.is_cancelled() { Err(Error::cancelled()) } else { Ok(()) }
    }
}
