//! The archive, program or shared library of a target, and what it takes to use that.

use super::arguments::{HostLink, archive_action};
use super::device_archives::DeviceInputs;
use super::device_link::plan_device_link;
use super::line::LinkLine;
use super::pass::{LinkPass, Linked};
use crate::action::{Action, ActionKind};
use crate::error::Problem;
use crate::lists::{strings, unique};
use crate::names::folder_name;
use crate::path::FilePath;
use crate::plan::compile::pass::Object;
use crate::plan::draft::Draft;
use crate::plan::libraries::link_candidates;
use crate::plan::resolve::packages::Purpose;
use crate::product::Product;
use crate::target::{Target, TargetKind};
use crate::toolchain::LinkItem;

/// Plans what a target makes of its objects, and adds that to its `product`.
pub(super) fn plan_binary(
    pass: LinkPass<'_>,
    target: &Target,
    product: &mut Product,
    draft: &mut Draft,
) -> Linked {
    let (cx, node, kind) = (pass.cx, pass.node, target.kind);
    let own_objects = &pass.compiled[node.id].objects;
    let has_objects =
        !own_objects.is_empty() || node.dependencies().any(|id| pass.earlier[id].passes_objects);
    let passes_objects = has_objects && matches!(kind, TargetKind::Object | TargetKind::Interface);
    let mut linked = Linked { passes_objects, ..Linked::default() };
    let objects = if product.file.is_some() { all_objects(pass) } else { Vec::new() };
    let mut paths: Vec<FilePath> = objects.iter().map(|object| object.path.clone()).collect();

    // In a long chain of libraries, the links that nobody makes or asks about would be most of the work.
    let may_link_device_code = kind == TargetKind::Static
        && node.settings.device_link.unwrap_or(cx.options.export_device_links);
    let mut line = LinkLine::default();
    if kind.is_linked() || may_link_device_code || cx.options.describe_links {
        let closure = pass.closure(Purpose::Link);
        let inputs = DeviceInputs::new(pass, &objects, &closure.deps);
        line = LinkLine::new(pass, target, &closure, !inputs.is_empty(), draft);
        match (plan_device_link(pass, kind, &inputs, &line, draft), &product.file) {
            // nvlink passes over code whose device link it finds, so one for others to use stands apart.
            (Some(object), Some(file))
                if kind == TargetKind::Static && node.settings.device_link.is_none() =>
            {
                let (stem, extension) =
                    file.as_str().rsplit_once('.').unwrap_or((file.as_str(), "a"));
                let archive = FilePath::build(&format!("{stem}.device-link.{extension}"));
                draft.graph.actions.push(archive_action(cx, &[object], &archive));
                product.artifacts.push(archive.clone());
                product.device_link = Some(archive);
            }
            (Some(object), _) => {
                // Two archives whose device links both cover a third could not be linked together.
                linked.is_prelinked = inputs.archives.is_empty();
                paths.push(object);
            }
            (None, _) => {}
        }
    }

    match &product.file {
        None => product.artifacts.extend(own_objects.iter().map(|object| object.path.clone())),
        Some(file) if kind == TargetKind::Static => {
            draft.graph.actions.push(archive_action(cx, &paths, file));
            linked.archived_code =
                unique(objects.into_iter().filter_map(|object| object.relocatable));
            linked.library = Some(file.clone());
            product.artifacts.push(file.clone());
        }
        Some(_) if paths.is_empty() && line.parts.built.is_empty() => {
            // The compile pass has reported a target that has neither sources nor dependencies.
            if target.has_sources() || !node.edges.is_empty() {
                let message = "there is nothing to link: the target has no source that supports a requested architecture";
                draft.problems.push(Problem::new(message).under("sources"));
            }
        }
        Some(file) => {
            let link = HostLink { pass, target, objects: &paths, line: &line };
            product.artifacts.extend(plan_link(&link, file, &mut linked, draft));
        }
    }

    describe_link(pass, target, &line, linked.library.as_ref(), product, draft);
    Linked { driver: line.driver, shared_runtime: line.shared_runtime, ..linked }
}

