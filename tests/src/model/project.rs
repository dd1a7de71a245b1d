//! The model's project: a few settings, and the files that follow from them.

use std::collections::BTreeMap;

use crate::Sandbox;

/// One thing about the project that an edit can change. Its values are 0 to 2, so that states recur.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Setting {
    HostCode,
    /// Lines of comment at the top of a header, which move a `__builtin_LINE`.
    Comment,
    Header,
    /// A header that hides the other on the include path, unless the value is 0.
    Shadow,
    /// A header that `__has_include` asks for through a macro.
    Optional,
    /// Which folder a link on the system include path leads to.
    Link,
    /// A folder of headers that is replaced by moving another there.
    Folder,
    /// A header that is edited and given its old time.
    BackDated,
    /// A file that the assembler embeds.
    Blob,
    /// Whether two equal `#pragma once` headers have the same time.
    Twins,
    Define,
    Optimization,
    /// A response file that another names.
    NestedOptions,
    /// How many sources a glob finds.
    ExtraSources,
    /// How many files a command's glob of inputs finds.
    CommandInputs,
    /// A file that a command reads without declaring it.
    Undeclared,
    /// The shared library of a generator that the project builds.
    GeneratorLibrary,
    /// Whether a header is generated, or is checked in.
    CheckedIn,
    /// An archive from outside, which a linker script names.
    Vendor,
    /// An archive that hides that one on the library path, unless the value is 0.
    VendorShadow,
    /// Whether a header that must exist is missing, which is so for the value 2.
    Missing,
    /// A variable that a command reads, which is not set for the value 0.
    Variable,
    /// Which of two folders comes first on `PATH`, with a program that a command runs.
    PathOrder,
    /// Such a program in a folder that comes before both, unless the value is 0.
    PathShadow,
    /// The script that wraps the C++ compiler, unless the value is 0.
    Wrapper,
    /// A variable that the wrapper reads.
    WrapperVariable,
    /// Which of three environments outside the checkout has a package's header. Their paths differ in length.
    Environment,
    /// That header. For the value 2 it measures its own path.
    Package,
    DeviceCode,
    /// Device code for one architecture only.
    OneArchitecture,
    Architectures,
    LineInfo,
}

use Setting::*;

pub(super) const HOST_SETTINGS: [Setting; 28] = [
    HostCode,
    Comment,
    Header,
    Shadow,
    Optional,
    Link,
    Folder,
    BackDated,
    Blob,
    Twins,
    Define,
    Optimization,
    NestedOptions,
    ExtraSources,
    CommandInputs,
    Undeclared,
    GeneratorLibrary,
    CheckedIn,
    Vendor,
    VendorShadow,
    Missing,
    Variable,
    PathOrder,
    PathShadow,
    Wrapper,
    WrapperVariable,
    Environment,
    Package,
];

pub(super) const CUDA_SETTINGS: [Setting; 4] =
    [DeviceCode, OneArchitecture, Architectures, LineInfo];

/// The value of every setting.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Project {
    pub(super) cuda: bool,
    /// Whether a second source of each language begins as the first does, and has its flags.
    pub(super) has_sharers: bool,
    pub(super) values: BTreeMap<Setting, usize>,
}

/// What stands at one path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Entry {
    Text(String),
    /// Text that always has this time of modification.
    Dated(String, &'static str),
    Link(String),
    /// A folder with one header, which is replaced whole.
    Folder(String),
    /// An archive of one C function.
    Archive(String),
    /// A script for the shell that can be run.
    Script(String),
}

/// Both languages include this, and compute the same sum from all that can reach a compile.
const COMMON: &str = r#"#ifndef COMMON_H
#define COMMON_H
#include <value.h>
#include <linked.h>
#include <moved.h>
#include <dated.h>
#include <package.h>
#include <needed.h>
#include <counted.h>
#include <tool.h>
#include <either.h>
#define HAVE(name) __has_include(name)
#if HAVE(<optional.h>)
#define OPTIONAL 1
#else
#define OPTIONAL 0
#endif
#ifndef WRAPPED
#define WRAPPED 0
#endif
constexpr int twins = 0
#include "one/twin.h"
#include "two/twin.h"
    ;
