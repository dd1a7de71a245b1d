//! Keeping the remote cache's credentials from everything that cubuild starts or writes.
//!
//! They are put aside in the [`Environment`] as soon as cubuild gets it, and only the remote cache's
//! client takes them out again. Some children start cubuild in turn, as Ninja does with a launcher.
//! Those get the path of a file that holds the credentials, and pass that on without knowing it.

use std::path::Path;

use cuda_model::Environment;

/// The variable that gives a child the path of a file with the [`file_text`].
pub const FILE_VARIABLE: &str = "CUBUILD_REMOTE_CREDENTIALS";

/// The variables of AWS. They are withheld only if the remote cache is in S3.
pub const AWS_VARIABLES: [&str; 4] =
    ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN"];

const ADDRESS: &str = "CUBUILD_REMOTE_CACHE";
const TOKEN: &str = "CUBUILD_REMOTE_TOKEN";

/// The file starts with this. Each `NAME=VALUE` follows after a zero byte.
const HEADING: &str = "cubuild credentials 1";
const LARGEST_FILE: u64 = 1 << 20;

/// `env` with the credentials put aside, including those that an outer cubuild has handed over.
///
/// [`Config::new`](crate::Config::new) does this itself. Call it for other programs that you start.
pub fn withhold(env: Environment) -> Environment {
    let mut env = with_handed_over(env.revealed()).withholding(TOKEN, None);
    let Some(address) = env.get_os(ADDRESS).map(|address| address.to_string_lossy().into_owned())
    else {
        return env;
    };
    if address.trim_start().to_ascii_lowercase().starts_with("s3:") {
        env = AWS_VARIABLES.into_iter().fold(env, |env, name| env.withholding(name, None));
    }
    match without_password(&address) {
        Some(shown) if shown == address => env,
        shown => env.withholding(ADDRESS, shown),
    }
}

/// The text of the file that hands over what `env` has put aside, if there is anything.
pub fn file_text(env: &Environment) -> Option<String> {
    let pairs = env.withheld().filter_map(|(name, value)| Some((name, value.to_str()?)));
    let pairs: String = pairs.map(|(name, value)| format!("\0{name}={value}")).collect();
    (!pairs.is_empty()).then(|| format!("{HEADING}{pairs}"))
}

/// Whatever the programs in between have set themselves wins, as it would over inherited variables.
fn with_handed_over(env: Environment) -> Environment {
    let Some(path) = env.get_os(FILE_VARIABLE).map(Path::new) else { return env };
    // If the outer cubuild has ended, the path may lead to any file of another process.
    let is_plausible =
        path.metadata().is_ok_and(|file| file.is_file() && file.len() <= LARGEST_FILE);
    let text = is_plausible.then(|| std::fs::read_to_string(path).ok()).flatten();
    let pairs = text.as_deref().and_then(|text| text.strip_prefix(HEADING)).unwrap_or_default();
    let pairs = pairs.split('\0').filter_map(|pair| pair.split_once('='));
    let has_own_key = env.get(AWS_VARIABLES[0]).is_some();
    pairs.fold(env.clone().without(FILE_VARIABLE), |env, (name, value)| {
        let applies = match name {
            ADDRESS => env.get(name) == without_password(value).as_deref(),
            TOKEN => env.get(name).is_none(),
            _ => AWS_VARIABLES.contains(&name) && !has_own_key,
        };
        if applies { env.with(name, value) } else { env }
    })
}

/// The address as others may see it. There is none if it is too odd to tell what in it is secret.
fn without_password(address: &str) -> Option<String> {
    if Path::new(address).is_absolute() || !address.contains(['@', '?', '#']) {
        return Some(address.to_owned());
    }
    let (scheme, rest) = address.split_once("://").filter(|_| !address.contains(['?', '#']))?;
    Some(format!("{scheme}://{}", rest.rsplit_once('@')?.1))
}

#[cfg(test)]
mod tests {
    use cuda_model::Environment;

    use super::{ADDRESS, FILE_VARIABLE, TOKEN, file_text, withhold};

    const KEY: &str = "AWS_SECRET_ACCESS_KEY";

    fn withheld(variables: &[(&str, &str)]) -> Environment {
        withhold(variables.iter().copied().collect())
    }

    #[test]
    fn only_what_is_cubuilds_own_secret_is_put_aside() {
        for (address, shown, has_key) in [
            ("https://me:se@cret@cache.test/a", Some("https://cache.test/a"), true),
            ("https://cache.test/?token=secret", None, true),
            ("me:secret@cache.test", None, true),
            ("/mnt/team@home", Some("/mnt/team@home"), true),
            ("S3://team", Some("S3://team"), false),
        ] {
            let given = [(ADDRESS, address), (TOKEN, "secret"), (KEY, "key")];
            let env = withhold(withheld(&given));
            assert_eq!((env.get(ADDRESS), env.get(TOKEN)), (shown, None));
            assert_eq!(env.get(KEY).is_some(), has_key, "{address}");
            assert_eq!(env.revealed(), given.into_iter().collect());
        }
    }

    #[test]
    fn a_handed_over_password_serves_only_its_own_address() {
        let (full, file) =
            ("https://me:secret@cache.test", tempfile::NamedTempFile::new().unwrap());
        std::fs::write(&file, file_text(&withheld(&[(ADDRESS, full)])).unwrap()).unwrap();
        let other = "https://other.test";
        for (address, used) in [("https://cache.test", full), (other, other)] {
            let env =
                withheld(&[(ADDRESS, address), (FILE_VARIABLE, file.path().to_str().unwrap())]);
            assert_eq!(env.revealed(), [(ADDRESS, used)].into_iter().collect());
        }
    }
}
