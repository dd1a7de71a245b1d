//! Which probes CMake is given for some consumers. `probe.cmake` makes a target of each.

use cuda_arch::Standard;
use cuda_model::internal::Consumer;
use cuda_model::{Language, TargetKind};

/// The probes of one run, each described as a consumer.
pub(super) struct Probes {
    all: Vec<Consumer>,
    has_c: bool,
    /// Whether CMake has enabled CUDA.
    pub(super) has_cuda: bool,
}

/// The names of the probes that together tell what a consumer gets.
pub(super) struct ProbeNames {
    /// It is just like the consumer.
    pub(super) alike: String,
    /// It has no libraries, and so shows what CMake passes in any case.
    pub(super) bare: String,
    /// It has the oldest standard, so that any standard which a library needs shows.
    pub(super) oldest: String,
}

impl Probes {
    pub(super) fn new(consumers: &[Consumer], has_c: bool, has_cuda: bool) -> Self {
        let mut probes = Self { all: Vec::new(), has_c, has_cuda };
        for consumer in consumers {
            for probe in probes.of(consumer) {
                if !probes.all.contains(&probe) {
                    probes.all.push(probe);
                }
            }
        }
        probes
    }

    /// The language whose answer serves for `language`. C++ stands in for one that CMake lacks.
    pub(super) fn stand_in(&self, language: Language) -> Language {
        match language {
            Language::C if self.has_c => Language::C,
            Language::Cuda if self.has_cuda => Language::Cuda,
            _ => Language::Cxx,
        }
    }

    pub(super) fn names(&self, consumer: &Consumer) -> ProbeNames {
        let [alike, bare, oldest] = self.of(consumer).map(|probe| {
            name(self.all.iter().position(|known| *known == probe).unwrap_or(self.all.len()))
        });
        ProbeNames { alike, bare, oldest }
    }

    /// The arguments of each call of `cubuild_probe`.
    pub(super) fn arguments(&self) -> impl Iterator<Item = Vec<String>> {
        self.all.iter().enumerate().map(|(index, probe)| {
            let mut words = vec!["TYPE", target_type(probe.kind), "STANDARD", probe.std.year()];
            if let Some(standard) = probe.c_std {
                let year = match standard.year() {
                    "89" => "90",
                    "2x" => "23",
                    same => same,
                };
                let extensions = if standard.to_string().starts_with("gnu") { "ON" } else { "OFF" };
                words.extend(["C_STANDARD", year, "C_EXTENSIONS", extensions]);
            }
            words.push("SOURCES");
            words.extend(probe.languages.iter().map(|language| match language {
                Language::C => "empty.c",
                Language::Cuda => "empty.cu",
                _ => "empty.cpp",
            }));
            words.push("LIBRARIES");
            words.extend(probe.libraries.iter().map(String::as_str));
            [name(index)].into_iter().chain(words.into_iter().map(str::to_owned)).collect()
        })
    }

    /// The probes in the order of [`ProbeNames`].
    fn of(&self, consumer: &Consumer) -> [Consumer; 3] {
        let with_languages = |wanted: &dyn Fn(Language) -> bool| {
            let all = [Language::C, Language::Cxx, Language::Cuda].into_iter();
            Consumer {
                languages: all.filter(|language| wanted(*language)).collect(),
                ..consumer.clone()
            }
        };
        let is_used =
            |language| consumer.languages.iter().any(|used| self.stand_in(*used) == language);
        let alike = with_languages(&is_used);
        let bare = Consumer { libraries: Vec::new(), ..alike.clone() };
        // CUDA sources share their standard with C++, even where a target has no others.
        let mut oldest = with_languages(&|language| language == Language::Cxx || is_used(language));
        oldest.std = Standard::cxx("03").unwrap_or(oldest.std);
        [alike, bare, oldest]
    }
}

fn name(index: usize) -> String {
    format!("cubuild_{index}")
}

fn target_type(kind: TargetKind) -> &'static str {
    match kind {
        TargetKind::Executable => "EXECUTABLE",
        TargetKind::Shared => "SHARED",
        TargetKind::Module => "MODULE",
        TargetKind::Static => "STATIC",
        _ => "OBJECT",
    }
}
