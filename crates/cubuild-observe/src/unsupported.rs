//! The observer on systems that have no preloading. None can be made.

use std::io;

use cubuild_os::{Digest, Exit, Tether};
use cuda_model::{Cancel, Environment};

use crate::report::{Daemons, Report};

/// An observer, of which this system has none.
#[derive(Debug)]
pub enum Observer {}

/// The watch of one step, of which this system has none.
#[derive(Debug)]
pub enum Watch {}

#[allow(missing_docs)]
impl Observer {
    pub fn new() -> io::Result<Self> {
        Err(io::Error::other("tools are observed on Linux only, on x86-64 and aarch64"))
    }

    pub fn version() -> Digest {
        Digest::default()
    }

    pub fn watch(&self, _: &Tether, _: Daemons) -> io::Result<Watch> {
        match *self {}
    }

    pub fn unseen_caller<'r>(&self, _: &Watch, _: &'r Report) -> Option<&'r str> {
        match *self {}
    }

    pub fn without_complaints(&self, _: String) -> String {
        match *self {}
    }
}

#[allow(missing_docs)]
impl Watch {
    pub fn environment(&self, _: &Environment) -> Environment {
        match *self {}
    }

    pub fn supervise<T>(&self, _: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        match *self {}
    }

    pub fn may_have_barred_privileges(&self, _: &Report, _: bool) -> bool {
        match *self {}
    }

    pub fn report(&self, _: &str) -> io::Result<Report> {
        match *self {}
    }
}

/// A fork server, of which this system has none.
#[derive(Debug)]
pub enum Server {}

#[allow(missing_docs)]
impl Server {
    pub const FORK: &str = "fork";

    pub fn find(_: &str) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn all(_: &str) -> Vec<Self> {
        Vec::new()
    }

    pub fn name(&self) -> &str {
        match *self {}
    }

    pub fn label(&self) -> io::Result<Vec<u8>> {
        match *self {}
    }

    pub fn set_label(&self, _: &[u8]) -> io::Result<()> {
        match *self {}
    }

    pub fn fork(&self, _: &str, _: &str, _: &Watch, _: &Cancel) -> io::Result<Exit> {
        match *self {}
    }

    pub fn stop(self) {
        match self {}
    }
}
