"""Which interpreters and which releases of torch can load a wheel, as its binaries show."""

import re
from collections.abc import Iterable
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from .elf import dynamic_names, needed_symbols
from .messages import BuildError
from .project import MANIFEST, Project

# A symbol of Python's API, or a library that is made for one version of Python.
OF_PYTHON = re.compile(r"_?Py[A-Z_]|libpython|libtorch_python")

# A mangled name in one of torch's namespaces. Its stable ABI has functions of C only.
OF_TORCH = re.compile(r"_Z[A-Z]*(2at|3c10|4c10d|5torch|6caffe2)")


def uses_python(binaries: Iterable[Path]) -> bool:
    return any(OF_PYTHON.match(name) for path in binaries for name in dynamic_names(path))


def may_use_torch(project: Project) -> bool:
    """Tell whether the wheel's requirements can only be known once it is built."""
    return bool(_requirements_of_torch(project)) or bool(
        re.search(rb"""["']torch["']""", (project.root / MANIFEST).read_bytes())
    )


def installed_torch() -> Version | None:
    try:
        return Version(version("torch"))
    except PackageNotFoundError:
        return None


def require_torch_release(project: Project, binaries: Iterable[Path]) -> None:
    """Add the release of torch to the requirements, if a binary would work with no other."""
    release = installed_torch()
    linked = [path for path in binaries if any(map(OF_TORCH.match, dynamic_names(path)))]
    if not release or not any(OF_TORCH.match(name) for it in linked for name in needed_symbols(it)):
        return
    for listed in _requirements_of_torch(project):
        applies = listed.marker is None or listed.marker.evaluate()
        if applies and not listed.specifier.contains(release, prereleases=True):
            raise BuildError(
                f"the modules are built against torch {release}, and work with no other release, "
                f"but the project requires `{listed}`; build with a torch that fits"
            )
    unconditional = [it for it in _requirements_of_torch(project) if not (it.marker or it.extras)]
    others = [it for it in project.metadata.dependencies if it not in unconditional]
    project.metadata.dependencies = [*others, Requirement(f"torch=={release.public}")]


def _requirements_of_torch(project: Project) -> list[Requirement]:
    return [it for it in project.metadata.dependencies if canonicalize_name(it.name) == "torch"]
