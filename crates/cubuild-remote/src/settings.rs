//! The variables that describe a remote cache.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use cuda_model::Environment;
use percent_encoding::percent_decode_str;
use rusty_s3::Credentials;
use url::Url;

use crate::bucket::bucket;
use crate::client::Client;
use crate::directory::Directory;
use crate::http::Http;
use crate::s3::S3;
use crate::server::Server;
use crate::transport::{basic_authorization, has_credentials};
use crate::variables::{ADDRESS, FORMS, WrongVariable, plain_url, wrong};

const WRITE: &str = "CUBUILD_REMOTE_WRITE";
const TOKEN: &str = "CUBUILD_REMOTE_TOKEN";
const TIMEOUT: &str = "CUBUILD_REMOTE_TIMEOUT";

const USUAL_TIMEOUT: Duration = Duration::from_secs(10);
const ESCAPES: &str = "it is no plain URL; write `/`, `?`, `#` and `@` in a password as `%2F`, `%3F`, `%23` and `%40`";

pub(crate) struct Settings {
    pub(crate) server: Arc<dyn Server>,
    /// The address as messages show it, without credentials.
    pub(crate) shown: String,
    pub(crate) writes: bool,
    /// The longest that one request may take.
    pub(crate) timeout: Duration,
}

impl Settings {
    /// There are none if the environment names no remote cache.
    pub(crate) fn read(env: &Environment) -> Result<Option<Self>, WrongVariable> {
        let Some(address) = env.get_os(ADDRESS) else { return Ok(None) };
        let writes = match env.get(WRITE) {
            None | Some("0" | "false") => false,
            Some("1" | "true") => true,
            Some(_) => return Err(wrong(WRITE, "set it to 1 to upload, or to 0")),
        };
        let timeout = timeout(env)?;
        let directory = |path: PathBuf| -> (String, Arc<dyn Server>) {
            (path.display().to_string(), Arc::new(Directory { path, may_be_missing: writes }))
        };
        let (shown, server) = match address.to_str().filter(|text| text.contains("://")) {
            None if PathBuf::from(address).is_absolute() => directory(address.into()),
            None => return Err(wrong(ADDRESS, FORMS)),
            Some(text) => {
                let url = plain_url(text).ok_or(wrong(ADDRESS, ESCAPES))?;
                match url.scheme() {
                    "http" | "https" => http(url, env, timeout)?,
                    "s3" => s3(&url, env, timeout)?,
                    "file" => directory(url.to_file_path().map_err(|()| wrong(ADDRESS, FORMS))?),
                    _ => return Err(wrong(ADDRESS, FORMS)),
                }
            }
        };
        Ok(Some(Self { server, shown, writes, timeout }))
    }
}

