//! Manifests as people write them, and what they are told when one is wrong.

use cubuild_tests::Sandbox;

const FILES: [(&str, &str); 3] =
    [("src/main.cu", ""), ("src/old/gone.cu", ""), ("src/.#main.cu", "")];
const CLEAN: &str = "[project]\nname = \"p\"\ncuda = \"13.0\"\narchitectures = [\"86\"]\nstd = \"c++17\"\n\n[target.app]\nkind = \"executable\"\nsources = [\"src/**/*.cu\"]\nexclude = [\"src/old/*\"]\ndefines = [\"A\"]\n";

#[test]
fn other_spellings_give_the_plan_of_the_clean_one() {
    let project = Sandbox::new(CLEAN, &FILES);
    project.sh("ln -s .. src/old/loop").ok();
    let plan = |text: &str| {
        project.write_now("cubuild.toml", text);
        project.cubuild("plan").ok().stdout
    };
    let clean = plan(CLEAN);
    assert_eq!(clean.matches("\"kind\": \"compile\"").count(), 1);
    assert_eq!(plan(&CLEAN.replace('\n', "\r\n")), clean);
    assert_eq!(plan(&format!("\u{feff}{CLEAN}")), clean);
    for (from, to) in [
        ("[\"86\"]", "86"),
        ("[\"86\"]", "[86]"),
        ("[\"86\"]", "' 86; '"),
        ("\"13.0\"", "13.0"),
        ("\"c++17\"", "17"),
        ("[\"A\"]", "'A'"),
        ("\"src/**/*.cu\"", r"'.\src\**\*.cu'"),
        ("old/*", "old"),
        ("executable", "Executable"),
    ] {
        assert_eq!(plan(&CLEAN.replace(from, to)), clean, "{to}");
    }
    assert_eq!(plan(&CLEAN.replace("[\"86\"]", "8.0")), plan(&CLEAN.replace("86", "sm_80")));
}

#[test]
fn faults_get_a_caret_a_near_miss_and_status_2() {
    let all_at_once = r#"[project]
architecture = "80"
std = "c++19"

[target.app]
kind = "exectuable"
sources = ["src/mian.cu", "lib/*.cu", "src"]
deps = ["kernles", "cuda::cublass", "loop"]
separable = "yes"
cuda-flags = ["-O3 -lineinfo"]
defines = ["N=${option.tiel}"]

[target.kernels]
sources = ["src/main.cu"]
name = "k"

[target.loop]
kind = "interface"
deps = ["app"]

[options]
tile = 32
"#;
    let cases = [
        ("all_at_once", all_at_once.to_owned()),
        ("architecture_spelling", CLEAN.replace("[\"86\"]", "[\"86\", \"hoper\"]")),
        ("architecture_unsupported", CLEAN.replace("[\"86\"]", "[\"60\", \"70\", \"80\"]")),
        ("syntax", CLEAN.replace("src/old/*", r"src\old").replace("\"A\"", "“A”")),
        ("unknown_dependency", format!("{CLEAN}deps = [\"ap\"]\n")),
        (
            "condition",
            format!(
                "{CLEAN}[[target.app.when]]\nif = {{ os = \"widnows\", option = \"x\" }}\nsorces = []\n"
            ),
        ),
        (
            "disabled",
            format!("{CLEAN}deps = ['off']\n[target.off]\nkind = 'interface'\nenabled = false\n"),
        ),
    ];
    for (name, manifest) in cases {
        let project = Sandbox::new(&manifest, &FILES);
        insta::assert_snapshot!(name, project.scrub(&project.cubuild("build").status(2).text));
        assert!(!project.path("build").exists());
    }
}

#[test]
fn wrong_requests_get_status_2() {
    let project = Sandbox::new(
        &format!("{CLEAN}[options]\ntile = {{ default = 32, values = [32, 64] }}\n"),
        &FILES,
    );
    for (args, message) in [
        ("build ap", "there is no target `ap`; did you mean `app`?"),
        ("build --arch 8", "--arch: `8` is not a GPU architecture; write `80`"),
        ("build --profile relaese", "did you mean `release`?"),
        ("build --profile ../x", "cannot name a build directory"),
        ("build --set tiel=1", "did you mean `tile`?"),
        ("build --set tile=big", "it takes a whole number"),
        ("build --set tile=48", "it takes one of 32, 64"),
        ("build --target riscv64gc-unknown-linux-gnu", "cross builds go from Linux to"),
        ("build --launcher nowhere", "--launcher names `nowhere`"),
        ("build -C /", "there is no cubuild.toml"),
        ("test", "set `test = true`"),
    ] {
        project.cubuild(args).status(2).has(message);
    }

    project.write("cubuild.toml", format!("a = {}", "[".repeat(100_000)));
    project.cubuild("build").status(2);
}

