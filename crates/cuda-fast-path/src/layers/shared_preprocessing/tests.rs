use crate::script::{Script, compile, name};

#[test]
fn only_the_architectures_that_a_condition_tells_apart_are_preprocessed() {
    let preprocessed = |code| {
        let mut script = Script::uncached();
        script.code = code;
        script.transcript(&compile("-code=sm_80 -code=sm_86 -code=sm_90"));
        let names = script.commands.iter().map(name);
        names
            .filter_map(|name| Some(name.strip_prefix("preprocess ")?.to_owned()))
            .collect::<Vec<_>>()
    };
    assert_eq!(preprocessed("kernel"), ["80"]);
    assert_eq!(preprocessed("#if __CUDA_ARCH__ >= 900\n#endif\n"), ["80", "90"]);
    assert_eq!(preprocessed("int arch = __CUDA_ARCH__;\n"), ["80", "86", "90"]);
}
