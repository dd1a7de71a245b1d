//! The libraries that follow from what CMake would pass to the tools for each probe.

use std::path::{Path, PathBuf};

use cuda_arch::{Standard, nvcc};
use cuda_model::internal::{Consumer, unique};
use cuda_model::{CudaCompiler, Language, Library, LinkItem, Toolchain};

use super::answer::CmakeAnswer;
use super::package::CmakePackage;
use super::probes::{ProbeNames, Probes};
use crate::dirs::is_searched_by_loader;
use crate::flag_words::add_link_words;
use crate::found::Found;

/// Options of both nvcc and the host compiler that nvcc's own front end must see. nvcc hands them on.
const FOR_THE_FRONT_END: [&str; 5] = [
    "-w",
    "-Wreorder",
    "-Wno-deprecated-declarations",
    "-ftemplate-depth",
    "-ftemplate-backtrace-limit",
];

/// The answer about one consumer.
struct Reader<'a> {
    answer: &'a CmakeAnswer,
    toolchain: &'a Toolchain,
    probes: &'a Probes,
    names: ProbeNames,
}

impl Found {
    /// Reads the answer to [`cmake_probes`](Self::cmake_probes).
    ///
    /// Each consumer gets a library for each of its languages, or none if one of its names is no target.
    pub fn cmake_libraries(
        &self,
        packages: &[&CmakePackage],
        consumers: &[Consumer],
        answer: &CmakeAnswer,
    ) -> Vec<Vec<(Language, Library)>> {
        let probes = self.probes(packages, consumers);
        consumers.iter().map(|user| libraries(answer, &self.toolchain, &probes, user)).collect()
    }
}

fn libraries(
    answer: &CmakeAnswer,
    toolchain: &Toolchain,
    probes: &Probes,
    consumer: &Consumer,
) -> Vec<(Language, Library)> {
    let reader = Reader { answer, toolchain, probes, names: probes.names(consumer) };
    // Every probe that exists has a source.
    if answer.all(&format!("{}.source", reader.names.alike)).is_empty() {
        return Vec::new();
    }
    let mut common = reader.link();
    common.min_std = reader.min_std();
    let of_language =
        |language: &Language| (*language, reader.with_compile(*language, common.clone()));
    consumer.languages.iter().map(of_language).collect()
}

impl Reader<'_> {
    fn with_compile(&self, language: Language, mut library: Library) -> Library {
        let ProbeNames { alike, bare, .. } = &self.names;
        let stand_in = self.probes.stand_in(language);
        let key = |probe: &str, what: &str| format!("{probe}.{}.{what}", name_in_cmake(stand_in));
        library.include_dirs = self.answer.all(&key(alike, "include")).to_vec();
        library.defines = self.answer.all(&key(alike, "define")).to_vec();
        library.defines.retain(|define| *define != format!("{alike}_EXPORTS"));
        let mut flags = self.added(&key(alike, "flags"), &key(bare, "flags"));
        // The planner knows the other spellings of a standard, and takes them as a minimum.
        flags.retain(|flag| !flag.starts_with("-std:c++"));
        if language != Language::Cuda || self.toolchain.cuda_compiler != CudaCompiler::Nvcc {
            library.compile_flags = flags;
            return library;
        }
        // Under CMake, nvcc hands each option that it does not know to the host compiler.
        for flag in nvcc::parse(&flags) {
            match flag.is_only_for_nvcc() || FOR_THE_FRONT_END.contains(&flag.name()) {
                true => library.cuda_flags.extend(flag.spelled),
                false => library.compile_flags.extend(flag.spelled),
            }
        }
        library
    }

    fn min_std(&self) -> Option<Standard> {
        let of_language = |name| self.answer.all(&format!("{}.{name}.standard", self.names.oldest));
        let years = ["CXX", "CUDA"].into_iter().flat_map(of_language);
        let needed = years.filter(|year| !["98", "03"].contains(&year.as_str()));
        needed.filter_map(|year| Standard::cxx(year).ok()).reduce(Standard::at_least)
    }

    fn link(&self) -> Library {
        let (ProbeNames { alike, bare, .. }, toolchain) = (&self.names, self.toolchain);
        let mut library = Library::default();
        // The objects of an object library are among the sources of its user.
        let sources = self.answer.all(&format!("{alike}.source")).iter();
        let objects = sources.filter(|path| path.ends_with(".o") || path.ends_with(".obj"));
        library.link.extend(objects.cloned().map(LinkItem::File));

        // A link that leads into the toolkit was made only for CMake to find.
        let real = |word: String| {
            let path =
                Path::new(&word).canonicalize().ok().filter(|_| Path::new(&word).is_absolute());
            let is_toolkits = |path: &PathBuf| {
                toolchain.toolkit.lib_dirs.iter().any(|dir| path.parent() == Some(dir.as_ref()))
            };
            path.filter(is_toolkits).map_or(word, cubuild_os::path_text)
        };
        let words = self.added(&format!("{alike}.link"), &format!("{bare}.link"));
        add_link_words(&mut library, &words.into_iter().map(real).collect::<Vec<_>>());
        for item in &library.link {
            let LinkItem::File(path) = item else { continue };
            let Some((dir, name)) = path.rsplit_once('/') else { continue };
            library.shared_runtime |= name.starts_with("libcudart.so");
            if name.contains(".so") && !dir.ends_with("/stubs") {
                library.runtime_dirs.push(dir.to_owned());
            }
        }
        library.runtime_dirs = unique(std::mem::take(&mut library.runtime_dirs));
        library.runtime_dirs.retain(|dir| !is_searched_by_loader(dir, &toolchain.host));

        let for_device = self.added(&format!("{alike}_device.link"), &format!("{alike}_host.link"));
        // A device link runs no host linker.
        library.device_link_flags = for_device;
        library.device_link_flags.retain(|word| !word.starts_with("-Wl,"));
        library
    }

    /// The words under `key` that are not among those under `usual_key`.
    fn added(&self, key: &str, usual_key: &str) -> Vec<String> {
        let mut words = self.words(key);
        for usual in self.words(usual_key) {
            if let Some(at) = words.iter().position(|word| *word == usual) {
                words.remove(at);
            }
        }
        words
    }

    /// CMake gives pieces of command lines, which are quoted for the shell.
    ///
    /// Each `$` in them is doubled too, as Make and Ninja need it.
    fn words(&self, key: &str) -> Vec<String> {
        let split = |piece: &str| match cfg!(windows) {
            true => shlex::split(&piece.replace('\\', "/")),
            false => shlex::split(piece),
        };
        let pieces = self.answer.all(key).iter().map(|piece| piece.replace("$$", "$"));
        pieces.filter_map(|piece| split(&piece)).flatten().collect()
    }
}

fn name_in_cmake(language: Language) -> &'static str {
    match language {
        Language::C => "C",
        Language::Cuda => "CUDA",
        _ => "CXX",
    }
}

/// No answer makes the reader panic.
#[cfg(feature = "fuzzing")]
pub fn fuzz(bytes: &[u8], toolchain: &Toolchain) {
    let (answer, Ok(std)) = (CmakeAnswer::new(bytes), Standard::cxx("17")) else { return };
    let consumers = [Consumer {
        kind: cuda_model::TargetKind::Executable,
        languages: vec![Language::C, Language::Cxx, Language::Cuda],
        std,
        c_std: None,
        libraries: vec!["a".to_owned()],
    }];
    drop(libraries(&answer, toolchain, &Probes::new(&consumers, true, true), &consumers[0]));
    drop((answer.package(&super::CmakeRequest::new("a")), answer.variables()));
}
