//! How a server is reached: the user's proxy and certificates, for the cache and for downloads.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use cuda_model::Environment;
use percent_encoding::percent_decode_str;
use ureq::config::ConfigBuilder;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::typestate::AgentScope;
use ureq::{Agent, Proxy};
use url::{Host, Url};

use crate::server::Failure;

pub(crate) struct Transport {
    is_https: bool,
    proxy: Option<Proxy>,
    certificate_file: Option<PathBuf>,
    certificate_dir: Option<PathBuf>,
}

impl Transport {
    /// The way to the server of `url`. The error is the name of a variable that holds no proxy's URL.
    pub(crate) fn new(url: &Url, env: &Environment) -> Result<Self, &'static str> {
        Ok(Self {
            is_https: url.scheme() == "https",
            proxy: proxy_for(url, env)?,
            certificate_file: env.get_os("SSL_CERT_FILE").map(PathBuf::from),
            certificate_dir: env.get_os("SSL_CERT_DIR").map(PathBuf::from),
        })
    }

    /// It follows no redirect, so a server cannot send requests or credentials anywhere else.
    pub(crate) fn config(&self, timeout: Duration) -> ConfigBuilder<AgentScope> {
        // rustls prefers aws-lc for its post-quantum key exchange, but that is a large C library.
        #[allow(deprecated)]
        let provider = rustls::crypto::ring::default_provider();
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(provider))
            .root_certs(RootCerts::new_with_certs(&self.root_certificates()));
        Agent::config_builder()
            .tls_config(tls.build())
            .proxy(self.proxy.clone())
            .timeout_global(Some(timeout))
            .max_redirects(0)
            .http_status_as_error(false)
            .user_agent(concat!("cubuild/", env!("CARGO_PKG_VERSION")))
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

pub(crate) fn has_credentials(url: &Url) -> bool {
    !url.username().is_empty() || url.password().is_some()
}

/// The value of the header `Authorization` for the user and the password in `url`.
pub(crate) fn basic_authorization(url: &Url) -> String {
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let pair: Vec<u8> = percent_decode_str(&pair).collect();
    format!("Basic {}", BASE64_STANDARD.encode(pair))
}

/// Some of ureq's own texts hold the URL or a header, so those are not passed on.
pub(crate) fn failure_of(error: ureq::Error) -> Failure {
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
