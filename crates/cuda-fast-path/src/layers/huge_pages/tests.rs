use crate::Shortcut;
use crate::script::{Script, compile};

#[test]
fn only_phases_ask_for_huge_pages() {
    let (mut script, graph) = (Script::uncached(), compile("-code=sm_80"));
    script.transcript(&graph);
    assert!(
        script
            .commands
            .iter()
            .all(|command| command.hints.tuning.is_some() != (command.kind.name == "dry run"))
    );
    script.fast_path.without.push(Shortcut::MemoryTuning);
    script.transcript(&graph);
    assert!(script.commands.iter().all(|command| command.hints.tuning.is_none()));
}
