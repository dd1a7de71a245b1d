//! Real C compiles with a remote cache in memory, whose entries the tests count, remove and forge.

use std::collections::BTreeMap;
use std::fs;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use cubuild_os::Digest;
use cuda_model::{
    Action, ActionGraph, ActionKind, Cancel, CompileHints, Dependencies, Event, FilePath, Language,
    Layout, Platform,
};
use tempfile::TempDir;

use super::entries::{self, Candidate, Heading, result_address};
use super::{Cache, RemoteStore, Repetition, Unavailable};
use crate::footprint::{Fact, Footprint, Usage};
use crate::mutex::lock;
use crate::{
    CacheKey, Context, ExpansionFuture, ListedHeader, OutputFormat, Placement, Reach, ReadSeek,
    RemoteStats, Roots, Settings, Storage, Strategy, Summary, planned_command,
};

type Parts = Vec<Vec<u8>>;

#[derive(Debug, Default)]
struct Memory {
    entries: Mutex<BTreeMap<Digest, Vec<u8>>>,
    /// The keys of all reads, and of all writes, in order.
    reads: Mutex<Vec<Digest>>,
    writes: Mutex<Vec<Digest>>,
    problem: Mutex<Option<String>>,
    /// Whether an upload goes on until it is given up.
    hangs: bool,
}

impl RemoteStore for Memory {
    fn get(&self, key: Digest, _: usize, _: &Cancel) -> Result<Option<Vec<u8>>, Unavailable> {
        lock(&self.reads).push(key);
        Ok(lock(&self.entries).get(&key).cloned())
    }

    fn has(&self, key: Digest, _: &[u8], _: &Cancel) -> bool {
        lock(&self.entries).contains_key(&key)
    }

    fn put(&self, key: Digest, bytes: &[u8], cancel: &Cancel) -> Result<(), Unavailable> {
        while self.hangs && !cancel.is_cancelled() {
            std::thread::sleep(Duration::from_millis(5));
        }
        lock(&self.writes).push(key);
        lock(&self.entries).insert(key, bytes.to_vec());
        Ok(())
    }

    fn upload_wait(&self) -> Option<Duration> {
        Some(if self.hangs { Duration::from_millis(100) } else { Duration::from_secs(60) })
    }

    fn count_hit(&self) {}

    fn report(&self, problem: &str) {
        lock(&self.problem).get_or_insert(problem.to_owned());
    }

    fn take_warning(&self, _: Repetition) -> Option<String> {
        lock(&self.problem).take()
    }
}

impl Memory {
    fn parts(&self, key: Digest) -> Parts {
        entries::split_parts(&lock(&self.entries)[&key]).unwrap()
    }

    fn set(&self, key: Digest, parts: &[Vec<u8>]) -> Digest {
        lock(&self.entries).insert(key, entries::with_lengths(parts, |pieces| pieces.concat()));
        key
    }

    /// The key of the list that was written last, and its candidates.
    fn list(&self) -> (Digest, Vec<Candidate>) {
        let key = *lock(&self.writes).last().unwrap();
        (key, entries::checked_candidates(&self.parts(key)).unwrap())
    }
}

/// The strategy that takes each action whole from the cache, or else runs it and stores that.
struct Caching;

impl Strategy for Caching {
    fn expand<'a>(&'a self, context: Rc<Context<'a>>) -> ExpansionFuture<'a> {
        Box::pin(async move {
            let (mut command, moves) = planned_command(&context, Placement::Aside);
            command.outputs[0].format = Some(Arc::new(Object));
            command.outputs[0].summarized = true;
            let key = CacheKey { reach: Reach::SharedWhole, ..CacheKey::new(command.clone()) };
            if let Ok(result) = context.restore(&key).await {
                return Ok(context.publish(moves, result, true).await);
            }
            let result = context.run(command).await;
            context.store(Storage::new(key, result.clone())).await;
            Ok(context.publish(moves, result, false).await)
        })
    }
}

/// An object of GCC's, which ends with its table of sections.
#[derive(Debug)]
struct Object;

