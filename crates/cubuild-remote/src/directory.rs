//! A remote cache in a directory, such as one on a network file system.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::PathBuf;

use crate::server::{Failure, Operation, Server};

pub(crate) struct Directory {
    pub(crate) path: PathBuf,
    /// A writer makes the directory. To a reader, a missing one is a share that is not mounted.
    pub(crate) may_be_missing: bool,
}

impl Server for Directory {
    fn request(&self, operation: Operation<'_>, name: &str) -> Result<Option<Vec<u8>>, Failure> {
        match operation {
            Operation::Put(bytes) => cubuild_os::write_atomically(&self.path.join(name), bytes)
                .map(|()| Some(Vec::new()))
                .map_err(|error| Failure::Passing(format!("cannot be written: {}", error.kind()))),
            _ if !self.has(name)? => Ok(None),
            Operation::Head => Ok(Some(Vec::new())),
            Operation::Get(limit) => self.read(name, limit),
        }
    }
}

impl Directory {
    fn read(&self, name: &str, limit: usize) -> Result<Option<Vec<u8>>, Failure> {
        let mut bytes = Vec::new();
        let file = File::open(self.path.join(name));
        match file.and_then(|file| file.take(limit as u64).read_to_end(&mut bytes)) {
            Ok(_) => Ok(Some(bytes)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(unreadable(error)),
        }
    }

    /// Only a regular file counts, since opening a pipe would wait for its writer.
    fn has(&self, name: &str) -> Result<bool, Failure> {
        match fs::symlink_metadata(self.path.join(name)) {
            Ok(metadata) => Ok(metadata.is_file()),
            Err(error) if error.kind() != ErrorKind::NotFound => Err(unreadable(error)),
            Err(_) if self.may_be_missing || self.path.is_dir() => Ok(false),
            Err(_) => Err(Failure::Refused("does not exist".to_owned())),
        }
    }
}

fn unreadable(error: io::Error) -> Failure {
    Failure::Passing(format!("cannot be read: {}", error.kind()))
}
