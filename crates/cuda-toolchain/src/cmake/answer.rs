//! What a run of CMake has said, as lines of a key and a value.

use std::collections::BTreeMap;
use std::path::Path;

use cuda_model::internal::unique;

use super::package::{CmakePackage, CmakeRequest};

/// The variables that CMake's own commands read when they search.
const SEARCH_VARIABLES: [&str; 5] = [
    "PATH",
    "CMAKE_INCLUDE_PATH",
    "CMAKE_LIBRARY_PATH",
    "CMAKE_PROGRAM_PATH",
    "CMAKE_TOOLCHAIN_FILE",
];

/// The file that a [`CmakeRun`](super::CmakeRun) has written.
#[derive(Debug, Clone)]
pub struct CmakeAnswer(BTreeMap<String, Vec<String>>);

impl CmakeAnswer {
    /// Reads the file's contents.
    pub fn new(bytes: &[u8]) -> Self {
        let mut values: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for (key, value) in
            String::from_utf8_lossy(bytes).lines().flat_map(|line| line.split_once(' '))
        {
            values.entry(key.to_owned()).or_default().push(value.to_owned());
        }
        Self(values)
    }

    /// CMake's complaint, if it has stopped with an error.
    pub fn failure(&self) -> Option<String> {
        self.one("failed")?;
        let printed = self.all("printed");
        let from_error = printed.iter().position(|line| line.contains("CMake Error")).unwrap_or(0);
        let said = printed[from_error..].iter().filter(|line| !line.trim().is_empty());
        let said: String = said.take(12).map(|line| format!("\n    {line}")).collect();
        Some(format!("CMake has failed on the package:{said}"))
    }

    /// The package that a search has found, or why it has not.
    pub fn package(&self, request: &CmakeRequest) -> Result<CmakePackage, String> {
        self.failure().map_or(Ok(()), Err)?;
        self.one("found").ok_or_else(|| self.not_found(request))?;
        let needs_cuda = self.one("needs-cuda").is_some();
        Ok(CmakePackage {
            request: request.clone(),
            dir: self.one("dir").cloned(),
            targets: self.all("imported").to_vec(),
            main: self.one("main").cloned(),
            knows_languages: needs_cuda || self.one("knows-languages").is_some(),
            needs_cuda,
        })
    }

    /// The files that CMake itself lists as its inputs. They are known even where it cannot be watched.
    pub fn files(&self) -> impl Iterator<Item = &String> {
        self.all("file").iter().filter(|path| Path::new(path).is_absolute())
    }

    /// The names of the environment variables that the search is known to have read.
    pub fn variables(&self) -> Vec<String> {
        let sought = self.all("sought").iter().flat_map(|name| [name.clone(), name.to_uppercase()]);
        let of_packages = sought.flat_map(|name| [format!("{name}_ROOT"), format!("{name}_DIR")]);
        let named = self.all("variable").iter().cloned();
        let mut names = unique(named.chain(of_packages).chain(SEARCH_VARIABLES.map(str::to_owned)));
        names.retain(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'));
        names
    }

    pub(super) fn all(&self, key: &str) -> &[String] {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }

    fn one(&self, key: &str) -> Option<&String> {
        self.all(key).first()
    }

    fn not_found(&self, request: &CmakeRequest) -> String {
        let package = &request.package;
        let version = request.version.iter().map(|version| {
            format!(" in version {}", version.replace(&format!("...{}", i32::MAX), " or later"))
        });
        let components = (!request.components.is_empty())
            .then(|| format!(" with the components {}", request.components.join(", ")));
        let wanted: String = version.chain(components).collect();
        let considered = unique(self.all("considered"));
        let seen: String =
            considered.iter().map(|line| format!("\n  It has passed over {line}")).collect();
        let said: String = self
            .all("refusal")
            .iter()
            .map(|line| format!("\n  The package says: {line}"))
            .collect();
        // Find modules say only in this way what they lack.
        let missed =
            self.all("printed").iter().flat_map(|line| line.strip_prefix("-- Could NOT find "));
        let missed = missed.filter(|line| !line.contains(&format!("{package}_DIR")));
        let missed: String =
            missed.map(|line| format!("\n  It could not find {}", line.trim())).collect();
        format!(
            "CMake finds no package `{package}`{wanted}; install it, or put its prefix in CMAKE_PREFIX_PATH{seen}{said}{missed}"
        )
    }
}