impl OutputFormat for Object {
    fn is_whole(&self, file: &mut dyn ReadSeek) -> bool {
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).unwrap();
        let number_at =
            |at: usize| Some(usize::from(u16::from_le_bytes(*bytes.get(at..)?.first_chunk()?)));
        number_at(40)
            .zip(number_at(60))
            .is_some_and(|(table, count)| table + count * 64 == bytes.len())
    }

    fn quotes_source(&self) -> bool {
        false
    }

    fn rewritten(&self, _: &[u8], _: &str) -> Option<Vec<u8>> {
        None
    }

    fn summarize(&self, _: &[u8], _: &Roots) -> (Summary, Vec<ListedHeader>) {
        Default::default()
    }
}

/// What one build did, and the object that it left.
struct Build {
    stats: RemoteStats,
    notices: Vec<String>,
    object: Vec<u8>,
}

/// Builds `a.c` from scratch in `dir`, with `N` defined in its header and the local cache `user`.
fn build(dir: &TempDir, user: &str, n: u32, remote: &Arc<Memory>) -> Build {
    let root = cubuild_os::path_text(dir.path().canonicalize().unwrap());
    drop(fs::remove_dir_all(format!("{root}/build")));
    fs::write(format!("{root}/a.c"), "#include \"n.h\"\nint n = N;\n").unwrap();
    fs::write(format!("{root}/n.h"), format!("#define N {n}\n")).unwrap();

    let layout = Layout::new(&root, &format!("{root}/build"));
    let mut graph = ActionGraph::new(layout, Platform::new("x86_64-unknown-linux-gnu"));
    let args = "gcc -c a.c -MD -MF build/a.d -o build/a.o".split(' ').map(str::to_owned).collect();
    let mut action = Action::new(ActionKind::Compile, "a".to_owned(), args, FilePath::build("a.o"));
    let mut hints = CompileHints::nvcc("a.c".into(), "a".to_owned());
    (hints.nvcc, hints.language) = (false, Language::C);
    (action.inputs, action.compile) = (vec!["a.c".into()], Some(hints));
    action.dependencies = Dependencies::Gcc(FilePath::build("a.d"));
    graph.actions.push(action);

    let cache = Cache::new(dir.path().join(user)).with_remote(remote.clone());
    let settings =
        Settings { cache: Some(cache.clone()), ..Settings::new(std::env::vars_os().collect()) };
    let mut notices = Vec::new();
    let mut keep_notice = |event| {
        if let Event::Notice(text) = event {
            notices.push(text);
        }
    };
    crate::build(&graph, &[], &settings, &Caching, None, &mut keep_notice).unwrap();
    let object = fs::read(format!("{root}/build/a.o")).unwrap();
    Build { stats: cache.remote_stats().unwrap(), notices, object }
}

fn new_project() -> (TempDir, Arc<Memory>) {
    (tempfile::tempdir().unwrap(), Arc::default())
}

#[test]
fn a_list_is_written_last_and_a_remote_hit_is_kept() {
    let (dir, remote) = new_project();
    let first = build(&dir, "first", 1, &remote);
    let (key, list) = remote.list();
    assert_eq!(*lock(&remote.writes), [list[0].result, list[0].footprint, key]);
    // One look-up finds the miss. The list is also read before it is written, and after.
    assert_eq!(*lock(&remote.reads), [key, list[0].footprint, key, key]);
    assert_eq!((first.stats.compiles, first.stats.uploads), (0, 1));

    let second = build(&dir, "second", 1, &remote);
    assert!(second.object == first.object);
    assert_eq!((second.stats.compiles, second.stats.uploads), (1, 0));
    let again = build(&dir, "second", 1, &remote);
    assert_eq!((again.stats, lock(&remote.writes).len()), (RemoteStats::default(), 3));
}

