//! A web server on loopback, for tests that download files.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

/// A server that answers each request on a connection of its own, until the process ends.
pub struct FileServer {
    origin: String,
    requests: Arc<Mutex<Vec<WebRequest>>>,
}

/// What a client has asked for.
#[derive(Debug, Clone)]
pub struct WebRequest {
    /// The path, without its first slash and its query.
    pub path: String,
    /// The request's first line and its headers, as they were sent.
    pub head: String,
}

impl FileServer {
    /// Serves the files that are in `dir` at the time of each request, and 404 for other paths.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        let dir = dir.into();
        Self::answering(move |request, stream| match std::fs::read(dir.join(&request.path)) {
            Ok(bytes) => Self::reply(stream, "200 OK", &bytes),
            Err(_) => Self::reply(stream, "404 Not Found", b""),
        })
    }

    /// Lets `answer` write the whole reply to each request.
    pub fn answering(
        answer: impl Fn(&WebRequest, &mut TcpStream) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").expect("a free port");
        let origin = format!("http://{}", listener.local_addr().expect("a bound socket"));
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
        Self { origin, requests }
    }

    /// Writes a whole reply. Further lines of `status` are headers.
    pub fn reply(stream: &mut TcpStream, status: &str, body: &[u8]) -> io::Result<()> {
        let length = body.len();
        let head = format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {length}");
        stream.write_all(&[head.as_bytes(), b"\r\n\r\n", body].concat())
    }

    /// The URL of a file.
    pub fn url(&self, path: &str) -> String {
        format!("{}/{path}", self.origin)
    }

    /// The number of requests so far.
    pub fn requests(&self) -> usize {
        self.requests.lock().expect("no panic").len()
    }

    /// The latest request.
    pub fn last_request(&self) -> WebRequest {
        self.requests.lock().expect("no panic").last().expect("a request").clone()
    }
}

fn read_request(stream: &TcpStream) -> Option<WebRequest> {
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
    let path = head.split([' ', '?']).nth(1)?.trim_start_matches('/').to_owned();
    Some(WebRequest { path, head })
}