#[test]
fn the_narrowest_architectures_win() {
    let manifest = "[project]\narchitectures = 75\n[profile.debug]\narchitectures = 80\n[target.a]\nkind = 'object'\nsources = 'src/main.cu'\n\
        [target.b]\nkind = 'object'\nsources = 'src/main.cu'\narchitectures = 120\nprefer-specific = 120\n";
    let project = Sandbox::new(manifest, &FILES);
    let chosen = |project: &Sandbox, options: &str| {
        let plan: serde_json::Value =
            serde_json::from_str(&project.cubuild(&format!("plan {options}")).ok().stdout).unwrap();
        [0, 1]
            .map(|index| plan["targets"][index]["cuda_sources"][0]["architectures"].to_string())
            .concat()
            .replace(['"', '['], "")
    };
    assert_eq!(chosen(&project, ""), "75]120a]");
    assert_eq!(chosen(&project, "--profile debug"), "80]120a]");
    assert_eq!(chosen(&project.with("CUDAARCHS", "86"), "--profile debug"), "86]120a]");
    assert_eq!(chosen(&project.with("CUDAARCHS", "86"), "--arch 89"), "89]120a]");
}

#[test]
fn every_manifest_in_the_docs_is_valid_and_every_key_is_documented() {
    let root = cubuild_tests::repository();
    let pages = std::fs::read_dir(root.join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .chain([root.join("README.md")]);
    let project = Sandbox::named("docs");
    let mut checked = 0;
    for text in pages.map(|page| std::fs::read_to_string(page).unwrap()) {
        for block in text
            .split("```toml\n")
            .skip(1)
            .map(|rest| rest.split("```").next().unwrap())
            // An addition is no manifest by itself. The tests in `manual.rs` build it in its place.
            .filter(|block| block.contains("[target.") && !block.starts_with("# Add to "))
        {
            // Each quoted path of a source is made, with `x` for its wildcards.
            project.sh("rm -rf ./*").ok();
            let paths = block.split('"').skip(1).step_by(2).filter(|word| {
                !word.contains("${")
                    && [".cu", ".cpp", ".py", ".toml", ".bin"].iter().any(|end| word.ends_with(end))
            });
            paths
                .for_each(|path| project.write_now(&path.replace("**/", "").replace('*', "x"), ""));
            project.write_now("cubuild.toml", block.replace("\"torch\"", "\"python\""));
            // A dependency is not at hand, so its table is only read up to the fetch.
            match block.contains("[dependency.") {
                true => project
                    .cubuild("plan --offline")
                    .status(2)
                    .lacks("unknown key")
                    .lacks("needs `"),
                false => project.cubuild("plan").ok(),
            };
            checked += 1;
        }
    }
    assert!(checked >= 5);
    let schema: serde_json::Value =
        serde_json::from_str(&project.cubuild("schema").ok().stdout).unwrap();
    let reference = ["manifest", "dependencies", "kernels", "testing"]
        .map(|page| std::fs::read_to_string(root.join(format!("docs/{page}.md"))).unwrap())
        .concat();
    for key in schema["definitions"]
        .as_object()
        .unwrap()
        .values()
        .flat_map(|table| table["properties"].as_object().unwrap().keys())
    {
        assert!(
            reference.contains(&format!("`{key}`")) || reference.contains(&format!("[{key}")),
            "the reference of the manifest lacks `{key}`"
        );
    }
}

#[test]
fn defaults_that_double_each_other_are_refused() {
    let options: String =
        (0..60).map(|n| format!("o{} = '${{option.o{n}}}${{option.o{n}}}'\n", n + 1)).collect();
    let project = Sandbox::new(
        &format!("[options]\no0 = 'x'\n{options}[target.k]\nkind = 'interface'\n"),
        &[],
    );
    project.cubuild("plan").status(2).has("longer than 1 MiB");
}

#[test]
fn pasted_text_builds_or_names_its_fault() {
    let manifest = "[project]\nname = 'cafe\u{301}'\n[target.k]\nkind = 'interface'\n";
    Sandbox::new(manifest, &[]).cubuild("plan").ok();
    Sandbox::new(&format!("```toml\n{manifest}```\n"), &[])
        .cubuild("plan")
        .status(2)
        .has("belong to Markdown");
}

#[test]
fn set_replaces_a_default_that_cannot_be_worked_out() {
    let project = Sandbox::new(
        "[options]\nsdk = '${env.NO_SDK}'\n[command.c]\nrun = ['mkdir', '${out-dir}/${option.sdk}']\noutputs = 'dir'\n",
        &[],
    );
    project.cubuild("plan").status(2).has("NO_SDK is not set").lacks("no option");
    for _ in 0..2 {
        project.cubuild("build --set sdk=dir").status(2).has("is a folder");
    }
}

#[test]
fn a_caret_stands_at_its_key_whatever_the_other_lines_say() {
    let manifest = "[target.k]\nkind = 'static'\nsources = 'src/main.cu'\noutput-dir = \"test\"\ntest = true\n";
    Sandbox::new(manifest, &FILES).cubuild("plan").status(2).has("cubuild.toml:5:");
}
