//! The project that shows what one row's code observes.

use super::table::{Expected, Observation};

/// Each of these is the name of a CUDA source and of a C++ source.
pub(super) const NAMES: [&str; 2] = ["one", "other"];

/// A string is hashed, so that it leaves no trace in the object that a shortcut could search for.
/// The unused header gives pruning something to remove.
const PRELUDE: &str = r#"#pragma once
#include <ratio>
#ifdef __CUDACC__
#define BOTH __host__ __device__
#else
#define BOTH
#endif
#define QUOTED(...) #__VA_ARGS__
#define TEXT(...) QUOTED(__VA_ARGS__)
using Seen = unsigned long long;
BOTH constexpr Seen seen(Seen number) { return number; }
template <class C> BOTH constexpr Seen seen(const C *text) { return *text ? seen(text + 1) * 1000003 + *text : 1; }
void show(const char *label, Seen (*look)(int));
bool is_exported(const char *symbol);
"#;

/// It computes each value in a process of its own, which a failed assertion may end.
pub(super) const MAIN: &str = r#"#include <dlfcn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>
void show(const char *label, unsigned long long (*look)(int)) {
  if (fork() == 0) _exit(dprintf(2, "%s: %llu\n", label, look(0)) < 0);
  wait(nullptr);
}
bool is_exported(const char *symbol) { return dlsym(RTLD_DEFAULT, symbol) != nullptr; }
void one_cu(), other_cu(), one_cpp(), other_cpp();
int main() { one_cu(), other_cu(), one_cpp(), other_cpp(); }
"#;

impl Observation {
    pub(super) fn manifest(&self) -> String {
        // In machine code, a value that may differ cannot be told from the rest.
        let first = if self.expected == Expected::DistinctValues { "80-virtual" } else { "80" };
        format!(
            "[project]\nname = 'observer'\narchitectures = '{first} 86-virtual'\n\
             [target.main]\nkind = 'static'\nsources = 'main.cpp'\n\
             [target.app]\nkind = 'executable'\nsources = 'src/*.{{cu,cpp}}'\ndeps = 'main'\n{}\n",
            self.settings
        )
    }

    pub(super) fn header(&self) -> String {
        let (code, looks) = (self.code.replace('@', "header"), self.looks("header", "header"));
        format!("{PRELUDE}{code}\n{looks}{}\n", self.across[0])
    }

    pub(super) fn source(&self, header: &str, name: &str, extension: &str) -> String {
        let mut text = format!("#include \"{header}\"\n{}\n", self.across[1]);
        text += &(self.code.replace('@', "source") + "\n");
        text += &(self.looks("source", "header") + &self.looks("source", "source"));
        let names = |count: usize| {
            let places = ["header_header", "source_header", "source_source"].into_iter();
            places.flat_map(move |place| (0..count).map(move |number| format!("{place}_{number}")))
        };
        if extension == "cu" {
            text += &format!("__global__ void {name}_kernel(Seen *out, int unknown) {{\n");
            let looks = names(self.values.len()).enumerate();
            text.extend(looks.map(|(place, look)| format!("  out[{place}] = {look}(unknown);\n")));
            text += "}\n";
        }
        text += &format!("void {name}_{extension}() {{\n");
        let shown = names(self.values.len() + self.host_values.len());
        text.extend(shown.map(|look| format!("  show(\"{name}.{extension} {look}\", {look});\n")));
        text + "}\n"
    }

    /// The functions in one `place` that compute the values from the code of the `origin`.
    fn looks(&self, place: &str, origin: &str) -> String {
        let for_both = self.values.iter().map(|value| ("BOTH", value));
        let values = for_both.chain(self.host_values.iter().map(|value| ("", value)));
        let look = |(number, (side, value)): (usize, (&str, &&str))| {
            format!(
                "static inline {side} Seen {place}_{origin}_{number}([[maybe_unused]] int unknown) {{\n  \
                 return seen({});\n}}\n",
                value.replace('@', origin)
            )
        };
        values.enumerate().map(look).collect()
    }
}