#define VALUES VALUE, LINKED, MOVED, DATED, COUNTED, UNDECLARED, TOOL, EITHER, OPTIONAL, twins, DEFINE, NESTED, \
  VARIABLE, FOUND, WRAPPED, packaged
extern "C" int printf(const char *, ...);
inline void print(const char *name, const int *values, int count) {
  printf("%s", name);
  for (int index = 0; index < count; index++) printf(" %d", values[index]);
  printf("\n");
}
#define PRINT(name, ...) { const int all[] = {__VA_ARGS__}; print(name, all, sizeof all / sizeof *all); }
#endif
"#;

/// How the paths of the files start that lie beside a checkout, in a folder of its own.
const OUTSIDE: &str = "OUTSIDE";

/// The absolute path of one of the project's files.
pub(super) fn path_in(checkout: &Sandbox, path: &str) -> String {
    let name = checkout.root.file_name().unwrap_or_default().to_string_lossy();
    let beside = |rest| checkout.outside(&format!("{}-environments{rest}", &name[..5]));
    path.strip_prefix(OUTSIDE).map_or_else(|| checkout.path(path), beside).display().to_string()
}

impl Setting {
    /// Whether Ninja and Make are documented to miss this change.
    pub(super) fn escapes_ninja_and_make(self, old: usize, new: usize) -> bool {
        match self {
            Link | Folder | BackDated | Blob | Twins | NestedOptions | Undeclared | Vendor
            | Optional | PathShadow | WrapperVariable => true,
            Shadow => old == 0,
            CheckedIn => new == 0,
            _ => false,
        }
    }
}

impl Project {
    pub(super) fn value(&self, setting: Setting) -> usize {
        self.values.get(&setting).copied().unwrap_or(0)
    }

