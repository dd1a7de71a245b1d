//! The expansion of every action but a compile: a link, an archive, a copy or a user's command.

use cuda_model::{ActionKind, Failure};

use super::context::{Built, Context};
use super::layers::verify::compare_device_link;
use super::placement::{Placement, flag_that_needs_place, planned_step};
use crate::footprint::{Fact, Footprint, Usage};
use crate::roots::is_within;
use crate::step::{Format, declared_inputs};

/// More undeclared inputs than this are counted, not named.
const MOST_NAMED: usize = 20;

pub(super) async fn expand(context: &Context<'_>) -> Result<Built, Failure> {
    let action = context.action;
    let format = match action.kind {
        // An embedding program may give any command such a kind, but not the toolchain's tools.
        ActionKind::Archive | ActionKind::Link | ActionKind::DeviceLink
            if !action.tools.is_empty() =>
        {
            Format::Linked
        }
        _ => Format::Any,
    };
    // Under LTO a link compiles too, and names its files as a compile does.
    let has_flag = |start: &str| action.args.iter().any(|arg| arg.starts_with(start));
    let mut placement = match has_flag("-flto") && flag_that_needs_place(&action.args).is_some() {
        true => Placement::InPlace,
        false => Placement::Aside,
    };
    loop {
        let (step, moves) = planned_step(context, format, placement);
        let outcome = context.run(step).await;
        if !outcome.succeeded() {
            return Err(context.failure(outcome.code, outcome.printed));
        }
        if outcome.depends_on_output_path && placement == Placement::Aside {
            context.explain("it names files after its output, so it runs again in place");
            placement = Placement::InPlace;
            continue;
        }
        if action.kind == ActionKind::Generate {
            explain_undeclared(context, &outcome.footprint);
        }
        if action.kind == ActionKind::DeviceLink && context.request.switches.verify {
            compare_device_link(context).await?;
        }
        return Ok(context.publish(moves, outcome, false).await);
    }
}

/// Names the files that a command read although it does not declare them.
///
/// Those that belong to the system or to the installation of a program that it ran are left out,
/// since nobody would declare Python's own modules. So are hidden ones elsewhere, as in `~/.pyenv`.
fn explain_undeclared(context: &Context<'_>, footprint: &Footprint) {
    let (root, build_dir) = (context.layout.root(), context.layout.build_dir());
    let is_program =
        |(_, fact): &(String, Fact)| matches!(fact, Fact::Contents { usage: Usage::Loaded, .. });
    let program_dirs = footprint.groups.iter().filter(|group| group.facts.iter().any(is_program));
    let installations = program_dirs.filter_map(|group| group.dir.strip_suffix("/bin"));
    let foreign: Vec<&str> = (installations.chain(["/etc", "/usr", "/lib", "/var"]))
        .filter(|dir| !is_within(root, dir) && !is_within(build_dir, dir))
        .collect();
    let is_foreign = |path: &str| {
        foreign.iter().any(|dir| is_within(path, dir))
            || path.contains("/site-packages/")
            || (is_hidden_outside(path, root) && is_hidden_outside(path, build_dir))
    };
    let declared = declared_inputs(context.action, context.layout);
    let read = footprint.files_read().map(|(path, _)| source_of_bytecode(&path).unwrap_or(path));
    let mut undeclared: Vec<String> =
        read.filter(|path| !is_foreign(path) && !declared.contains(path)).collect();
    undeclared.sort_unstable();
    undeclared.dedup();
    for path in undeclared.iter().take(MOST_NAMED) {
        let short = path.strip_prefix(root).and_then(|rest| rest.strip_prefix('/')).unwrap_or(path);
        context.explain(format!(
            "it read {short}, which it does not declare; Ninja and Make need it in `inputs`"
        ));
    }
    if undeclared.len() > MOST_NAMED {
        context.explain(format!(
            "it read {} more files that it does not declare",
            undeclared.len() - MOST_NAMED
        ));
    }
}

/// Whether the way from `dir` to `path` leaves `dir`, and then passes a hidden name.
fn is_hidden_outside(path: &str, dir: &str) -> bool {
    let common = path.split('/').zip(dir.split('/')).take_while(|(own, its)| own == its).count();
    let is_hidden = |name: &str| name.starts_with('.') && name != "..";
    !is_within(path, dir) && path.split('/').skip(common).any(is_hidden)
}

/// The module that Python has compiled into the file at `path`, if it is such a file.
fn source_of_bytecode(path: &str) -> Option<String> {
    let (dir, name) = path.rsplit_once("/__pycache__/")?;
    Some(format!("{dir}/{}.py", name.split('.').next()?))
}
