//! The direct backend and its caches, as the user's variables set them up.

use backend_direct::{Cache, Direct, UnknownShortcut};
use cuda_model::Environment;

use crate::error::{Error, RequestError};
use crate::remote;

/// The local cache, with the remote one behind it if the variables name one.
pub(crate) fn cache(env: &Environment) -> Result<Option<Cache>, Error> {
    let remote = remote::store(env)?;
    Ok(local_cache(env)?.map(|local| remote.into_iter().fold(local, Cache::with_remote)))
}

/// The direct backend, without a cache.
pub(crate) fn direct(env: &Environment) -> Result<Direct, Error> {
    let direct = Direct::new(env.clone())
        .observe(env.switch("CUBUILD_OBSERVE").unwrap_or(true))
        .keep_warm(env.switch("CUBUILD_KEEP_WARM").unwrap_or(false))
        .eager(env.switch("CUBUILD_EAGER").unwrap_or(false));
    let names = env.get("CUBUILD_WITHOUT").unwrap_or_default().split([',', ' ']);
    let wrong = |error: UnknownShortcut| RequestError::Variable {
        name: "CUBUILD_WITHOUT",
        fix: error.to_string(),
    };
    names
        .filter(|name| !name.is_empty())
        .try_fold(direct, |direct, name| Ok(direct.without(name.parse().map_err(wrong)?)))
}

pub(crate) fn local_cache(env: &Environment) -> Result<Option<Cache>, Error> {
    let cache = cuda_toolchain::cache_dir(env).map(Cache::new);
    let Some(text) = env.get("CUBUILD_CACHE_SIZE") else { return Ok(cache) };
    let fix = format!("write `{text}` like `500M` or `20G`");
    let limit =
        parse_size(text).ok_or(RequestError::Variable { name: "CUBUILD_CACHE_SIZE", fix })?;
    Ok(cache.map(|cache| cache.limit(limit)))
}

/// Reads a number of bytes such as `500M` or `1.5 GiB`. Each unit is 1024 times the one before.
fn parse_size(text: &str) -> Option<u64> {
    let upper = text.trim().to_ascii_uppercase();
    let digits = upper.trim_end_matches(['I', 'B']);
    let power = "KMGT".find(digits.chars().next_back()?).map_or(0, |at| at + 1);
    let number: f64 = digits[..digits.len() - power.min(1)].trim().parse().ok()?;
    (number > 0.0).then(|| (number * 1024_f64.powi(power as i32)) as u64)
}

#[cfg(test)]
mod tests {
    use super::parse_size;

    #[test]
    fn sizes_have_binary_units_and_are_above_zero() {
        let sizes = ["100", "2k", "500MB", " 1.5 GiB "].map(parse_size);
        assert_eq!(sizes, [100, 2 << 10, 500 << 20, 3 << 29].map(Some));
        assert_eq!(["0", "-1M", "G", "B", "much", "1é"].map(parse_size), [None; 6]);
    }
}
