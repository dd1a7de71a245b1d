use cubuild_engine::Command;

use crate::script::{Script, compile};

fn heap(command: &Command) -> &str {
    command.args.last().unwrap().strip_prefix("--param=ggc-min-heapsize=").unwrap_or("usual")
}

#[test]
fn gcc_collects_later_within_its_share_of_memory_and_as_usual_after_a_failure() {
    let heaps = |flags: &str, memory: u64| {
        let mut script = Script::new();
        script.memory = memory;
        script
            .override_results(|command, result| result.code = i32::from(heap(command) == "262144"));
        assert!(script.transcript(&compile(flags)).ends_with("built"));
        let compiles = script.commands.iter().filter(|command| command.kind.name == "host compile");
        compiles.map(|command| heap(command).to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(heaps("-code=sm_80", 64 << 30), ["1048576"]);
    assert_eq!(heaps("-code=sm_80", 2 << 30), ["524288"]);
    assert_eq!(heaps("-code=sm_80", 1 << 30), ["262144", "usual"]);
    assert_eq!(heaps("-code=sm_80", 512 << 20), ["usual"]);
    assert_eq!(heaps("-code=sm_80 -g", 64 << 30), ["usual"]);
}
