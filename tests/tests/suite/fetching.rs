//! Remote dependencies: real git repositories, archives on loopback, and `cubuild.lock`.

use std::io::Write;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};

use cubuild::model::Project;
use cubuild::{Config, Dependency};
use cubuild_tests::{Run, Sandbox, WebServer, reply};

const MAIN: &str =
    "#include <cstdio>\n#include <lib.h>\nint main() { std::printf(\"value %d\\n\", VALUE); }\n";
const LIBRARY: &str = "[target.lib]\nkind = 'interface'\ninclude-dirs = 'include'\n";
const GIT: &str =
    "git -c user.name=test -c user.email=test@localhost -c protocol.file.allow=always";

fn user(source: &str) -> String {
    format!(
        "[target.app]\nkind = 'executable'\nsources = 'main.cpp'\ndeps = 'lib'\n[dependency.lib]\n{source}\n"
    )
}

/// Commits all files of a repository with this value in its header, and returns the commit.
fn commit(repository: &Sandbox, value: u32) -> String {
    repository.write("include/lib.h", format!("#define VALUE {value}\n"));
    let script = format!(
        "git init -q -b main && git add -A && {GIT} commit -qm {value} && git rev-parse HEAD"
    );
    repository.sh(&script).ok().stdout.trim().to_owned()
}

fn repository(sandbox: &Sandbox, name: &str) -> (Sandbox, String) {
    let repository = sandbox.sibling(name);
    repository.write("cubuild.toml", LIBRARY);
    let url = format!("file://{}", repository.root.display());
    (repository, url)
}

/// Runs `script` in the folder `served`, and returns the SHA-256 of the file `name` that it has made.
fn pack(sandbox: &Sandbox, name: &str, script: &str) -> String {
    let served = sandbox.sibling("served");
    served.write("lib-1.0/cubuild.toml", LIBRARY);
    served.write("lib-1.0/include/lib.h", "#define VALUE 5\n");
    served.sh(&format!("{script} && sha256sum {name}")).ok().stdout[..64].to_owned()
}

fn archive(server: &WebServer, name: &str, hash: &str) -> String {
    user(&format!("url = '{}/{name}'\nsha256 = '{hash}'", server.url))
}

#[test]
fn a_branch_stays_pinned_until_it_is_updated() {
    let sandbox = Sandbox::new("", &[("main.cpp", MAIN)]);
    let (lib, url) = repository(&sandbox, "lib");
    let first = commit(&lib, 1);
    sandbox.write("cubuild.toml", user(&format!("git = '{url}'\nrev = 'main'")));
    sandbox.cubuild("build --offline").status(2).has("--offline");
    sandbox.cubuild("build --locked").status(2).has("--locked");
    sandbox.cubuild("run").ok().has("fetching lib from file://").has("value 1");
    let lock = sandbox.read("cubuild.lock");
    assert!(lock.contains(&first), "{lock}");

    let second = commit(&lib, 2);
    sandbox.cubuild("run --locked --offline").idle().lacks("fetching").has("value 1");
    // Another machine gets the pinned commit, although the branch has moved on.
    let elsewhere = sandbox.with("CUBUILD_CACHE_DIR", sandbox.outside("other cache"));
    elsewhere.cubuild("run --locked").ok().has("fetching").has("value 1");
    sandbox.cubuild("run --override lib=../lib").ok().has("is overridden").has("value 2");
    sandbox.with("CUBUILD_OVERRIDE", "lib=../lib").cubuild("run").idle().has("value 2");
    assert_eq!(sandbox.read("cubuild.lock"), lock);

    for (tool, value) in [("ninja", 2), ("make", 3)] {
        sandbox.cubuild(&format!("build --backend {tool}")).ok();
        if value == 3 {
            commit(&lib, 3);
        }
        sandbox.cubuild("fetch --update lib").ok();
        let by_hand = format!("{tool} -C build/release && build/release/bin/app");
        sandbox.sh(&by_hand).ok().has(&format!("value {value}"));
    }
    sandbox.write("cubuild.toml", user(&format!("git = '../lib'\nrev = '{}'", &second[..10])));
    sandbox.cubuild("run").ok().has("value 2");
    sandbox.write("cubuild.toml", user(&format!("git = '{url}'\nrev = 'v9'")));
    sandbox.cubuild("build").status(2).has("rev = 'v9'").has("^^^^");
    sandbox.write("cubuild.toml", user("path = '../lib'"));
    sandbox.cubuild("run").ok().has("value 3");
    assert!(!sandbox.path("cubuild.lock").exists());
}

