"""Places the modules and their libraries in the wheel, and gives them run paths that hold there.

The build directory's binaries find their libraries by absolute paths. Those say where each library
comes from, and so where it will be once the wheel is installed. Each binary is then linked a second
time, with a run path that is relative to its own place.
"""

import filecmp
import posixpath
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

from packaging.utils import canonicalize_name

from .builder import Builder, site_dirs
from .elf import Needs, has_lazy_objects, module_names
from .messages import BuildError, warn
from .metadata import module_path
from .nvidia import NvidiaWheel
from .plan import Plan, Target
from .project import Project

# These are in the same place on every machine, so they tell nothing about this one.
SYSTEM_PREFIXES = (Path("/"), Path("/usr"), Path("/usr/local"))


def build_binaries(
    builder: Builder, plan: Plan, packaged: dict[str, Path], folder: str = ""
) -> dict[str, Path]:
    """Return the modules and all that comes with them, by their paths in the wheel.

    `packaged` is what the wheel holds already, and `folder` is put before each new path.
    """
    project = builder.project
    layout = _Layout(project, plan, packaged, folder)
    for module, name in project.modules.items():
        layout.add_module(module, plan.targets[name])
    layout.follow_libraries()
    relinked = builder.relink(plan, layout.run_paths)
    return {**layout.files, **{path: relinked[name] for name, path in layout.places.items()}}


def files_in_build_dir(project: Project, plan: Plan) -> dict[str, Path]:
    """Return the modules and their data as they were built, by their paths in the wheel."""
    layout = _Layout(project, plan, {}, "")
    for module, name in project.modules.items():
        layout.place_module(module, plan.targets[name])
    return layout.files


def refuse_lazy_objects(files: dict[str, Path]) -> None:
    """Fail if a file of a wheel holds source text in place of its kernels."""
    for name, path in files.items():
        if has_lazy_objects(path):
            raise BuildError(
                f"{name} has objects of a lazy build, which only an editable install may have; "
                "leave out the setting `lazy`, or unset CUBUILD_LAZY"
            )


def warn_of_local_paths(project: Project, plan: Plan, binaries: dict[str, Path]) -> None:
    """Name each file that still holds a folder of this machine, as through a flag or a define."""
    folders = [project.root, plan.build_dir, plan.toolkit, Path(sys.base_prefix), *site_dirs()]
    folders = [folder for folder in folders if folder not in SYSTEM_PREFIXES]
    for name, path in binaries.items():
        data = path.read_bytes()
        for folder in folders:
            text = re.escape(bytes(folder))
            if re.search(text + rb"(?<![\w.-]" + text + rb")[/:\0]", data):
                warn(f"{name} holds the path {folder} of this machine")
                break


