//! The observer on systems that have no preloading. None can be made.

use std::io;

use cubuild_os::Tether;
use cuda_model::Environment;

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
        Err(io::Error::other("tools are observed on Linux only"))
    }

    pub fn watch(&self, _: &Tether, _: Daemons) -> io::Result<Watch> {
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

    pub fn report(&self, _: &str) -> io::Result<Report> {
        match *self {}
    }
}
