//! Honours what flags for nvcc ask of the host link, or says why one has no effect.

use cuda_arch::nvcc::Arguments;

use super::parts::Parts;
use super::pass::LinkPass;
use crate::graph::NoticeKind;
use crate::link_flags::LinkerState;
use crate::lists::{strings, unique};
use crate::plan::draft::Draft;
use crate::plan::libraries::{find_library, items_of_flags, search_dirs, toolkit_library};
use crate::settings::Runtime;
use crate::toolchain::{CudaCompiler, LinkItem};

/// How the host compiler's flags start that its driver needs again when it links.
const NEEDED_TO_LINK: &str = "-Wl, -fopenmp -fopenacc -pthread -fsanitize= -fno-sanitize= --coverage \
    -fprofile-arcs -fprofile-generate -fprofile-instr-generate -pg -rdynamic -no-pie -stdlib= \
    -fuse-ld= -static-lib -shared-lib -fsplit-stack --sysroot= --gcc-toolchain=";

/// Options of nvcc's own link for which the planner's has no counterpart, with what to write instead.
const INSTEAD: [(&str, &str); 9] = [
    ("-shared", "set `kind = \"shared\"`"),
    ("-nodlink", "set `device-link = false`"),
    ("-cudadevrt", "the device runtime is linked with all `separable` code"),
    ("-arbin", "set the variable AR"),
    ("-Xarchive", "archives are made with fixed options"),
    ("-run-args", "set `args`"),
    ("-r", "set `kind = \"object\"`"),
    ("-hls", "name a linker's script in `link-flags`"),
    ("-aug-hls", "name a linker's script in `link-flags`"),
];

/// What one flag for nvcc asks of the host link.
enum LinkRequest {
    /// A flag for the driver that links.
    Driver(String),
    /// A word for the linker itself.
    Linker(String),
    Dir(String),
    Library(String),
    Runtime(Runtime),
    /// The flag as written, and what to write instead.
    NoEffect(String, &'static str),
}

/// Adds to `parts` what the flags for compiles among them ask of the link of the pass's node.
pub(super) fn honour_link_requests<'a>(
    pass: LinkPass<'a>,
    parts: &mut Parts<'a>,
    draft: &mut Draft,
) {
    // The environment's flags are for CUDA code, which a tool of the project may not have.
    if !pass.uses_cuda() {
        return;
    }
    let (cx, mut requests) = (pass.cx, Vec::new());
    if cx.toolchain.cuda_compiler == CudaCompiler::Nvcc {
        let lists =
            parts.nvcc_flags.iter().chain([&cx.options.nvcc_prepend, &cx.options.nvcc_append]);
        requests.extend(lists.flat_map(|flags| requests_of(&cx.options.read_nvcc_flags(flags))));
    }
    requests.extend(needed_to_link(unique(parts.usage.flags.host.clone())));
    if requests.is_empty() {
        return;
    }

    let mut items = [items_of_flags(&parts.usage.flags.link), parts.external(cx.layout)].concat();
    for request in &requests {
        if let LinkRequest::Dir(dir) = request {
            items.push(LinkItem::Dir(dir.clone()));
        }
    }
    let dirs = search_dirs(cx, &items);
    let mut warn = |flag: &str, instead: &str| {
        let text =
            format!("`{flag}` among the flags for nvcc has no effect on the link: {instead}");
        draft.graph.notify(NoticeKind::Warning, text);
    };
    let flags = &mut parts.usage.flags.link;
    for request in requests {
        match request {
            LinkRequest::Driver(_) if cx.msvc => {}
            LinkRequest::Driver(flag) if flags.contains(&flag) && !flag.starts_with("-Wl,") => {}
            LinkRequest::Driver(flag) => flags.push(flag),
            LinkRequest::Linker(word) if cx.msvc => flags.push(word),
            LinkRequest::Linker(word) => flags.extend(strings(["-Xlinker", &word])),
            LinkRequest::Dir(dir) => parts.usage.lib_dirs.push(cx.layout.file(&dir)),
            LinkRequest::Library(name) => {
                let flag = format!("-l{name}");
                match cx.toolchain.libraries.get(&toolkit_library(&name)) {
                    _ if name == "cudart" || name == "cudart_static" => {
                        warn(&flag, "set `runtime`")
                    }
                    Some(Ok(library)) => parts.libraries.push(library),
                    _ if find_library(cx, &name, &dirs, &LinkerState::default()).is_some() => {
                        flags.push(if cx.msvc { format!("{name}.lib") } else { flag })
                    }
                    // A library that cannot be found is left out, since the project may not need it.
                    _ => warn(&flag, "no such library was found; name it in `libs` or `deps`"),
                }
            }
            // A setting wins over a flag. Only the setting can leave the runtime out, since that is
            // rarely meant: CMake's commands have `-cudart none` because it links the runtime itself.
            LinkRequest::Runtime(requested) => match (pass.node.settings.runtime, requested) {
                (Some(set), _) if set == requested => {}
                (Some(_), _) => warn("-cudart", "the setting `runtime` says otherwise"),
                (None, Runtime::None) => warn("-cudart none", "set `runtime = \"none\"`"),
                (None, _) => parts.runtime = Some(requested),
            },
            LinkRequest::NoEffect(flag, instead) => warn(&flag, instead),
        }
    }
}

/// What some flags for nvcc ask of the host link, in their order.
fn requests_of(user: &Arguments) -> Vec<LinkRequest> {
    let mut requests = Vec::new();
    for flag in user.iter() {
        let no_effect = |instead| LinkRequest::NoEffect(flag.spelled.join(" "), instead);
        match (flag.name(), flag.text()) {
            ("-Xlinker", _) => {
                requests.extend(flag.shell_words().into_iter().map(LinkRequest::Linker))
            }
            ("-L", _) => requests.extend(flag.elements().into_iter().map(LinkRequest::Dir)),
            ("-l", _) => requests.extend(flag.elements().into_iter().map(LinkRequest::Library)),
            ("-pg", _) => requests.push(LinkRequest::Driver("-pg".to_owned())),
            ("-stdlib", name) => requests.push(LinkRequest::Driver(format!("-stdlib={name}"))),
            ("-cudart", "static") => requests.push(LinkRequest::Runtime(Runtime::Static)),
            ("-cudart", "shared") => requests.push(LinkRequest::Runtime(Runtime::Shared)),
            ("-cudart", "none") => requests.push(LinkRequest::Runtime(Runtime::None)),
            ("-cudart", _) => requests.push(no_effect("set `runtime`")),
            ("-cudadevrt", "static") => {}
            (name, _) => match INSTEAD.iter().find(|(option, _)| *option == name) {
                Some((_, instead)) => requests.push(no_effect(instead)),
                None => requests.extend(needed_to_link(user.host_flags_in(flag))),
            },
        }
    }
    requests
}

/// What the host link needs of the flags that a host compiler was given.
fn needed_to_link(host_flags: Vec<String>) -> impl Iterator<Item = LinkRequest> {
    let is_needed = |flag: &String| NEEDED_TO_LINK.split(' ').any(|start| flag.starts_with(start));
    host_flags.into_iter().filter(is_needed).map(LinkRequest::Driver)
}
