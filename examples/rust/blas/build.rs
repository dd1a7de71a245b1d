fn main() -> Result<(), cubuild::Error> {
    cubuild::cargo::Build::from_manifest("cubuild.toml")?.compile()?;
    Ok(())
}
