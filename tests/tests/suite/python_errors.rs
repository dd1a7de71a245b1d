//! Wrong input to the build backend gets a message that names the fix, and no archive.

use cubuild_tests::{Run, Sandbox};

const PYPROJECT: &str = "[build-system]\n[project]\nname = 'pack'\nversion = '1'\n[tool.cubuild]\nmodules = { 'pack._core' = 'core' }\n";

const MANIFEST: &str = "[target.core]\nkind = 'module'\nsources = 'core.c'\n[target.archive]\nkind = 'static'\nsources = 'core.c'\n";

fn project() -> Sandbox {
    let files = [
        ("pyproject.toml", PYPROJECT),
        ("core.c", "void PyInit__core(void) {}\n"),
        ("src/pack/__init__.py", ""),
    ];
    Sandbox::new(MANIFEST, &files).with_backend()
}

#[track_caller]
fn refused(project: &Sandbox, settings: &str) -> Run {
    let run = project.hook("build_wheel", settings).status(1).lacks("Traceback");
    assert!(!project.path("dist").exists());
    run
}

#[test]
fn each_mistake_in_pyproject_is_named() {
    let project = project();
    let table = "[tool.cubuild]";
    let mut report = String::new();
    for (from, to) in [
        ("name = 'pack'", "name = 'pack"),
        ("version = '1'", "verison = '1'"),
        ("version = '1'", "dynamic = ['version']"),
        ("version = '1'", "version = '1'\ndynamic = ['readme']"),
        (
            "version = '1'",
            "version = '1'\nreadme.file = '../project/core.c'\nreadme.content-type = 'text/plain'",
        ),
        (
            "version = '1'",
            "version = '1'\nlicense = 'Apache 2'\noptional-dependencies.'a b' = []\nreadme = { text = 'a', content-type = 'text/md' }",
        ),
        (
            "version = '1'",
            "version = '1'\nscripts.a = 'pack'\nentry-points.g = { 'b=' = 'pack', c = 'pack/c.py:main' }",
        ),
        ("[build-system]", "[build-system]\nrequire = []"),
        ("modules", "module"),
        (table, "[tool.cubuild]\nabi3 = true\nexclude = 3"),
        (table, "[tool.cubuild]\npackages = ['..', 'lost']"),
        (table, "[tool.cubuild]\ninclude = ['*.md']"),
        (table, "[tool.cubuild]\nexclude = ['src']"),
        ("'pack._core' = 'core'", "'pack.my-core' = 'core', b = 1, c = 'x', d = 'x'"),
        ("'pack._core'", "'pakc._core'"),
        ("'pack._core'", "pack.core"),
        ("= 'core'", "= 'coer'"),
        ("= 'core'", "= 'archive'"),
    ] {
        project.write_now("pyproject.toml", PYPROJECT.replace(from, to));
        let text = project.scrub(&refused(&project, "None").text);
        let errors = text.lines().filter(|line| line.starts_with("error: "));
        // The rest of these lines is the wording of Python or of another package.
        let errors = errors.map(|line| line.split(" TOML:").next().unwrap_or(line));
        report += &format!("{to}\n    {}\n\n", errors.collect::<Vec<_>>().join("\n    "));
    }
    insta::assert_snapshot!(report);
}

#[test]
fn wrong_settings_files_and_sources_are_named() {
    let project = project();
    refused(&project, "{'archs': '80'}").has("no config setting `archs`; did you mean `arch`?");
    refused(&project, "{'arch': ['80', '90']}").has("give it one");
    refused(&project, "{'verbose': 'maybe'}").has("write `true` or `false`");
    refused(&project, "{'set.tile': '3'}").has("tile").has("`cubuild plan` failed");
    refused(&project.with("SOURCE_DATE_EPOCH", "today"), "None").has("SOURCE_DATE_EPOCH");

    for (make, message) in [
        ("ln -s nowhere src/pack/odd", "`src/pack/odd` leads nowhere"),
        ("ln -s . src/pack/odd", "leads to a folder that holds it"),
        ("mkdir src/pack/_core && touch src/pack/_core/__init__.py", "both a package and a module"),
        ("cp -r src/pack .", "whether `pack` or `src/pack`"),
    ] {
        project.sh(make).ok();
        refused(&project, "None").has(message);
        project.sh("rm -rf pack src/pack/odd src/pack/_core").ok();
    }

    project.write("README.md", b"caf\xe9");
    project.write("pyproject.toml", PYPROJECT.replace("[tool", "readme = 'README.md'\n[tool"));
    refused(&project, "None").has("is not in UTF-8");
    project.write("pyproject.toml", PYPROJECT);

    project.write("core.c", "#error not yet\n");
    refused(&project, "None").has("not yet").has("`cubuild build` failed with status 1");
    project.sh("rm cubuild.toml").ok();
    refused(&project, "None").has("there is no cubuild.toml");
}

#[test]
fn what_would_tie_a_wheel_to_this_machine_is_reported() {
    let project = project();
    project.write(
        "core.c",
        "int far(void);\nconst char *PyInit__core(void) { return HERE + far(); }\n",
    );
    let with = |keys: &str| {
        let define = "defines = 'HERE=\"${source-dir}\"'";
        project.write(
            "cubuild.toml",
            format!("[target.core]\nkind = 'module'\nsources = 'core.c'\n{define}\n{keys}"),
        );
    };
    project.sh("mkdir ../far && echo 'int far() { return 0; }' | gcc -xc - -shared -o ../far/libfar.so").ok();
    with("libs = '../far/libfar.so'");
    refused(&project, "None").has("since it has no soname");
    with("libs = 'far'\nlib-dirs = '../far'");
    project
        .hook("build_wheel", "None")
        .ok()
        .has("far/libfar.so, which the wheel neither holds nor finds")
        .has(&format!("holds the path {} of this machine", project.root.display()));
}

#[test]
fn a_template_needs_a_name_that_python_can_import_and_replaces_no_file() {
    let parent = Sandbox::named("work");
    for name in ["3d", "lambda", "torch", "größe"] {
        parent.cubuild(&format!("new --template torch {name}")).status(2).has("cannot name");
    }
    parent.write("ops/pyproject.toml", "mine");
    parent.cubuild("new --template torch ops").status(2).has("pyproject.toml` exists already");
    assert_eq!(parent.sh("find . -type f -exec cat {} +").stdout, "mine");
}
