//! A server gets no source text, and `--no-cache` keeps nothing that came from one.

use super::{WRITE, run_c, user, user_of_c};

/// Entries are compressed, which leaves a text without repeats as it is.
const IN_SOURCE_ONLY: [&str; 2] = ["Wq7Zk3Jx9Vb5Ym1", "Hd8Fg2Tn6Rl4Pc0"];
const IN_OBJECT: &str = "Ua5Ei9Os3Xz7Kv1";

#[test]
fn no_source_text_is_uploaded_and_a_hit_still_quotes_it() {
    let [unused, quoted] = IN_SOURCE_ONLY;
    let kernel = format!(
        "inline const char *unused() {{ return \"{unused}\"; }}\nconst char *kept = \"{IN_OBJECT}\";\n\
         __global__ void k(int *p) {{ *p = 1; }}\n"
    );
    let sloppy = format!("#warning {quoted}\n__global__ void other(int *p) {{ int {quoted}; }}\n");
    let manifest = "[project]\nname = 'p'\n[target.k]\nkind = 'static'\nsources = '*.cu'\n";
    let files = [("k.cu", kernel.as_str()), ("sloppy.cu", &sloppy)];
    let server = tempfile::tempdir().unwrap();
    let address = server.path().to_str().unwrap();

    let writer = user(address, manifest, &files).with(WRITE, "1").with("CUBUILD_EAGER", "1");
    writer.cubuild("build").ok().has(quoted);
    writer.sh(&format!("grep -rl {IN_OBJECT} {address}")).ok();
    writer.sh(&format!("grep -rl -e {unused} -e {quoted} {address}")).status(1);
    let reader = user(address, manifest, &files).with("CUBUILD_EAGER", "1");
    reader.cubuild("build").ok().has("sloppy.cu (k) (from the cache)").has(quoted);
}

#[test]
fn a_build_without_the_cache_compiles_again_what_came_from_it() {
    let server = tempfile::tempdir().unwrap();
    let address = server.path().to_str().unwrap();
    run_c(&user_of_c(address).with(WRITE, "1"), 0);
    let reader = user_of_c(address);
    reader.edit("b.c", "4", "2 + 2");
    run_c(&reader, 2);
    let release = reader.cubuild("build --no-cache --explain").compiled(&["a.c", "main.c"]);
    release.has("it came from the cache").lacks("(from the cache)");
    reader.cubuild("build --no-cache").idle();
}
