//! What reaches a link from flags, from packages and from the options of a plan.

use insta::assert_snapshot;

use super::samples::{options, project, toolchain};
use super::{lines, linux};
use crate::internal::{ConsumerLibrary, package_consumers};
use crate::{Language, Library, LinkItem, Target, TargetKind, plan};

#[test]
fn flags_for_nvcc_reach_the_links_that_they_are_for() {
    let flags = "-dlto -maxrregcount=64 -Xnvlink=-v -Xcompiler=-fopenmp -Xlinker=-z,now -cudart=shared -lmissing -shared";
    let library = Target::static_library("k").sources(["k.cu"]).cuda_flags(flags.split(' '));
    let app = Target::executable("app").sources(["main.cpp"]).deps(["k"]);
    assert_snapshot!("routing", lines(&linux(&project([library, app]))));
}

#[test]
fn a_library_follows_its_last_user_unless_one_list_repeats_it() {
    let linked = |libs: &[&str]| {
        let library = Target::static_library("k").sources(["k.c"]).libs(libs.iter().copied());
        let app = Target::executable("app").sources(["main.c"]).libs(["m", "z"]).deps(["k"]);
        let link = linux(&project([library, app])).actions.pop().unwrap();
        Vec::from_iter(link.args.into_iter().filter(|arg| arg.starts_with("-l"))).join(" ")
    };
    assert_eq!(linked(&["m"]), "-lz -lm");
    assert_eq!(linked(&["a", "b", "a"]), "-lm -lz -la -lb -la");
}

#[test]
fn a_second_link_has_the_run_path_that_was_asked_for() {
    let library = Target::shared_library("k").sources(["k.c"]);
    let project = project([library, Target::executable("app").sources(["main.c"]).deps(["k"])]);
    let mut options = options(false);
    options.relink.insert("app".to_owned(), vec!["$ORIGIN/../lib64".to_owned()]);
    let text = lines(&plan(&project, &toolchain(false), &options).unwrap());
    assert_eq!(text.matches("-rpath,$ORIGIN/../lib64\n").count(), 1, "{text}");
    assert_eq!(text.matches("-rpath,$ORIGIN/../lib\n").count(), 1, "{text}");

    options.relink.insert("other".to_owned(), Vec::new());
    let error = plan(&project, &toolchain(false), &options).unwrap_err().to_string();
    assert!(error.starts_with("`other` cannot be linked with another run path"), "{error}");
}

#[test]
fn a_package_answers_each_language_of_its_user() {
    let project = project([Target::executable("app").sources(["a.c", "b.cpp"]).deps(["p::p"])]);
    let mut toolchain = toolchain(false);
    let stand_in = Library { package: Some("p".to_owned()), ..Library::default() };
    toolchain.libraries.insert("p::p".to_owned(), Ok(stand_in));
    let consumers = package_consumers(&project, &toolchain, &options(false));
    let [consumer] = &consumers[..] else { panic!("{consumers:?}") };
    assert_eq!(consumer.kind, TargetKind::Executable);
    assert_eq!(consumer.languages, [Language::C, Language::Cxx]);

    for (language, name) in [(Language::C, "for_c"), (Language::Cxx, "for_cxx")] {
        let (defines, link) = (vec![name.to_owned()], vec![LinkItem::Name(name.to_owned())]);
        let (consumer, library) =
            (consumer.clone(), Library { defines, link, ..Library::default() });
        toolchain.consumer_libraries.push(ConsumerLibrary { consumer, language, library });
    }
    let actions = plan(&project, &toolchain, &options(false)).unwrap().actions;
    let words = actions.iter().flat_map(|action| &action.args).filter(|arg| arg.contains("for_"));
    assert_eq!(Vec::from_iter(words), ["-Dfor_c", "-Dfor_cxx", "-lfor_cxx"]);
}
