//! The preloaded library, tried on real programs.

use cubuild_os::{Ending, Exit, Process, Tether};
use cuda_model::Environment;
use tempfile::TempDir;

use crate::{Access, Daemons, Observer, Report};

struct Scratch {
    _dir: TempDir,
    path: String,
    env: Environment,
}

impl Scratch {
    /// A directory in which `setup` has run unwatched.
    fn new(setup: &str) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let path = cubuild_os::path_text(dir.path().canonicalize().unwrap());
        let env: Environment = std::env::vars_os().collect();
        let exit = Process::new(&["sh", "-ec", setup], path.as_ref(), &env).run().unwrap();
        assert!(exit.success(), "{}", exit.output);
        Self { _dir: dir, path, env }
    }

    fn watch_with(&self, observer: &Observer, daemons: Daemons, script: &str) -> (Exit, Report) {
        let mut tether = Tether::new(Ending::Kill).unwrap();
        let watch = observer.watch(&tether, daemons).unwrap();
        let exit =
            Process::new(&["sh", "-c", script], self.path.as_ref(), &watch.environment(&self.env))
                .run_tethered(&mut tether, &mut |_| {})
                .unwrap();
        (exit, watch.report("sh").unwrap())
    }

    fn watch(&self, script: &str) -> Report {
        let (exit, report) = self.watch_with(&Observer::new().unwrap(), Daemons::Ended, script);
        assert!(exit.success(), "{}", exit.output);
        report
    }

    /// Asserts that the script is watched in full, and does such a thing with the file `name`.
    #[track_caller]
    fn sees(&self, script: &str, name: &str, wanted: fn(&Access) -> bool) {
        let report = self.watch(script);
        let same =
            |path: &str| std::path::Path::new(path) == std::path::Path::new(&self.path).join(name);
        let own: Vec<_> =
            report.accesses.iter().filter(|(path, _)| path.starts_with(&self.path)).collect();
        assert!(
            own.iter().any(|(path, access)| same(path) && wanted(access)),
            "{script}: {own:#?}"
        );
        assert_eq!(report.gap, None, "{script}");
    }
}

fn is_read(access: &Access) -> bool {
    matches!(access, Access::Read(stamp) if stamp.size == 5)
}

/// A shell command that builds the program `name` from the body of its `main`.
fn program(name: &str, flags: &str, body: &str) -> String {
    let headers = "dlfcn fcntl ftw glob spawn stdio stdlib sys/syscall sys/wait unistd";
    let includes: String = headers.split(' ').map(|name| format!(" -include {name}.h")).collect();
    format!(
        "echo 'int main() {{ {body} }}' | gcc -w -D_GNU_SOURCE{includes} -x c - -o {name} {flags}\n"
    )
}

