//! The newest host compilers that a toolkit accepts, read from its `crt/host_config.h`.

use std::path::Path;

use cuda_arch::HostFamily;
use cuda_model::{HostCompiler, Toolkit};

/// Why `toolkit` refuses `host`, if it does. A limit that cannot be read is left to nvcc's guard.
pub(crate) fn objection(toolkit: &Toolkit, host: &HostCompiler) -> Option<String> {
    let header = toolkit
        .include_dirs
        .iter()
        .find_map(|dir| std::fs::read_to_string(Path::new(dir).join("crt/host_config.h")).ok())?;
    let (name, own) = match host.family {
        HostFamily::Gnu => ("GCC", host.version.major()),
        HostFamily::Clang => ("clang", host.version.major()),
        _ => ("MSVC", host.version.major() * 100 + host.version.minor()),
    };
    let newest = newest(&header, host.family)?;
    (own > newest).then(|| {
        format!(
            "`{}` is {name} {own}, and CUDA {} accepts {name} up to {newest}",
            host.cxx,
            toolkit.version().release()
        )
    })
}

/// The bound in the `#if` that guards the error about an unsupported version.
fn newest(header: &str, family: HostFamily) -> Option<u32> {
    let (complaint, name) = match family {
        HostFamily::Gnu => ("unsupported GNU version", "__GNUC__"),
        HostFamily::Clang => ("unsupported clang version", "__clang_major__"),
        _ => ("unsupported Microsoft Visual Studio version", "_MSC_VER"),
    };
    let before = &header[..header.find(complaint)?];
    let condition = before[before.rfind("#if")?..].lines().next()?;
    condition.split(name).skip(1).find_map(|rest| {
        let rest = rest.trim_start().strip_prefix('>')?;
        let bound: u32 = rest
            .trim_start_matches('=')
            .trim_start()
            .split(|c: char| !c.is_ascii_digit())
            .next()?
            .parse()
            .ok()?;
        Some(bound.saturating_sub(u32::from(rest.starts_with('='))))
    })
}

#[cfg(test)]
mod tests {
    use super::{HostFamily, newest};

    #[test]
    fn reads_each_form_of_limit() {
        let header = "#if __GNUC__ > 13\n\n#error -- unsupported GNU version!\n#endif\n\
            #if (__clang_major__ >= 99)\n#error -- unsupported HOS clang version!\n\
            #if (__clang_major__ < 3) || (__clang_major__ >=  19)\n#error -- unsupported clang version!\n\
            #if _MSC_VER < 1920 || _MSC_VER >= 1950\n#error -- unsupported Microsoft Visual Studio version!\n";
        let limits = [HostFamily::Gnu, HostFamily::Clang, HostFamily::Msvc]
            .map(|family| newest(header, family));
        assert_eq!(limits, [Some(13), Some(18), Some(1949)]);
        assert_eq!(newest("", HostFamily::Gnu), None);
    }
}
