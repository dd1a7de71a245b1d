"""Prints what torch's own builder gives to an extension, as lines of `=KEY VALUE`."""

import importlib.util
import inspect
import sys
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch  # type: ignore[import-not-found]


class Flags(NamedTuple):
    cxx: list[str]
    nvcc: list[str]
    link: list[str]


def say(key: str, values: list[str]) -> None:
    for value in values:
        print(f"={key} {value}")


def call(function: Callable[..., Any], **given: Any) -> Any:
    """Calls a function of the builder, and leaves empty the parameters that vary by release."""
    names = inspect.signature(function).parameters
    return function(**{name: given.get(name, []) for name in names})


def ask_builder(builder: Any) -> Flags:
    """Has the builder work out a Ninja file, and takes the flags before it writes them."""
    flags: dict[str, list[str]] = {}
    builder._write_ninja_file = lambda **given: flags.update(given)
    builder.CUDA_HOME = builder.CUDA_HOME or sys.prefix
    call(
        builder._write_ninja_file_to_build_library,
        path="build.ninja",
        name="probe",
        # With an architecture of its own, an extension needs no GPU.
        extra_cuda_cflags=["-arch=native"],
        extra_ldflags=call(builder._prepare_ldflags, with_cuda=True),
        with_cuda=True,
    )
    return Flags(flags["cflags"], flags["cuda_cflags"], flags["ldflags"])


def ask_constants(builder: types.ModuleType) -> Flags:
    """What remains to be learned of a builder whose private functions have changed."""
    lists = [value for value in vars(builder).values() if isinstance(value, list)]
    standards = [flag for flags in lists for flag in flags if str(flag).startswith("-std=")]
    libraries = ["c10", "c10_cuda", "torch_cpu", "torch_cuda", "torch", "torch_python"]
    return Flags(
        [*standards, "-DTORCH_API_INCLUDE_EXTENSION_H"],
        getattr(builder, "COMMON_NVCC_FLAGS", []),
        ["-l" + name for name in libraries],
    )


say("dir", [str(Path(torch.__file__).parent)])
say("cuda", [torch.version.cuda or ""])
say("cxx", [f"-D_GLIBCXX_USE_CXX11_ABI={int(torch._C._GLIBCXX_USE_CXX11_ABI)}"])
if torch.version.cuda:
    # The builder imports setuptools, which an environment may lack, but does not use it here.
    if not importlib.util.find_spec("setuptools"):
        for name in ["setuptools", "setuptools.command", "setuptools.command.build_ext"]:
            sys.modules[name] = types.ModuleType(name)
            vars(sys.modules[name]).update(build_ext=object)
    cpp_extension = importlib.import_module("torch.utils.cpp_extension")
    try:
        answer = ask_builder(cpp_extension)
    except (AttributeError, KeyError, TypeError):
        answer = ask_constants(cpp_extension)
    for key, values in answer._asdict().items():
        say(key, values)
