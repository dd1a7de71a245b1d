//! One HTTP request, with the user's proxy and certificates, for plain servers and for S3.

use std::io::Read;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use cuda_model::Environment;
use ureq::http::{Method, Request, StatusCode};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Proxy};
use url::{Host, Url};

use crate::server::Failure;

/// Connections that are kept open for later requests.
const MOST_IDLE_CONNECTIONS: usize = 32;

/// So much of an error's body is read, which also lets its connection be used again.
const LONGEST_ERROR: usize = 16 << 10;

pub(crate) struct Client {
    is_https: bool,
    proxy: Option<Proxy>,
    certificate_file: Option<PathBuf>,
    certificate_dir: Option<PathBuf>,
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
        Ok(Self {
            is_https: url.scheme() == "https",
            proxy: proxy_for(url, env)?,
            certificate_file: env.get_os("SSL_CERT_FILE").map(PathBuf::from),
            certificate_dir: env.get_os("SSL_CERT_DIR").map(PathBuf::from),
            timeout,
            agent: OnceLock::new(),
        })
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

    /// It follows no redirect, so a server cannot send requests or credentials anywhere else.
    fn new_agent(&self) -> Agent {
        // rustls prefers aws-lc for its post-quantum key exchange, but that is a large C library.
        #[allow(deprecated)]
        let provider = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(provider))
            .root_certs(RootCerts::new_with_certs(&self.root_certificates()));
        Agent::config_builder()
            .tls_config(tls.build())
            .proxy(self.proxy.clone())
            .timeout_global(Some(self.timeout))
            .max_redirects(0)
            .http_status_as_error(false)
            .max_idle_connections(MOST_IDLE_CONNECTIONS)
            .max_idle_connections_per_host(MOST_IDLE_CONNECTIONS)
            .user_agent(concat!("cubuild/", env!("CARGO_PKG_VERSION")))
            .build()
            .new_agent()
    }

    fn root_certificates(&self) -> Vec<Certificate<'static>> {
        let loaded = match (self.certificate_file.as_deref(), self.certificate_dir.as_deref()) {
            _ if !self.is_https => return Vec::new(),
            (None, None) => rustls_native_certs::load_native_certs(),
            (file, dir) => rustls_native_certs::load_certs_from_paths(file, dir),
        };
        loaded.certs.iter().map(|der| Certificate::from_der(der).to_owned()).collect()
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
            404 if !is_upload => Ok(None),
            413 if is_upload => Err(Failure::TooLarge),
            408 | 429 | 500 | 502..=504 => Err(Failure::Passing(text)),
            _ => Err(Failure::Refused(text)),
        }
    }
}

/// Some of ureq's own texts hold the URL or a header, so those are not passed on.
fn failure_of(error: ureq::Error) -> Failure {
    let unreachable = |why: &dyn ToString| format!("cannot be reached: {}", why.to_string());
    let untrusted = |why: &rustls::Error| {
        let advice = "SSL_CERT_FILE can name the certificate of your own authority";
        Failure::Refused(format!("has no trusted TLS connection: {why}; {advice}"))
    };
    match error {
        ureq::Error::Timeout(_) => Failure::TimedOut,
        ureq::Error::Rustls(error) => untrusted(&error),
        ureq::Error::Io(error) => match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(error) => untrusted(error),
            None => Failure::Passing(unreachable(&error)),
        },
        ureq::Error::HostNotFound | ureq::Error::ConnectionFailed => {
            Failure::Passing(unreachable(&error))
        }
        ureq::Error::ConnectProxyFailed(_) => Failure::Refused(unreachable(&"the proxy refuses")),
        _ => Failure::Passing("gave an answer that is not HTTP".to_owned()),
    }
}

/// The proxy that the usual variables name for `url`. This machine itself is reached without one.
fn proxy_for(url: &Url, env: &Environment) -> Result<Option<Proxy>, &'static str> {
    let names = match url.scheme() {
        "https" => ["https_proxy", "HTTPS_PROXY"],
        _ => ["http_proxy", "HTTP_PROXY"],
    };
    let is_loopback = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    let host = format!(".{}", url.host_str().unwrap_or_default());
    let covers_host = |entry: &str| {
        let domain = entry.trim_start_matches(['*', '.']).to_ascii_lowercase();
        entry == "*" || host.ends_with(&format!(".{domain}"))
    };
    let exceptions = env.get("no_proxy").or(env.get("NO_PROXY")).unwrap_or_default();
    if is_loopback || exceptions.split(',').map(str::trim).any(covers_host) {
        return Ok(None);
    }
    let given = names.into_iter().find_map(|name| Some((name, env.get(name)?)));
    given.map(|(name, value)| Proxy::new(value).map_err(|_| name)).transpose()
}

#[cfg(test)]
mod tests {
    use cuda_model::Environment;

    #[test]
    fn a_proxy_serves_its_scheme_but_for_the_exceptions_and_this_machine() {
        let variables = [("HTTPS_PROXY", "http://proxy.test:3128"), ("no_proxy", "a, .inner.test")];
        let env: Environment = variables.into_iter().collect();
        let port = |url: &str| {
            super::proxy_for(&url.parse().unwrap(), &env).unwrap().map(|proxy| proxy.port())
        };
        assert_eq!([port("https://cache.test"), port("https://winner.test")], [Some(3128); 2]);
        for url in ["http://cache.test", "https://c.inner.test", "https://a", "https://127.0.0.1"] {
            assert_eq!(port(url), None, "{url}");
        }
    }
}
