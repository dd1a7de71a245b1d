//! The direct backend and its caches, as the user's variables set them up.

use backend_direct::{Cache, Direct, UnknownShortcut};
use cuda_model::Environment;

use crate::error::{Error, RequestError};
use crate::remote;

pub(crate) fn with_cache(env: &Environment) -> Result<Direct, Error> {
    let remote = remote::store(env)?;
    let cache = local_cache(env)?.map(|local| remote.into_iter().fold(local, Cache::with_remote));
    Ok(cache.into_iter().fold(without_cache(env)?, Direct::cache))
}

pub(crate) fn without_cache(env: &Environment) -> Result<Direct, Error> {
    let is_on = |name| env.get(name).is_some_and(|value| !["", "0"].contains(&value));
    let direct = Direct::new(env.clone())
        .observe(env.get("CUBUILD_OBSERVE") != Some("0"))
        .keep_warm(is_on("CUBUILD_KEEP_WARM"))
        .eager(is_on("CUBUILD_EAGER"));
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
    let wrong = || RequestError::Variable {
        name: "CUBUILD_CACHE_SIZE",
        fix: format!("write `{text}` like `500M` or `20G`"),
    };
    let upper = text.trim().to_ascii_uppercase();
    let digits = upper.trim_end_matches(['I', 'B']);
    let power = "KMGT".find(digits.chars().next_back().ok_or_else(wrong)?).map_or(0, |at| at + 1);
    let number: f64 = digits[..digits.len() - power.min(1)]
        .trim()
        .parse()
        .ok()
        .filter(|number| *number > 0.0)
        .ok_or_else(wrong)?;
    Ok(cache.map(|cache| cache.limit((number * 1024_f64.powi(power as i32)) as u64)))
}