#[test]
fn two_spellings_of_a_commit_are_one_version_and_two_commits_are_not() {
    let sandbox = Sandbox::new("", &[("main.cpp", MAIN)]);
    let (lib, url) = repository(&sandbox, "lib");
    let first = commit(&lib, 1);
    lib.sh(&format!("{GIT} tag -a v1 -m v1")).ok();
    commit(&lib, 2);
    let (middle, middle_url) = repository(&sandbox, "middle");
    middle.write("cubuild.toml", format!("{LIBRARY}[dependency.lib]\ngit = '{url}'\nrev = 'v1'\n"));
    commit(&middle, 0);
    let both = |rest: &str| {
        user(&format!(
            "git = '{url}'\n{rest}\n[dependency.middle]\ngit = '{middle_url}'\nrev = 'main'"
        ))
    };
    sandbox.write("cubuild.toml", both(&format!("rev = '{first}'")));
    sandbox.cubuild("run").ok().has("value 1");
    sandbox.cubuild("build --locked --offline").idle();
    sandbox.write("cubuild.toml", both("rev = 'main'"));
    sandbox
        .cubuild("build")
        .status(2)
        .has("two versions of `lib`")
        .has("override = true")
        .has("^^^");
    sandbox.write("cubuild.toml", both("rev = 'main'\noverride = true"));
    sandbox.cubuild("run").ok().has("value 2");
}

#[test]
fn a_short_commit_is_found_with_sha256_and_without_a_default_branch() {
    let sandbox = Sandbox::new("", &[]);
    let (lib, url) = repository(&sandbox, "lib");
    lib.sh("git init -q -b main --object-format=sha256").ok();
    let id = commit(&lib, 1);
    lib.sh("git symbolic-ref HEAD refs/heads/unborn").ok();
    sandbox.fill(&user(&format!("git = '{url}'\nrev = '{}'", &id[..10])), &[("main.cpp", MAIN)]);
    sandbox.cubuild("fetch").ok();
    assert!(id.len() == 64 && sandbox.read("cubuild.lock").contains(&id));
}

#[test]
fn submodules_come_along_and_fetch_needs_no_toolkit() {
    let sandbox = Sandbox::new("", &[("main.cpp", MAIN)]);
    let (inner, _) = repository(&sandbox, "inner");
    commit(&inner, 7);
    let (lib, url) = repository(&sandbox, "lib");
    lib.write("cubuild.toml", LIBRARY.replace("'include'", "'inner/include'"));
    lib.sh(&format!("git init -q -b main && {GIT} submodule -q add ../inner inner")).ok();
    commit(&lib, 0);
    let tables = format!(
        "git = '{url}'\nrev = 'main'\n[dependency.other]\ngit = '../inner'\nrev = 'main'\nif.os = 'windows'"
    );
    sandbox.write("cubuild.toml", user(&tables));
    sandbox.with("CUDA_HOME", "/nowhere").cubuild("fetch").ok().has("2 dependencies");
    sandbox.sh("rm -rf ../lib ../inner").ok();
    sandbox.cubuild("run --offline --locked").ok().has("value 7");
}

