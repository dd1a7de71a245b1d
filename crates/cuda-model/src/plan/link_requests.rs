//! Honours what flags for nvcc ask of the host link, or says why one has no effect.

use super::link_line::Parts;
use super::lookups::toolkit_library;
use super::outside_libraries::items_of_flags;
use super::user_flags::{LinkRequest, UserFlags, needed_to_link};
use super::{Planner, strings, unique};
use crate::link_flags::LinkerState;
use crate::{CudaCompiler, FilePath, LinkItem, NoticeKind, Runtime};

impl<'a> Planner<'a> {
    /// Adds to `parts` what the flags for compiles among them ask of the link of a target.
    pub(super) fn honour_link_requests(&mut self, index: usize, parts: &mut Parts<'a>) {
        let of_environment = [&self.options.nvcc_prepend, &self.options.nvcc_append];
        let mut lists = Vec::new();
        if self.toolchain.cuda_compiler == CudaCompiler::Nvcc {
            let for_nvcc = parts.nvcc_flags.iter().chain(of_environment);
            lists.extend(
                for_nvcc.map(|flags| {
                    UserFlags::new(flags, &self.options.options_files).for_host_link()
                }),
            );
        }
        lists.push(needed_to_link(&unique(parts.usage.flags.host.clone())).collect());
        // The environment's flags are for CUDA code, which a tool of the project may not have.
        let requests = if self.planned[index].uses_cuda { lists.concat() } else { Vec::new() };
        if requests.is_empty() {
            return;
        }

        let dirs = self.dirs_for_requests(&requests, parts);
        let mut words = Vec::new();
        for request in requests {
            match request {
                LinkRequest::Driver(_) if self.msvc() => {}
                LinkRequest::Driver(flag) => {
                    let is_new = !parts.usage.flags.link.contains(&flag) && !words.contains(&flag);
                    words.extend((is_new || flag.starts_with("-Wl,")).then_some(flag));
                }
                LinkRequest::Linker(word) if self.msvc() => words.push(word),
                LinkRequest::Linker(word) => words.extend(strings(["-Xlinker", &word])),
                LinkRequest::Dir(dir) => {
                    parts.usage.lib_dirs.push(self.layout.classify(&FilePath::new(&dir)))
                }
                LinkRequest::Library(name) => {
                    words.extend(self.requested_library(&name, &dirs, parts))
                }
                LinkRequest::Runtime(runtime) => self.requested_runtime(index, runtime, parts),
                LinkRequest::NoEffect(flag, instead) => self.warn_of(&flag, instead),
            }
        }
        parts.usage.flags.link.extend(words);
    }

    /// Every directory that the link will search.
    fn dirs_for_requests(&self, requests: &[LinkRequest], parts: &Parts<'_>) -> Vec<String> {
        let mut items = items_of_flags(&parts.usage.flags.link);
        items.extend(
            parts.usage.lib_dirs.iter().map(|dir| LinkItem::Dir(self.layout.absolute(dir))),
        );
        items.extend(requests.iter().filter_map(|request| match request {
            LinkRequest::Dir(dir) => Some(LinkItem::Dir(dir.clone())),
            _ => None,
        }));
        items.extend(parts.libraries.iter().flat_map(|library| library.link.iter().cloned()));
        self.search_dirs(&items)
    }

    /// The link's word for `-lNAME`, unless a library of the toolkit stands for it.
    ///
    /// One that cannot be found is left out, since a project that names it may not need it.
    fn requested_library(
        &mut self,
        name: &str,
        dirs: &[String],
        parts: &mut Parts<'a>,
    ) -> Option<String> {
        let flag = format!("-l{name}");
        match self.toolchain.libraries.get(&toolkit_library(name)) {
            _ if name == "cudart" || name == "cudart_static" => {
                self.warn_of(&flag, "set `runtime`")
            }
            Some(Ok(library)) => parts.libraries.push(library),
            _ if self.find_library(name, dirs, &LinkerState::default()).is_some() => {
                return Some(if self.msvc() { format!("{name}.lib") } else { flag });
            }
            _ => self.warn_of(&flag, "no such library was found; name it in `libs` or `deps`"),
        }
        None
    }

    /// A setting wins over a flag. Leaving the runtime out takes the setting, since it is rarely meant:
    /// CMake's commands have `-cudart none` only because it links the runtime itself.
    fn requested_runtime(&mut self, index: usize, requested: Runtime, parts: &mut Parts<'_>) {
        match (self.planned[index].settings.runtime, requested) {
            (Some(set), _) if set == requested => {}
            (Some(_), _) => self.warn_of("-cudart", "the setting `runtime` says otherwise"),
            (None, Runtime::None) => self.warn_of("-cudart none", "set `runtime = \"none\"`"),
            (None, _) => parts.runtime = Some(requested),
        }
    }

    fn warn_of(&mut self, flag: &str, instead: &str) {
        let text =
            format!("`{flag}` among the flags for nvcc has no effect on the link: {instead}");
        self.graph.notify(NoticeKind::Warning, text);
    }
}