#[test]
fn writers_add_to_one_list_and_a_local_list_hides_none_of_it() {
    let (dir, remote) = new_project();
    let oldest = build(&dir, "first", 0, &remote);
    (1..11).for_each(|n| drop(build(&dir, "second", n, &remote)));
    assert_eq!(remote.list().1.len(), 11);
    let hit = build(&dir, "second", 0, &remote);
    assert!(hit.stats.compiles == 1 && hit.object == oldest.object);
    assert_eq!(build(&dir, "first", 5, &remote).stats.compiles, 1);
}

#[test]
fn a_local_hit_puts_back_whatever_the_remote_cache_has_lost() {
    let (dir, remote) = new_project();
    build(&dir, "writer", 1, &remote);
    let all = lock(&remote.entries).clone();
    for key in all.keys() {
        lock(&remote.entries).remove(key);
        assert_eq!(build(&dir, "writer", 1, &remote).stats.uploads, 1);
        assert!(*lock(&remote.entries) == all);
    }
}

#[test]
fn uploads_that_do_not_end_are_given_up() {
    let remote = Arc::new(Memory { hangs: true, ..Memory::default() });
    let notices = build(&tempfile::tempdir().unwrap(), "writer", 1, &remote).notices;
    assert!(matches!(&notices[..], [only] if only.contains("not uploaded")), "{notices:?}");
}

#[test]
fn a_result_that_does_not_fit_its_address_or_its_step_is_a_miss() {
    let (dir, remote) = new_project();
    let right = build(&dir, "writer", 1, &remote).object;
    let (key, list) = remote.list();
    let (true_one, parts) = (list[0], remote.parts(list[0].result));
    let other_object = build(&dir, "writer", 2, &remote).object;

    let no_summary = borsh::to_vec(&Heading::default()).unwrap();
    let forged: [Parts; 5] = [
        vec![no_summary, right.clone()],
        vec![parts[0].clone(), right[..right.len() / 2].to_vec()],
        vec![parts[0].clone(), right.clone(), b"one file more".to_vec()],
        vec![parts[0].clone()],
        Vec::new(),
    ];
    let mut cases: Vec<(Digest, Parts)> =
        forged.map(|parts| (result_address(&parts), parts)).into();
    cases.push((true_one.result, vec![parts[0].clone(), other_object]));
    for (number, (result, parts)) in cases.into_iter().enumerate() {
        remote.set(result, &parts);
        remote.set(key, &[borsh::to_vec(&vec![Candidate { result, ..true_one }]).unwrap()]);
        let built = build(&dir, &format!("reader {number}"), 1, &remote);
        assert!(built.stats.compiles == 0 && built.object == right, "case {number}");
        assert_eq!(built.notices.len(), 1, "case {number}");
    }
    // The last reader has compiled it, and so has mended the entry.
    assert_eq!(build(&dir, "last", 1, &remote).stats.compiles, 1);
}

#[test]
fn a_footprint_has_no_pipe_device_or_file_of_the_kernel_read() {
    let (dir, remote) = new_project();
    let right = build(&dir, "writer", 1, &remote).object;
    let (key, list) = remote.list();
    let path = |name: &str| cubuild_os::path_text(dir.path().join(name));
    assert!(std::process::Command::new("mkfifo").arg(path("pipe")).status().unwrap().success());
    std::os::unix::fs::symlink("/proc/version", path("link")).unwrap();

    // The facts about `/proc/version` are true, so only the refusal to read it makes them a miss.
    let digest = Digest::of(&fs::read("/proc/version").unwrap());
    let paths =
        [&path("pipe"), "/dev/zero", "/proc/version", "/usr/../proc/version", &path("link")];
    for (number, path) in paths.into_iter().enumerate() {
        let fact = Fact::Contents { digest, executable: false, usage: Usage::Read };
        let groups = borsh::to_vec(&Footprint::of([(path, fact)]).groups).unwrap();
        let footprint = remote.set(Digest::of(&groups), &[groups]);
        remote.set(key, &[borsh::to_vec(&vec![Candidate { footprint, ..list[0] }]).unwrap()]);
        let built = build(&dir, &format!("reader {number}"), 1, &remote);
        assert!(built.stats.compiles == 0 && built.object == right, "{path}");
    }
}
