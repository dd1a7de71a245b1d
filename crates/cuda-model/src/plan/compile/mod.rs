//! The second pass: the compiles of one node, and what it passes on to those of its dependents.

mod command;
mod compiler;
mod device;
mod emulation;
mod hidden_paths;
mod inherited;
pub(super) mod pass;
mod recipe;
mod sources;
mod standard;

use self::compiler::Compiler;
use self::device::{device_files, embed};
use self::emulation::choice_of_device;
pub use self::hidden_paths::prefix_maps;
use self::inherited::{exported_by_node, passed_on};
use self::pass::{CompilePass, Compiled, DeviceReport, Inherited};
use self::sources::{omitted_define, sources_of};
use super::draft::Draft;
use super::resolve::nodes::{Dep, Item};

pub(super) fn run(pass: CompilePass<'_>, draft: &mut Draft) -> (Compiled, DeviceReport) {
    let (mut compiled, mut added) = (Compiled::default(), Inherited::default());
    let mut device = DeviceReport::default();
    match pass.node.item {
        Item::Command(command) => {
            added.usage.include_dirs.push(command.dir());
            // Texts are written before any action runs, and a folder may have thousands.
            let made = command.written().chain(command.copies.iter().map(|(name, _)| name));
            added.generated = made.map(|name| command.output(name)).collect();
        }
        Item::Target(target) => {
            let sources = sources_of(pass, target, draft);
            device.sources = sources.iter().filter_map(|source| source.report.clone()).collect();
            compiled.uses_cuda = !device.sources.is_empty() || depends_on_cuda(pass);
            let omitted = device.sources.iter().filter(|report| report.omitted);
            added.usage.defines = omitted.map(|report| omitted_define(pass, report)).collect();
            let mut compiler = Compiler::new(pass, &added, compiled.uses_cuda);
            if target.kind.is_device() {
                device.files = device_files(&mut compiler, target, &sources, draft);
                embed(pass.cx, target, &device.files, &mut added, draft);
            } else {
                let built = sources.iter().filter(|source| !source.is_omitted());
                compiled.objects = built.map(|source| compiler.object(source, draft)).collect();
                let has_kernels = device.sources.iter().any(|report| !report.omitted);
                if target.kind.is_linked() && compiled.uses_cuda && !has_kernels {
                    compiled.objects.extend(choice_of_device(pass, draft));
                }
            }
        }
    }
    compiled.exported = exported_by_node(pass, added);
    compiled.passed_on = passed_on(pass, &compiled.exported);
    (compiled, device)
}

fn depends_on_cuda(pass: CompilePass<'_>) -> bool {
    let toolkit_dirs = &pass.cx.toolchain.toolkit.include_dirs;
    pass.node.edges.iter().any(|edge| match edge.dep {
        Dep::Node(id) => pass.earlier[id].uses_cuda && pass.resolved[id].passes_usage(),
        Dep::Library(name, library) => {
            name.starts_with("cuda::")
                || library.shared_runtime
                || library.include_dirs.iter().any(|dir| toolkit_dirs.contains(dir))
        }
    })
}
