fn main() -> Result<(), cubuild::Error> {
    cubuild::cargo::Build::new("launch")
        .fatbin("kernels", ["cuda/*.cu"])
        .architectures("80-real;90")
        .compile()?;
    Ok(())
}
