//! `compile-kernel`: what a lazy program starts when it first uses a kernel or a variable.
//!
//! The other side of this exchange, and its format, is in `library.c` of the crate `cuda-fast-path`.

use std::io::{self, Read, Write};

use cubuild::Config;
use cubuild::arch::Arch;
use cubuild::direct::{Direct, LazyCompile, LazyFile, LazyModule};
use cubuild::kernels::{demangle, short_name};
use cubuild::model::BuildError;

use crate::error::Error;
use crate::session::{Session, given};

/// A kernel of CUTLASS has a name of several thousand characters.
const LONGEST_NAME: usize = 100;

/// A package begins with a mark of this length, and then its own size.
const MARK_LENGTH: usize = 8;

/// Answers with the module that has the kernel `symbol`, or else the variables.
pub(crate) fn compile_kernel(
    session: &Session,
    gpus: &str,
    symbol: Option<&str>,
) -> Result<u8, Error> {
    let gpus = gpus.split(',').map(str::parse).collect::<Result<Vec<Arch>, _>>();
    let mut gpus = gpus.map_err(Error::Arch)?;
    gpus.sort_unstable();
    gpus.dedup();
    let package = read_package().map_err(BuildError::io("read", "the program's request"))?;
    let name = symbol.map_or("the variables".to_owned(), name_of);
    let file = match LazyFile::read(&package) {
        Ok(file) => file,
        Err(why) => {
            tell!("cubuild: there is no code for {name}: {why}");
            return Ok(1);
        }
    };
    let source = file.source().file_name().unwrap_or_default().to_string_lossy().into_owned();
    let subject = format!("{name} of {source}");
    let targets = Vec::from_iter(gpus.iter().map(|gpu| format!("sm_{gpu}"))).join(", ");
    let announce = move |compile| match compile {
        LazyCompile::Kernel => tell!("cubuild: compiling {name} of {source} for {targets}"),
        LazyCompile::File(None) => {
            tell!("cubuild: compiling all of {source} for {targets}, for its variables")
        }
        LazyCompile::File(Some(why)) => {
            tell!("cubuild: compiling all of {source} for {name}: {}", demangled(&why))
        }
    };
    match file.module(direct(session, &file)?.into_parts(), symbol, &gpus, announce) {
        // A program that has ended meanwhile needs no answer.
        Ok(module) => Ok(answer(&module).map_or(1, |()| 0)),
        Err(why) => {
            tell!("cubuild: there is no code for {subject}: {why}");
            Ok(1)
        }
    }
}

fn direct(session: &Session, file: &LazyFile) -> Result<Direct, Error> {
    let env =
        given(session.env.clone(), file.cache_dir(), |env, dir| env.with("CUBUILD_CACHE_DIR", dir));
    let direct = Config::new(env).lazy(false).direct()?.cancel(session.cancel_unless_ignored());
    Ok(given(direct, crate::launch::jobs(session)?, Direct::jobs))
}

fn read_package() -> io::Result<Vec<u8>> {
    let (mut mark, mut size) = ([0; MARK_LENGTH], [0; size_of::<u64>()]);
    io::stdin().read_exact(&mut mark)?;
    io::stdin().read_exact(&mut size)?;
    let mut package = [mark, size].concat();
    let rest = u64::from_ne_bytes(size).saturating_sub(package.len() as u64);
    io::stdin().take(rest).read_to_end(&mut package)?;
    Ok(package)
}

/// Sends a module, and waits until the program has taken over the lease and closed the socket.
fn answer(module: &LazyModule) -> io::Result<()> {
    let lease = module.lease.as_deref().unwrap_or_default().as_bytes();
    let sizes = [module.is_whole_file.into(), module.fatbin.len() as u64, lease.len() as u64];
    let mut output = io::stdout();
    output
        .write_all(&[sizes.map(u64::to_ne_bytes).as_flattened(), &module.fatbin, lease].concat())?;
    output.flush()?;
    io::copy(&mut io::stdin(), &mut io::sink()).map(drop)
}

/// A text with the symbols between its backticks as C++ names them.
fn demangled(text: &str) -> String {
    let parts = text.split('`').enumerate();
    let parts =
        parts.map(|(index, part)| if index % 2 == 1 { name_of(part) } else { part.to_owned() });
    Vec::from_iter(parts).join("`")
}

fn name_of(symbol: &str) -> String {
    let whole = demangle(symbol);
    // nvcc puts what is static into a namespace that it names after the module.
    let mut parts = short_name(&whole).split("_INTERNAL_");
    let first = parts.next().unwrap_or_default().to_owned();
    let name =
        parts.fold(first, |name, part| name + part.split_once("::").map_or(part, |(_, rest)| rest));
    match name.char_indices().nth(LONGEST_NAME) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name,
    }
}
