//! The libraries that go by `cuda::NAME`. The names are those of CMake's FindCUDAToolkit.

/// How one library is found and what it needs.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Entry {
    pub(crate) name: &'static str,
    /// The names of its file without prefix and suffix, best first. Empty for headers alone.
    pub(crate) files: &'static str,
    pub(crate) header: &'static str,
    /// The libraries that it needs. A `?` marks one that only some releases and platforms have.
    pub(crate) deps: &'static str,
    /// The name of its wheel among the extras of `cuda-toolkit`, or empty.
    pub(crate) wheel: &'static str,
    /// Whether there is also `NAME_static`, with the static forms of `deps`, and what else that needs.
    pub(crate) static_deps: Option<&'static str>,
}

const fn entry(
    name: &'static str,
    files: &'static str,
    header: &'static str,
    deps: &'static str,
    wheel: &'static str,
    static_deps: Option<&'static str>,
) -> Entry {
    Entry { name, files, header, deps, wheel, static_deps }
}

const fn npp(name: &'static str) -> Entry {
    entry(name, name, "npp.h", "nppc", "npp", Some(""))
}

#[rustfmt::skip]
pub(crate) const CATALOG: &[Entry] = &[
    entry("cudart", "cudart", "cuda_runtime.h", "", "cudart", Some("")),
    entry("cudadevrt", "cudadevrt", "cuda_runtime.h", "", "cudart", None),
    entry("cuda_driver", "cuda", "cuda.h", "", "", None),
    entry("toolkit", "", "cuda_runtime.h", "", "cudart", None),
    entry("culibos", "culibos", "", "", "culibos", None),
    entry("cublas", "cublas", "cublas_v2.h", "cublasLt", "cublas", Some("")),
    entry("cublasLt", "cublasLt", "cublasLt.h", "", "cublas", Some("culibos?")),
    entry("cufft", "cufft", "cufft.h", "", "cufft", Some("culibos?")),
    entry("cufft_static_nocallback", "cufft_static_nocallback", "cufft.h", "culibos?", "", None),
    entry("cufftw", "cufftw", "cufftw.h", "cufft", "cufft", Some("")),
    entry("curand", "curand", "curand.h", "", "curand", Some("culibos?")),
    entry("cusparse", "cusparse", "cusparse.h", "nvJitLink?", "cusparse", Some("culibos?")),
    entry("cusolver", "cusolver", "cusolverDn.h", "cublas cusparse", "cusolver", Some("cusolver_lapack_static? cusolver_metis_static? culibos?")),
    entry("cusolverMg", "cusolverMg", "cusolverMg.h", "cusolver", "cusolver", None),
    entry("cusolver_lapack_static", "cusolver_lapack_static lapack_static", "", "", "", None),
    entry("cusolver_metis_static", "cusolver_metis_static metis_static", "", "", "", None),
    entry("cuFile", "cufile", "cufile.h", "", "cufile", Some("culibos?")),
    entry("cuFile_rdma", "cufile_rdma", "cufile.h", "cuFile", "cufile", Some("")),
    entry("cudla", "cudla", "cudla.h", "", "", None),
    entry("cufilt", "cufilt", "nv_decode.h", "", "cuxxfilt", None),
    entry("cupti", "cupti", "cupti.h", "", "cupti", Some("")),
    entry("nvperf_host", "nvperf_host", "nvperf_host.h", "", "cupti", Some("")),
    entry("nvperf_target", "nvperf_target", "nvperf_target.h", "", "cupti", None),
    entry("pcsamplingutil", "pcsamplingutil", "cupti_pcsampling_util.h", "", "cupti", None),
    entry("nppc", "nppc", "npp.h", "", "npp", Some("culibos?")),
    npp("nppial"), npp("nppicc"), npp("nppicom"), npp("nppidei"), npp("nppif"), npp("nppig"),
    npp("nppim"), npp("nppist"), npp("nppisu"), npp("nppitc"), npp("npps"),
    entry("nvblas", "nvblas", "nvblas.h", "cublas", "cublas", None),
    entry("nvgraph", "nvgraph", "nvgraph.h", "curand cusolver", "", Some("")),
    entry("nvjpeg", "nvjpeg", "nvjpeg.h", "", "nvjpeg", Some("culibos?")),
    entry("nvJitLink", "nvJitLink", "nvJitLink.h", "", "nvjitlink", Some("nvptxcompiler_static")),
    entry("nvfatbin", "nvfatbin", "nvFatbin.h", "", "nvfatbin", Some("")),
    entry("nvptxcompiler_static", "nvptxcompiler_static", "nvPTXCompiler.h", "", "nvptxcompiler", None),
    entry("nvrtc", "nvrtc", "nvrtc.h", "", "nvrtc", Some("nvrtc_builtins_static nvptxcompiler_static")),
    entry("nvrtc_builtins", "nvrtc-builtins", "", "", "nvrtc", Some("")),
    entry("nvvm", "nvvm", "nvvm.h", "", "nvvm", None),
    entry("nvml", "nvidia-ml nvml", "nvml.h", "", "nvml", None),
    entry("nvml_static", "nvidia-ml nvml", "nvml.h", "", "nvml", None),
    entry("nvtx3", "", "nvtx3/nvToolsExt.h", "", "nvtx", None),
    entry("nvtx3_interop", "nvtx3interop", "nvtx3/nvToolsExt.h", "", "nvtx", None),
    entry("nvToolsExt", "nvToolsExt nvToolsExt64_1", "nvToolsExt.h", "", "", None),
    entry("OpenCL", "OpenCL", "CL/cl.h", "", "opencl", None),
    entry("sanitizer", "sanitizer-public", "sanitizer.h", "", "sanitizer", None),
    entry("cudnn", "cudnn", "cudnn.h", "", "", None),
    entry("nccl", "nccl", "nccl.h", "", "", Some("")),
];

