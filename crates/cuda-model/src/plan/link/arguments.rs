//! The commands of the archiver and of the linker, in the spelling of each toolchain.

use cuda_arch::MsvcRuntime;

use super::line::LinkLine;
use super::pass::LinkPass;
use crate::action::{Action, ActionKind};
use crate::lists::{flag_if, strings, unique};
use crate::path::FilePath;
use crate::plan::context::Context;
use crate::plan::libraries::link_candidates;
use crate::plan::long_lines::shorten;
use crate::target::{Target, TargetKind};
use crate::toolchain::LinkItem;

/// The action that makes a static library.
pub(super) fn archive_action(cx: &Context<'_>, objects: &[FilePath], output: &FilePath) -> Action {
    let (tool, written) = (&cx.toolchain.host.archiver, cx.layout.argument(output));
    // `q` keeps objects of one name from different folders. `D` leaves out times and owners.
    let mut args = match cx.msvc {
        true => strings([tool, "/nologo", &format!("/OUT:{written}")]),
        false => strings([tool, "qcsD", &written]),
    };
    let before_objects = args.len();
    args.extend(objects.iter().map(|path| cx.layout.argument(path)));
    let description = format!("archive {}", output.file_name());
    let mut action = Action::new(ActionKind::Archive, description, args, output.clone());
    (action.inputs, action.delete_first) = (objects.to_vec(), true);
    shorten(cx, &mut action, before_objects);
    cx.with_tools(action, false)
}

/// The link of a program, a shared library or a module.
pub(super) struct HostLink<'a> {
    pub(super) pass: LinkPass<'a>,
    pub(super) target: &'a Target,
    pub(super) objects: &'a [FilePath],
    pub(super) line: &'a LinkLine<'a>,
}

