//! `package`: cubuild as users get it, from a git URL and from the packaged crates, outside the checkout.

use cubuild_tests::{Run, Sandbox, repository};

use crate::{Outcome, cargo};

pub(crate) fn run() -> Outcome {
    let outside = Sandbox::named("outside");
    let target = outside.outside("target");
    let outside =
        outside.with("CARGO_TARGET_DIR", &target).with("CARGO_PROFILE_DEV_DEBUG", "false");
    // The installation from these crates below is what verifies them.
    let members = [
        "package",
        "--workspace",
        "--exclude",
        "xtask",
        "--exclude",
        "cubuild-tests",
        "--no-verify",
        "--quiet",
        "--target-dir",
    ];
    crate::run(cargo().args(members).arg(&target))?;
    outside.sh("mkdir crates && for file in ../target/package/*.crate; do tar -xzf $file -C crates; done").ok();
    let version = format!("-{}", env!("CARGO_PKG_VERSION"));
    let listing = outside.sh("ls crates").stdout;
    let libraries = listing
        .lines()
        .filter_map(|dir| Some((dir.strip_suffix(&version)?, dir)))
        .filter(|(name, _)| *name != "cubuild-cli");
    let patches: String =
        libraries.map(|(name, dir)| format!("{name}.path = 'crates/{dir}'\n")).collect();
    outside.write(".cargo/config.toml", format!("[patch.crates-io]\n{patches}"));
    outside.sh(&format!("cargo install --debug --root from-crates --config .cargo/config.toml --path crates/cubuild-cli{version} && rm -r .cargo")).ok();

    package_a_user(&outside)?;

    let url = format!("file://{}", repository().display());
    Run::of(outside.command("cargo").args([
        "install",
        "--debug",
        "--locked",
        "--root",
        "from-git",
        "--git",
        &url,
        "cubuild-cli",
    ]))
    .ok();
    for source in ["from-crates", "from-git"] {
        outside
            .sh(&format!(
                "{source}/bin/cubuild new {source}-app && {source}/bin/cubuild run -C {source}-app"
            ))
            .ok()
            .has("GPU");
        println!("the program installed {source} builds a new project");
    }

    let user = outside.sibling("user");
    user.write("Cargo.toml", format!("[package]\nname = 'user'\nedition = '2024'\n[build-dependencies]\ncubuild.git = '{url}'\n"));
    write_sources(&user);
    user.sh("cargo run").status(42);
    println!("a fresh crate with a git build-dependency builds a kernel");
    Ok(())
}

/// `cargo package` on a crate that names cubuild by its version. A folder with the packaged crates
/// and with all that they depend on stands in for the registry.
fn package_a_user(outside: &Sandbox) -> Outcome {
    let registry = outside.outside("registry");
    crate::run(
        cargo()
            .args(["vendor", "--quiet", "--locked", "--versioned-dirs", "--respect-source-config"])
            .arg(&registry),
    )?;
    let add = r#"for dir in crates/*; do cp -r $dir ../registry && echo '{"files":{}}' > ../registry/${dir#*/}/.cargo-checksum.json; done"#;
    outside.sh(add).ok();
    let user = outside.sibling("published").with("CARGO_HOME", outside.outside("cargo-home"));
    let source = format!(
        "[source.crates-io]\nreplace-with = 'local'\n[source.local]\ndirectory = '{}'\n",
        registry.display()
    );
    user.write("../cargo-home/config.toml", source);
    let version = env!("CARGO_PKG_VERSION");
    user.write("Cargo.toml", format!("[package]\nname = 'published'\nversion = '1.0.0'\nedition = '2024'\n[build-dependencies]\ncubuild = '{version}'\n"));
    write_sources(&user);
    user.sh("cargo package --offline && ../target/debug/published")
        .status(42)
        .has("Verifying published");
    println!("a crate that depends on cubuild by version passes `cargo package`");
    Ok(())
}

/// A crate whose program ends with the status that its CUDA source returns.
fn write_sources(user: &Sandbox) {
    user.write(
        "build.rs",
        "fn main() { cubuild::cargo::Build::new(\"k\").sources([\"k.cu\"]).compile().unwrap(); }\n",
    );
    user.write("k.cu", "__global__ void k() {}\nextern \"C\" int answer() { return 42; }\n");
    user.write("src/main.rs", "unsafe extern \"C\" { safe fn answer() -> i32; }\nfn main() { std::process::exit(answer()) }\n");
}
