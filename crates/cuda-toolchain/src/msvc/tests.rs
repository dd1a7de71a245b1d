//! Discovery on a directory tree like that of Visual Studio, whose compilers only print a banner.

use std::os::unix::fs::PermissionsExt;

use cuda_model::Environment;

use super::*;

struct Tree(tempfile::TempDir);

impl Tree {
    /// Toolset 14.44 has German and English, and the others only German.
    fn new() -> Self {
        let tree = Self(tempfile::tempdir().unwrap());
        for minor in [16, 29, 44] {
            for target in ["x64", "x86"] {
                let dir = tree.bin(minor, target);
                let banner =
                    format!("Optimierungscompiler Version 19.{minor}.35207.1 für {target}");
                for name in ["cl", "cl.exe"] {
                    write(&format!("{dir}/{name}"), &format!("#!/bin/sh\necho {banner} >&2\n"));
                }
                write(&format!("{dir}/1031/clui.dll"), "");
            }
        }
        write(&format!("{}/1033/clui.dll", tree.bin(44, "x64")), "");
        tree
    }

    fn toolset(&self, minor: u32) -> String {
        format!("{}/Visual Studio/VC/Tools/MSVC/14.{minor}", self.0.path().display())
    }

    fn bin(&self, minor: u32, target: &str) -> String {
        format!("{}/bin/Hostx64/{target}", self.toolset(minor))
    }

    fn prompt(&self, minor: u32, target: &str) -> Environment {
        Environment::default()
            .with("PATH", self.bin(minor, target))
            .with("INCLUDE", format!("{}/include;/sdk/ucrt;", self.toolset(minor)))
            .with("LIB", format!("{}/lib/{target};/sdk/um", self.toolset(minor)))
    }

    /// Probes where the installer knows toolset 14.44.
    fn probe(
        &self,
        env: &Environment,
        named: Option<&str>,
    ) -> Result<(HostCompiler, Variables), String> {
        let installed = || Installation::of_prompt(&Prober::new(&self.prompt(44, "x64")));
        probe(&Prober::new(env), named, installed)
    }
}

fn write(path: &str, text: &str) {
    std::fs::create_dir_all(Path::new(path).parent().unwrap()).unwrap();
    // A child writes it, so that no other test's fork holds the program open.
    let script = ["-c", r#"printf %s "$2" > "$1""#, "sh", path, text];
    assert!(std::process::Command::new("sh").args(script).status().unwrap().success());
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
}

fn value<'a>(env: &'a Variables, name: &str) -> Option<&'a str> {
    env.iter().find(|(pinned, _)| pinned == name).expect("it is pinned").1.as_deref()
}

#[test]
fn the_developer_prompt_comes_before_visual_studio() {
    let tree = Tree::new();
    let prompt = tree.prompt(29, "x64").with("VS_UNICODE_OUTPUT", "12").with("LINK", "/debug");
    let (host, env) = tree.probe(&prompt, None).unwrap();
    assert_eq!(host.version, Version::new(19, 29, 35207));
    assert_eq!(host.linker, format!("{}/link.exe", tree.bin(29, "x64")));
    assert_eq!(host.include_dirs, [format!("{}/include", tree.toolset(29)), "/sdk/ucrt".into()]);
    assert_eq!(value(&env, "VSLANG"), Some("1031"));
    assert_eq!((value(&env, "VS_UNICODE_OUTPUT"), value(&env, "LINK")), (None, Some("/debug")));
}

#[test]
fn visual_studio_serves_outside_a_prompt_and_in_one_for_32_bits() {
    let tree = Tree::new();
    for env in [tree.prompt(29, "x64").without("INCLUDE"), tree.prompt(29, "x86")] {
        let (host, env) = tree.probe(&env, None).unwrap();
        assert_eq!(host.version, Version::new(19, 44, 35207));
        assert_eq!(host.lib_dirs[0], format!("{}/lib/x64", tree.toolset(44)));
        assert_eq!(value(&env, "VSLANG"), Some("1033"));
    }
}

#[test]
fn a_named_compiler_gets_the_headers_of_its_own_toolset() {
    let tree = Tree::new();
    let dir = tree.bin(29, "x64");
    for name in [format!("{dir}/cl.exe"), dir.clone()] {
        let (host, env) = tree.probe(&Environment::default(), Some(&name)).unwrap();
        assert_eq!(host.cxx, format!("{dir}/cl.exe"));
        assert_eq!(host.lib_dirs, [format!("{}/lib/x64", tree.toolset(29)), "/sdk/um".into()]);
        assert_eq!(value(&env, "PATH"), Some(dir.as_str()));
    }
}

#[test]
fn a_compiler_that_cannot_serve_is_refused_with_its_reason() {
    let (tree, nothing) = (Tree::new(), Environment::default());
    let refusal = |name: &str| tree.probe(&nothing, Some(name)).unwrap_err();
    assert!(refusal(&tree.bin(16, "x64")).contains("is MSVC 19.16.35207; install"));
    assert!(refusal(&tree.bin(44, "x86")).contains("32 bits"));
    assert_eq!(refusal("/absent/cl.exe"), "there is no program `/absent/cl.exe`");
    assert!(probe(&Prober::new(&nothing), None, || None).unwrap_err().contains("build tools"));
}