#[test]
fn submodules_can_be_left_out_or_chosen() {
    let sandbox = Sandbox::new("", &[("main.cpp", MAIN)]);
    let add = |to: &Sandbox, name: &str, path: &str| {
        to.sh(&format!("git init -q -b main && {GIT} submodule -q add ../{name} {path}")).ok();
    };
    let [gone, leaf, inner] = ["gone", "leaf", "inner"].map(|name| repository(&sandbox, name).0);
    commit(&gone, 0);
    commit(&leaf, 0);
    add(&inner, "leaf", "leaf");
    add(&inner, "gone", "docs");
    commit(&inner, 0);
    let (lib, url) = repository(&sandbox, "lib");
    add(&lib, "inner", "inner");
    add(&lib, "leaf", "third/leaf");
    commit(&lib, 3);
    sandbox.sh("rm -rf ../gone").ok();

    let choose = |choice: &str| {
        sandbox.write("cubuild.toml", user(&format!("git = '{url}'\nrev = 'main'\n{choice}")));
        sandbox.cubuild("fetch")
    };
    let filled_folders = |tree: &str| {
        let find = "find . -name cubuild.toml -printf '%h\\n' | LC_ALL=C sort | xargs";
        sandbox.sh(&format!("cd {tree} && {find}")).ok().stdout.trim().to_owned()
    };
    for (choice, folders) in [
        ("false", "."),
        ("['./third/']", ". ./third/leaf"),
        ("['inner/leaf', 'third/leaf']", ". ./inner ./inner/leaf ./third/leaf"),
    ] {
        choose(&format!("submodules = {choice}")).ok();
        assert_eq!(filled_folders("$(ls -dt ../cache/sources-1/git/*/ | head -1)"), folders);
    }
    // None of those trees stands in for one with other submodules.
    for choice in ["", "submodules = true", "submodules = ['inner']"] {
        choose(choice).status(2).has("in the submodule `docs`").has("`submodules = false`");
    }
    choose("submodules = ['thir']").status(2).has("it has inner, third/leaf").has("^^^");
    choose("submodules = [true]").status(2).has("or a list of strings");

    choose("submodules = []").ok().lacks("fetching");
    sandbox.cubuild("run --locked --offline").ok().has("value 3");
    let in_rust = Dependency::new("lib").git(&url, "main").submodules([""; 0]);
    let config = Config::new(sandbox.env.clone()).offline(true).dependency(in_rust);
    assert!(config.load_project(Project::new("p"), &sandbox.root).unwrap().has_dependency("lib"));
}

#[test]
fn gits_settings_for_reaching_a_repository_hold_and_those_for_its_files_do_not() {
    let sandbox = Sandbox::new("", &[("main.cpp", MAIN)]);
    let (lib, _) = repository(&sandbox, "lib");
    let id = commit(&lib, 1);
    let settings = format!(
        "[safe]\ndirectory = {0}\ndirectory = {0}/.git\n[core]\nautocrlf = true\n\
         [includeIf \"hasconfig:remote.*.url:file:///team/**\"]\npath = team\n",
        lib.root.display()
    );
    sandbox.write("../home/.gitconfig", settings);
    let alias = format!("[url \"{}\"]\ninsteadOf = file:///team/lib\n", lib.root.display());
    sandbox.write("../home/team", alias);
    // With this, git takes every folder for another user's, as it does on some network mounts.
    let sandbox = sandbox.with("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1");
    for rev in ["main", &id[..10]] {
        sandbox.write("cubuild.toml", user(&format!("git = 'file:///team/lib'\nrev = '{rev}'")));
        sandbox.sh("rm -rf ../cache").ok();
        sandbox.cubuild("fetch").ok();
        let header = sandbox.read(&format!("../cache/sources-1/git/{id}/include/lib.h"));
        assert_eq!(header, "#define VALUE 1\n");
    }
}

/// A project that would also compile, with another value, if its dependency lost its header.
fn user_with_an_older_header(sandbox: &Sandbox, source: &str) {
    let manifest = user(source).replace("deps =", "system-include-dirs = 'old'\ndeps =");
    sandbox.fill(&manifest, &[("main.cpp", MAIN), ("old/lib.h", "#define VALUE 0\n")]);
}

