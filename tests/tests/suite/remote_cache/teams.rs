//! One user compiles, and the others need not: through nginx, S3 and a directory.

use std::collections::BTreeSet;

use cubuild::{Config, Manifest};
use cubuild_tests::{Run, Sandbox, Seeded, tools};

use super::servers::{SECRET, Server};
use super::{ADDRESS, WRITE, assert_not_stored, run_c, user, user_of_c, warned};

const MANIFEST: &str = "[project]\nname = 'p'\narchitectures = '80-real 86-real'\n[target.app]\nkind = 'executable'\nsources = 'src/*'\n";
const KERNEL: &str = "#include \"../n.h\"\n__global__ void k(float *p) { *p = sinf(*p) + N; }\nint n() { return 7; }\n";
const OBJECT: &str = "build/release/obj/app/src/k.cu.o";

/// A user of a project with a kernel, and with a C file whose object is too large for one upload.
fn user_of_cuda(address: &str) -> Sandbox {
    let mut numbers = Seeded(1);
    let letters = (0..1_500_000).map(|_| char::from(b'a' + numbers.below(26) as u8));
    let large = format!("char large[] = \"{}\";\n", letters.collect::<String>());
    let files = [
        ("src/k.cu", KERNEL),
        ("n.h", "#define N 1\n"),
        ("src/large.c", &large),
        ("src/main.cpp", "int n();\nint main() { return n(); }\n"),
    ];
    user(address, MANIFEST, &files)
}

/// Builds, and returns the kinds of process that ran.
#[track_caller]
fn processes(user: &Sandbox, options: &str) -> BTreeSet<String> {
    let run = user.cubuild(&format!("build --message-format json {options}")).ok();
    let events = run.lacks("the remote cache").stdout;
    let phase = |line| {
        Some(serde_json::from_str::<serde_json::Value>(line).unwrap()["phase"].as_str()?.to_owned())
    };
    events.lines().filter_map(phase).collect()
}

/// The writer builds. The reader, with another toolkit too, then compiles only what an edit changes.
fn share(writer: &Sandbox, reader: &Sandbox) {
    let built = processes(writer, "");
    assert!(["cicc", "probe", "ptxas"].iter().all(|name| built.contains(*name)), "{built:?}");

    let reader = reader.with("CUDA_HOME", reader.copy_of_the_toolkit());
    assert_eq!(Vec::from_iter(processes(&reader, "")), ["link"]);
    reader.sh("build/release/bin/app").status(7);
    assert!(reader.bytes(OBJECT) == writer.bytes(OBJECT));

    reader.edit("n.h", "#define", "// A comment.\n#define");
    assert_eq!(Vec::from_iter(processes(&reader, "")), ["dry run", "fatbinary", "preprocess"]);
    assert!(reader.bytes(OBJECT) == writer.bytes(OBJECT));

    reader.edit("src/k.cu", "return 7", "return 8");
    let edited = processes(&reader, "");
    assert!(edited.contains("host compile") && !edited.contains("ptxas"), "{edited:?}");
    reader.sh("build/release/bin/app").status(8);
}

/// A command kills the server after the first target is built, and the second waits for it.
fn kill_during_a_build(server: &Server, user: &Sandbox) {
    let manifest = "[project]\nname = 'q'\n\
        [target.first]\nkind = 'static'\nsources = ['a.c', 'b.c']\n\
        [command.kill]\nrun = ['sh', 'kill.sh', '${target.first.file}']\nstdout = 'killed.h'\n\
        [target.app]\nkind = 'executable'\nsources = 'main.c'\ndeps = ['first', 'kill']\n";
    user.write("kill.sh", format!("kill -9 {}", server.process.id()));
    user.write("cubuild.toml", manifest);
    warned(user.cubuild("run").status(6), "cannot be reached");
    assert!(cubuild_tests::has_ended(&server.process.id().to_string()));
}

#[test]
fn a_team_shares_objects_and_phases_through_nginx_until_it_is_killed() {
    let nginx = Server::nginx();
    let address = nginx.url("/open");
    let writer = user_of_cuda(&address).with(WRITE, "1");
    share(&writer, &user_of_cuda(&address));
    let log = nginx.home.read("access.log");
    assert!(!log.contains("\" 413 ") && !log.contains("\" 500 "), "{log}");
    kill_during_a_build(&nginx, &user_of_c(&address).with(WRITE, "1"));
}

#[test]
fn a_team_shares_objects_and_phases_through_s3_until_it_is_killed() {
    let s3 = Server::seaweedfs();
    let signed = |user: Sandbox, key: &str| {
        let user = user.with("AWS_ENDPOINT_URL", s3.url("")).with("AWS_ACCESS_KEY_ID", key);
        user.with("AWS_SECRET_ACCESS_KEY", SECRET)
    };
    let address = "s3://team/some prefix";
    let writer = signed(user_of_cuda(address), "writer").with(WRITE, "1");
    share(&writer, &signed(user_of_cuda(address), "reader"));
    assert_not_stored(&writer, SECRET);

    let stranger = signed(user_of_c(address), "writer").with("AWS_SECRET_ACCESS_KEY", "wrong");
    warned(run_c(&stranger, 0), "check AWS_SECRET_ACCESS_KEY").lacks("Signature=");
    let overreaching = signed(user_of_c(address), "reader").with(WRITE, "1");
    warned(run_c(&overreaching, 0), "s3:PutObject");
    kill_during_a_build(&s3, &signed(user_of_c(address), "writer").with(WRITE, "1"));
}

