//! `cubuild.rs`, which embeds device code, and the cfgs that tell a crate what was built.

use std::collections::BTreeSet;
use std::path::Path;

use cuda_arch::ArchSet;
use cuda_model::{FilePath, Language, Product, Project, TargetKind};

use super::directives::Directives;
use crate::{Error, Plan};

const KEYWORDS: &str = "abstract as async await become box break const continue crate do dyn else enum extern false final fn for gen if impl \
    in let loop macro match mod move mut override priv pub ref return self static struct super trait true try type typeof unsafe unsized use \
    virtual where while yield";

/// One file of device code, as the module shows it.
struct Item {
    /// The source's stem as an identifier.
    stem: String,
    /// `SM_80` or `COMPUTE_80`, with the architecture's own name. A fatbin has none.
    arch: Option<(String, String)>,
    /// There is no file on docs.rs.
    path: Option<String>,
}

pub(super) fn all_architectures(products: &[Product]) -> ArchSet {
    products
        .iter()
        .flat_map(|product| &product.sources)
        .flat_map(|source| source.architectures.iter())
        .collect()
}

pub(super) fn write(plan: &Plan, out_dir: &Path, directives: &mut Directives) -> Result<(), Error> {
    let graph = &plan.graph;
    let architectures: Vec<String> =
        all_architectures(&graph.products).iter().map(|(arch, _)| arch.to_string()).collect();
    let sources = graph.products.iter().flat_map(|product| &product.sources);
    let built: BTreeSet<String> =
        sources.filter(|source| !source.omitted).map(|source| source.path.to_string()).collect();
    cfgs(&plan.loaded.project, &architectures, &built, directives);
    let modules = graph.products.iter().filter(|product| product.kind.is_device()).map(|product| {
        let items = product.device_files.iter().map(|file| {
            item(&file.source, product.kind, file.arch, Some(graph.layout.absolute(&file.path)))
        });
        (product.name.as_str(), product.kind, items.collect())
    });
    write_file(out_dir, &architectures, modules.collect())
}

/// The same names with no bytes, so that documentation builds without a toolkit.
pub(super) fn write_placeholders(
    project: &Project,
    out_dir: &Path,
    directives: &mut Directives,
) -> Result<(), Error> {
    cfgs(project, &[], &cuda_sources(project), directives);
    let everything = cuda_arch::Support::new(
        cuda_arch::Version::new(u32::MAX, 0, 0),
        (20..300).map(cuda_arch::Arch::new),
        cuda_arch::Arch::new(75),
    );
    let modules = project.targets.iter().filter(|target| target.kind.is_device()).map(|target| {
        let request = target
            .settings
            .architectures
            .as_ref()
            .or(project.settings.architectures.as_ref())
            .filter(|request| !request.to_string().contains("all"));
        let set = request
            .and_then(|request| request.resolve(&everything, &cuda_arch::Gpus::NotProbed).ok())
            .map(|resolved| resolved.set);
        let mut archs: Vec<_> =
            set.iter().flat_map(|set| set.iter()).map(|(arch, _)| Some(arch)).collect();
        if archs.is_empty() || target.kind == TargetKind::Fatbin {
            archs =
                vec![Some(everything.default_arch()).filter(|_| target.kind != TargetKind::Fatbin)];
        }
        let sources = target.sources.iter().filter(|path| !path.as_str().ends_with('h'));
        (
            target.name.as_str(),
            target.kind,
            sources
                .flat_map(|source| archs.iter().map(|arch| item(source, target.kind, *arch, None)))
                .collect(),
        )
    });
    write_file(out_dir, &[], modules.collect())
}

fn cuda_sources(project: &Project) -> BTreeSet<String> {
    let sources = project.targets.iter().flat_map(|target| &target.sources);
    sources.filter(|path| Language::of(path).is_some()).map(FilePath::to_string).collect()
}

fn cfgs(
    project: &Project,
    architectures: &[String],
    built: &BTreeSet<String>,
    directives: &mut Directives,
) {
    let files: Vec<String> =
        cuda_sources(project).union(built).map(|path| format!("{path:?}")).collect();
    directives.add("rustc-check-cfg", "cfg(cuda_arch, values(any()))");
    directives.add("rustc-check-cfg", format!("cfg(cuda_file, values({}))", files.join(", ")));
    architectures
        .iter()
        .for_each(|arch| directives.add("rustc-cfg", format!("cuda_arch={arch:?}")));
    built.iter().for_each(|path| directives.add("rustc-cfg", format!("cuda_file={path:?}")));
}

