//! An HTTP server on loopback whose answers a test makes up.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

#[derive(Clone)]
pub(super) struct Request {
    pub(super) method: String,
    pub(super) path: String,
    /// The headers, with their names in lower case.
    pub(super) headers: BTreeMap<String, String>,
    pub(super) body: Vec<u8>,
}

pub(super) struct Fake {
    pub(super) url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

/// What a server has been given, by name.
#[derive(Default)]
pub(super) struct Files(Mutex<BTreeMap<String, Vec<u8>>>);

impl Request {
    /// The path without its query.
    pub(super) fn name(&self) -> &str {
        self.path.split('?').next().unwrap()
    }
}

impl Files {
    /// Answers as a sound server does.
    pub(super) fn answer(&self, request: &Request, stream: &mut TcpStream) -> io::Result<()> {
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

impl Fake {
    /// `answer` writes the whole reply to each request, after which the connection is closed.
    pub(super) fn start(
        answer: impl Fn(&Request, &mut TcpStream) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let (seen, answer) = (requests.clone(), Arc::new(answer));
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (seen, answer) = (seen.clone(), answer.clone());
                std::thread::spawn(move || {
                    let request = read_request(&stream)?;
                    seen.lock().unwrap().push(request.clone());
                    answer(&request, &mut stream).ok()
                });
            }
        });
        Self { url, requests }
    }

    /// The requests since the last call.
    pub(super) fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

pub(super) fn reply(stream: &mut TcpStream, status: u16, body: &[u8]) -> io::Result<()> {
    let head =
        format!("HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}", body.len());
    stream.write_all(&[head.as_bytes(), b"\r\n\r\n", body].concat())
}

/// Says nothing until the client has gone.
pub(super) fn stay_silent(stream: &mut TcpStream) -> io::Result<()> {
    stream.read(&mut [0]).map(drop)
}

fn read_request(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    let mut lines =
        reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let first = lines.next()?;
    let (method, path) = first.rsplit_once(' ')?.0.split_once(' ')?;
    let header = |line: String| {
        line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()))
    };
    let headers: BTreeMap<String, String> = lines.filter_map(header).collect();
    let mut body =
        vec![0; headers.get("content-length").map_or(Some(0), |text| text.parse().ok())?];
    reader.read_exact(&mut body).ok()?;
    Some(Request { method: method.to_owned(), path: path.to_owned(), headers, body })
}
