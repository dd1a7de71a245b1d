//! The executor on graphs of shell commands, which need no toolkit.

use std::fs;
use std::time::{Duration, Instant};

use cuda_model::{
    Action, ActionGraph, ActionKind, BuildError, Cancel, Event, FilePath, Layout, Platform,
};
use tempfile::TempDir;

use crate::{Plain, Settings};

/// A directory, and a graph whose actions each print one file of the build directory.
struct Project {
    dir: TempDir,
    graph: ActionGraph,
}

impl Project {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let root = dir.path().to_str().unwrap();
        let layout = Layout::new(root, &format!("{root}/build"));
        Self { graph: ActionGraph::new(layout, Platform::new("x86_64-unknown-linux-gnu")), dir }
    }

    /// Adds an action that makes `build/<name>` of what `script` prints, after those named in `after`.
    fn add(&mut self, name: &str, script: &str, after: &[&str]) {
        let args = ["sh", "-c", script].map(str::to_owned).to_vec();
        let output = FilePath::build(name);
        let mut action = Action::new(ActionKind::Generate, name.to_owned(), args, output.clone());
        action.stdout = Some(output);
        action.inputs = after.iter().copied().map(FilePath::build).collect();
        self.graph.actions.push(action);
    }

    fn write(&self, path: &str, text: &str) {
        fs::write(self.dir.path().join(path), text).unwrap();
    }

    fn read(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.dir.path().join(path)).ok()
    }

    /// The names of the actions that were started, in order, and the result.
    fn build_with(&self, settings: &Settings) -> (Vec<&str>, Result<(), BuildError>) {
        let mut started = Vec::new();
        let result = crate::build(&self.graph, &[], settings, &Plain, None, &mut |event| {
            if let Event::Started { action, .. } = event {
                started.push(self.graph.actions[action].description.as_str());
            }
        });
        (started, result.map(drop))
    }

    fn build(&self) -> Vec<&str> {
        let (started, result) = self.build_with(&jobs(2));
        result.unwrap();
        started
    }
}

fn jobs(jobs: usize) -> Settings {
    Settings {
        jobs: Some(jobs),
        memory: Some(u64::MAX),
        ..Settings::new(std::env::vars_os().collect())
    }
}

#[test]
fn work_follows_the_edges_and_stops_where_an_output_is_unchanged() {
    let mut project = Project::new();
    project.add("first", "head -c 1 input", &[]);
    project.add("second", "cat build/first build/first", &["first"]);
    project.write("input", "a1");
    assert_eq!(project.build(), ["first", "second"]);
    assert_eq!(project.build(), [""; 0]);
    project.write("input", "a2");
    assert_eq!(project.build(), ["first"]);
    project.write("input", "b2");
    assert_eq!(project.build(), ["first", "second"]);
    assert_eq!(project.read("build/second").unwrap(), "bb");
}

#[test]
fn a_reader_that_does_not_declare_another_actions_output_is_right_after_one_build() {
    let mut project = Project::new();
    project.add("reader", "cat build/writer || true", &[]);
    project.add("writer", "cat input", &[]);
    for text in ["1", "2"] {
        project.write("input", text);
        project.build();
        assert_eq!(project.read("build/reader").unwrap(), text);
        assert_eq!(project.build(), [""; 0]);
    }
}

#[test]
fn no_more_processes_run_than_there_are_jobs() {
    let mut project = Project::new();
    (0..8).for_each(|number| project.add(&number.to_string(), "sleep 0.02", &[]));
    let mut spans = Vec::new();
    let mut collect = |event| {
        if let Event::Span(span) = event {
            spans.push(span.start..span.start + span.duration);
        }
    };
    crate::build(&project.graph, &[], &jobs(3), &Plain, None, &mut collect).unwrap();
    let running_at = |time| spans.iter().filter(|span| span.contains(&time)).count();
    assert_eq!(spans.len(), 8);
    assert!(spans.iter().all(|span| running_at(span.start) <= 3), "{spans:?}");
}

#[test]
fn two_jobs_run_side_by_side() {
    let mut project = Project::new();
    // Each end of a pipe waits for the other.
    project.add("pipe", "mkfifo pipe", &[]);
    project.add("sender", "timeout 60 sh -c 'echo hello > pipe'", &["pipe"]);
    project.add("receiver", "timeout 60 cat pipe", &["pipe"]);
    project.build_with(&jobs(2)).1.unwrap();
    assert_eq!(project.read("build/receiver").unwrap(), "hello\n");
}

#[test]
fn a_failure_removes_the_old_output_and_holds_back_only_what_needs_it() {
    let mut project = Project::new();
    project.add("fragile", "echo half; cat input", &[]);
    project.add("dependent", "cat build/fragile", &["fragile"]);
    project.add("apart", "cat other", &[]);
    ["input", "other"].into_iter().for_each(|path| project.write(path, "1"));
    project.build();

    fs::remove_file(project.dir.path().join("input")).unwrap();
    project.write("other", "2");
    let (started, result) = project.build_with(&Settings { keep_going: true, ..jobs(1) });
    let Err(BuildError::Failed(failures)) = result else { panic!("{result:?}") };
    assert!(failures.len() == 1 && failures[0].output.contains("input"), "{failures:?}");
    assert!(!started.contains(&"dependent"));
    assert_eq!(project.read("build/fragile"), None);
    assert_eq!(project.read("build/apart").unwrap(), "2");
}

#[test]
fn a_process_that_is_killed_gets_one_more_try() {
    let mut project = Project::new();
    project.add("once", "echo >> tries; [ -e killed ] || { touch killed; kill -9 $$; }", &[]);
    project.build();
    assert_eq!(project.read("tries").unwrap().len(), 2);

    let mut project = Project::new();
    project.add("always", "echo >> tries; kill -9 $$", &[]);
    assert!(matches!(project.build_with(&jobs(2)).1, Err(BuildError::Failed(_))));
    assert_eq!(project.read("tries").unwrap().len(), 2);
}

#[test]
fn cancelling_ends_the_processes_and_keeps_what_was_finished() {
    let mut project = Project::new();
    project.add("quick", "echo done", &[]);
    project.add("slow", "echo half; [ -e started ] || { touch started; sleep 600; }", &["quick"]);
    let cancel = Cancel::default();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let deadline = Instant::now() + Duration::from_secs(60);
            while project.read("started").is_none() && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(5));
            }
            cancel.cancel();
        });
        let (_, result) = project.build_with(&Settings { cancel: cancel.clone(), ..jobs(2) });
        assert!(matches!(result, Err(BuildError::Cancelled)), "{result:?}");
    });
    assert_eq!(project.read("build/slow"), None);
    assert_eq!(project.build(), ["slow"]);
}

#[test]
fn success_without_an_output_is_a_failure() {
    let mut project = Project::new();
    project.add("missing", "true", &[]);
    project.graph.actions[0].stdout = None;
    let (_, result) = project.build_with(&Settings { keep_going: true, ..jobs(1) });
    let Err(BuildError::Failed(failures)) = result else { panic!("{result:?}") };
    let printed: String = failures.iter().map(|failure| failure.output.as_str()).collect();
    assert!(printed.contains("did not write"), "{printed}");
}