#[test]
fn https_needs_a_trusted_certificate_and_uploads_need_the_password() {
    let nginx = Server::nginx();
    let address = |login: &str| format!("https://{login}127.0.0.1:{}/cubuild/", nginx.ports[1]);
    let trusting = |login: &str| {
        user_of_c(&address(login)).with("SSL_CERT_FILE", nginx.home.path("authority.pem"))
    };
    warned(run_c(&user_of_c(&address("")), 0), "no trusted TLS connection");
    warned(run_c(&trusting("ci:s3cr3t@").with(WRITE, "1"), 0), "an upload with 401")
        .lacks("s3cr3t");

    let writer = trusting("ci:s3cr3t%2Fp%40ss@").with(WRITE, "1");
    run_c(&writer, 0).lacks("the remote cache").lacks("s3cr3t");
    run_c(&trusting(""), 3).lacks("the remote cache");
    writer.cubuild("build --backend ninja --verbose --build-dir ninja").ok().lacks("s3cr3t");
    assert_not_stored(&writer, "s3cr3t");
    nginx.home.sh("grep -r s3cr3t files").status(1);
    let config = Config::new(writer.env.clone());
    assert!(!format!("{config:?} {:?}", config.direct().unwrap()).contains("s3cr3t"));

    writer.cubuild("doctor").ok().has("it can be read and written").lacks("s3cr3t");
    let limited = writer.with(ADDRESS, nginx.url("/small"));
    limited.cubuild("doctor").status(1).has("client_max_body_size");
    let no_folder = user_of_c(&nginx.url("/open/missing")).with(WRITE, "1");
    warned(run_c(&no_folder, 0), "its folder must exist");
}

#[test]
fn a_directory_is_written_only_on_request_and_also_from_the_local_cache() {
    let share = Sandbox::named("share");
    let address = share.path("cache").display().to_string();
    let new_user = || {
        user(
            &address,
            MANIFEST,
            &[("src/k.cu", KERNEL), ("n.h", "#define N 1\n"), ("src/main.c", "int main() {}\n")],
        )
    };
    let writer = new_user();
    warned(writer.cubuild("build").ok(), "does not exist");
    processes(&writer.with(WRITE, "1"), "--no-cache --build-dir unshared");
    assert!(!share.path("cache").exists());
    assert_eq!(Vec::from_iter(processes(&writer.with(WRITE, "1"), "--build-dir again")), ["link"]);

    // The kernel's phases were uploaded too, although that build had looked up none of them.
    let reader = new_user();
    reader.edit("n.h", "#define", "// A comment.\n#define");
    let before = share.sh("ls -li --full-time cache").stdout;
    let config = Config::new(reader.env.clone());
    let manifest = Manifest::read(reader.path("cubuild.toml")).unwrap();
    let backend = config.direct().unwrap();
    config.load(&manifest).unwrap().plan().unwrap().build(&backend, &[], &mut |_| {}).unwrap();
    let stats = backend.remote_stats().unwrap();
    // The phases are one run of cicc, two of ptxas and the host compile.
    assert_eq!((stats.compiles, stats.phases, stats.uploads), (1, 4, 0));
    assert_eq!(share.sh("ls -li --full-time cache").stdout, before);
    assert!(reader.bytes(OBJECT) == writer.bytes(OBJECT));

    // `--verify` compares what came from the remote cache with plain nvcc's.
    new_user()
        .cubuild("build --verify --explain")
        .ok()
        .has("no compiler had new input")
        .has("verified");
}

#[test]
fn under_verify_a_compile_uploads_its_phases_only_once_it_has_passed() {
    let share = Sandbox::named("share");
    let files = [("src/k.cu", "__global__ void k() {}\nint main() { asm(\"wrong\"); }\n")];
    let new_user = || user(share.root.to_str().unwrap(), MANIFEST, &files);
    let writer = new_user().with(WRITE, "1");
    writer.cubuild("build --arch 80 --verify").status(1).has("`wrong'");
    assert_eq!(share.sh("ls").stdout, "");

    writer.edit("src/k.cu", "wrong", "nop");
    writer.cubuild("build --arch 80 --verify").ok().has("verified");
    let reader = new_user();
    reader.edit("src/k.cu", "wrong\");", "nop\"); /* A comment. */");
    reader.cubuild("build --arch 80 --explain").ok().has("no compiler had new input");
}

#[test]
fn launch_has_finished_its_uploads_when_it_ends() {
    let project = user("", "", &[("k.cu", KERNEL.trim_start_matches("#include \"../n.h\""))]);
    let project = project.with(ADDRESS, project.outside("share")).with("CUBUILD_EXPLAIN", "1");
    let launch = |user: &Sandbox| -> Run {
        let user = user.with_path(tools::cuda13().join("bin"));
        user.cubuild("launch nvcc -DN=1 -c k.cu -o k.o").ok().lacks("the remote cache")
    };
    launch(&project.with(WRITE, "1")).has("split into phases");
    let object = project.bytes("k.o");
    project.sh("rm -r k.o ../cache").ok();
    launch(&project).lacks("split into phases");
    assert!(project.bytes("k.o") == object);
}

#[test]
fn the_headers_of_an_installed_toolkit_have_one_time_however_slow_pip_was() {
    let machine = Sandbox::named("machine");
    let pip = "while [ $1 != --target ]; do shift; done; mkdir -p $2/cuda_toolkit-13.0.9.dist-info
        mkdir -p $2/nvidia/cu13 && cd $2/nvidia/cu13 && mkdir -p bin include/sub
        touch bin/nvcc include/a.h && touch -d @1000 include/sub/b.h";
    machine.script("bin/python3", pip);
    machine.with_path(machine.path("bin")).cubuild("toolkit install 13.0").ok();
    let times = machine.sh("find ../cache/toolkits -name '*.h' -printf '%T@\\n' | uniq -c").stdout;
    assert!(times.trim().starts_with("2 "), "{times}");
}