impl Entry {
    /// The libraries that one of its forms needs, in the order of a link, each with whether it may be missing.
    pub(crate) fn needs(self, static_form: bool) -> Vec<(String, bool)> {
        let named = |list: &'static str, suffix: &'static str| {
            let words = list.split_whitespace();
            words.map(move |dep| {
                (format!("{}{suffix}", dep.trim_end_matches('?')), dep.ends_with('?'))
            })
        };
        let more = self.static_deps.filter(|_| static_form).unwrap_or_default();
        let suffix = if static_form { "_static" } else { "" };
        // The other archives need culibos, so it comes last.
        let (last, first): (Vec<_>, _) = named(more, "").partition(|(name, _)| name == "culibos");
        [first, named(self.deps, suffix).collect(), last].concat()
    }

    /// The patterns for the file of one of its forms, best first.
    pub(crate) fn file_patterns(self, static_form: bool, windows: bool) -> Vec<String> {
        let (start, ends): (_, &[&str]) = match windows {
            true => ("", &[".lib"]),
            false if static_form || self.name.ends_with("_static") => ("lib", &[".a"]),
            // The wheels have no unversioned link.
            false => ("lib", &[".so", ".so.*", ".a"]),
        };
        let suffix = if static_form { "_static" } else { "" };
        let of_stem = |stem| ends.iter().map(move |end| format!("{start}{stem}{suffix}{end}"));
        self.files.split_whitespace().flat_map(of_stem).collect()
    }
}

/// The entry for `name` in any letter case, and whether its static form is meant.
pub(crate) fn lookup(name: &str) -> Option<(Entry, bool)> {
    let name = match name {
        "cuda" | "driver" => "cuda_driver",
        _ => name,
    };
    let exact =
        |name: &str| CATALOG.iter().copied().find(|entry| entry.name.eq_ignore_ascii_case(name));
    let static_form =
        || exact(name.strip_suffix("_static")?).filter(|entry| entry.static_deps.is_some());
    exact(name).map(|entry| (entry, false)).or_else(|| Some((static_form()?, true)))
}

/// Every name, static forms included.
pub(crate) fn names() -> Vec<String> {
    let forms = |entry: &Entry| {
        [Some(entry.name.to_owned()), entry.static_deps.map(|_| format!("{}_static", entry.name))]
    };
    CATALOG.iter().flat_map(forms).flatten().map(|name| format!("cuda::{name}")).collect()
}
