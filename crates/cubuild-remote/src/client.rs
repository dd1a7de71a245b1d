//! One HTTP request of the remote cache, for plain servers and for S3.

use std::io::Read;
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use cuda_model::Environment;
use ureq::Agent;
use ureq::http::{HeaderMap, Method, Request, StatusCode};
use url::Url;

use crate::server::{Failure, Operation};
use crate::transport::{PROXY_PASSWORD, Transport, failure_of};

/// Connections that are kept open for later requests.
const MOST_IDLE_CONNECTIONS: usize = 32;

/// So much of an error's body is read, which also lets its connection be used again.
const LONGEST_ERROR: usize = 16 << 10;

/// S3's codes for a request that is to be sent again. The second comes with the status 400.
const BUSY_CODES: [&str; 2] = ["SlowDown", "RequestTimeout"];

pub(crate) struct Client {
    transport: Transport,
    timeout: Duration,
    /// It is made for the first request, since a build with nothing to do needs no certificates.
    agent: OnceLock<Agent>,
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

    /// A reply that asks for the request to be sent again later is a failure.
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
            Operation::Get(_) => request.method(Method::GET).body(()).map(|get| agent.run(get)),
            Operation::Head => request.method(Method::HEAD).body(()).map(|head| agent.run(head)),
            Operation::Put(bytes) => {
                let request = request.header("Content-Type", "application/octet-stream");
                request.method(Method::PUT).body(bytes).map(|put| agent.run(put))
            }
        };
        let response = sent.map_err(ureq::Error::from).and_then(|run| run).map_err(failure_of)?;
        let (status, mut body) = (response.status(), Vec::new());
        let retry_after = retry_after(response.headers());
        let limit = match operation {
            Operation::Get(limit) if status.is_success() => limit,
            _ => LONGEST_ERROR,
        };
        let mut reader = response.into_body().into_reader().take(limit as u64);
        reader.read_to_end(&mut body).map_err(|error| failure_of(error.into()))?;
        let reply = Reply { status, body };
        reply.busy(operation, retry_after).map_or(Ok(reply), Err)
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

/// The wait that the header `Retry-After` asks for, as seconds or as a time by the server's clock.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let time = |name: &str| httpdate::parse_http_date(header(name)?).ok();
    header("retry-after")?.parse().ok().map(Duration::from_secs).or_else(|| {
        let now = time("date").unwrap_or_else(SystemTime::now);
        Some(time("retry-after")?.duration_since(now).unwrap_or_default())
    })
}

impl Operation<'_> {
    fn name(self) -> &'static str {
        if matches!(self, Self::Put(_)) { "an upload" } else { "a look-up" }
    }
}

impl Reply {
    fn busy(&self, operation: Operation<'_>, retry_after: Option<Duration>) -> Option<Failure> {
        let status = self.status.as_u16();
        let body = String::from_utf8_lossy(if status >= 400 { &self.body } else { &[] });
        let code = BUSY_CODES.iter().find(|code| body.contains(&format!("<Code>{code}<")));
        let is_busy = code.is_some()
            || matches!(status, 408 | 429)
            || (status >= 500 && retry_after.is_some());
        let answer = code.map_or(self.status.to_string(), |code| (*code).to_owned());
        let text = format!("answered {} with {answer}", operation.name());
        is_busy.then_some(Failure::Busy { text, retry_after })
    }

    /// The body of a success, or nothing if the file to be read does not exist.
    ///
    /// Any other status is a failure, whose text ends with `advice`.
    pub(crate) fn into_body(
        self,
        operation: Operation<'_>,
        advice: &str,
    ) -> Result<Option<Vec<u8>>, Failure> {
        let is_upload = matches!(operation, Operation::Put(_));
        let text = format!("answered {} with {}{advice}", operation.name(), self.status);
        match self.status.as_u16() {
            200..=299 => Ok(Some(self.body)),
            404 | 410 if !is_upload => Ok(None),
            407 => Err(Failure::Refused(format!("{text}; {PROXY_PASSWORD}"))),
            413 if is_upload => Err(Failure::TooLarge),
            500 | 502..=504 => Err(Failure::Passing(text)),
            _ => Err(Failure::Refused(text)),
        }
    }
}

#[cfg(test)]
mod tests {
    use ureq::http::{HeaderMap, HeaderValue};

    #[test]
    fn a_wait_is_given_in_seconds_or_as_a_time_by_the_servers_clock() {
        let seconds = |value: &'static str| {
            let mut headers = HeaderMap::new();
            headers.insert("date", HeaderValue::from_static("Sat, 01 Jan 2000 12:00:00 GMT"));
            headers.insert("retry-after", HeaderValue::from_static(value));
            super::retry_after(&headers).map(|wait| wait.as_secs())
        };
        let values = ["7", "Sat, 01 Jan 2000 12:00:30 GMT", "Sat, 01 Jan 2000 11:00:00 GMT", "-1"];
        assert_eq!(values.map(seconds), [Some(7), Some(30), Some(0), None]);
    }
}
