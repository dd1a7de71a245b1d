//! The variables that a program may read, as a digest.

use std::ffi::OsStr;

use cuda_model::Environment;

use crate::digest::Digest;

/// The variables with the `declared` names, or else all that can reach a result, each with its value.
pub fn readable_variables<'e>(
    env: &'e Environment,
    declared: Option<&[String]>,
) -> Vec<(&'e OsStr, &'e OsStr)> {
    match declared {
        Some(names) => {
            env.iter().filter(|(name, _)| names.iter().any(|own| **name == **own)).collect()
        }
        None => env.lasting().collect(),
    }
}

/// The digest of those.
pub fn digest_of_variables(env: &Environment, declared: Option<&[String]>) -> Digest {
    let variables = readable_variables(env, declared).into_iter();
    Digest::of_parts(variables.flat_map(|(name, value)| [name, value]).map(OsStr::as_encoded_bytes))
}
