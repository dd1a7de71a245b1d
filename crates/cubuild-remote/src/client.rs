//! One HTTP request of the remote cache, for plain servers and for S3.

use std::io::Read;
use std::sync::OnceLock;
use std::time::Duration;

use cuda_model::Environment;
use ureq::Agent;
use ureq::http::{Method, Request, StatusCode};
use url::Url;

use crate::server::Failure;
use crate::transport::{PROXY_PASSWORD, Transport, failure_of};

/// Connections that are kept open for later requests.
const MOST_IDLE_CONNECTIONS: usize = 32;

/// So much of an error's body is read, which also lets its connection be used again.
const LONGEST_ERROR: usize = 16 << 10;

pub(crate) struct Client {
    transport: Transport,
    timeout: Duration,
    /// It is made for the first request, since a build with nothing to do needs no certificates.
    agent: OnceLock<Agent>,
}

/// What a request is to do with the file at its URL.
#[derive(Clone, Copy)]
pub(crate) enum Operation<'a> {
    /// Reads so many bytes at most.
    Get(usize),
    Head,
    Put(&'a [u8]),
}

pub(crate) struct Reply {
    pub(crate) status: StatusCode,
    pub(crate) body: Vec<u8>,
}

impl Client {
    /// A client for the server of `url`. The error is the name of a variable that holds no proxy's URL.
    pub(crate) fn new(
        url: &Url,
        env: &Environment,
        timeout: Duration,
    ) -> Result<Self, &'static str> {
        Ok(Self { transport: Transport::new(url, env)?, timeout, agent: OnceLock::new() })
    }

    pub(crate) fn send(
        &self,
        operation: Operation<'_>,
        url: &str,
        authorization: Option<&str>,
    ) -> Result<Reply, Failure> {
        let agent = self.agent.get_or_init(|| self.new_agent());
        let mut request = Request::builder().uri(url);
        if let Some(value) = authorization {
            request = request.header("Authorization", value);
        }
        let sent = match operation {
            Operation::Get(_) => request.method(Method::GET).body(()).map(|own| agent.run(own)),
            Operation::Head => request.method(Method::HEAD).body(()).map(|own| agent.run(own)),
            Operation::Put(bytes) => {
                let request = request.header("Content-Type", "application/octet-stream");
                request.method(Method::PUT).body(bytes).map(|own| agent.run(own))
            }
        };
        let response = sent.map_err(ureq::Error::from).and_then(|run| run).map_err(failure_of)?;
        let (status, mut body) = (response.status(), Vec::new());
        let limit = match operation {
            Operation::Get(limit) if status.is_success() => limit,
            _ => LONGEST_ERROR,
        };
        let mut reader = response.into_body().into_reader().take(limit as u64);
        reader.read_to_end(&mut body).map_err(|error| failure_of(error.into()))?;
        Ok(Reply { status, body })
    }

    fn new_agent(&self) -> Agent {
        let config = self.transport.config(self.timeout);
        config
            .max_idle_connections(MOST_IDLE_CONNECTIONS)
            .max_idle_connections_per_host(MOST_IDLE_CONNECTIONS)
            .build()
            .new_agent()
    }
}

impl Reply {
    /// The body of a success, or nothing if the file to be read does not exist.
    ///
    /// Any other status is a failure, whose text ends with `advice`.
    pub(crate) fn into_body(
        self,
        operation: Operation<'_>,
        advice: &str,
    ) -> Result<Option<Vec<u8>>, Failure> {
        let is_upload = matches!(operation, Operation::Put(_));
        let request = if is_upload { "an upload" } else { "a look-up" };
        let text = format!("answered {request} with {}{advice}", self.status);
        match self.status.as_u16() {
            200..=299 => Ok(Some(self.body)),
            404 | 410 if !is_upload => Ok(None),
            407 => Err(Failure::Refused(format!("{text}; {PROXY_PASSWORD}"))),
            413 if is_upload => Err(Failure::TooLarge),
            408 | 429 | 500 | 502..=504 => Err(Failure::Passing(text)),
            _ => Err(Failure::Refused(text)),
        }
    }
}