fn item(
    source: &FilePath,
    kind: TargetKind,
    arch: Option<cuda_arch::Arch>,
    path: Option<String>,
) -> Item {
    let prefix = if kind == TargetKind::Ptx { "COMPUTE" } else { "SM" };
    let arch = arch.map(|arch| (format!("{prefix}_{arch}").to_ascii_uppercase(), arch.to_string()));
    Item { stem: identifier(source.stem()).to_ascii_uppercase(), arch, path }
}

fn identifier(text: &str) -> String {
    let name = text.replace(|c: char| !c.is_ascii_alphanumeric(), "_").to_ascii_lowercase();
    let lead = if name.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "n" };
    format!("{lead}{name}")
}

fn write_file(
    out_dir: &Path,
    architectures: &[String],
    modules: Vec<(&str, TargetKind, Vec<Item>)>,
) -> Result<(), Error> {
    let mut text = format!(
        "// Generated by cubuild.\n\n/// The GPU architectures that this crate's CUDA code is built for, lowest first.\n\
         #[allow(dead_code)]\npub const CUDA_ARCHITECTURES: &[&str] = &{architectures:?};\n"
    );
    for (name, kind, items) in modules {
        let module = identifier(name);
        let suffix =
            if KEYWORDS.split_whitespace().any(|keyword| keyword == module) { "_" } else { "" };
        text += &format!(
            "\n/// The device code of the target `{}`.\n#[allow(dead_code)]\npub mod {module}{suffix} {{\n",
            identifier(name)
        );
        if kind != TargetKind::Ptx {
            text += "    #[repr(C, align(16))]\n    struct Aligned<T: ?Sized>(T);\n";
        }
        for group in items.chunk_by(|a, b| a.stem == b.stem) {
            text.extend(group.iter().map(|item| constant(item, kind)));
            text += &overview(group, kind);
        }
        text += "}\n";
    }
    let path = out_dir.join("cubuild.rs");
    cubuild_os::write_if_changed(&path, text.as_bytes())
        .map(drop)
        .map_err(Error::io("write", &path))
}

fn constant(Item { stem, arch, path }: &Item, kind: TargetKind) -> String {
    let name = arch.as_ref().map_or(stem.clone(), |(suffix, _)| format!("{stem}_{suffix}"));
    let what = arch.as_ref().map_or("A fatbin with every architecture".to_owned(), |(_, arch)| {
        format!("The code for architecture {arch}")
    });
    if kind == TargetKind::Ptx {
        let text =
            path.as_ref().map_or("\"\"".to_owned(), |path| format!("include_str!({path:?})"));
        // nvcc ends the PTX of some compiles with a zero byte of its own.
        return format!(
            "\n    /// {what}, as PTX.\n    pub const {name}: &str = match {name}_CSTR.to_str() {{\n        Ok(text) => text,\n        Err(_) => panic!(\"PTX is text\"),\n    }};\n\
             \n    /// The same as a C string, for the driver API.\n    pub const {name}_CSTR: &::core::ffi::CStr =\n        \
             match ::core::ffi::CStr::from_bytes_until_nul(concat!({text}, \"\\0\").as_bytes()) {{\n            Ok(text) => text,\n            Err(_) => panic!(\"a zero byte was added\"),\n        }};\n"
        );
    }
    let bytes = path.as_ref().map_or("[]".to_owned(), |path| format!("*include_bytes!({path:?})"));
    format!(
        "\n    /// {what}, aligned for the driver.\n    pub static {name}: &[u8] = {{\n        static BYTES: &Aligned<[u8]> = &Aligned({bytes});\n        &BYTES.0\n    }};\n"
    )
}

/// Names that stay the same whichever architectures are built.
fn overview(group: &[Item], kind: TargetKind) -> String {
    let pairs: Vec<(String, &String)> = group
        .iter()
        .filter_map(|item| {
            item.arch.as_ref().map(|(suffix, arch)| (format!("{}_{suffix}", item.stem), arch))
        })
        .collect();
    let Some((lowest, _)) = pairs.first() else { return String::new() };
    let (stem, element) = (&group[0].stem, if kind == TargetKind::Ptx { "&str" } else { "&[u8]" });
    let list: Vec<String> =
        pairs.iter().map(|(name, arch)| format!("({arch:?}, {name})")).collect();
    let mut text = format!(
        "\n    /// Each architecture with its code, lowest first.\n    pub static {stem}_ALL: &[(&str, {element})] = &[{}];\n",
        list.join(", ")
    );
    if kind == TargetKind::Ptx {
        text += &format!(
            "\n    /// The PTX of the lowest architecture, which runs on the most GPUs.\n    pub const {stem}: &str = {lowest};\n"
        );
        text += &format!(
            "\n    /// The same as a C string, for the driver API.\n    pub const {stem}_CSTR: &::core::ffi::CStr = {lowest}_CSTR;\n"
        );
    }
    text
}
