//! Answers for a made-up server to give.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::net::TcpStream;
use std::sync::Mutex;

use cubuild_tests::{WebRequest, reply};

/// What a server has been given, by name.
#[derive(Default)]
pub(super) struct Files(Mutex<BTreeMap<String, Vec<u8>>>);

impl Files {
    /// Answers as a sound server does.
    pub(super) fn answer(&self, request: &WebRequest, stream: &mut TcpStream) -> io::Result<()> {
        let mut files = self.0.lock().unwrap();
        match (request.method.as_str(), files.get(request.name())) {
            ("PUT", _) => {
                files.insert(request.name().to_owned(), request.body.clone());
                reply(stream, 200, b"")
            }
            ("HEAD", Some(_)) => reply(stream, 200, b""),
            (_, Some(bytes)) => reply(stream, 200, bytes),
            (_, None) => reply(stream, 404, b""),
        }
    }
}

/// Says nothing until the client has gone.
pub(super) fn stay_silent(stream: &mut TcpStream) -> io::Result<()> {
    stream.read(&mut [0]).map(drop)
}
