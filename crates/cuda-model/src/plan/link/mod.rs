//! The third pass: what one node makes of its objects and of the outputs of earlier nodes.

mod architectures;
mod arguments;
mod binary;
mod commands;
mod device_archives;
mod device_link;
mod line;
mod parts;
pub(super) mod pass;
mod requests;

use self::binary::plan_binary;
use self::commands::plan_command;
use self::pass::{LinkPass, Linked};
use super::compile::pass::DeviceReport;
use super::draft::Draft;
use super::resolve::nodes::Item;
use crate::lists::unique;
use crate::path::{FilePath, file_paths};
use crate::product::Product;
use crate::target::{Target, TargetKind};

pub(super) fn run(pass: LinkPass<'_>, device: DeviceReport, draft: &mut Draft) -> Linked {
    let node = pass.node;
    let target = match node.item {
        Item::Target(target) => target,
        Item::Command(command) => {
            plan_command(pass, command, draft);
            return Linked { outputs: command.all_outputs(), ..Linked::default() };
        }
    };
    let (mut product, mut linked) = (product_of_compiles(pass, target, device), Linked::default());
    if !target.kind.is_device() {
        linked = plan_binary(pass, target, &mut product, draft);
    }
    // The target's data is placed beside its output.
    let beside = product
        .file
        .as_ref()
        .map_or("bin/", |file| file.as_str().trim_end_matches(file.file_name()));
    for from in target.data.iter().flat_map(|path| pass.files_at(path)) {
        let to = FilePath::build(&format!("{beside}{}", from.file_name()));
        draft.copy(&from, &to);
        product.artifacts.push(to);
    }

    let mut outputs = product.artifacts.clone();
    outputs.extend(linked.relinked.clone());
    outputs.extend_from_slice(&pass.compiled[node.id].exported.generated);
    outputs.extend(pass.made_first());
    // A program that it only runs or loads is built with it, and so is what an interface stands for.
    for other in node.dependencies() {
        if target.kind == TargetKind::Interface || !pass.resolved[other].is_linkable() {
            outputs.extend_from_slice(&pass.earlier[other].outputs);
        }
    }
    Linked { outputs: unique(outputs), product: Some(product), ..linked }
}

/// A target's product, as far as the compile pass has decided it.
fn product_of_compiles(pass: LinkPass<'_>, target: &Target, device: DeviceReport) -> Product {
    let (toolchain, compiled) = (pass.cx.toolchain, &pass.compiled[pass.node.id]);
    let usage = &compiled.passed_on.usage;
    let of_toolkit = file_paths(&toolchain.toolkit.include_dirs).filter(|_| compiled.uses_cuda);
    Product {
        name: target.name.clone(),
        kind: target.kind,
        file: target.output(&toolchain.platform),
        artifacts: device.files.iter().map(|file| file.path.clone()).collect(),
        device_files: device.files,
        sources: device.sources,
        include_dirs: usage.include_dirs.clone(),
        system_include_dirs: unique(usage.system_include_dirs.iter().cloned().chain(of_toolkit)),
        defines: usage.defines.clone(),
        min_std: usage.min_std,
        link: Vec::new(),
        link_candidates: Vec::new(),
        rpath: Vec::new(),
        runtime_dirs: Vec::new(),
        device_link: None,
        test: target.test,
        args: target.args.clone(),
        working_dir: target.working_dir.clone(),
        group: target.group.clone(),
    }
}
