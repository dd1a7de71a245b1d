//! A web server on loopback, for tests that download files or use a remote cache.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

/// A server that answers each request on a connection of its own, until the process ends.
pub struct WebServer {
    /// Its address, without a slash at the end.
    pub url: String,
    requests: Arc<Mutex<Vec<WebRequest>>>,
}

/// What a client has asked for.
#[derive(Debug, Clone)]
pub struct WebRequest {
    /// Such as `GET`.
    pub method: String,
    /// The path, with its query.
    pub path: String,
    /// The headers, with their names in lower case.
    pub headers: BTreeMap<String, String>,
    /// What was uploaded.
    pub body: Vec<u8>,
}

impl WebServer {
    /// Serves the files that are in `dir` at the time of each request, and 404 for other paths.
    pub fn of_files(dir: PathBuf) -> Self {
        Self::start(move |request, stream| {
            match std::fs::read(dir.join(request.name().trim_start_matches('/'))) {
                Ok(bytes) => reply(stream, 200, &bytes),
                Err(_) => reply(stream, 404, b""),
            }
        })
    }

    /// `answer` writes the whole reply to each request, after which the connection is closed.
    pub fn start(
        answer: impl Fn(&WebRequest, &mut TcpStream) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let url = format!("http://{}", listener.local_addr().expect("a bound socket"));
        let requests = Arc::new(Mutex::new(Vec::new()));
        let (seen, answer) = (requests.clone(), Arc::new(answer));
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (seen, answer) = (seen.clone(), answer.clone());
                std::thread::spawn(move || {
                    let request = read_request(&stream)?;
                    seen.lock().expect("no panic").push(request.clone());
                    answer(&request, &mut stream).ok()
                });
            }
        });
        Self { url, requests }
    }

    /// The requests since the last call.
    pub fn take_requests(&self) -> Vec<WebRequest> {
        std::mem::take(&mut self.requests.lock().expect("no panic"))
    }
}

impl WebRequest {
    /// The path without its query.
    pub fn name(&self) -> &str {
        self.path.split('?').next().unwrap_or_default()
    }
}

/// Writes a whole reply.
pub fn reply(stream: &mut TcpStream, status: u16, body: &[u8]) -> io::Result<()> {
    let head =
        format!("HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: {}", body.len());
    stream.write_all(&[head.as_bytes(), b"\r\n\r\n", body].concat())
}

fn read_request(stream: &TcpStream) -> Option<WebRequest> {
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
    Some(WebRequest { method: method.to_owned(), path: path.to_owned(), headers, body })
}
