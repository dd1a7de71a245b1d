//! The fast path as a compiler launcher: a raw nvcc command, with the tools behind it looked up.

use std::path::Path;

use backend_direct::Launch;
use cuda_toolchain::internal::EnvFlags;
use cuda_toolchain::{Query, Selection};
use nvcc_phases::Invocation;

use crate::config::Config;

impl Config {
    /// The nvcc command `args` in `dir`, for `Direct::launch`.
    ///
    /// If it cannot take the fast path the error says why, and the caller runs it as it is.
    #[doc(hidden)]
    pub fn launch(&self, args: &[String], dir: &Path) -> Result<Launch, String> {
        let env = self.query.env();
        let (program, rest) = args.split_first().ok_or("the command is empty")?;
        if cfg!(windows) || Path::new(program).file_stem().is_none_or(|name| name != "nvcc") {
            return Err("the program is not nvcc on Linux".to_owned());
        }
        // nvcc splits these variables by rules of its own, which agree with these for plain words.
        let folded = ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"]
            .map(|name| env.get(name).unwrap_or_default());
        if folded.iter().any(|flags| flags.contains(['"', '\'', '\\'])) {
            return Err("nvcc's variables hold quoted flags".to_owned());
        }
        let [prepend, append] =
            folded.map(|flags| flags.split_whitespace().map(str::to_owned).collect::<Vec<_>>());
        let invocation = Invocation::parse_in(&[&args[..1], &prepend, rest, &append].concat(), dir)
            .map_err(|why| why.to_string())?;
        invocation.dry_run(".").map_err(|why| why.to_string())?;
        if !dir.join(invocation.source()).is_file()
            || !dir.join(invocation.output()).parent().is_some_and(Path::is_dir)
        {
            return Err("the source or the output's directory is missing".to_owned());
        }

        let located = |name: &str| if name.contains('/') { dir.join(name) } else { name.into() };
        let query = Query::new(
            ["CUDACXX", "CUDAFLAGS", "CXXFLAGS", "CFLAGS", "CPPFLAGS", "LDFLAGS", "AR"]
                .iter()
                .fold(env.clone(), |env, name| env.without(name)),
        );
        let host = located(invocation.host_compiler().or(env.get("NVCC_CCBIN")).unwrap_or("gcc"));
        let query = query
            .cuda(Selection::Path(located(program)))
            .host_compiler(cubuild_os::path_text(host))
            .allow_unsupported_host();
        let toolchain = query.find().map_err(|error| error.to_string())?.toolchain;

        let dir = cubuild_os::path_text(dir.canonicalize().map_err(|error| error.to_string())?);
        let pinned = EnvFlags::tool_variables()
            .iter()
            .chain(&["NVCC_CCBIN"])
            .map(|name| ((*name).to_owned(), env.get(name).map(str::to_owned)));
        let folded =
            ["NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS"].map(|name| (name.to_owned(), None));
        Ok(Launch::new(invocation, &dir, &toolchain, pinned.chain(folded).collect()))
    }
}
