//! Links `library.c` into each object of a lazy build that has a package, or that hands kernels to CUDA.
//!
//! So the final link needs nothing new, whoever runs it. The linker's `--wrap` sends the object's calls
//! to the library. All its symbols are weak, so a program uses one copy.

use std::fs::File;
use std::path::Path;

use cubuild_engine::{CacheKey, Command, Reach, Storage, Workplace};
use cubuild_os::{Digest, search};
use cuda_model::{Failure, Platform};
use nvcc_phases::{Driver, PACKAGE_SECTION};
use object::elf::FileHeader64;
use object::read::archive::ArchiveFile;
use object::read::elf::{ElfFile64, FileHeader};
use object::{Architecture, LittleEndian, Object, ObjectSymbol, ReadCache, ReadRef};

use crate::context::CompileContext;
use crate::format::Format;
use crate::inspection::BITCODE;
use crate::role::Role;

const SOURCE: &str = include_str!("library.c");

/// What an object needs, to take part in a lazy build.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Need {
    Nothing,
    Library,
    /// It may name one of the functions, but holds a compiler's intermediate code.
    MachineCode,
}

/// Whether the objects for a platform can hold the library, and can run where cubuild does.
pub(super) fn suits(platform: &Platform) -> bool {
    let processor = std::env::consts::ARCH;
    ["x86_64", "aarch64"].contains(&processor)
        && platform.triple().starts_with(processor)
        && platform.triple().contains("linux")
}

/// The functions of CUDA's runtime that the library stands in front of.
fn wrapped_functions() -> impl Iterator<Item = &'static str> {
    SOURCE.lines().filter_map(|line| line.strip_prefix("WRAP(")?.split(',').next())
}

/// Whether a file is a lazy object, or a library or a program with one. Only its headers are read.
pub fn has_lazy_code(path: &Path) -> bool {
    let Ok(file) = File::open(path).map(ReadCache::new) else { return false };
    match ArchiveFile::parse(&file) {
        Ok(archive) => archive.members().flatten().any(|member| {
            let (start, size) = member.file_range();
            has_package(file.range(start, size))
        }),
        Err(_) => has_package(&file),
    }
}

fn has_package<'data>(binary: impl ReadRef<'data>) -> bool {
    let Ok(header) = FileHeader64::<LittleEndian>::parse(binary) else { return false };
    let sections = header.sections(LittleEndian, binary);
    sections
        .is_ok_and(|all| all.section_by_name(LittleEndian, PACKAGE_SECTION.as_bytes()).is_some())
}

/// What the output of a compile needs.
pub(crate) async fn need_of(context: &CompileContext<'_>, object: &str) -> Need {
    if context.options.lazy.is_none() || !suits(&context.request.graph.platform) {
        return Need::Nothing;
    }
    let object = object.to_owned();
    context.compute("look for kernels", move |place| Ok(need(&place.read(&object)?))).await
}

fn need(object: &[u8]) -> Need {
    let wrapped = Vec::from_iter(wrapped_functions());
    let is_wrapped = |name: &str| wrapped.contains(&name);
    let file = ElfFile64::<LittleEndian>::parse(object).ok();
    let is_intermediate = object.starts_with(BITCODE)
        || file.as_ref().is_some_and(|file| file.section_by_name(".gnu.lto_.opts").is_some());
    if is_intermediate && wrapped.iter().any(|name| search::contains(object, name)) {
        return Need::MachineCode;
    }
    let native =
        if cfg!(target_arch = "aarch64") { Architecture::Aarch64 } else { Architecture::X86_64 };
    let calls = file.filter(|file| file.architecture() == native).is_some_and(|file| {
        file.symbols().any(|symbol| symbol.is_undefined() && symbol.name().is_ok_and(is_wrapped))
    });
    if calls || has_package(object) { Need::Library } else { Need::Nothing }
}

/// Replaces `object` by one that holds the library too.
pub(crate) async fn link_into(context: &CompileContext<'_>, object: &str) -> Result<(), Failure> {
    let is_host_compiler = |tool: &&String| Driver::of(tool).is_some_and(|it| it != Driver::Nvcc);
    let tools = context.action.args.iter().take(1).chain(context.action.tools.iter());
    let compiler = tools.into_iter().find(is_host_compiler).map_or("gcc", String::as_str);
    let [source, library, linked] =
        ["library.c", "library.o", "linked.o"].map(|name| context.private(name));
    let command = |args: &[&str], output: &str| {
        let args = [&[compiler], args, &["-o", output]].concat().into_iter().map(str::to_owned);
        let command = context.command(Role::LazyLibrary, args.collect());
        Command { outputs: vec![Format::Object.output(output)], ..command }
    };
    let run = async |command| {
        let result = context.run(command).await;
        if result.succeeded() {
            Ok(result)
        } else {
            Err(context.failure(result.code, result.printed))
        }
    };

    let compile = command(&["-x", "c", "-c", "-O1", "-fPIC", &source], &library);
    let key = CacheKey::new(compile.clone()).with(Digest::of(SOURCE.as_bytes()));
    let key = CacheKey { reach: Reach::Local, ..key };
    if !context.has_cache() || context.restore(&key).await.is_err() {
        context.write(&source, SOURCE).await;
        let result = run(compile).await?;
        if context.has_cache() {
            context.store(Storage::new(key, result)).await;
        }
    }
    let wraps: String = wrapped_functions().map(|name| format!(",--wrap={name}")).collect();
    run(command(
        &["-r", "-nostdlib", "-no-pie", &format!("-Wl{wraps}"), object, &library],
        &linked,
    ))
    .await?;
    let object = object.to_owned();
    let replace = move |place: &Workplace<'_>| place.write(&object, &place.read(&linked)?);
    context.compute("take the linked object", replace).await;
    Ok(())
}
