//! The address of a source, and its form without credentials for messages and the lock file.
//!
//! Credentials are the user and password of a URL, and its query, which may hold a token. The user
//! of an ssh address stays, since it is no secret and says which account is meant. Addresses are
//! read as text, since git takes many that are no URLs.

use std::fmt;
use std::path::Path;

use cubuild_os::path_text;

/// An address. It is displayed without credentials.
#[derive(Clone)]
pub(crate) struct Address {
    /// What is given to git or to the server.
    full: String,
    shown: String,
}

impl Address {
    /// A relative path is taken to start at `base`, but is shown as it was written.
    pub(crate) fn new(text: &str, base: &Path) -> Self {
        let full = if is_path(text) { path_text(base.join(text)) } else { text.to_owned() };
        Self { full, shown: without_credentials(text) }
    }

    pub(crate) fn with_credentials(&self) -> &str {
        &self.full
    }

    /// Whether it names a file of this machine.
    pub(crate) fn is_local(&self) -> bool {
        is_path(&self.full) || self.full.starts_with("file://")
    }

    /// The address of a submodule of this repository. As in git, each `../` drops one last part.
    pub(crate) fn of_submodule(&self, url: &str) -> Self {
        let mut full = url.to_owned();
        if url.starts_with("./") || url.starts_with("../") {
            let (mut base, mut rest, mut separator) = (self.full.trim_end_matches('/'), url, "/");
            while let Some((step @ ("." | ".."), after)) = rest.split_once('/') {
                rest = after;
                if let Some(cut) = base.rfind(['/', ':']).filter(|_| step == "..") {
                    (base, separator) = (&base[..cut], &base[cut..=cut]);
                }
            }
            full = [base, separator, rest].concat();
        }
        Self { shown: without_credentials(&full), full }
    }

    /// A line that another program has printed, without the credentials of any URL in it.
    pub(crate) fn scrub(&self, line: &str) -> String {
        let line = match is_path(&self.full) {
            true => line.to_owned(),
            false => line.replace(&self.full, &self.shown),
        };
        line.split(' ').map(without_credentials).collect::<Vec<_>>().join(" ")
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shown)
    }
}

/// As for git, a colon before the first slash makes a URL or an ssh address, unless it ends a drive.
fn is_path(text: &str) -> bool {
    Path::new(text).is_absolute() || !text.split('/').next().unwrap_or_default().contains(':')
}

fn without_credentials(text: &str) -> String {
    let Some((scheme, rest)) = text.split_once("://") else { return text.to_owned() };
    let authority = rest.split('/').next().unwrap_or_default();
    let after_host = authority.rsplit(['@', ']']).next().unwrap_or_default();
    let has_bad_port =
        after_host.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
    // What looks like a bad port is the start of a password that has an unescaped slash.
    let searched = if has_bad_port { rest } else { authority };
    let (user, place) = searched.rfind('@').map_or(("", rest), |at| (&rest[..at], &rest[at + 1..]));
    let place = place.split('?').next().unwrap_or_default();
    match user.split(':').next() {
        Some(user) if scheme.contains("ssh") && !user.is_empty() => {
            format!("{scheme}://{user}@{place}")
        }
        _ => format!("{scheme}://{place}"),
    }
}

#[cfg(test)]
mod tests {
    use super::{Address, Path};

    #[test]
    fn credentials_are_not_shown() {
        for (given, shown) in [
            ("https://me:secret@host.test/a.git", "https://host.test/a.git"),
            (
                "https://secret@host.test:8443/a@1.tgz?token=secret",
                "https://host.test:8443/a@1.tgz",
            ),
            ("https://me:se/cr@et@host.test/a", "https://host.test/a"),
            ("http://[::1]/@scope/a", "http://[::1]/@scope/a"),
            ("ssh://git:secret@host.test/a", "ssh://git@host.test/a"),
            ("git@host.test:team/a.git", "git@host.test:team/a.git"),
            ("../a?b", "../a?b"),
        ] {
            assert_eq!(Address::new(given, Path::new("/project")).to_string(), shown);
        }
    }

    #[test]
    fn a_relative_submodule_is_found_from_its_parent() {
        for (parent, url, expected) in [
            (
                "https://me:pw@host.test/team/a.git/",
                "../b.git",
                "https://me:pw@host.test/team/b.git",
            ),
            ("git@host.test:team/a", "../../other/b", "git@host.test:other/b"),
            ("git@host.test:a", "./../b", "git@host.test:b"),
            ("/srv/a", "./b", "/srv/a/b"),
            ("/srv/a", "https://host.test/b", "https://host.test/b"),
        ] {
            let found = Address::new(parent, Path::new("/")).of_submodule(url);
            assert_eq!(found.with_credentials(), expected);
        }
    }
}
