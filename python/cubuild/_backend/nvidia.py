"""Where NVIDIA's wheels put each library, for builds whose toolkit is not those wheels."""

from dataclasses import dataclass

# The start of a library's name after `lib`, and its folder below `nvidia` up to CUDA 12.
FOLDERS = {
    "cublas": "cublas",
    "cudart": "cuda_runtime",
    "cudnn": "cudnn",
    "cufft": "cufft",
    "cufile": "cufile",
    "cupti": "cuda_cupti",
    "curand": "curand",
    "cusolver": "cusolver",
    "cusparse.": "cusparse",
    "nccl": "nccl",
    "npp": "npp",
    "nvJitLink": "nvjitlink",
    "nvToolsExt": "nvtx",
    "nvblas": "cublas",
    "nvfatbin": "nvfatbin",
    "nvjpeg.": "nvjpeg",
    "nvrtc": "cuda_nvrtc",
}

# These are no part of the toolkit, and keep their own folders beside that of CUDA 13.
SEPARATE = ("cudnn", "nccl")


@dataclass(frozen=True)
class NvidiaWheel:
    name: str
    library_dir: str

    @classmethod
    def with_library(cls, library: str, cuda_major: int) -> "NvidiaWheel | None":
        own = [folder for start, folder in FOLDERS.items() if library.startswith(f"lib{start}")]
        if not own:
            return None
        name = "nvidia-" + own[0].replace("_", "-")
        if cuda_major < 13 or own[0] in SEPARATE:
            return cls(f"{name}-cu{cuda_major}", f"nvidia/{own[0]}/lib")
        return cls(name, f"nvidia/cu{cuda_major}/lib")

    def may_come_with(self, requirement: str) -> bool:
        """Tell whether a requirement of this name is the wheel, or is known to bring it."""
        return requirement in (self.name, "cuda-toolkit", "torch")
