//! A library to link with in place of the driver, for a toolkit that has no stub, as NVIDIA's wheels have none.
//!
//! It has the driver's soname, and a function for each name in the toolkit's headers. It lies in a folder
//! called `stubs`, which never enters a run path. So a program loads the real driver, wherever it runs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use cubuild_os::{CacheFolder, Hasher, Scratch, Stamp, path_text};

use crate::dirs::{cache_dir, dir_with, no_home};
use crate::error::Error;
use crate::found::Found;

/// The names by which a linker looks for the driver: as `-lcuda`, and as what another library needs.
pub(crate) const LINK_NAME: &str = "libcuda.so";
const SONAME: &str = "libcuda.so.1";

/// The headers that declare the driver's functions.
const HEADERS: [&str; 5] = ["cuda.h", "cudaEGL.h", "cudaGL.h", "cudaProfiler.h", "cudaVDPAU.h"];

/// What the headers may add to a function's name, for a default stream of each thread.
const ENDINGS: [&str; 3] = ["", "_ptds", "_ptsz"];

/// What each function returns: `CUDA_ERROR_STUB_LIBRARY`.
const STATUS: u8 = 34;

impl Found {
    /// The folder with the stub for this toolkit and host compiler, which is made if it is missing.
    pub(crate) fn driver_stubs(&self) -> Result<PathBuf, Error> {
        let (toolkit, compiler) = (&self.toolchain.toolkit, &self.toolchain.host.cxx);
        let of_name = |name| Some(format!("{}/{name}", dir_with(&toolkit.include_dirs, name)?));
        let headers: Vec<String> = HEADERS.into_iter().filter_map(of_name).collect();
        let stamps = headers.iter().filter_map(Stamp::of).map(Stamp::digest);
        let name = Hasher::default().add(compiler).all(stamps).finish().to_string();
        let links = CacheFolder::LINKS.path_in(cache_dir(&self.prober.env).ok_or_else(no_home)?);
        let dir = links.join(format!("driver-{name:.16}/stubs"));
        if !dir.join(LINK_NAME).exists() {
            self.build_stub(&headers, &dir).map_err(Error::io("create", dir.join(LINK_NAME)))?;
        }
        Ok(dir)
    }

    fn build_stub(&self, headers: &[String], dir: &Path) -> std::io::Result<()> {
        let texts = headers.iter().map(std::fs::read).collect::<Result<Vec<_>, _>>()?;
        std::fs::create_dir_all(dir)?;
        let scratch = Scratch::dir_in(dir, "new-")?;
        let [source, library] = ["stub.c", SONAME].map(|name| path_text(scratch.path().join(name)));
        std::fs::write(&source, source_of_stub(&String::from_utf8_lossy(&texts.concat())))?;
        let soname = format!("-Wl,-soname,{SONAME}");
        let compiler = &self.toolchain.host.cxx;
        let args =
            [compiler, "-shared", "-fPIC", "-nostdlib", &soname, "-xc", &source, "-o", &library];
        self.prober.run(&args).map_err(std::io::Error::other)?;
        // Others may do the same at once, and each takes the last of these files to mean that both are there.
        let bytes = std::fs::read(&library)?;
        [SONAME, LINK_NAME]
            .iter()
            .try_for_each(|name| cubuild_os::write_atomically(&dir.join(name), &bytes))
    }
}

/// C that defines each word of `headers` which is spelled as the driver's functions are.
fn source_of_stub(headers: &str) -> String {
    let words = headers.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    let is_function = |word: &&str| {
        word.strip_prefix("cu").is_some_and(|rest| rest.starts_with(char::is_uppercase))
    };
    let names =
        words.filter(is_function).flat_map(|word| ENDINGS.map(|ending| [word, ending].concat()));
    let aliases = BTreeSet::from_iter(names)
        .into_iter()
        .map(|name| format!("int {name}(void) __attribute__((alias(\"stub\")));\n"));
    format!("static int stub(void) {{ return {STATUS}; }}\n{}", String::from_iter(aliases))
}
