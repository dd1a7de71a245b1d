use cubuild_engine::{Reach, Root, RootSet};

use super::ties::Survey;
use crate::PathPolicy;
use crate::script::{Script, compile};

/// The ties of the whole result of a compile with given paths, whose checkout holds code.
fn ties(flags: &str, paths_in_code: RootSet) -> RootSet {
    let mut script = Script::new();
    script.fast_path.paths = PathPolicy::AsGiven;
    let with_code = RootSet::of(&[Root::Checkout, Root::Headers(0)]);
    let mapped_in_debug_information = RootSet::HEADERS;
    script.answer(
        "survey the roots",
        Survey { with_code, mapped_in_debug_information, ..Survey::default() },
    );
    script.answer("leave out paths", cubuild_engine::Summary::default());
    script.override_results(move |_, result| {
        result.summaries.iter_mut().for_each(|text| text.roots_in_code = paths_in_code)
    });
    script.transcript(&compile(flags));
    script.stored.iter().find(|storage| storage.key.reach == Reach::SharedWhole).unwrap().ties
}

#[test]
fn a_result_is_tied_to_its_checkout_only_if_its_code_or_its_flags_can_see_the_path() {
    let (none, checkout) = (RootSet::default(), RootSet::of(&[Root::Checkout]));
    assert_eq!(ties("-code=sm_80", none), none);
    assert_eq!(ties("-code=sm_80", checkout), checkout);
    assert_eq!(ties("-code=sm_80", RootSet::HEADERS), RootSet::of(&[Root::Headers(0)]));
    let with_debug_information = ties("-code=sm_80 -g", none);
    assert!(with_debug_information.contains(Root::Checkout));
    assert!(!with_debug_information.contains(Root::Headers(0)));
}

#[test]
fn an_object_whose_module_id_cannot_be_replaced_is_compiled_with_its_own() {
    let mut script = Script::uncached();
    let refusal = nvcc_phases::with_host_module_id(&[], "old", "new")
        .map(|_| cubuild_engine::Summary::default());
    let transcript =
        script.answer("rename the module", refusal).transcript(&compile("-code=sm_80"));
    assert!(
        transcript.contains("it runs again with its own module id")
            && transcript.ends_with("publish\nbuilt"),
        "{transcript}"
    );
}
