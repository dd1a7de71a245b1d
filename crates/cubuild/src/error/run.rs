//! Mistakes in choosing a program, a test or a sanitizer.

/// Why a program or a test cannot be run as asked. A test that runs and fails is not an error.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message shows what its fields mean")]
pub enum RunError {
    /// The project has no executable.
    #[error("there is nothing to run; add a target with `kind = \"executable\"`")]
    NoProgram,
    /// The project has several executables, and none was named.
    #[error("there are several programs; name one of {}", names.join(", "))]
    SeveralPrograms { names: Vec<String> },
    /// The name is that of a table with `each`.
    #[error("`{name}` stands for several targets; name one, such as `{member}`")]
    Group { name: String, member: String },
    /// The target is not an executable.
    #[error("`{name}` is no executable, so it cannot be run; use `cubuild build {name}`")]
    NotExecutable { name: String },
    /// The target has no output to start.
    #[error("`{name}` makes no program")]
    NoOutput { name: String },
    /// The project has no test.
    #[error("there is no test; set `test = true` on an executable")]
    NoTest,
    /// A pattern matches no test.
    #[error("no test matches `{pattern}`; {fix}")]
    UnknownTest { pattern: String, fix: String },
    /// The labels and exclusions of the filter leave no test.
    #[error("the options leave no test to run; {}", known(labels))]
    AllExcluded { labels: Vec<String> },
    /// The command that is to start the program was not found.
    #[error("--runner cannot be used: {reason}")]
    Runner { reason: String },
    /// compute-sanitizer was not found.
    #[error("{reason}")]
    NoComputeSanitizer { reason: String },
    /// Two tools of compute-sanitizer were asked for at once.
    #[error("{first} and {second} cannot watch one run; use one after the other")]
    TwoSanitizers { first: &'static str, second: &'static str },
    /// The host compiler lacks a sanitizer.
    #[error("MSVC has no sanitizer `{name}`; leave it out")]
    UnsupportedSanitizer { name: &'static str },
}

fn known(labels: &[String]) -> String {
    match labels {
        [] => "no test has a label".to_owned(),
        _ => format!("the labels are {}", labels.join(", ")),
    }
}
