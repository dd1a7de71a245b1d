//! Whether a toolkit accepts a host compiler. Its `crt/host_config.h` decides that, so the compiler
//! is made to preprocess that header.

use cubuild_os::Hasher;
use cuda_arch::HostFamily;
use cuda_model::{HostCompiler, Toolkit};

use crate::dirs::dir_with;
use crate::probe::{Basis, Prober};

const HEADER: &str = "crt/host_config.h";

/// What nvcc defines for `-allow-unsupported-compiler`.
const NO_CHECK: &str = "-D__NV_NO_HOST_COMPILER_CHECK=1";

/// Every toolkit that cubuild supports accepts this release of GCC and of clang.
const OLDEST_TRIED: u32 = 7;

/// Why `toolkit` refuses `host`, if it does. A compiler that cannot be asked is left to nvcc's guard.
pub(crate) fn objection(prober: &Prober, toolkit: &Toolkit, host: &HostCompiler) -> Option<String> {
    let header = format!("{}/{HEADER}", dir_with(&toolkit.include_dirs, HEADER)?);
    // The version is in the key, since a wrapper stays the same while its compiler changes.
    let mut key = Hasher::default();
    key.all([&header, &host.cxx, &format!("{:?} {}", host.family, host.version)]).all(&host.flags);
    let basis = |_: &str| Basis::Files(vec![header.clone(), host.cxx.clone()]);
    let verdict = prober.remembered(key, basis, || ask(prober, &header, toolkit, host));
    verdict.ok().filter(|objection| !objection.is_empty())
}

/// The objection, which is empty if there is none.
fn ask(
    prober: &Prober,
    header: &str,
    toolkit: &Toolkit,
    host: &HostCompiler,
) -> Result<String, String> {
    let preprocess = |macros: &[&str]| {
        let mode: &[&str] = match host.family {
            HostFamily::Msvc => &["/nologo", "/EP", "/TP"],
            _ => &["-E", "-w", "-x", "c++"],
        };
        let start = [&host.cxx].into_iter().chain(&host.flags).map(String::as_str);
        let rest = [mode, macros, &["-D__CUDACC__", header]].concat();
        prober.run(&start.chain(rest).collect::<Vec<_>>())
    };
    if preprocess(&[]).is_ok() {
        return Ok(String::new());
    }
    preprocess(&[NO_CHECK])?;

    let (major, minor) = (host.version.major(), host.version.minor());
    let (name, release, version_macro) = match host.family {
        HostFamily::Gnu => ("GCC", major, Some("__GNUC__")),
        HostFamily::Clang => ("clang", major, Some("__clang_major__")),
        // Its own macros cannot be redefined.
        _ => ("MSVC", major * 100 + minor, None),
    };
    // The compiler claims to be older ones, so that the message can say which to install.
    let newest = version_macro.and_then(|name| {
        let older: Vec<u32> = (OLDEST_TRIED..release).collect();
        let accepted = older.partition_point(|version| {
            preprocess(&[&format!("-U{name}"), &format!("-D{name}={version}")]).is_ok()
        });
        older[..accepted].last().copied()
    });
    let limit = newest.map_or("does not accept that".to_owned(), |newest| {
        format!("accepts {name} up to {newest}")
    });
    Ok(format!(
        "`{}` is {name} {release}, and CUDA {} {limit}",
        host.cxx,
        toolkit.version().release()
    ))
}
