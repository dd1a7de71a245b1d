use cubuild_engine::{Reach, Root, RootSet};

use crate::PathPolicy;
use crate::script::{Script, compile};

/// The ties of the whole result of a compile with given paths, whose checkout holds code.
fn ties(flags: &str, paths_in_code: RootSet) -> RootSet {
    let mut script = Script::new();
    script.fast_path.paths = PathPolicy::AsGiven;
    script.answer("find the roots of code", RootSet::of(&[Root::Checkout]));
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
    assert!(ties("-code=sm_80 -g", none).contains(Root::Checkout));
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
