use crate::script::{Script, compile};

#[test]
fn a_new_architecture_needs_its_own_phases_only() {
    let mut script = Script::new();
    script.code = "#if __CUDA_ARCH__ >= 900\n#endif\n";
    script.transcript(&compile("-code=sm_80"));
    assert_eq!(
        script.runs(&compile("-code=sm_80 -code=sm_90")),
        "dry run, preprocess 90, cicc 90, fatbinary, ptxas 90, fatbinary"
    );
}

#[test]
fn code_that_reads_the_list_of_architectures_is_preprocessed_again() {
    let mut script = Script::new();
    script.code = "int all[] = {__CUDA_ARCH_LIST__};\n";
    script.transcript(&compile("-code=sm_80"));
    assert!(
        script
            .runs(&compile("-code=sm_80 -code=sm_90"))
            .starts_with("dry run, preprocess, preprocess 80")
    );
}
