//! The command lines of each target kind, architecture form, profile and platform. No tool runs.

use cuda_arch::{MsvcRuntime, Standard};
use insta::assert_snapshot;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::samples::{mixed, options, project, toolchain};
use super::{lines, linux};
use crate::internal::Emulator;
use crate::{ActionKind, Command, CudaCompiler, FilePath, Project, Target, TargetKind, plan};

fn device_links(project: &Project) -> Vec<String> {
    linux(project)
        .actions
        .iter()
        .filter(|action| action.kind == ActionKind::DeviceLink)
        .map(|action| action.description.clone())
        .collect()
}

#[test]
fn each_kind_of_target() {
    for &kind in TargetKind::ALL {
        let sources: &[&str] = match kind {
            TargetKind::Interface => &[],
            _ if kind.is_device() => &["k.cu"],
            _ => &["k.cu", "host.cpp", "plain.c", "k.cuh"],
        };
        let target = Target::new("lib", kind)
            .sources(sources.iter().copied())
            .public_include_dirs(["include"])
            .defines(["OWN"]);
        let user = Target::executable("user").sources(["main.cpp"]).deps(["lib"]);
        assert_snapshot!(format!("kind_{}", kind.name()), lines(&linux(&project([target, user]))));
    }
}

#[test]
fn each_form_of_architecture() {
    let forms = [
        "80",
        "80-real",
        "80-virtual",
        "80;90",
        "all",
        "all-major",
        "OFF",
        "sm_86",
        "compute_80",
        "8.6",
        "9.0+PTX",
        "Hopper",
        "90a",
        "103f",
        "70?;80",
    ];
    let flags = forms.map(|form| {
        let graph = linux(&project([Target::new("k", TargetKind::Object)
            .sources(["k.cu"])
            .architectures(form.parse().unwrap())]));
        format!(
            "{form}:{}\n",
            graph.actions[0]
                .args
                .iter()
                .filter(|arg| arg.contains("arch"))
                .map(|arg| format!("\n  {arg}"))
                .collect::<String>()
        )
    });
    assert_snapshot!(flags.concat());
}

#[test]
fn each_profile() {
    let mut project = project([Target::executable("app").sources(["k.cu", "main.cpp"])])
        .configure(|settings| settings.std = Standard::cxx("c++20").ok());
    let stepping = project.profiles.entry("stepping".to_owned()).or_default();
    (stepping.inherits, stepping.settings.device_debug) = (Some("debug".to_owned()), Some(true));
    let fast = &mut project.profiles.entry("fast".to_owned()).or_default().settings;
    (fast.device_lto, fast.fast_math, fast.pic) = (Some(true), Some(true), Some(false));
    for profile in ["release", "debug", "stepping", "fast"] {
        let mut options = options(false);
        options.profile = profile.to_owned();
        let text = lines(&plan(&project, &toolchain(false), &options).unwrap());
        assert_eq!(text.contains(" -G "), profile == "stepping", "{text}");
        assert_eq!(text.contains(" -g "), profile == "stepping" || profile == "debug", "{text}");
        assert_snapshot!(format!("profile_{profile}"), text);
    }
}

#[test]
fn only_a_level_for_host_code_replaces_the_profiles() {
    for (flags, kept) in [
        ("-Xptxas -O1", true),
        ("-Ofc=max", true),
        ("-O2", false),
        ("--optimize 2", false),
        ("-Xcompiler=-Wall,-O0", false),
    ] {
        let graph = linux(&project([Target::new("k", TargetKind::Object)
            .sources(["k.cu"])
            .cuda_flags(flags.split(' '))]));
        assert_eq!(graph.actions[0].args.contains(&"-O3".to_owned()), kept, "{flags}");
    }
}

#[test]
fn a_flag_waits_for_a_generated_file_only_where_it_is_read() {
    let mut exports = Command::new("exports", ["list", "build/release/lib/libcore.a"]);
    exports.stdout = Some("all.map".to_owned());
    let core = Target::static_library("core").sources(["core.cpp"]).configure(|settings| {
        settings.usage.flags.cxx.push("-DPLUGIN=build/release/lib/libplugin.so".to_owned());
        settings
            .usage
            .flags
            .link
            .push("-Wl,--version-script=build/release/gen/exports/all.map".to_owned());
    });
    let graph =
        linux(&project([Target::shared_library("plugin").deps(["core"]), core]).command(exports));
    let steps: Vec<&str> = graph.actions.iter().map(|action| action.description.as_str()).collect();
    assert_eq!(
        steps,
        ["compile core.cpp (core)", "archive libcore.a", "generate exports", "link libplugin.so"]
    );
    assert!(graph.actions[3].inputs.contains(&FilePath::build("gen/exports/all.map")));
}

