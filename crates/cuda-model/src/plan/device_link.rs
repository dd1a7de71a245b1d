//! Whether a target needs a device link, and the command for it.

use cuda_arch::{ArchSet, DeviceCode, DeviceDebug, Emit, Error, Variant, escape};

use super::deps::Dep;
use super::recipe::options;
use super::{Object, Planner, Relocatable, UserFlags, strings, unique};
use crate::{Action, ActionKind, CudaCompiler, FilePath, Language, Problem, TargetKind, Usage};

/// The relocatable device code that ends up in one binary.
#[derive(Default)]
pub(super) struct DeviceInputs {
    objects: Vec<FilePath>,
    archives: Vec<FilePath>,
    code: Vec<Relocatable>,
    /// Whether some of it has no device link yet that can stand beside the others.
    unlinked: bool,
}

impl DeviceInputs {
    pub(super) fn is_empty(&self) -> bool {
        self.objects.is_empty() && self.archives.is_empty()
    }
}

impl Planner<'_> {
    /// The relocatable code in a target's objects and in `linked`, the closure of its link.
    pub(super) fn device_inputs(
        &self,
        index: usize,
        objects: &[Object],
        linked: &[Dep<'_>],
    ) -> DeviceInputs {
        let mut inputs = DeviceInputs::default();
        for object in objects {
            if let Some(code) = &object.relocatable {
                inputs.objects.push(object.path.clone());
                inputs.code.push(code.clone());
                inputs.unlinked = true;
            }
        }
        for dep in linked {
            match *dep {
                Dep::Node(other)
                    if other != index && self.nodes[other].kind() == Some(TargetKind::Static) =>
                {
                    let planned = &self.planned[other];
                    let code: Vec<_> = planned
                        .objects
                        .iter()
                        .filter_map(|object| object.relocatable.clone())
                        .collect();
                    if !code.is_empty() {
                        inputs.archives.extend(planned.library.clone());
                        inputs.code.extend(code);
                        inputs.unlinked |= !planned.prelinked;
                    }
                }
                Dep::Library(_, library) => inputs
                    .archives
                    .extend(library.device_archives.iter().map(|path| FilePath::new(path))),
                Dep::Node(_) => {}
            }
        }
        // cuFFT's archive has relocatable code, which nvlink must see even without callbacks.
        inputs.unlinked |= inputs.archives.iter().any(|path| matches!(path, FilePath::External(_)));
        inputs.archives = unique(inputs.archives);
        inputs
    }

    /// Plans the device link of a target if it has one, and returns the object that it makes.
    pub(super) fn device_link(
        &mut self,
        index: usize,
        inputs: &DeviceInputs,
        usage: &Usage,
    ) -> Option<FilePath> {
        let target = &self.project.targets[index];
        let settings = self.planned[index].settings.clone();
        let wanted = match target.kind {
            kind if kind.is_linked() => settings.device_link.unwrap_or(inputs.unlinked),
            TargetKind::Static => {
                settings.device_link.unwrap_or(self.options.export_device_links && inputs.unlinked)
            }
            _ => false,
        };
        // Archives given by path may hold device code that the graph knows nothing of.
        let foreign = usage
            .libs
            .iter()
            .filter(|lib| lib.ends_with(".a") || lib.ends_with(".lib"))
            .filter(|lib| lib.contains('/'));
        let foreign: Vec<FilePath> =
            foreign.map(|lib| self.layout.classify(&FilePath::new(lib))).collect();
        if !wanted || (inputs.is_empty() && foreign.is_empty()) {
            return None;
        }
        if self.toolchain.cuda_compiler == CudaCompiler::Clang {
            self.problems.push(Problem::new(
                "this target needs a device link, which clang cannot do; build with nvcc",
            ));
            return None;
        }
        let architectures = match inputs.code.is_empty() {
            true => self.requested(&settings),
            false => link_architectures(&inputs.code),
        };
        let mut options = options(&settings, Language::Cuda);
        (options.standard, options.opt_level, options.device_code, options.fast_math) =
            (None, None, DeviceCode::Whole, false);
        if options.device_debug == DeviceDebug::LineInfo {
            options.device_debug = DeviceDebug::None;
        }
        let output = self.intermediate(index, &format!("device-link{}", self.object_suffix()));
        let chosen = self.users_architectures(&inputs.code, usage);
        let lto = inputs.code.iter().any(|code| code.lto)
            || chosen.iter().any(|flag| flag.contains("lto_"));
        let flags = [usage.flags.device_link.clone(), self.libraries_by_name(usage)].concat();
        let assemble = || -> Result<Vec<String>, Error> {
            let mut args = self.nvcc()?;
            args.extend(options.nvcc_flags(self.toolchain.host.family));
            args.extend(architectures.gencode_flags());
            args.extend(chosen.iter().map(|flag| flag.replace("lto_", "sm_")));
            args.extend(lto.then(|| "-dlto".to_owned()));
            // The wheels' nvcc looks for the device runtime in a directory that they do not have.
            for dir in &self.toolchain.toolkit.lib_dirs {
                escape::check_path(dir)?;
                args.push(format!("-L{dir}"));
            }
            usage.flags.device_link.iter().try_for_each(|flag| escape::check_flag(flag))?;
            args.extend_from_slice(&flags);
            foreign.iter().try_for_each(|path| escape::check_path(path.as_str()))?;
            args.extend(strings(["-dlink", "-o", &self.layout.argument(&output)]));
            args.extend_from_slice(&self.options.nvcc_append);
            Ok(args)
        };
        let args = assemble();
        let args = self.checked(args)?;
        let mut action = self.tool_action(
            ActionKind::DeviceLink,
            format!("device-link {}", target.name),
            args,
            output.clone(),
            true,
        );
        action.inputs = self.pack_if_long(index, &inputs.objects);
        action.inputs.extend(inputs.archives.iter().cloned().chain(foreign));
        action.args.extend(action.inputs.iter().map(|path| self.layout.argument(path)));
        let flags: Vec<String> = self.nvcc_flags(&flags).cloned().collect();
        action.optional_inputs = self.link_candidates(&flags, &[]);
        if let Some(nvvm) = self.toolchain.toolkit.misplaced_nvvm.as_ref().filter(|_| lto) {
            self.relocate_nvvm(&mut action, nvvm);
        }
        self.graph.actions.push(action);
        Some(output)
    }

    /// The user's own architecture flags, without which nvlink would drop that code with a mere warning.
    fn users_architectures(&mut self, code: &[Relocatable], usage: &Usage) -> Vec<String> {
        let given = UserFlags::new(self.nvcc_flags(&usage.flags.device_link)).architectures();
        let mut chosen = unique(code.iter().flat_map(|code| code.flags.iter().cloned()));
        chosen.retain(|flag| !given.contains(flag));
        let mut single = chosen.iter().chain(&given).filter(|flag| flag.starts_with("-arch="));
        if let Some((one, other)) = single.next().zip(single.next()) {
            let message = format!(
                "its device code is built with `{one}` and `{other}`, and a device link takes one; use `architectures` instead"
            );
            self.problems.push(Problem::new(message));
        }
        chosen
    }

    /// An archive in `lib-dirs` may hold device code too.
    fn libraries_by_name(&self, usage: &Usage) -> Vec<String> {
        let dirs = usage.lib_dirs.iter().map(|dir| format!("-L{}", self.layout.absolute(dir)));
        let names = usage
            .libs
            .iter()
            .filter(|lib| !usage.lib_dirs.is_empty() && !lib.contains(['/', '.', ':']));
        let flags = dirs.chain(names.map(|name| format!("-l{}", name.trim_start_matches("-l"))));
        flags.filter(|flag| escape::check_path(flag).is_ok()).collect()
    }

    /// nvlink loads `lib64/libnvvm.so` from beside the libdevice directory, which only nvcc without
    /// its profile can be told (11.8 to 13.5). So the library is copied, and the toolkit stays as it is.
    fn relocate_nvvm(&mut self, action: &mut Action, nvvm: &str) {
        let (toolkit, host) = (&self.toolchain.toolkit, &self.toolchain.host);
        let copy = FilePath::build("obj/.nvvm/lib64/libnvvm.so");
        self.copy(&FilePath::new(nvvm), &copy);
        action.inputs.push(copy);
        let libdevice = self.layout.argument(&FilePath::build("obj/.nvvm/libdevice"));
        let includes =
            escape::include_dirs(&toolkit.include_dirs, false, self.toolchain.platform.shell());
        action.args.extend(strings(["--dont-use-profile", "--libdevice-directory", &libdevice]));
        action.args.extend(self.checked(includes).unwrap_or_default());
        let dirs = [&toolkit.nvcc]
            .into_iter()
            .chain(&host.helpers)
            .filter_map(|tool| Some(tool.rsplit_once('/')?.0));
        let path = unique(dirs.chain(["/usr/bin", "/bin"])).join(":");
        action.env = action.env.iter().cloned().chain([("PATH".to_owned(), Some(path))]).collect();
    }
}

/// The architectures for which all of `code` is linked.
fn link_architectures(code: &[Relocatable]) -> ArchSet {
    let all: ArchSet = code.iter().flat_map(|code| code.architectures.iter()).collect();
    // A link for 90a takes objects for 90 too, while one for 90 would miss a file built for 90a only.
    let upgraded = |arch: cuda_arch::Arch| {
        let lacks = |Relocatable { architectures: set, .. }: &Relocatable| {
            set.get(arch).is_none()
                && set.iter().any(|(other, emit)| other.generic() == arch && emit != Emit::Ptx)
        };
        arch.variant() == Variant::Generic && code.iter().any(lacks)
    };
    all.iter().filter(|(arch, _)| !upgraded(*arch)).collect()
}
