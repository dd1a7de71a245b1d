//! How a server is reached: the user's proxy and certificates, for the cache and for downloads.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use cuda_model::Environment;
use percent_encoding::percent_decode_str;
use ureq::config::ConfigBuilder;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::typestate::AgentScope;
use ureq::{Agent, Proxy, ProxyProtocol};
use url::{Host, Url};

use crate::server::Failure;

/// The advice for the status 407, which comes from the proxy and not from the server.
pub(crate) const PROXY_PASSWORD: &str = "check the proxy's user and password in http_proxy";

pub(crate) struct Transport {
    /// Whether the server or the proxy is reached through TLS.
    uses_tls: bool,
    proxy: Option<Proxy>,
    certificate_file: Option<PathBuf>,
    certificate_dir: Option<PathBuf>,
}

impl Transport {
    /// The way to the server of `url`. The error is the name of a variable that holds no proxy's URL.
    pub(crate) fn new(url: &Url, env: &Environment) -> Result<Self, &'static str> {
        let proxy = proxy_for(url, env)?;
        let proxy_protocol = proxy.as_ref().map(Proxy::protocol);
        Ok(Self {
            uses_tls: url.scheme() == "https" || proxy_protocol == Some(ProxyProtocol::Https),
            proxy,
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
            _ if !self.uses_tls => return Vec::new(),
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
    let is_loopback = url.host_str() == Some("localhost")
        || ip_address(url).is_some_and(|address| address.is_loopback());
    let exceptions = env.get("no_proxy").or(env.get("NO_PROXY")).unwrap_or_default();
    if is_loopback || exceptions.split(',').any(|entry| covers(entry.trim(), url)) {
        return Ok(None);
    }
    let given = names.into_iter().find_map(|name| Some((name, env.get(name)?)));
    // ureq also parses the URL of a SOCKS proxy, but is built without SOCKS and would panic on it.
    let speaks_http =
        |proxy: &Proxy| matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https);
    given.map(|(name, value)| Proxy::new(value).ok().filter(speaks_http).ok_or(name)).transpose()
}

fn ip_address(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
        Host::Domain(_) => None,
    }
}

/// Whether an entry of `no_proxy` covers `url`.
///
/// An entry is `*`, a range like `10.0.0.0/8`, or an address or a domain with an optional port.
fn covers(entry: &str, url: &Url) -> bool {
    if let Some((network, prefix_length)) = entry.split_once('/') {
        return match (ip_address(url), network.parse(), prefix_length.parse()) {
            (Some(address), Ok(network), Ok(length)) => is_in_range(address, network, length),
            _ => false,
        };
    }
    if let Ok(address) = entry.parse::<IpAddr>() {
        return ip_address(url) == Some(address);
    }
    let port = format!(":{}", url.port_or_known_default().unwrap_or_default());
    let domain = entry.strip_suffix(&port).unwrap_or(entry).trim_start_matches(['*', '.']);
    let host = format!(".{}", url.host_str().unwrap_or_default());
    entry == "*" || host.ends_with(&format!(".{}", domain.to_ascii_lowercase()))
}

fn is_in_range(address: IpAddr, network: IpAddr, prefix_length: u32) -> bool {
    let equal_bits = match (address, network) {
        (IpAddr::V4(address), IpAddr::V4(network)) => {
            (address.to_bits() ^ network.to_bits()).leading_zeros()
        }
        (IpAddr::V6(address), IpAddr::V6(network)) => {
            (address.to_bits() ^ network.to_bits()).leading_zeros()
        }
        _ => return false,
    };
    equal_bits >= prefix_length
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

    #[test]
    fn an_exception_may_be_a_range_of_addresses_or_have_a_port() {
        for (entry, covered, other) in [
            ("192.0.2.0/25", "http://192.0.2.127", "http://192.0.2.128"),
            ("2001:db8::/48", "http://[2001:db8::1]", "http://[2001:db8:1::1]"),
            ("2001:db8::1", "http://[2001:db8::1]:81", "http://[2001:db8::2]"),
            ("[2001:db8::1]:81", "http://[2001:db8::1]:81", "http://[2001:db8::1]"),
            ("Cache.test:443", "https://a.cache.test", "http://a.cache.test"),
        ] {
            let covers = |url: &str| super::covers(entry, &url.parse().unwrap());
            assert!(covers(covered) && !covers(other), "{entry}");
        }
    }

    #[test]
    fn a_proxy_may_need_certificates_and_may_not_be_socks() {
        let uses_tls = |proxy: &str| {
            let env: Environment = [("http_proxy", proxy)].into_iter().collect();
            let transport = super::Transport::new(&"http://cache.test".parse().unwrap(), &env);
            transport.map(|transport| transport.uses_tls)
        };
        assert_eq!(uses_tls("proxy.test:3128"), Ok(false));
        assert_eq!(uses_tls("https://proxy.test"), Ok(true));
        assert_eq!(uses_tls("socks5h://proxy.test"), Err("http_proxy"));
    }
}