fn timeout(env: &Environment) -> Result<Duration, WrongVariable> {
    let Some(text) = env.get(TIMEOUT) else { return Ok(USUAL_TIMEOUT) };
    let seconds = text.parse().ok().filter(|seconds| (0.1..=3600.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or(wrong(TIMEOUT, "give seconds, from 0.1 to 3600"))
}

fn client(url: &Url, env: &Environment, timeout: Duration) -> Result<Client, WrongVariable> {
    Client::new(url, env, timeout).map_err(|name| wrong(name, "give a URL like `http://HOST:PORT`"))
}

fn http(
    url: Url,
    env: &Environment,
    timeout: Duration,
) -> Result<(String, Arc<dyn Server>), WrongVariable> {
    let authorization = match (env.get(TOKEN).map(str::trim), has_credentials(&url)) {
        (None, false) => None,
        (None, true) => Some(basic_authorization(&url)),
        (Some(token), false) if token.bytes().all(|byte| byte.is_ascii_graphic()) => {
            Some(format!("Bearer {token}"))
        }
        (Some(_), false) => return Err(wrong(TOKEN, "give the token alone, with no space in it")),
        (Some(_), true) => {
            return Err(wrong(TOKEN, "unset it, or take the user out of the address"));
        }
    };
    let base =
        format!("{}{}", url.origin().ascii_serialization(), url.path().trim_end_matches('/'));
    Ok((base.clone(), Arc::new(Http::new(client(&url, env, timeout)?, base, authorization))))
}

fn s3(
    url: &Url,
    env: &Environment,
    timeout: Duration,
) -> Result<(String, Arc<dyn Server>), WrongVariable> {
    let name = url.host_str().filter(|_| !has_credentials(url) && url.port().is_none());
    let name = name.ok_or(wrong(
        ADDRESS,
        "give `s3://BUCKET/PREFIX`; the server goes in AWS_ENDPOINT_URL, and the key in AWS_ACCESS_KEY_ID",
    ))?;
    let bucket = bucket(name, env)?;
    let folder = percent_decode_str(url.path().trim_matches('/')).decode_utf8_lossy();
    let prefix = if folder.is_empty() { String::new() } else { format!("{folder}/") };
    let credentials = match (env.get("AWS_ACCESS_KEY_ID"), env.get("AWS_SECRET_ACCESS_KEY")) {
        (None, None) => None,
        (Some(key), Some(secret)) => Some(match env.get("AWS_SESSION_TOKEN") {
            Some(token) => Credentials::new_with_token(key, secret, token),
            None => Credentials::new(key, secret),
        }),
        _ => return Err(wrong("AWS_ACCESS_KEY_ID", "set it together with AWS_SECRET_ACCESS_KEY")),
    };
    let env = match env.get_os("AWS_CA_BUNDLE") {
        Some(bundle) => env.clone().with("SSL_CERT_FILE", bundle),
        None => env.clone(),
    };
    let origin = bucket.base_url().origin().ascii_serialization();
    let shown = format!("s3://{name}/{prefix} at {origin}");
    let client = client(bucket.base_url(), &env, timeout)?;
    Ok((shown, Arc::new(S3 { client, bucket, prefix, credentials })))
}

/// Reading settings makes no request, so these addresses are never contacted.
#[cfg(test)]
mod tests {
    use super::{ADDRESS, Settings, TIMEOUT, TOKEN, WRITE};

    /// The address as it is shown, or the error.
    fn read(address: &str, others: &[(&str, &str)]) -> String {
        let env = others.iter().copied().chain([(ADDRESS, address)]).collect();
        Settings::read(&env).map_or_else(|error| error.to_string(), |read| read.unwrap().shown)
    }

    #[test]
    fn an_address_is_shown_without_its_credentials() {
        assert_eq!(read("https://me:secret@cache.test/a/", &[]), "https://cache.test/a");
        assert_eq!(read("http://secret@[::1]:8080", &[]), "http://[::1]:8080");
        assert_eq!(read("file:///mnt/a%20b", &[]), "/mnt/a b");
        let endpoint = [("AWS_ENDPOINT_URL", "http://me:secret@s3.test:9000")];
        assert_eq!(read("s3://team/a/b", &endpoint), "s3://team/a/b/ at http://s3.test:9000");
    }

    #[test]
    fn a_wrong_value_is_named_and_not_repeated() {
        let endpoint = ("AWS_ENDPOINT_URL", "http://s3.test");
        for (address, others, name) in [
            ("me:secret@cache.test", &[][..], ADDRESS),
            ("ftp://me:secret@cache.test", &[], ADDRESS),
            ("http://me:12/secret@cache.test", &[], ADDRESS),
            ("http://me:12#secret@cache.test", &[], ADDRESS),
            ("http://cache.test/?token=secret", &[], ADDRESS),
            ("s3://me:secret@team", &[endpoint], ADDRESS),
            ("s3://team", &[("AWS_ENDPOINT_URL", "secret")], "AWS_ENDPOINT_URL"),
            ("s3://team", &[endpoint, ("AWS_REGION", "a/secret")], "AWS_REGION"),
            ("s3://team", &[endpoint, ("AWS_SECRET_ACCESS_KEY", "secret")], "AWS_ACCESS_KEY_ID"),
            ("http://me@cache.test", &[(TOKEN, "secret")], TOKEN),
            ("http://cache.test", &[(TOKEN, "Bearer secret")], TOKEN),
            ("http://cache.test", &[("http_proxy", "ftp://me:secret@proxy.test")], "http_proxy"),
            ("/mnt", &[(WRITE, "no")], WRITE),
            ("/mnt", &[(TIMEOUT, "NaN")], TIMEOUT),
        ] {
            let error = read(address, others);
            assert!(error.starts_with(&format!("the variable {name} is wrong")), "{error}");
            assert!(!error.contains("secret"), "{error}");
        }
    }
}
