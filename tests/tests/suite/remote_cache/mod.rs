//! The remote cache: what a team gains by it, and how little a bad server costs.

mod bad_servers;
mod busy_servers;
mod credentials;
mod fake;
mod leaks;
mod servers;
mod teams;

use cubuild_tests::{Run, Sandbox};

const ADDRESS: &str = "CUBUILD_REMOTE_CACHE";
const WRITE: &str = "CUBUILD_REMOTE_WRITE";
const TIMEOUT: &str = "CUBUILD_REMOTE_TIMEOUT";

/// A user with a home, a cache and a checkout of their own, who reads the remote cache.
///
/// The timeout is so long that a busy machine is not taken for a slow server.
fn user(address: &str, manifest: &str, files: &[(&str, &str)]) -> Sandbox {
    let foreign = [
        "AWS_ACCESS_KEY_ID",
        "AWS_SECRET_ACCESS_KEY",
        "AWS_SESSION_TOKEN",
        "AWS_ENDPOINT_URL_S3",
        "AWS_S3_ADDRESSING_STYLE",
        "AWS_CONFIG_FILE",
        "AWS_REGION",
        "AWS_DEFAULT_REGION",
    ];
    let user = Sandbox::new(manifest, files).with(ADDRESS, address).with(TIMEOUT, "300");
    foreign.iter().fold(user, |user, name| user.with(name, ""))
}

/// A user whose project is three C files. Its program exits with 6.
fn user_of_c(address: &str) -> Sandbox {
    let files = [
        ("a.c", "int a = 2;\n"),
        ("b.c", "int b = 4;\n"),
        ("main.c", "extern int a, b;\nint main() { return a + b; }\n"),
    ];
    user(
        address,
        "[project]\nname = 'p'\n[target.app]\nkind = 'executable'\nsources = '*.c'\n",
        &files,
    )
}

/// Builds and runs that project, and asserts how many objects came from a cache.
#[track_caller]
fn run_c(user: &Sandbox, hits: usize) -> Run {
    let run = user.cubuild("run --explain").status(6);
    assert_eq!(run.text.matches("(from the cache)").count(), hits, "{}", run.text);
    run
}

/// Asserts that a command warned of the remote cache just once, with these words.
#[track_caller]
fn warned(run: Run, words: &str) -> Run {
    assert_eq!(run.text.matches("the remote cache").count(), 1, "{}", run.text);
    run.has(words)
}

/// Asserts that no file of the user's checkout, build directory, home or cache holds `secret`.
#[track_caller]
fn assert_not_stored(user: &Sandbox, secret: &str) {
    user.sh(&format!("grep -rlF '{secret}' ..")).status(1);
}
