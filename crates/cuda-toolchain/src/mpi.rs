//! The dependency `mpi`, as the compiler wrapper of an MPI library describes it.

use cubuild_os::path_text;
use cuda_model::{Library, LinkItem};

use crate::dirs::path_list;
use crate::flag_words::{add_compile_words, add_link_words};
use crate::found::Found;

/// The wrappers of Open MPI, MPICH and their kin, all of which print their command for `-show`.
const WRAPPERS: [&str; 3] = ["mpicxx", "mpic++", "mpicc"];

impl Found {
    pub(crate) fn mpi(&self) -> Result<Library, String> {
        if self.toolchain.platform.is_windows() {
            return self.microsoft_mpi();
        }
        let Some(wrapper) = self.mpi_wrapper()? else {
            return self.of_pkg_config("mpi").map_err(|_| {
                "`mpi` was not found: there is no mpicxx on PATH; install an MPI library (Debian: libopenmpi-dev), load its module, or set MPI_HOME".to_owned()
            });
        };
        // Not kept between builds: the system can switch a wrapper's library while its file stays.
        let shown = self.prober.run(&[&wrapper, "-show"])?;
        let words = shown.lines().next_back().and_then(shlex::split).unwrap_or_default();
        let (mut compile, mut link) = (Vec::new(), Vec::new());
        let mut words = words.into_iter().skip(1);
        // The other flags are those with which the library itself happened to be built.
        while let Some(word) = words.next() {
            let starts = |options: &[&str]| options.iter().any(|start| word.starts_with(start));
            if word == "-pthread" {
                compile.push(word.clone());
                link.push(word);
            } else if word == "-Xlinker" {
                link.extend([word].into_iter().chain(words.next()));
            } else if starts(&["-I", "-D"]) {
                compile.push(word);
            } else if starts(&["-L", "-l", "-Wl,", "/"]) {
                link.push(word);
            }
        }
        if link.is_empty() {
            return Err(format!("`{wrapper} -show` names no library; set MPICXX to MPI's wrapper"));
        }
        let mut library = Library::default();
        add_compile_words(&mut library, compile);
        add_link_words(&mut library, &link);
        Ok(library)
    }

    /// The wrapper of `MPICXX`, of `MPI_HOME`, or for this machine the one on `PATH`.
    fn mpi_wrapper(&self) -> Result<Option<String>, String> {
        let env = &self.prober.env;
        if let Some(named) = env.get("MPICXX") {
            let missing = || format!("MPICXX names `{named}`, which was not found; correct it");
            return self.prober.locate(named).map(Some).ok_or_else(missing);
        }
        let homes = path_list(env, "MPI_HOME");
        let in_homes = homes.iter().flat_map(|home| {
            WRAPPERS.iter().map(move |name| path_text(home.join("bin").join(name)))
        });
        let on_path = WRAPPERS.map(str::to_owned).into_iter().filter(|_| !self.cross);
        Ok(in_homes.chain(on_path).find_map(|name| self.prober.locate(&name)))
    }

    fn microsoft_mpi(&self) -> Result<Library, String> {
        let variable = |name| self.prober.env.get(name).map(path_text);
        let (headers, libraries) = variable("MSMPI_INC").zip(variable("MSMPI_LIB64")).ok_or(
            "`mpi` was not found: MSMPI_INC or MSMPI_LIB64 is not set; install the SDK of Microsoft MPI",
        )?;
        let mut library = Library::default();
        library.include_dirs.push(headers);
        library.link.push(LinkItem::File(format!("{}/msmpi.lib", libraries.trim_end_matches('/'))));
        Ok(library)
    }
}