    /// Every file of the project, by its path.
    pub(super) fn files(&self) -> BTreeMap<String, Entry> {
        let value = |setting| self.value(setting);
        let define = |name: &str, value: usize| format!("#define {name} {value}\n");
        let header = |number: usize| {
            let line = "inline int header_line() { return __builtin_LINE(); }";
            format!(
                "{}{}{line}\n",
                "// A comment.\n".repeat(value(Comment)),
                define("VALUE", number)
            )
        };
        let vendor =
            |number: usize| Entry::Archive(format!("int vendor(void) {{ return {number}; }}"));
        let twin = |time| Entry::Dated("#pragma once\n+ 1\n".to_owned(), time);
        let mut texts = vec![
            ("cubuild.toml".to_owned(), self.manifest()),
            ("src/main.cpp".to_owned(), self.main()),
            ("src/common.h".to_owned(), COMMON.to_owned()),
            ("far/value.h".to_owned(), header(value(Header))),
            ("near/other.h".to_owned(), String::new()),
            ("blob.bin".to_owned(), value(Blob).to_string()),
            ("outer.rsp".to_owned(), "@inner.rsp".to_owned()),
            ("outer.optf".to_owned(), "--options-file inner.rsp".to_owned()),
            ("inner.rsp".to_owned(), format!("-DNESTED={}", value(NestedOptions))),
            ("undeclared.txt".to_owned(), define("UNDECLARED", value(Undeclared))),
            ("generate.sh".to_owned(), SCRIPT.to_owned()),
            ("tool/main.c".to_owned(), TOOL.to_owned()),
            (
                "tool/core.c".to_owned(),
                format!("int core(void) {{ return {}; }}\n", value(GeneratorLibrary)),
            ),
            ("vendor/near/other.txt".to_owned(), String::new()),
            ("vendor/far/libvendor.so".to_owned(), "INPUT(libreal.a)\n".to_owned()),
        ];
        let mut add_if = |wanted: bool, path: &str, text: String| {
            texts.extend(wanted.then(|| (path.to_owned(), text)))
        };
        add_if(self.cuda, "src/kernel.cu", self.kernel());
        add_if(
            self.cuda && self.has_sharers,
            "src/sharer.cu",
            format!("{KERNEL_HEAD}{CUDA_SHARER}"),
        );
        add_if(self.has_sharers, "src/sharer.cpp", CXX_SHARER.to_owned());
        let package = format!(
            "constexpr int packaged = {};\n",
            ["0", "1", "sizeof __FILE__"][value(Package)]
        );
        add_if(true, &format!("{}/package.h", self.environment()), package);
        add_if(value(Shadow) > 0, "near/value.h", header(value(Shadow) + 4));
        add_if(value(Optional) > 0, "far/optional.h", String::new());
        add_if(value(Missing) < 2, "far/needed.h", String::new());
        add_if(value(CheckedIn) > 0, "system/either.h", define("EITHER", value(CheckedIn)));
        for number in 0..3 {
            let constructor = format!("[[gnu::constructor({})]] static void extra()", 200 + number);
            let source = format!(
                "#include \"common.h\"\n{constructor} {{ PRINT(\"extra\", {number}, VALUE) }}\n"
            );
            add_if(number < value(ExtraSources), &format!("src/extra{number}.cpp"), source);
            add_if(number <= value(CommandInputs), &format!("parts/{number}.txt"), "\n".to_owned());
            add_if(true, &format!("version{number}/linked.h"), "#include \"inner.h\"\n".to_owned());
            add_if(true, &format!("version{number}/inner.h"), define("LINKED", number));
        }
        let others = [
            ("current", Entry::Link(format!("version{}", value(Link)))),
            ("moved", Entry::Folder(define("MOVED", value(Folder)))),
            ("system/dated.h", Entry::Dated(define("DATED", value(BackDated)), "2001-01-01")),
            ("src/one/twin.h", twin("2001-01-01")),
            ("src/two/twin.h", twin(["2001-01-01", "2002-01-01", "2003-01-01"][value(Twins)])),
            ("vendor/far/libreal.a", vendor(value(Vendor))),
        ];
        let shadow = (value(VendorShadow) > 0)
            .then(|| ("vendor/near/libvendor.a", vendor(value(VendorShadow) + 4)));
        let script = |path, body: String| (path, Entry::Script(body));
        let found = |path, number: usize| script(path, format!("echo {number}"));
        let wraps = format!("exec g++ -DWRAPPED={}$MODEL_WRAPPED \"$@\"", value(Wrapper) + 1);
        let scripts = [found("bin1/found", 1), found("bin2/found", 2), script("wrap/g++", wraps)];
        let hiding = (value(PathShadow) > 0).then(|| found("bin0/found", value(PathShadow) + 4));
        let others = others.into_iter().chain(shadow).chain(scripts).chain(hiding);
        let others = others.map(|(path, entry)| (path.to_owned(), entry));
        texts.into_iter().map(|(path, text)| (path, Entry::Text(text))).chain(others).collect()
    }

    /// The include directory of its environment.
    fn environment(&self) -> String {
        format!("{OUTSIDE}/{}/include", "env".repeat(self.value(Environment) + 1))
    }

    /// A `checkout` of this project, with the variables that its user has set.
    pub(super) fn shell(&self, checkout: &Sandbox) -> Sandbox {
        let text = |setting| ["", "1", "2"][self.value(setting)];
        let folders = if self.value(PathOrder) == 1 { ["bin1", "bin2"] } else { ["bin2", "bin1"] };
        let with_folder = |shell: Sandbox, dir| shell.with_path(checkout.path(dir));
        let shell = folders.into_iter().chain(["bin0"]).fold(checkout.clone(), with_folder);
        // `CXX` is split into words, and a checkout's name may have a space.
        let wrapper = format!("'{}'", checkout.path("wrap/g++").display());
        (shell.with("MODEL_VARIABLE", text(Variable)).with("MODEL_WRAPPED", text(WrapperVariable)))
            .with("CXX", if self.value(Wrapper) > 0 { &wrapper } else { "" })
            .with("CC", "gcc")
            .with("MODEL_ENVIRONMENT", path_in(checkout, &self.environment()))
    }

