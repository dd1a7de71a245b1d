//! What all readers of the remote cache's variables share. No error repeats a value, since it may
//! be a secret.

use url::Url;

pub(crate) const ADDRESS: &str = "CUBUILD_REMOTE_CACHE";

pub(crate) const FORMS: &str =
    "give `http://…`, `https://…`, `s3://BUCKET/…` or a directory's absolute path";

/// A variable whose value cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the variable {name} is wrong: {cure}")]
pub struct WrongVariable {
    name: &'static str,
    cure: &'static str,
}

pub(crate) fn wrong(name: &'static str, cure: &'static str) -> WrongVariable {
    WrongVariable { name, cure }
}

/// A password with an unescaped `/`, `?` or `#` would end up in the parts that messages show.
pub(crate) fn plain_url(text: &str) -> Option<Url> {
    let url = Url::parse(text).ok()?;
    (url.query().is_none() && url.fragment().is_none() && !url.path().contains('@')).then_some(url)
}
