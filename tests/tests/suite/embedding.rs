//! The library in another program: an explicit environment, events, cancellation and no global state.

use cubuild::model::{BuildError, Cancel, Event, Project, Target};
use cubuild::{Config, Error};
use cubuild_tests::Sandbox;

#[test]
fn two_builds_run_at_once_in_one_process() {
    std::thread::scope(|scope| {
        for value in [3, 4] {
            scope.spawn(move || {
                let project = Sandbox::new("", &[("main.cu", "int main() { return N + M; }\n")])
                    .with("CUDAFLAGS", format!("-DN={value}"));
                let config = Config::new(project.env.clone());
                let model = Project::new("p")
                    .target(Target::executable("app").sources(["main.cu"]).defines(["M=10"]));
                let plan = config.load_project(model, &project.root).unwrap().plan().unwrap();
                let mut finished = 0;
                plan.build(&config.direct().unwrap(), &[], &mut |event| {
                    finished += usize::from(matches!(event, Event::Finished { .. }))
                })
                .unwrap();
                assert_eq!(finished, 2);
                assert_eq!(
                    plan.command(&plan.graph.products[0]).unwrap().status().unwrap().code(),
                    Some(10 + value)
                );
            });
        }
    });
}

#[test]
fn a_build_can_be_cancelled_from_its_events() {
    let project = Sandbox::new("[command.slow]\nrun = ['sleep', '600']\nstdout = 'x'\n", &[]);
    let (config, cancel) = (Config::new(project.env.clone()), Cancel::default());
    let plan =
        config.load(&cubuild::Manifest::read(&project.root).unwrap()).unwrap().plan().unwrap();
    let mut on_event = |event| {
        if let Event::Started { .. } = event {
            cancel.cancel();
        }
    };
    assert!(matches!(
        plan.build(&config.direct().unwrap().cancel(cancel.clone()), &[], &mut on_event),
        Err(Error::Build(BuildError::Cancelled))
    ));
}

#[test]
fn a_stored_project_and_toolchain_give_the_same_plan() {
    fn sent<T: serde::Serialize + serde::de::DeserializeOwned>(value: &T) -> T {
        serde_json::from_str(&serde_json::to_string(value).unwrap()).unwrap()
    }
    for name in ["libraries", "hopper", "embedded"] {
        let example = Sandbox::example(name);
        let config = Config::new(example.env.clone());
        let manifest = cubuild::Manifest::read(&example.root).unwrap();
        let plan = config.load(&manifest).unwrap().plan().unwrap();
        let cubuild::Loaded { project, found, options, .. } = &plan.loaded;
        assert_eq!(sent(project), *project);
        let again = cubuild::model::plan(&sent(project), &sent(&found.toolchain), &sent(options));
        assert_eq!(again.unwrap(), plan.graph);
        assert_eq!(sent(&plan.graph), plan.graph);
    }
}

#[test]
fn events_can_be_stored() {
    let project = Sandbox::new("[target.k]\nkind = 'object'\nsources = 'k.cu'\n", &[("k.cu", "")]);
    let config = Config::new(project.env.clone());
    let manifest = cubuild::Manifest::read(&project.root).unwrap();
    let (plan, mut events) = (config.load(&manifest).unwrap().plan().unwrap(), Vec::new());
    plan.build(&config.direct().unwrap(), &[], &mut |event| events.push(event)).unwrap();
    let stored = serde_json::to_string(&events).unwrap();
    assert!(events.iter().any(|event| matches!(event, Event::Finished { .. })));
    assert_eq!(serde_json::from_str::<Vec<Event>>(&stored).unwrap(), events);
}

#[test]
fn a_compilers_command_is_compiled_once_and_what_is_left_is_handed_back() {
    let project = Sandbox::new("", &[("main.cu", "int main() { return 7; }\n")]);
    let nvcc = cubuild_tests::tools::cuda13().join("bin/nvcc");
    let launch = |flags: &str| {
        let args: Vec<&str> = nvcc.to_str().into_iter().chain(flags.split(' ')).collect();
        let direct = Config::new(project.env.clone()).direct().unwrap();
        cubuild::launch::launch(direct, &args, &project.root, false, &mut |_| {}).unwrap()
    };
    for hits in [0, 1] {
        project.sh("rm -f main.o").ok();
        let launched = launch("-c main.cu -o main.o");
        assert_eq!((launched.status, launched.tally.hits), (0, hits), "{launched:?}");
        assert!(launched.remaining.is_none() && project.path("main.o").exists());
    }
    let passed = launch("--version");
    assert!(passed.passed_through.is_some());
    assert!(passed.remaining.unwrap().output().unwrap().stdout.starts_with(b"nvcc"));
}
