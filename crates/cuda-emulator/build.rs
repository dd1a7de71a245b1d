//! Lists the C++ sources, so that the crate can carry them, and digests its own.

use std::error::Error;
use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=native");
    let mut list = String::new();
    for path in glob::glob("native/*/**/*.*")? {
        let path = path?;
        let name = path.strip_prefix("native")?.to_string_lossy().replace('\\', "/");
        writeln!(list, "({name:?}, include_str!({:?})),", std::path::absolute(&path)?)?;
    }
    // Programs with the same translator can stand in for each other.
    println!("cargo::rerun-if-changed=src");
    let mut hasher = DefaultHasher::new();
    for path in glob::glob("src/**/*.rs")? {
        std::fs::read(path?)?.hash(&mut hasher);
    }
    println!("cargo::rustc-env=TRANSLATOR_DIGEST={:x}", hasher.finish());
    let out_dir = std::env::var_os("OUT_DIR").ok_or("Cargo has not set OUT_DIR")?;
    Ok(std::fs::write(Path::new(&out_dir).join("sources.rs"), format!("&[{list}]"))?)
}