#[test]
fn a_damaged_tree_is_fetched_again_and_is_an_error_offline() {
    let sandbox = Sandbox::named("project");
    let (lib, url) = repository(&sandbox, "lib");
    lib.sh("ln -s include link && touch tool && chmod +x tool").ok();
    commit(&lib, 5);
    let sum = lib.sh("tar -cf ../lib.tar --exclude=.git . && sha256sum ../lib.tar").ok().stdout;
    let sources = [
        ("git", format!("git = '{url}'\nrev = 'main'")),
        ("archives", format!("url = '../lib.tar'\nsha256 = '{}'", &sum[..64])),
    ];
    for (folder, source) in sources {
        user_with_an_older_header(&sandbox, &source);
        sandbox.cubuild("run").ok().has("value 5");
        let in_tree = |script: &str| {
            sandbox.sh(&format!("cd -P ../cache/sources-1/{folder}/*/ && {script}")).ok().stdout
        };
        let same_size_and_time = "cp -p include/lib.h ../old && chmod u+w include/lib.h && \
            echo '#define VALUE 6' > include/lib.h && touch -r ../old include/lib.h";
        let mut damages = vec![
            ("rm -f include/lib.h", "`include/lib.h`: it is missing"),
            (same_size_and_time, "`include/lib.h`: it has changed"),
            ("chmod u+w cubuild.toml && : > cubuild.toml", "`cubuild.toml`: it has changed"),
            ("chmod -x tool", "`tool`: it has changed"),
            ("ln -sfn . link", "`link`: it has changed"),
            ("rm -f tool && mkfifo tool", "`tool`: it is no regular file"),
            ("truncate -s 50 $PWD.inventory", "the list of its files"),
        ];
        damages.extend((folder == "git").then_some(("rm .git/HEAD", "`.git/HEAD`")));
        for (damage, words) in damages {
            in_tree(damage);
            sandbox.cubuild("build --offline").status(2).has(words).has("`cubuild fetch`");
            sandbox.cubuild("run").ok().has(words).has("fetching lib").has("value 5");
        }

        // What has only been added, copied or read needs no download.
        in_tree("touch include/cstdio && mkdir new && touch new/file");
        sandbox.cubuild("run --offline").ok().has("it has been added").has("value 5");
        assert_eq!(in_tree("find . -name cstdio -o -name new"), "");
        in_tree("cp -r $PWD ../copy && rm -rf $PWD && mv $(dirname $PWD)/copy $PWD");
        in_tree("mkdir __pycache__ && touch __pycache__/a.cpython-312.pyc; git status; true");
        sandbox.cubuild("build --offline").idle().lacks("damaged");
    }
}

#[test]
fn ninja_and_make_by_themselves_notice_a_damaged_tree() {
    let sandbox = Sandbox::named("project");
    let hash = pack(&sandbox, "lib.tar", "touch 'lib-1.0/a|b=%' && tar -cf lib.tar lib-1.0");
    user_with_an_older_header(&sandbox, &format!("url = '../served/lib.tar'\nsha256 = '{hash}'"));
    for tool in ["ninja", "make"] {
        sandbox.cubuild(&format!("build --backend {tool}")).ok();
        sandbox.write("../tick", "");
        sandbox.sh("rm -f ../cache/sources-1/archives/*/include/lib.h").ok();
        sandbox.sh(&format!("{tool} -C build/release && build/release/bin/app")).has("value 5");
    }
}

#[test]
fn archives_of_every_usual_kind_are_downloaded_once() {
    let sandbox = Sandbox::new("", &[("main.cpp", MAIN)]);
    let server = WebServer::of_files(sandbox.outside("served"));
    let scripts = [
        ("lib.tar.gz", "tar -czf lib.tar.gz lib-1.0"),
        ("flat.tar", "tar -cf flat.tar -C lib-1.0 ."),
        ("lib.tar.xz", "python3 -m tarfile -c lib.tar.xz lib-1.0"),
        ("lib.zip", "python3 -m zipfile -c lib.zip lib-1.0"),
        ("mac.tar", "mkdir __MACOSX && touch ._lib-1.0 && tar -cf mac.tar __MACOSX ._lib* lib-1.0"),
    ];
    for (name, script) in scripts {
        sandbox.write("cubuild.toml", archive(&server, name, &pack(&sandbox, name, script)));
        sandbox.cubuild("run").ok().has("value 5");
        sandbox.cubuild("build").idle();
        assert_eq!(server.take_requests().len(), 1);
    }
}

