//! The facts that stand for what cubuild cannot see of a command. They make it run again.
//!
//! Nobody can see which variables a program reads. Those of a toolchain's own programs are known,
//! and are in the key. For a user's command, and behind a wrapper, they all count.

use cubuild_observe::Report;

use super::workplace::Workplace;
use crate::command::Command;
use crate::footprint::{ENVIRONMENT, Fact, Facts};

pub(super) fn facts(place: &Workplace<'_>, command: &Command, report: &Report) -> Facts {
    let (action, mut facts) = (place.action, Facts::new());
    let is_command = action.is_users_command();
    if is_command
        || (!command.tools.is_empty() && !(place.machine.knowledge.are_known_programs)(report))
    {
        let variables = place.machine.world().variables(action.variables.as_deref());
        facts.push((format!("{ENVIRONMENT}/variables"), variables));
    }
    // Where nothing is watched, and behind a launcher, a tool goes by the files that it names itself.
    let is_trusted = match is_command {
        true => action.complete_inputs,
        false => command.kind.allows_daemons || place.machine.observer().is_err(),
    };
    if let Some(gap) = report.gap.as_ref().filter(|_| !is_trusted) {
        let cause = format!("{gap}, so what it reads is not known");
        facts.push((place.cwd().to_owned(), Fact::Unknown { cause }));
    }
    facts
}