#[test]
fn two_architecture_flags_cannot_share_a_device_link() {
    let with =
        |target: Target, flag: &str| target.sources(["k.cu"]).cuda_flags(["-rdc=true", flag]);
    let project = Project::new("p")
        .target(with(Target::static_library("k"), "-arch=sm_80"))
        .target(with(Target::executable("app").deps(["k"]), "-arch=sm_86"));
    let error = plan(&project, &toolchain(false), &options(false)).unwrap_err().to_string();
    assert!(error.contains("`-arch=sm_80` and `-arch=sm_86`"), "{error}");
}

#[test]
fn windows_with_msvc() {
    let project = mixed().configure(|settings| {
        (settings.debug, settings.msvc_runtime) = (Some(true), Some(MsvcRuntime::StaticDebug))
    });
    let graph = plan(&project, &toolchain(true), &options(true)).unwrap();
    let compiles = graph
        .actions
        .iter()
        .filter(|action| matches!(action.kind, ActionKind::Compile | ActionKind::DeviceLink));
    assert!(compiles.clone().all(|action| action.args.iter().any(|arg| arg.ends_with("/MTd"))));
    assert_snapshot!(lines(&graph));

    let mut clashing = project;
    clashing.target_mut("kernels").unwrap().settings.msvc_runtime = Some(MsvcRuntime::Dynamic);
    assert!(
        plan(&clashing, &toolchain(true), &options(true))
            .unwrap_err()
            .to_string()
            .contains("`kernels` has another `msvc-runtime`")
    );
}

#[test]
fn clang_refuses_what_it_cannot_do() {
    let mut clang = toolchain(false);
    clang.cuda_compiler = CudaCompiler::Clang;
    let attempt =
        |target: Target| plan(&project([target.sources(["k.cu"])]), &clang, &options(false));
    assert_snapshot!(lines(&attempt(Target::static_library("k")).unwrap()));
    assert!(
        attempt(Target::static_library("k").separable(true))
            .unwrap_err()
            .to_string()
            .contains("whole-program device code only")
    );
    assert!(
        attempt(Target::new("k", TargetKind::Fatbin))
            .unwrap_err()
            .to_string()
            .contains("cannot write a fatbin")
    );
}

#[test]
fn emulation_compiles_one_architecture_with_its_ptx_and_its_lines() {
    let mut emulating = toolchain(false);
    emulating.emulator = Some(Emulator {
        runtime: "/emulator/runtime.so".to_owned(),
        device_choice: "/emulator/device_choice.h".to_owned(),
    });
    let kernels = Target::static_library("k").sources(["k.cu"]);
    let kernels = kernels.cuda_flags(["-DN=2", "-dlto", "-arch=sm_90a"]);
    let app = Target::executable("app").sources(["main.cpp"]).deps(["k"]);
    let graph = plan(&project([kernels, app]), &emulating, &options(false)).unwrap();
    assert_snapshot!("emulation", lines(&graph));
}

#[test]
fn sources_get_the_settings_of_their_entries_and_their_instances() {
    let instances = crate::Matrix::new("m.cpp").axis("N", [1, 2]).instances().unwrap();
    let target = Target::new("k", TargetKind::Object)
        .sources(["a.cpp", "b.cpp", "c.cpp"])
        .defines(["N=0"])
        .configure_files(["b.cpp"], |settings| settings.usage.defines.push("B".to_owned()))
        .instances(instances);
    let defines = linux(&project([target.assertions(true)])).actions.into_iter().map(|action| {
        Vec::from_iter(action.args.into_iter().filter(|arg| arg.starts_with("-D"))).join(" ")
    });
    assert_eq!(Vec::from_iter(defines), ["-DN=0", "-DN=0 -DB", "-DN=0", "-DN=1", "-DN=2"]);
}

#[test]
fn the_device_link_follows_from_the_graph() {
    let library =
        |name: &str| Target::static_library(name).sources([format!("{name}.cu")]).separable(true);
    let app = || Target::executable("app").sources(["main.cpp"]);
    let forced = |target: Target, on| target.configure(|settings| settings.device_link = Some(on));
    assert_eq!(device_links(&project([library("a").separable(false), app().deps(["a"])])), [""; 0]);
    assert_eq!(
        device_links(&project([library("a").deps(["b"]), library("b"), app().deps(["a", "b"])])),
        ["device-link app"]
    );
    assert_eq!(
        device_links(&project([
            library("a"),
            Target::shared_library("s").sources(["s.cpp"]).deps(["a"]),
            app().deps(["s"])
        ])),
        ["device-link s"]
    );
    assert_eq!(
        device_links(&project([forced(library("a"), true), app().deps(["a"])])),
        ["device-link a"]
    );
    assert_eq!(device_links(&project([library("a"), forced(app().deps(["a"]), false)])), [""; 0]);
    let header_only = Target::new("headers", TargetKind::Interface)
        .configure(|settings| settings.device_lto = Some(true));
    assert_eq!(
        device_links(&project([header_only, forced(app().deps(["headers"]), true)])),
        [""; 0]
    );
}