#[test]
fn a_wrong_or_escaping_archive_is_refused_and_leaves_nothing() {
    let sandbox = Sandbox::new("", &[("main.cpp", MAIN)]);
    let server = WebServer::of_files(sandbox.outside("served"));
    let hash = pack(&sandbox, "lib.tgz", "tar -czf lib.tgz lib-1.0");
    sandbox.write("cubuild.toml", archive(&server, "lib.tgz", &"0".repeat(64)));
    sandbox.cubuild("build").status(2).has(&hash).has("sha256 = ").has("^^^");
    sandbox.write("cubuild.toml", archive(&server, "gone.tgz", &hash));
    sandbox.cubuild("build").status(2).has("404").has("url = ");

    let script = "python3 -c \"import tarfile\nt = tarfile.open('holes.tar', 'w')\n\
        i = tarfile.TarInfo('a'); i.pax_headers = {'GNU.sparse.major': '1'}; t.addfile(i); t.close()\"";
    let hash = pack(&sandbox, "holes.tar", script);
    sandbox.write("cubuild.toml", archive(&server, "holes.tar", &hash));
    sandbox.cubuild("build").status(2).has("`a` is a sparse file");

    let outside = sandbox.outside("escaped").display().to_string();
    let entries = [
        "file('lib/../../../../../escaped')".to_owned(),
        format!("file('{outside}')"),
        format!("link('lib/out', '{}'); file('lib/out/escaped')", sandbox.outside("").display()),
        "link('lib/out', '../../../../..'); file('lib/out/escaped')".to_owned(),
    ];
    for entries in entries {
        let script = format!(
            "python3 -c \"import tarfile\nt = tarfile.open('bad.tar', 'w')\ndef file(name): t.addfile(tarfile.TarInfo(name))\n\
             def link(name, to): i = tarfile.TarInfo(name); i.type = tarfile.SYMTYPE; i.linkname = to; t.addfile(i)\n{entries}\nt.close()\""
        );
        sandbox.write(
            "cubuild.toml",
            archive(&server, "bad.tar", &pack(&sandbox, "bad.tar", &script)),
        );
        sandbox.cubuild("build").status(2).has("bad.tar").has("^^^");
    }
    assert_eq!(sandbox.sh("find .. -name escaped; find ../cache/sources-1 -name '*.h'").stdout, "");
    assert!(!sandbox.path("cubuild.lock").exists());
}

#[test]
fn a_fetch_survives_a_kill_and_another_build() {
    let sandbox = Sandbox::new("", &[("main.cpp", MAIN)]);
    let hash = pack(&sandbox, "lib.tar", "tar -cf lib.tar lib-1.0");
    let bytes = std::fs::read(sandbox.outside("served/lib.tar")).unwrap();
    let (stalls, (halfway, is_halfway)) = (Arc::new(AtomicBool::new(true)), mpsc::channel());
    let server = WebServer::start(move |_, stream| {
        if !stalls.swap(false, Ordering::SeqCst) {
            return reply(stream, 200, &bytes);
        }
        write!(stream, "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", bytes.len())?;
        stream.write_all(&bytes[..bytes.len() / 2])?;
        halfway.send(()).unwrap();
        std::io::copy(stream, &mut std::io::sink()).map(drop)
    });
    let manifest = archive(&server, "lib.tar", &hash);
    sandbox.write("cubuild.toml", &manifest);
    let mut killed = sandbox.cubuild_command("build").stderr(Stdio::null()).spawn().unwrap();
    is_halfway.recv().unwrap();

    let others = ["second", "third"].map(|name| {
        let other = sandbox.sibling(name);
        other.fill(&manifest, &[("main.cpp", MAIN)]);
        other.cubuild_command("run").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    });
    killed.kill().unwrap();
    killed.wait().unwrap();
    for other in others {
        Run::from(other.wait_with_output().unwrap()).ok().has("value 5");
    }
    sandbox.cubuild("run").ok().has("value 5");
    assert_eq!(server.take_requests().len(), 2);
}
