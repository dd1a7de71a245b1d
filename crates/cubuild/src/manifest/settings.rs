//! The keys that a project, a profile, a target and a `files` entry all take.

use cuda_arch::Standard;
use cuda_model::{Language, Runtime, Settings, Usage};

use super::diagnostics::Diagnostic;
use super::evaluate::Evaluator;
use super::tree::Node;
use crate::globs::join;

impl Evaluator<'_> {
    /// Lays the settings in `table` over `settings`. Its other keys are not looked at.
    pub(super) fn settings(&mut self, table: &Node, settings: &mut Settings) {
        for (key, node) in table.entries() {
            match key.name() {
                "architectures" => settings.architectures = self.joined(node),
                "supports" => settings.supports = self.joined(node),
                "prefer-specific" => settings.prefer_specific = self.joined(node),
                // Without a toolchain, as on docs.rs, the conditions are not those of any build.
                "error" if self.context.found.is_some() => {
                    let message = self.text(node);
                    self.diagnostics.extend(message.map(|message| Diagnostic::at(node, message)));
                }
                "std" => settings.std = self.parsed(node, Standard::cxx),
                "c-std" => settings.c_std = self.parsed(node, Standard::c),
                "opt-level" => settings.opt_level = self.parsed(node, str::parse),
                "msvc-runtime" => settings.msvc_runtime = self.parsed(node, str::parse),
                "separable" => settings.separable = self.boolean(node),
                "device-lto" => settings.device_lto = self.boolean(node),
                "device-link" => settings.device_link = self.boolean(node),
                "device-debug" => settings.device_debug = self.boolean(node),
                "lineinfo" => settings.lineinfo = self.boolean(node),
                "debug" => settings.debug = self.boolean(node),
                "fast-math" => settings.fast_math = self.boolean(node),
                "pic" => settings.pic = self.boolean(node),
                "share-ptx" => settings.share_ptx = self.boolean(node),
                "language" => {
                    settings.language = self.choice(
                        node,
                        "language",
                        &[
                            ("cuda", Language::Cuda),
                            ("c++", Language::Cxx),
                            ("c", Language::C),
                            ("assembly", Language::Assembly),
                        ],
                    )
                }
                "runtime" => {
                    let runtimes = [
                        ("static", Runtime::Static),
                        ("shared", Runtime::Shared),
                        ("none", Runtime::None),
                    ];
                    settings.runtime = self.choice(node, "way to link the runtime", &runtimes);
                }
                _ => {}
            }
        }
        self.usage(table, &mut settings.usage);
    }

    pub(super) fn usage(&mut self, table: &Node, usage: &mut Usage) {
        for (key, node) in table.entries() {
            match key.name() {
                "include-dirs" => usage.include_dirs.extend(self.paths(node)),
                "system-include-dirs" => usage.system_include_dirs.extend(self.paths(node)),
                "lib-dirs" => usage.lib_dirs.extend(self.paths(node)),
                "defines" => usage.defines.extend(self.texts(node)),
                "rpath" => usage.rpath.extend(self.texts(node)),
                "deps" => usage.deps.extend(self.texts(node)),
                "cuda-flags" => usage.flags.cuda.extend(self.flags(node)),
                "host-flags" => usage.flags.host.extend(self.flags(node)),
                "ptxas-flags" => usage.flags.ptxas.extend(self.flags(node)),
                "cxx-flags" => usage.flags.cxx.extend(self.flags(node)),
                "c-flags" => usage.flags.c.extend(self.flags(node)),
                "compile-flags" => {
                    let flags = self.flags(node);
                    for list in [&mut usage.flags.host, &mut usage.flags.cxx, &mut usage.flags.c] {
                        list.extend_from_slice(&flags);
                    }
                }
                "link-flags" => usage.flags.link.extend(self.flags(node)),
                "device-link-flags" => usage.flags.device_link.extend(self.flags(node)),
                "libs" => {
                    let (dir, layout) = (self.dir(node), self.context.layout);
                    let located = |lib: String| {
                        let path = layout.absolute(&join(&dir, &lib));
                        if lib.contains(['/', '\\'])
                            || (lib.contains('.') && std::path::Path::new(&path).is_file())
                        {
                            path
                        } else {
                            lib
                        }
                    };
                    usage.libs.extend(self.texts(node).into_iter().map(located));
                }
                _ => {}
            }
        }
    }

    /// Several flags in one string would reach the tool as one, with an error that names no cause.
    fn flags(&mut self, node: &Node) -> Vec<String> {
        for item in node.items() {
            let words: Vec<&str> = item.name().split_whitespace().collect();
            let takes_text = |first: &str| {
                first.starts_with("-D")
                    || first.starts_with("-Xcompiler=")
                    || first.contains(['"', '\''])
            };
            let several = words.len() > 1 && words[0].starts_with('-') && !takes_text(words[0]);
            if several
                && (words[1..].iter().any(|word| word.len() > 1 && word.starts_with('-'))
                    || !words[0].contains(['=', '/', ','])
                        && !words[0].starts_with("-I")
                        && !words[0].starts_with("-L"))
            {
                self.error(
                    item,
                    format!(
                        "each list element is one argument; write [\"{}\"]",
                        words.join("\", \"")
                    ),
                );
            }
        }
        self.texts(node)
    }
}
