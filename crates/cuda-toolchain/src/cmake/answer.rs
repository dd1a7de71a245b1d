//! What CMake has said of a package, as lines of a key and a value, and the libraries that follow.

use std::path::{Path, PathBuf};

use cuda_arch::Standard;
use cuda_model::internal::unique;
use cuda_model::{Library, LinkItem, Toolchain};

use crate::flag_words::add_link_words;

/// The name in `question.cmake` of the target that brings nothing.
const NOTHING: &str = "nothing";

pub(super) struct Answer<'a>(pub(super) &'a str);

impl<'a> Answer<'a> {
    pub(super) fn all(&self, key: &str) -> Vec<&'a str> {
        let values = self.0.lines().filter_map(|line| line.strip_prefix(key)?.strip_prefix(' '));
        values.collect()
    }

    pub(super) fn one(&self, key: &str) -> Option<&'a str> {
        self.all(key).first().copied()
    }

    /// Each name that was asked for and is a target, with its meaning.
    pub(super) fn libraries(&self, toolchain: &Toolchain) -> Vec<(String, Library)> {
        let probes = self.all("probe").into_iter().filter_map(|line| line.split_once(' '));
        let (nothing, others): (Vec<_>, Vec<_>) = probes.partition(|(_, name)| *name == NOTHING);
        let Some((baseline, _)) = nothing.first() else { return Vec::new() };
        let libraries = others
            .into_iter()
            .map(|(probe, name)| (name.to_owned(), self.library(probe, baseline, toolchain)));
        libraries.collect()
    }

    /// The libraries that are linked by their paths.
    pub(super) fn linked_files(&self) -> Vec<String> {
        let probes = self.all("probe").into_iter().filter_map(|line| line.split(' ').next());
        let words = probes.flat_map(|probe| self.words(&format!("{probe}.link")));
        words.filter(|word| Path::new(word).is_absolute()).collect()
    }

    fn library(&self, probe: &str, baseline: &str, toolchain: &Toolchain) -> Library {
        let in_both_languages = |key: &str| {
            let values = ["CXX", "CUDA"].map(|own| self.all(&format!("{probe}.{own}.{key}")));
            unique(values.into_iter().flatten().map(str::to_owned))
        };
        let added = |key: &str| {
            let mut words = self.words(&format!("{probe}.{key}"));
            for usual in self.words(&format!("{baseline}.{key}")) {
                if let Some(at) = words.iter().position(|word| *word == usual) {
                    words.remove(at);
                }
            }
            words
        };
        let options = |key: &str| {
            let mut options = with_their_values(added(key));
            let is_decided_here = ["-std=", "-std:", "/std:", "-fPIE", "-fPIC"];
            options.retain(|words| !is_decided_here.iter().any(|own| words[0].starts_with(own)));
            options
        };
        let mut library = Library::default();
        library.include_dirs = in_both_languages("include");
        library.defines = in_both_languages("define");
        let (for_cxx, mut for_cuda) = (options("CXX.flags"), options("CUDA.flags"));
        // The flags of C++ sources reach the host compiler behind nvcc as well.
        for_cuda.retain(|option| !for_cxx.contains(option));
        library.compile_flags = for_cxx.concat();
        library.cuda_flags = for_cuda.concat();
        let standards = in_both_languages("standard").into_iter();
        let needed = standards.filter(|year| !["98", "03"].contains(&year.as_str()));
        library.min_std =
            needed.filter_map(|year| Standard::cxx(&year).ok()).reduce(Standard::at_least);

        // A link that leads into the toolkit was made only for CMake to find.
        let real = |word: String| {
            let path =
                Path::new(&word).canonicalize().ok().filter(|_| Path::new(&word).is_absolute());
            let is_toolkits = |path: &PathBuf| {
                toolchain.toolkit.lib_dirs.iter().any(|dir| path.parent() == Some(dir.as_ref()))
            };
            path.filter(is_toolkits).map_or(word, cubuild_os::path_text)
        };
        add_link_words(&mut library, &added("link").into_iter().map(real).collect::<Vec<_>>());
        for item in &library.link {
            let LinkItem::File(path) = item else { continue };
            let Some((dir, name)) = path.rsplit_once('/') else { continue };
            library.shared_runtime |= name.starts_with("libcudart.so");
            if name.contains(".so") && !dir.ends_with("/stubs") {
                library.runtime_dirs.push(dir.to_owned());
            }
        }
        let is_searched_anyway = |dir: &String| {
            ["/usr/lib", "/lib"].iter().any(|top| dir.starts_with(top))
                && toolchain.host.lib_dirs.contains(dir)
        };
        library.runtime_dirs = unique(std::mem::take(&mut library.runtime_dirs));
        library.runtime_dirs.retain(|dir| !is_searched_anyway(dir));
        library
    }

    /// CMake gives pieces of command lines, which are quoted for the shell.
    ///
    /// Each `$` in them is doubled too, as Make and Ninja need it.
    fn words(&self, key: &str) -> Vec<String> {
        let split = |piece: &str| match cfg!(windows) {
            true => shlex::split(&piece.replace('\\', "/")),
            false => shlex::split(piece),
        };
        let pieces = self.all(key).into_iter().map(|piece| piece.replace("$$", "$"));
        pieces.filter_map(|piece| split(&piece)).flatten().collect()
    }
}

/// Groups each option with its value, as in `-Xcompiler -fopenmp` and `-include a.h`, so that
/// neither is dropped without the other.
fn with_their_values(words: Vec<String>) -> Vec<Vec<String>> {
    let mut options: Vec<Vec<String>> = Vec::new();
    for word in words {
        let is_option = word.starts_with('-') || (cfg!(windows) && word.starts_with('/'));
        match options.last_mut() {
            Some(last) if matches!(&last[..], [name] if !is_option || passes_on(name)) => {
                last.push(word);
            }
            _ => options.push(vec![word]),
        }
    }
    options
}

/// Whether this option hands the next word to another tool.
fn passes_on(option: &str) -> bool {
    (option.starts_with("-X") && !option.contains('=')) || option.ends_with("-options")
}

/// No answer makes the reader panic.
#[cfg(feature = "fuzzing")]
pub fn fuzz(bytes: &[u8], toolchain: &Toolchain) {
    let text = String::from_utf8_lossy(bytes);
    drop((Answer(&text).libraries(toolchain), Answer(&text).linked_files()));
}