/// Records in `product` what it takes to run a target, and to link its `library` outside the project.
fn describe_link(
    pass: LinkPass<'_>,
    target: &Target,
    line: &LinkLine<'_>,
    library: Option<&FilePath>,
    product: &mut Product,
    draft: &mut Draft,
) {
    let (cx, kind) = (pass.cx, target.kind);
    product.rpath.clone_from(&line.parts.usage.rpath);
    // Windows has no run path, so a program needs the directories of its libraries' libraries too.
    let built = line.parts.built.iter().filter(|_| cx.is_windows());
    let theirs = built
        .flat_map(|built| &pass.earlier[built.id].product)
        .flat_map(|other| &other.runtime_dirs);
    product.runtime_dirs = unique(line.runtime_dirs.iter().chain(theirs).cloned());
    if cx.options.describe_links {
        product.link.extend(library.map(|file| LinkItem::File(cx.layout.absolute(file))));
        product.link.extend(match kind {
            TargetKind::Shared => line.for_users(pass, target, draft),
            _ => line.parts.described(cx, &line.external),
        });
        if kind == TargetKind::Static {
            product.link_candidates =
                link_candidates(cx, &line.parts.usage.flags.link, &line.external);
        }
    }
}

/// A target's own objects, and those of the object targets that no library stands between.
fn all_objects(pass: LinkPass<'_>) -> Vec<Object> {
    let passes_objects = |id| pass.earlier[id].passes_objects;
    let parts =
        pass.resolved.reach(pass.node.id, |_, edge| edge.dep.node().is_some_and(passes_objects));
    let nodes = [pass.node].into_iter().chain(pass.resolved.among(&parts));
    nodes.flat_map(|node| pass.compiled[node.id].objects.iter().cloned()).collect()
}

/// Plans the link of `file`, with the other names of a versioned library. Returns all those files.
fn plan_link(
    link: &HostLink<'_>,
    file: &FilePath,
    linked: &mut Linked,
    draft: &mut Draft,
) -> Vec<FilePath> {
    let (cx, target) = (link.pass.cx, link.target);
    let is_shared = target.kind == TargetKind::Shared;
    if cx.msvc {
        let import = is_shared.then(|| FilePath::Build(format!("lib/{}.lib", target.base_name())));
        let action = link.msvc_action(file, import.as_ref());
        let outputs = action.outputs.clone();
        draft.graph.actions.push(action);
        linked.library = import;
        return outputs;
    }
    let (version, soversion) = target.version_suffixes();
    let (real, soname) = (file.with_suffix(&version), file.with_suffix(&soversion));
    let rpath = &link.line.parts.usage.rpath;
    // A package wants another run path. Editing the first link's would leave traces of it in the
    // file, such as its length and the build id, so the target is linked a second time.
    if let Some(given) = cx.options.relink.get(&target.name) {
        let run_path = given.iter().chain(rpath.iter().filter(|dir| dir.starts_with('$')));
        let output = FilePath::build(&format!("relinked/{}", folder_name(&target.name)));
        draft.graph.actions.push(link.gnu_action(
            output.as_str(),
            &output,
            &soname,
            run_path.cloned(),
        ));
        linked.relinked = Some(output);
    }
    let run_path = rpath.iter().cloned().chain(link.dirs_of_libraries(&real));
    draft.graph.actions.push(link.gnu_action(file.file_name(), &real, &soname, run_path));
    linked.library = is_shared.then(|| file.clone());

    // The name for linking leads to the soname, and that to the file.
    let mut files = vec![real.clone()];
    for (name, to) in
        [(&soname, &real), (file, &soname)].into_iter().filter(|(name, to)| name != to)
    {
        let args = strings(["ln", "-sf", to.file_name(), &cx.layout.argument(name)]);
        let description = format!("symlink {}", name.file_name());
        let action = Action::new(ActionKind::Copy, description, args, name.clone());
        draft.graph.actions.push(Action { inputs: vec![to.clone()], ..action });
        files.push(name.clone());
    }
    files
}