#[test]
fn reads_are_seen_however_a_program_is_started() {
    let starters = [
        ("by_system", r#"return system("cat sub/data");"#),
        ("by_popen", r#"return pclose(popen("cat sub/data >/dev/null", "r"));"#),
        ("by_list", r#"clearenv(); execlp("cat", "cat", "sub/data", NULL);"#),
        (
            "by_spawn",
            r#"char *a[] = {"cat", "sub/data", 0}; posix_spawnp(0, *a, 0, 0, a, a + 2); wait(0);"#,
        ),
        ("by_number", r#"syscall(SYS_openat, open("sub", O_RDONLY), "data", O_RDONLY);"#),
    ];
    let programs: String = starters.iter().map(|(name, body)| program(name, "", body)).collect();
    let scratch = Scratch::new(&format!("mkdir sub; echo data > sub/data\n{programs}"));
    let scripts = [
        "cat sub/data",
        "cd sub; read x < data",
        "env -i cat sub/data",
        "env -u LD_PRELOAD cat sub/data",
    ];
    for script in
        scripts.map(str::to_owned).into_iter().chain(starters.map(|(name, _)| format!("./{name}")))
    {
        scratch.sees(&script, "sub/data", is_read);
    }
}

#[test]
fn lookups_listings_links_and_writes_are_seen() {
    let globber = program("globber", "", r#"glob_t found; glob("sub/*", 0, 0, &found);"#);
    let scratch =
        Scratch::new(&format!("mkdir sub; echo data > sub/data; ln -s sub link\n{globber}"));
    scratch.sees("! test -e sub/none", "sub/none", |access| *access == Access::Absent);
    scratch.sees("PATH=$PWD/sub:$PATH env true", "sub/true", |access| *access == Access::Absent);
    scratch.sees("test -s sub/data", "sub/data", |access| matches!(access, Access::Inspected(_)));
    for script in ["echo sub/*", "ls sub", "find sub", "./globber"] {
        scratch.sees(script, "sub", |access| matches!(access, Access::Listed(_)));
    }
    scratch.sees("readlink link", "link", |access| *access == Access::Link(Some("sub".to_owned())));
    scratch.sees("ln -s sub brief; cat brief/data; rm brief", "sub/data", is_read);
    scratch.sees("echo > a; mv a b", "b", |access| *access == Access::Created);
    scratch.sees("echo >> log", "log", |access| *access == Access::Appended);
}

#[test]
fn libraries_are_seen_with_the_places_where_they_were_not() {
    let scratch = Scratch::new(&format!(
        "mkdir far; echo 'int f;' | gcc -shared -x c - -o far/libf.so; cp far/libf.so far/late.so\n{}",
        program(
            "app",
            "-Lfar -lf -Wl,-rpath,'$ORIGIN/near:$ORIGIN/far'",
            r#"extern int f; return f + !dlopen("late.so", RTLD_NOW);"#
        )
    ));
    let is_loaded = |access: &Access| matches!(access, Access::Loaded(_));
    scratch.sees("./app", "app", is_loaded);
    scratch.sees("./app", "far/libf.so", is_loaded);
    scratch.sees("./app", "far/late.so", is_loaded);
    scratch.sees("./app", "near/libf.so", |access| *access == Access::Absent);
}

#[test]
fn what_cannot_be_watched_is_a_gap() {
    let walker = program("walker", "", r#"ftw("none", 0, 1);"#);
    let blind = program("blind", "", r#"clearenv(); system("true");"#);
    let fixed = program("fixed", "-static", r#"execl("/bin/true", "true", NULL);"#);
    let scratch = Scratch::new(&[walker, blind, fixed].concat());
    for (script, cause) in [("./fixed", "`fixed`"), ("./walker", "ftw"), ("./blind", "`sh`")] {
        let gap = scratch.watch(script).gap.unwrap_or_default();
        assert!(gap.contains(cause), "{script}: {gap}");
    }
}

#[test]
fn a_write_that_fails_in_silence_is_seen() {
    let ways = [
        ("closes", r#"FILE *f = fopen("out", "w"); fprintf(f, "%9000d", 1); fclose(f);"#),
        ("exits", r#"fprintf(fopen("out", "w"), "%2000d", 1);"#),
        ("raw", r#"static char all[9000]; write(creat("out", 0600), all, sizeof all);"#),
    ];
    let scratch = Scratch::new(&ways.map(|(name, body)| program(name, "", body)).concat());
    for (name, _) in ways {
        let script = format!("trap '' XFSZ; ulimit -f 1; ./{name}");
        scratch.sees(&script, "out", |access| *access == Access::WriteFailed);
    }
    let closed_pipe = scratch.watch("trap '' PIPE; yes 2>&1 | head -1");
    assert!(closed_pipe.accesses.iter().all(|(_, access)| *access != Access::WriteFailed));
}

#[test]
fn the_preprocessor_reads_the_clock_only_for_its_macros() {
    let scratch = Scratch::new("echo 'int a;' > plain.c; echo 'char *a = __TIME__;' > timed.c");
    assert!(!scratch.watch("gcc -c plain.c").read_clock);
    assert!(scratch.watch("gcc -c timed.c").read_clock);
}

#[test]
fn it_works_beside_a_users_preload_and_a_sanitizer() {
    let redirect = r#"int access(const char *path, int mode) { return 0; }"#;
    let asks = program("asks", "", r#"fopen("data", "r"); return access("none", F_OK);"#);
    let checked = program("checked", "-fsanitize=address", r#"fclose(fopen("data", "r"));"#);
    let mut scratch = Scratch::new(&format!(
        "echo data > data; echo '{redirect}' | gcc -shared -x c - -o yes.so\n{asks}{checked}"
    ));
    scratch.sees("./checked && env -i ./checked", "data", is_read);
    scratch.env = scratch.env.with("LD_PRELOAD", format!("{}/yes.so", scratch.path));
    scratch.sees("./asks", "data", is_read);
}

#[test]
fn a_daemon_ends_with_the_observer_unless_it_is_allowed() {
    let scratch = Scratch::new("");
    let is_alive = |id: &str| {
        std::fs::read_to_string(format!("/proc/{id}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
    };
    let script = "setsid sh -c 'echo $$; exec >/dev/null 2>&1; for i in $(seq 6000); do test -d $PWD || exit; sleep 0.1; done' &";
    let [allowed, ended] = [Daemons::Allowed, Daemons::Ended].map(|daemons| {
        let observer = Observer::new().unwrap();
        let id = scratch.watch_with(&observer, daemons, script).0.output.trim().to_owned();
        assert!(is_alive(&id));
        id
    });
    assert!((0..3000).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        !is_alive(&ended)
    }));
    assert!(is_alive(&allowed));
}