impl HostLink<'_> {
    /// The action for GCC's or clang's driver. Its description calls the output `name`.
    pub(super) fn gnu_action(
        &self,
        name: &str,
        output: &FilePath,
        soname: &FilePath,
        run_path: impl Iterator<Item = String>,
    ) -> Action {
        let (pass, layout, parts) = (self.pass, self.pass.cx.layout, &self.line.parts);
        let mut args = pass.cx.toolchain.host.flags.clone();
        if self.target.kind == TargetKind::Executable {
            let mut nodes =
                parts.built.iter().map(|built| &pass.resolved[built.id]).chain([pass.node]);
            args.extend(flag_if(nodes.any(|node| node.settings.pic == Some(false)), "-no-pie"));
        } else {
            args.push("-shared".to_owned());
        }
        if self.target.kind == TargetKind::Shared {
            args.push(format!("-Wl,-soname,{}", soname.file_name()));
        }
        // Options such as --as-needed act on what follows them, and libraries on what precedes them.
        let (early, late) = split_at_first_library(&parts.usage.flags.link);
        args.extend_from_slice(early);
        args.extend(strings(["-o", &layout.argument(output)]));
        args.extend(self.objects.iter().map(|path| layout.argument(path)));
        for built in &parts.built {
            args.extend(flag_if(built.target.whole_archive, "-Wl,--whole-archive"));
            args.push(layout.argument(built.file));
            args.extend(flag_if(built.target.whole_archive, "-Wl,--no-whole-archive"));
        }
        args.extend_from_slice(late);
        args.extend(self.line.external.iter().map(|item| match item {
            LinkItem::File(text) | LinkItem::Flag(text) => text.clone(),
            LinkItem::Name(name) if name.ends_with(".a") || name.contains(".so") => {
                format!("-l:{}", name.trim_start_matches(':'))
            }
            LinkItem::Name(name) => format!("-l{name}"),
            LinkItem::Dir(dir) => format!("-L{dir}"),
        }));
        for dir in unique(run_path) {
            match dir.contains(',') {
                true => args.extend(strings(["-Xlinker", "-rpath", "-Xlinker", &dir])),
                false => args.push(format!("-Wl,-rpath,{dir}")),
            }
        }
        self.action(name, output, args)
    }

    /// The entries of a run path with which `output` finds its libraries, in the build directory and installed.
    pub(super) fn dirs_of_libraries(&self, output: &FilePath) -> impl Iterator<Item = String> {
        let installed =
            |dir: &FilePath| FilePath::build(&self.pass.cx.options.installed_path(dir.as_str()));
        let (own, own_installed) = (output.parent(), installed(&output.parent()));
        let dirs = self.line.runtime_dirs.iter().flat_map(move |dir| match dir {
            FilePath::Build(_) => {
                vec![from_origin(&own, dir), from_origin(&own_installed, &installed(dir))]
            }
            _ => vec![self.pass.cx.layout.absolute(dir)],
        });
        dirs.filter(|dir| !dir.ends_with("/stubs"))
    }

    /// The action for link.exe. A shared library has an `import` library too.
    pub(super) fn msvc_action(&self, output: &FilePath, import: Option<&FilePath>) -> Action {
        let (layout, settings) = (self.pass.cx.layout, &self.pass.node.settings);
        let mut args = strings(["/nologo", "/INCREMENTAL:NO"]);
        args.push(format!("/OUT:{}", layout.argument(output)));
        args.extend(flag_if(self.target.kind != TargetKind::Executable, "/DLL"));
        args.extend(import.map(|import| format!("/IMPLIB:{}", layout.argument(import))));
        args.extend(flag_if(settings.debug == Some(true), "/DEBUG"));
        // The toolkit's static libraries ask for /MT's runtime, whatever the program uses.
        let clashes = self.pass.uses_cuda() && settings.msvc_runtime != Some(MsvcRuntime::Static);
        args.extend(flag_if(clashes, "/NODEFAULTLIB:LIBCMT"));
        args.extend_from_slice(&self.line.parts.usage.flags.link);
        args.extend(self.objects.iter().map(|path| layout.argument(path)));
        for built in &self.line.parts.built {
            let option = if built.target.whole_archive { "/WHOLEARCHIVE:" } else { "" };
            args.push(format!("{option}{}", layout.argument(built.file)));
        }
        args.extend(self.line.external.iter().map(|item| match item {
            LinkItem::File(text) | LinkItem::Flag(text) => text.clone(),
            LinkItem::Name(name) => format!("{}.lib", name.trim_end_matches(".lib")),
            LinkItem::Dir(dir) => format!("/LIBPATH:{dir}"),
        }));
        let mut action = self.action(output.file_name(), output, args);
        action.outputs.extend(import.cloned());
        action
    }

    fn action(&self, name: &str, output: &FilePath, mut args: Vec<String>) -> Action {
        let (cx, LinkLine { parts, external, .. }) = (self.pass.cx, self.line);
        args.insert(0, cx.toolchain.host.linker.clone());
        let mut action =
            Action::new(ActionKind::Link, format!("link {name}"), args, output.clone());
        action.inputs = self.objects.to_vec();
        action.inputs.extend(parts.built.iter().map(|built| built.file.clone()));
        action.inputs.extend(external.iter().filter_map(|item| match item {
            LinkItem::File(path) => Some(cx.layout.file(path)),
            _ => None,
        }));
        action.order_only = self.pass.made_first();
        action.optional_inputs = link_candidates(cx, &parts.usage.flags.link, external);
        shorten(cx, &mut action, 1);
        cx.with_tools(action, false)
    }
}

/// The link flags before the first library, and the others.
fn split_at_first_library(flags: &[String]) -> (&[String], &[String]) {
    let names_library = |flag: &String| {
        flag.starts_with("-l")
            || (!flag.starts_with('-') && (flag.ends_with(".a") || flag.ends_with(".so")))
    };
    // From the first library on the order is the user's own, as in `--start-group -la -lb --end-group`.
    let Some(mut first) = flags.iter().position(names_library) else { return (flags, &[]) };
    let brackets = ["--start-group", "--whole-archive", "-Bstatic", "--push-state", "-Xlinker"];
    while first > 0 && brackets.iter().any(|opening| flags[first - 1].contains(opening)) {
        first -= 1;
    }
    flags.split_at(first)
}

/// `to` as the loader finds it from a binary in `from`, both in the build directory.
fn from_origin(from: &FilePath, to: &FilePath) -> String {
    if from == to {
        return "$ORIGIN".to_owned();
    }
    let up = "/..".repeat(from.as_str().split('/').filter(|part| *part != ".").count());
    format!("$ORIGIN{up}/{to}")
}
