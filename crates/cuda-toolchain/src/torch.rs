//! The dependency `torch`, as torch's own builder of extensions describes it.

use std::path::Path;

use cuda_arch::{Standard, Version, nvcc};
use cuda_model::internal::unique;
use cuda_model::{Library, LinkItem};

use crate::found::Found;

const ASK_TORCH: &str = include_str!("ask_torch.py");

/// The lines that the script has printed.
struct Answer(Vec<String>);

impl Answer {
    fn all(&self, key: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(move |line| line.strip_prefix(key)?.strip_prefix(' '))
    }

    /// The builder quotes its flags for a shell, and some of them are two words.
    fn words(&self, key: &str) -> Vec<String> {
        self.all(key).flat_map(shlex::split).flatten().collect()
    }
}

impl Found {
    pub(crate) fn torch(&self) -> Result<Library, String> {
        let python = self.python()?;
        let answer = Answer(self.ask_interpreter(ASK_TORCH, &[]).map_err(|why| {
            format!("torch cannot be imported: {why}; install it, or name another interpreter with `--python`")
        })?);
        let (dir, cuda) = (answer.all("dir").next().zip(answer.all("cuda").next()))
            .ok_or("torch's answer is not understood")?;
        let dir = cubuild_os::path_text(dir);
        self.check_cuda_of_torch(&dir, cuda)?;

        let mut library = python.library(self.toolchain.platform.is_windows());
        library.include_dirs.extend(
            ["include", "include/torch/csrc/api/include"].map(|below| format!("{dir}/{below}")),
        );
        add_compile_flags(&mut library, &answer);
        library.link.extend(self.torch_link(&dir, &answer)?);
        library.shared_runtime = true;
        library.runtime_dirs.push(format!("{dir}/lib"));
        Ok(library)
    }

    fn check_cuda_of_torch(&self, dir: &str, cuda: &str) -> Result<(), String> {
        let ours = self.toolchain.toolkit.version();
        match cuda.parse::<Version>() {
            Ok(theirs) if theirs.major() == ours.major() => Ok(()),
            Ok(theirs) => {
                let (release, major) = (ours.release(), theirs.major());
                Err(format!(
                    "the torch in {dir} is built for CUDA {cuda}, and the toolkit is {release}; build with `--cuda {major}.x`, or install a torch for CUDA {}",
                    ours.major()
                ))
            }
            Err(_) => Err(format!(
                "the torch in {dir} is built without CUDA; install one for CUDA {}",
                ours.major()
            )),
        }
    }

    /// The builder's libraries, so that they suit a program as well as an extension module.
    fn torch_link(&self, dir: &str, answer: &Answer) -> Result<Vec<LinkItem>, String> {
        let windows = self.toolchain.platform.is_windows();
        let (mut items, mut last) = (Vec::new(), Vec::new());
        for word in answer.all("link").map(|word| word.trim_matches('"')) {
            // On Windows, a symbol is what keeps a library that nothing calls.
            items.extend(word.starts_with("-INCLUDE:").then(|| LinkItem::Flag(word.to_owned())));
            let name = word.strip_prefix("-l").or(word.strip_suffix(".lib"));
            // The CUDA runtime is the toolkit's.
            let Some(name) = name.filter(|name| *name != "cudart") else { continue };
            let file = if windows { format!("{name}.lib") } else { format!("lib{name}.so") };
            let path = format!("{dir}/lib/{file}");
            if !Path::new(&path).is_file() {
                return Err(format!("the torch in {dir} has no lib/{file}; install it again"));
            }
            match name {
                // It needs the symbols of an interpreter, so only what uses it may load it.
                "torch_python" if !windows => last.extend([
                    LinkItem::Flag("-Wl,--push-state,--as-needed".to_owned()),
                    LinkItem::File(path),
                    LinkItem::Flag("-Wl,--pop-state".to_owned()),
                ]),
                // It registers torch's CUDA operators as it is loaded, and a program may call none directly.
                "torch_cuda" if !windows && !path.contains(',') => items.extend([
                    LinkItem::Flag(format!("-Wl,--push-state,--no-as-needed,{path},--pop-state")),
                    LinkItem::File(path),
                ]),
                _ => items.push(LinkItem::File(path)),
            }
        }
        Ok([items, last].concat())
    }
}

/// Takes the builder's macros, its standard and its switches for nvcc. The planner decides the rest,
/// and the name of an extension is its target's to define.
fn add_compile_flags(library: &mut Library, answer: &Answer) {
    let (for_all, for_nvcc) = (answer.words("cxx"), answer.words("nvcc"));
    let is_define =
        |word: &&String| word.starts_with("-D") && !word.starts_with("-DTORCH_EXTENSION_NAME=");
    library
        .defines
        .extend(unique(for_all.iter().filter(is_define).map(|word| word[2..].to_owned())));
    let standards = for_all.iter().chain(&for_nvcc).filter_map(|word| Standard::of_flag(word));
    library.min_std = standards.filter(|standard| standard.is_cxx()).reduce(Standard::at_least);
    let only_for_cuda = for_nvcc.iter().filter(is_define).filter(|word| !for_all.contains(word));
    library.host_flags.extend(only_for_cuda.cloned());
    let is_switch = |flag: &nvcc::Argument| flag.is_only_for_nvcc() && flag.value.is_none();
    let switches = nvcc::parse(&for_nvcc).into_iter().filter(is_switch);
    library.cuda_flags.extend(switches.flat_map(|flag| flag.spelled));
}