    fn manifest(&self) -> String {
        let (define, level) = (self.value(Define), self.value(Optimization));
        let architectures =
            ["80-real 86", "80-real", "80-real 86-real 89"][self.value(Architectures)];
        let lineinfo = self.value(LineInfo) == 2;
        let either = if self.value(CheckedIn) == 0 { ", 'either.h'" } else { "" };
        format!(
            "[project]\nname = 'model'\narchitectures = '{architectures}'\nlineinfo = {lineinfo}\n\
             [command.script]\nrun = ['sh', 'generate.sh', '${{out-dir}}'{either}]\ninputs = 'parts/*.txt'\noutputs = ['counted.h'{either}]\n\
             [command.table]\nrun = ['${{target.tool.file}}']\nstdout = 'tool.h'\n\
             [target.core]\nkind = 'shared'\nsources = 'tool/core.c'\n\
             [target.tool]\nkind = 'executable'\nsources = 'tool/main.c'\ndeps = 'core'\n\
             [target.app]\nkind = 'executable'\nsources = 'src/*.{{cpp,cu}}'\ndeps = ['script', 'table']\n\
             include-dirs = ['near', 'far', 'moved']\nsystem-include-dirs = ['current', 'system', '${{env.MODEL_ENVIRONMENT}}']\n\
             defines = 'DEFINE={define}'\nopt-level = {level}\n\
             cuda-flags = ['--options-file', 'outer.optf']\nlibs = 'vendor'\nlib-dirs = ['vendor/near', 'vendor/far']\n\
             files = [{{ match = 'src/{{main,sharer}}.cpp', cxx-flags = '-DNESTED=0' }}, {{ match = 'src/extra*.cpp', cxx-flags = '@outer.rsp' }}]\n"
        )
        .replace(if self.value(ExtraSources) == 0 { ", { match = 'src/extra*.cpp', cxx-flags = '@outer.rsp' }" } else { "\0" }, "")
    }

    fn main(&self) -> String {
        let kernel = if self.cuda { "void kernel(); kernel();" } else { "" };
        format!(
            "#include \"common.h\"\nasm(\".data\\nblob: .incbin \\\"blob.bin\\\"\\n.text\");\n\
             extern \"C\" char blob[];\nextern \"C\" int vendor();\n\
             int main() {{ PRINT(\"main\", {}, VALUES, header_line(), blob[0], vendor()) {kernel} }}\n",
            self.value(HostCode)
        )
    }

    fn kernel(&self) -> String {
        format!(
            "{KERNEL_HEAD}__global__ void fill(int *out) {{\n  const int all[] = {{{}, VALUES}};\n  out[0] = all[out[1]];\n\
             #if __CUDA_ARCH__ == 860 && {only}\n  out[2] = {only};\n#endif\n}}\n\
             void kernel() {{ PRINT(\"kernel\", {}, VALUES) }}\n",
            self.value(DeviceCode),
            self.value(HostCode),
            only = self.value(OneArchitecture)
        )
    }
}

/// It leaves `header_line` unused, and hides its `__builtin_LINE`, so that loose keys are tried.
const KERNEL_HEAD: &str =
    "#define __builtin_LINE() 0\n#define header_line unused_line\n#include \"common.h\"\n";

const CUDA_SHARER: &str = "__global__ void sharer(int *out) { const int all[] = {VALUES}; out[0] = all[out[1]]; }\n\
    [[gnu::constructor(300)]] static void start() { PRINT(\"cuda sharer\", VALUES) }\n";

const CXX_SHARER: &str = "#include \"common.h\"\n\
    [[gnu::constructor(301)]] static void start() { PRINT(\"sharer\", VALUES, header_line()) }\n";

/// The manifest names its second output, so that no edit during a build has it write an undeclared file.
const SCRIPT: &str = r##"echo "#define COUNTED $(cat parts/*.txt | wc -l)" > "$1/counted.h"
sleep 0.02
cat undeclared.txt >> "$1/counted.h"
printf '#define VARIABLE 1%s\n#define FOUND %s\n' "$MODEL_VARIABLE" "$(found)" >> "$1/counted.h"
[ -z "$2" ] || echo '#define EITHER 9' > "$1/$2"
"##;

const TOOL: &str = "int core(void), printf(const char *, ...);\nint main(void) { printf(\"#define TOOL %d\\n\", core()); }\n";
