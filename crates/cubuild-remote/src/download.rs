//! Downloading one file of any size, with redirects, such that no wait is endless.
//!
//! A blocked socket cannot look for a cancellation. So a thread of its own does the reading, and
//! the caller waits for that thread's chunks, and leaves it behind when it gives up.

use std::io::{ErrorKind, Read};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};

use cuda_model::{Cancel, Environment};
use ureq::Body;
use ureq::http::{Response, header};
use url::Url;

use crate::server::Failure;
use crate::transport::{
    PROXY_PASSWORD, Transport, basic_authorization, failure_of, has_credentials,
};

/// A server that sends nothing for this long is given up.
const PATIENCE: Duration = Duration::from_secs(60);
/// This ends a server that trickles, and a thread that was left behind.
const LONGEST_DOWNLOAD: Duration = Duration::from_secs(6 * 3600);
const LOOK_EVERY: Duration = Duration::from_millis(50);
const MOST_REDIRECTS: usize = 10;
const CHUNK: usize = 64 << 10;

/// A file that is arriving from an HTTP server.
#[derive(Debug)]
pub struct Download {
    pieces: Receiver<Result<Piece, DownloadError>>,
    cancel: Cancel,
    patience: Duration,
    total: Option<u64>,
}

/// Why a download has failed. No text holds a URL, since that may hold credentials.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum DownloadError {
    /// The server's last answer was no success.
    #[error("the server answered {status}; {}", advice(status.as_u16()))]
    Status {
        /// The status of that answer.
        status: ureq::http::StatusCode,
    },
    /// The connection ended before the file did.
    #[error("the connection was cut after {0} bytes; try again")]
    Cut(u64),
    /// The server has sent nothing for a long time.
    #[error("the server has stopped answering; try again")]
    Silent,
    /// There was no usable connection. The text says why.
    #[error("the server {0}")]
    Connection(String),
    /// The redirects have no end, or lead to no web address.
    #[error("the server's redirects lead to no file; check the address")]
    Redirects,
    /// This variable holds no URL of a proxy.
    #[error("the variable {0} is wrong: give a URL like `http://HOST:PORT`")]
    Proxy(&'static str),
    /// The caller has cancelled the download.
    #[error("the download was cancelled")]
    Cancelled,
}

/// What the reading thread sends.
#[derive(Debug)]
enum Piece {
    Length(Option<u64>),
    Bytes(Vec<u8>),
    End,
}

impl Download {
    /// Asks for `url`. A user and password in it go to that server only, and not where it redirects.
    pub fn start(url: Url, env: &Environment, cancel: &Cancel) -> std::io::Result<Self> {
        let (sender, pieces) = mpsc::sync_channel(16);
        let env = env.clone();
        std::thread::Builder::new().spawn(move || {
            let outcome = request(&url, &env).and_then(|body| forward(body, &sender));
            drop(sender.send(outcome.map(|()| Piece::End)));
        })?;
        Ok(Self { pieces, cancel: cancel.clone(), patience: PATIENCE, total: None })
    }

    /// The file's size, if the server has told it by now.
    pub fn total(&self) -> Option<u64> {
        self.total
    }

    /// Waits for more of the file. There is none once the whole file has arrived.
    pub fn next_chunk(&mut self) -> Result<Option<Vec<u8>>, DownloadError> {
        let start = Instant::now();
        while !self.cancel.is_cancelled() {
            match self.pieces.recv_timeout(LOOK_EVERY) {
                Ok(piece) => match piece? {
                    Piece::Length(total) => self.total = total,
                    Piece::Bytes(bytes) => return Ok(Some(bytes)),
                    Piece::End => return Ok(None),
                },
                Err(RecvTimeoutError::Timeout) if start.elapsed() < self.patience => {}
                Err(_) => return Err(DownloadError::Silent),
            }
        }
        Err(DownloadError::Cancelled)
    }
}

fn advice(status: u16) -> &'static str {
    match status {
        401 | 403 => "check that you may read the file, and the password in its address",
        407 => PROXY_PASSWORD,
        408 | 429 | 500..=599 => "try again later",
        _ => "check the address",
    }
}

/// Each redirect is a new request, since its target may need another proxy, or certificates.
fn request(first: &Url, env: &Environment) -> Result<Body, DownloadError> {
    let mut url = first.clone();
    for _ in 0..=MOST_REDIRECTS {
        let credentials = [&url, first]
            .into_iter()
            .find(|given| given.origin() == url.origin() && has_credentials(given));
        let response = get(&url, credentials.map(basic_authorization), env)?;
        let status = response.status();
        if status.is_success() {
            return Ok(response.into_body());
        }
        let location = response.headers().get(header::LOCATION);
        let Some(location) = location.filter(|_| status.is_redirection()) else {
            return Err(DownloadError::Status { status });
        };
        let next = url.join(&String::from_utf8_lossy(location.as_bytes())).ok();
        let next = next.filter(|next| matches!(next.scheme(), "http" | "https"));
        url = next.ok_or(DownloadError::Redirects)?;
    }
    Err(DownloadError::Redirects)
}

fn get(
    url: &Url,
    authorization: Option<String>,
    env: &Environment,
) -> Result<Response<Body>, DownloadError> {
    let transport = Transport::new(url, env).map_err(DownloadError::Proxy)?;
    let agent = transport.config(LONGEST_DOWNLOAD).build().new_agent();
    let path_and_query = &url[url::Position::BeforePath..url::Position::AfterQuery];
    let mut request = agent.get(url.origin().ascii_serialization() + path_and_query);
    if let Some(value) = authorization {
        request = request.header(header::AUTHORIZATION, value);
    }
    request.call().map_err(|error| match failure_of(error) {
        Failure::TimedOut => DownloadError::Silent,
        failure => DownloadError::Connection(failure.to_string()),
    })
}

/// Sends the body on, until it ends or nobody listens any more.
fn forward(
    body: Body,
    sender: &SyncSender<Result<Piece, DownloadError>>,
) -> Result<(), DownloadError> {
    let send = |piece| sender.send(Ok(piece)).map_err(|_| DownloadError::Cancelled);
    send(Piece::Length(body.content_length()))?;
    let (mut reader, mut buffer, mut received) = (body.into_reader(), vec![0; CHUNK], 0);
    loop {
        match reader.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(count) => {
                received += count as u64;
                send(Piece::Bytes(buffer[..count].to_vec()))?;
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(_) => return Err(DownloadError::Cut(received)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Cancel, Download, DownloadError, Duration, Environment};

    #[test]
    fn a_silent_server_is_given_up() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/a", listener.local_addr().unwrap()).parse().unwrap();
        let mut download =
            Download::start(url, &Environment::default(), &Cancel::default()).unwrap();
        download.patience = Duration::ZERO;
        assert_eq!(download.next_chunk(), Err(DownloadError::Silent));
    }
}