#[test]
fn only_public_usage_reaches_dependents() {
    let mut base = Target::static_library("base").sources(["base.cpp"]).defines(["BASE_OWN"]);
    base.public.defines.push("BASE_PUBLIC".to_owned());
    let user = |name: &str, dep: &str| {
        Target::executable(name).sources([format!("{name}.cpp")]).deps([dep])
    };
    let open = Target::static_library("open").sources(["open.cpp"]).public_deps(["base"]);
    let closed = Target::static_library("closed").sources(["closed.cpp"]).deps(["base"]);
    let graph = linux(&project([base, open, closed, user("x", "open"), user("y", "closed")]));
    let args = |start: &str| {
        graph
            .actions
            .iter()
            .find(|action| action.description.starts_with(start))
            .unwrap()
            .args
            .join(" ")
    };
    assert!(args("compile x").contains("-DBASE_PUBLIC") && !args("compile x").contains("BASE_OWN"));
    assert!(
        args("compile closed").contains("-DBASE_PUBLIC") && !args("compile y").contains("BASE")
    );
    assert!(
        args("link y").ends_with("lib/libclosed.a build/release/lib/libbase.a"),
        "{}",
        args("link y")
    );
}

#[test]
fn options_files_appear_only_where_needed() {
    let many = |count: usize| {
        Target::executable("app")
            .sources(
                (0..count).map(|index| format!("a/rather/long/path/to/source_number_{index}.cu")),
            )
            .separable(true)
    };
    for windows in [false, true] {
        let written =
            |count| {
                let graph =
                    plan(&project([many(count)]), &toolchain(windows), &options(windows)).unwrap();
                assert!(graph.actions.iter().all(
                    |action| action.args.join(" ").len() < if windows { 8000 } else { 120_000 }
                ));
                graph
                    .actions
                    .iter()
                    .filter(|action| {
                        action.write_files.iter().any(|(path, _)| path.as_str().ends_with(".rsp"))
                    })
                    .map(|action| action.kind)
                    .collect::<Vec<_>>()
            };
        assert_eq!(written(20), []);
        assert_eq!(written(2000), [ActionKind::Archive, ActionKind::Link]);
    }
}

#[test]
fn deep_and_diamond_shaped_graphs_are_planned_or_refused() {
    let layers = |depth: usize, sides: &'static [&str]| {
        let names = move |layer: usize| sides.iter().map(move |side| format!("{side}{layer}"));
        project((0..depth).flat_map(move |layer| {
            names(layer).map(move |name| {
                Target::new(name, TargetKind::Interface)
                    .public_deps(names(layer + 1).filter(|_| layer + 1 < depth))
            })
        }))
    };
    assert_eq!(linux(&layers(100, &["left", "right"])).products.len(), 200);
    assert!(
        plan(&layers(50_000, &["only"]), &toolchain(false), &options(false))
            .unwrap_err()
            .to_string()
            .contains("2000 deep at most")
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_graph_gives_one_ordered_plan(shapes in prop::collection::vec((0..6_usize, any::<bool>(), prop::collection::vec((0..99_usize, any::<bool>()), 0..4)), 1..9)) {
        let targets = shapes.iter().enumerate().map(|(index, (kind, separable, deps))| {
            let mut target = Target::new(format!("t{index}"), TargetKind::ALL[*kind]).separable(*separable);
            target.sources.extend((target.kind != TargetKind::Interface).then(|| "same.cu".into()));
            for (dep, public) in deps.iter().filter(|_| index > 0) {
                if *public { &mut target.public.deps } else { &mut target.settings.usage.deps }.push(format!("t{}", dep % index));
            }
            target
        });
        let project = project(targets);
        let graph = linux(&project);
        prop_assert_eq!(&graph, &linux(&project));
        for (index, before) in graph.prerequisites().iter().enumerate() {
            prop_assert!(before.iter().all(|earlier| *earlier < index));
            let inputs = &graph.actions[index].inputs;
            prop_assert!(inputs.iter().all(|input| inputs.iter().filter(|other| *other == input).count() == 1));
        }
        let mut identities: Vec<&str> = graph.actions.iter().filter_map(|action| Some(action.compile.as_ref()?.identity.as_str())).collect();
        identities.sort_unstable();
        prop_assert!(identities.windows(2).all(|pair| pair[0] != pair[1]));
        for target in &project.targets {
            let links = graph.actions.iter().filter(|action| action.description == format!("device-link {}", target.name)).count();
            prop_assert!(links <= usize::from(target.kind.is_linked()));
        }
    }
}