@dataclass
class _Layout:
    project: Project
    plan: Plan
    packaged: dict[str, Path]
    folder: str
    site_dirs: list[Path] = field(default_factory=site_dirs)
    files: dict[str, Path] = field(default_factory=dict)
    """The build directory's and the project's files, by their paths in the wheel."""
    places: dict[str, str] = field(default_factory=dict)
    """The path in the wheel of each target."""
    run_paths: dict[str, list[str]] = field(default_factory=dict)
    """The run path of each target."""
    waiting: list[str] = field(default_factory=list)
    """The paths in the wheel of binaries whose libraries are not placed yet."""

    def add_module(self, module: str, target: Target) -> None:
        assert target.path is not None
        own, wanted = module_names(target.path), module.rpartition(".")[2]
        # A library without any entry function is for ctypes or `torch.ops.load_library`.
        if own and wanted not in own:
            raise BuildError(
                f"the target `{target.name}` defines the module `{min(own)}`, so it cannot be "
                f"imported as `{module}`; name it `{wanted}` in the source, or change the name in "
                "`tool.cubuild.modules`"
            )
        self.place_module(module, target)

    def place_module(self, module: str, target: Target) -> None:
        assert target.path is not None
        self._add(self.folder + module_path(self.project, module), target.path)

    def follow_libraries(self) -> None:
        while self.waiting:
            place = self.waiting.pop(0)
            needs = Needs.of(self.files[place])
            folders = [self._folder_of(library, needs, place) for library in needs.libraries]
            entries = [_from_origin(place, folder) for folder in folders if folder is not None]
            if target := self._target_of(self.files[place]):
                self.run_paths[target.name] = list(dict.fromkeys(entries))

    def _add(self, place: str, path: Path, *, is_library: bool = False) -> None:
        """Put a file into the wheel, and a target's data beside it."""
        other = self.files.get(place) or self.packaged.get(place)
        if other and not filecmp.cmp(other, path, shallow=False):
            raise BuildError(f"both {other} and {path} would be {place} in the wheel; rename one")
        if place in self.files:
            return
        target = self._target_of(path)
        if target is None or target.path is None:
            self.files[place] = path
            self.waiting += [place] if is_library else []
            return
        if self.places.setdefault(target.name, place) != place:
            raise BuildError(
                f"the target `{target.name}` would be both {self.places[target.name]} and {place} "
                "in the wheel; name it in the `data` of one target only"
            )
        self.files[place] = target.path
        self.waiting.append(place)
        for data in target.data:
            relative = data.relative_to(target.path.parent).as_posix()
            self._add(posixpath.join(posixpath.dirname(place), relative), data)

    def _target_of(self, path: Path) -> Target | None:
        """Return the linked target whose output this is, or is a copy of."""
        for target in self.plan.targets.values():
            if (
                target.is_linked
                and target.path is not None
                and path.name.startswith(target.path.name)
                and target.path.is_file()
                and filecmp.cmp(path, target.path, shallow=False)
            ):
                return target
        return None

    def _folder_of(self, library: str, needs: Needs, user: str) -> str | None:
        """Return the folder below site-packages in which `user` will find a library, if any."""
        if "/" in library:
            raise BuildError(
                f"{user} would load {library} by that path, since it has no soname; "
                "link it with `lib-dirs` and its name in `libs`"
            )
        found = needs.find(library)
        if found and (place := self._place_of(library, found)):
            return posixpath.dirname(place)
        wheel = NvidiaWheel.with_library(library, self.plan.cuda_major)
        if wheel and not any(wheel.may_come_with(name) for name in self._requirements()):
            warn(
                f"{user} needs {library}; add `{wheel.name}` to the project's dependencies, "
                "unless the system has it wherever the wheel is installed"
            )
        for site in self.site_dirs:
            if found and found.is_relative_to(site):
                return found.parent.relative_to(site).as_posix()
        if found and self._is_own(found, from_nvidia=wheel is not None):
            libraries = f"{self.folder}{self.project.name}.libs"
            self._add(f"{libraries}/{library}", found, is_library=True)
            return libraries
        if found and not wheel:
            warn(
                f"{user} needs {found}, which the wheel neither holds nor finds; "
                "`auditwheel repair` can add it"
            )
        return wheel.library_dir if wheel else None

    def _place_of(self, library: str, found: Path) -> str | None:
        """Return where the wheel holds a library already."""
        for place, path in {**self.packaged, **self.files}.items():
            if posixpath.basename(place) == library and filecmp.cmp(path, found, shallow=False):
                return place
        return None

    def _is_own(self, library: Path, *, from_nvidia: bool) -> bool:
        """Tell whether the project builds a library, or keeps a copy of it among its sources."""
        if library.is_relative_to(self.plan.build_dir):
            return True
        root = self.project.root
        # An environment or a toolkit may lie in the project's folder too.
        others = [Path(sys.prefix).resolve(), self.plan.toolkit]
        foreign = any(root in other.parents and other in library.parents for other in others)
        return root in library.parents and not foreign and not from_nvidia

    def _requirements(self) -> set[str]:
        metadata = self.project.metadata
        lists = [metadata.dependencies, *metadata.optional_dependencies.values()]
        return {canonicalize_name(requirement.name) for items in lists for requirement in items}


def _from_origin(binary: str, folder: str) -> str:
    relative = posixpath.relpath(f"/{folder}", posixpath.dirname(f"/{binary}"))
    return "$ORIGIN" if relative == "." else f"$ORIGIN/{relative}"
