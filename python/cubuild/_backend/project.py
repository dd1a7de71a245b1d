"""Reads and checks `pyproject.toml`. All problems of one table are reported at once."""

import keyword
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression
from packaging.utils import InvalidName, canonicalize_name
from packaging.version import InvalidVersion, Version
from pyproject_metadata import License, Readme, StandardMetadata, extras_build_system
from pyproject_metadata.errors import ExceptionGroup

from .messages import BuildError, suggestion

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

MANIFEST = "cubuild.toml"
KEYS = ("abi3", "exclude", "include", "modules", "packages", "wheel-exclude")
README_TYPES = ("text/markdown", "text/plain", "text/x-rst")

ENTRY_POINT_NAME = re.compile(r"[^\s=\[]([^=\r\n]*[^\s=])?")
ENTRY_POINT_VALUE = re.compile(r"\w+(\.\w+)*( *: *(?P<object>\w+(\.\w+)*))? *(\[.*\] *)?")


@dataclass(frozen=True)
class Project:
    root: Path
    metadata: StandardMetadata
    modules: dict[str, str]
    """The target of each extension module, by the name under which it is imported."""
    packages: list[Path]
    """The folders and `.py` files that go to the top of the wheel."""
    include: list[str]
    exclude: list[str]
    wheel_exclude: list[str]
    abi3: int | None
    """The minor version of the oldest Python 3 whose stable ABI the modules keep to."""

    @classmethod
    def read(cls, root: Path, local_version: str | None = None) -> "Project":
        root = root.resolve()
        document = _read_toml(root / "pyproject.toml")
        if not (root / MANIFEST).is_file():
            raise BuildError(f"there is no {MANIFEST} beside pyproject.toml; write one")
        metadata = _read_metadata(root, document)
        if local_version and metadata.version:
            metadata.version = _with_local_part(metadata.version, local_version)
        table = _Table(document)
        modules = table.modules()
        project = cls(
            root=root,
            metadata=metadata,
            modules=modules,
            packages=table.packages(root, metadata.name, modules),
            include=table.strings("include"),
            exclude=table.strings("exclude"),
            wheel_exclude=table.strings("wheel-exclude"),
            abi3=table.abi3(),
        )
        if table.problems:
            raise BuildError(*table.problems)
        return project

    @property
    def name(self) -> str:
        """The project's name as file names spell it."""
        return canonicalize_name(self.metadata.name).replace("-", "_")

    @property
    def stem(self) -> str:
        return f"{self.name}-{self.metadata.version}"

    @property
    def dist_info(self) -> str:
        return f"{self.stem}.dist-info"

    @property
    def license_files(self) -> list[Path]:
        """The files of `license-files`, or that of the older `license = { file = … }`."""
        license = self.metadata.license
        older = [license.file] if isinstance(license, License) and license.file else []
        return [self.root / path for path in self.metadata.license_files or older]


def is_below(path: Path, root: Path) -> bool:
    """Tell whether a path lies in a folder, going by its spelling."""
    return root in path.parents and ".." not in path.parts


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise BuildError(f"{path.name} is not valid TOML: {error}") from error


def _read_metadata(root: Path, document: dict[str, Any]) -> StandardMetadata:
    try:
        metadata = StandardMetadata.from_pyproject(
            document, root, allow_extra_keys=False, all_errors=True
        )
    except ExceptionGroup as group:
        raise BuildError(*(f"pyproject.toml: {error}" for error in group.exceptions)) from group
    except UnicodeDecodeError as error:
        raise BuildError(
            "pyproject.toml: the file that `readme` or `license` names is not in UTF-8; convert it"
        ) from error
    problems = [
        f"pyproject.toml: `[build-system]` has no key `{key}`; remove it"
        for key in sorted(extras_build_system(document))
    ]
    problems += [
        f"pyproject.toml: only `version` can be dynamic; write `{field}` out in `[project]`"
        for field in metadata.dynamic
        if field != "version"
    ]
    problems += _entry_point_problems(metadata)
    problems += _field_problems(metadata)
    named = [metadata.readme, metadata.license]
    files = [item.file for item in named if isinstance(item, Readme | License) and item.file]
    problems += [
        f"pyproject.toml: `{path}` lies outside the project's folder; copy it there, or link to it"
        for path in [*files, *(root / path for path in metadata.license_files or [])]
        if not is_below(path, root)
    ]
    if problems:
        raise BuildError(*problems)
    if "version" in metadata.dynamic:
        metadata.version = _manifest_version(root)
    if isinstance(metadata.license, str):
        metadata.license = canonicalize_license_expression(metadata.license)
    # The summary must be one line, however the string is wrapped in the TOML file.
    if metadata.description:
        metadata.description = " ".join(metadata.description.split())
    # A source distribution needs 2.2, from which on its metadata also holds for its wheels.
    if metadata.auto_metadata_version == "2.1":
        metadata.metadata_version = "2.2"
    return metadata


def _entry_point_problems(metadata: StandardMetadata) -> Iterator[str]:
    """Name the entry points that an installer would refuse, or that nobody could load."""
    for group, table in (("console_scripts", "scripts"), ("gui_scripts", "gui-scripts")):
        if group in metadata.entrypoints:
            yield (
                f"pyproject.toml: the entry points `{group}` belong in `[project.{table}]`; "
                "move them"
            )
    scripts = [metadata.scripts, metadata.gui_scripts]
    for entries in [*scripts, *metadata.entrypoints.values()]:
        is_script = any(entries is table for table in scripts)
        for name, value in entries.items():
            if not ENTRY_POINT_NAME.fullmatch(name):
                yield f"pyproject.toml: `{name}` cannot name an entry point; rename it"
            match = ENTRY_POINT_VALUE.fullmatch(value)
            if not match or (is_script and not match["object"]):
                yield (
                    f"pyproject.toml: the entry point `{name}` is `{value}`; "
                    "write it like `package.module:function`"
                )


def _field_problems(metadata: StandardMetadata) -> Iterator[str]:
    """Name the values that pyproject-metadata lets pass, and that core metadata does not allow."""
    if isinstance(metadata.license, str):
        try:
            canonicalize_license_expression(metadata.license)
        except InvalidLicenseExpression:
            yield (
                f"pyproject.toml: the license `{metadata.license}` is no SPDX expression; "
                "write it like `Apache-2.0`, `MIT OR BSD-3-Clause` or `LicenseRef-Proprietary`"
            )
    for extra in metadata.optional_dependencies:
        try:
            canonicalize_name(extra, validate=True)
        except InvalidName:
            yield f"pyproject.toml: `{extra}` cannot name an extra; use letters, digits and `-`"
    if metadata.readme:
        content_type = metadata.readme.content_type.partition(";")[0].strip()
        if content_type.lower() not in README_TYPES:
            yield (
                f"pyproject.toml: a readme cannot have the type `{content_type}`; "
                f"{suggestion(content_type, README_TYPES)}"
            )


def _with_local_part(version: Version, local: str) -> Version:
    try:
        return Version(f"{version.public}+{local}")
    except InvalidVersion as error:
        raise BuildError(
            f"the config setting `local-version` is `{local}`; "
            "use letters, digits and dots, like `cu13torch2.11`"
        ) from error


def _manifest_version(root: Path) -> Version:
    table = _read_toml(root / MANIFEST).get("project")
    version = table.get("version") if isinstance(table, dict) else None
    try:
        return Version(version if isinstance(version, str) else "")
    except InvalidVersion as error:
        raise BuildError(
            f"the version is dynamic, so `[project]` of {MANIFEST} needs one that Python's tools "
            'understand; write it like `version = "1.0"`'
        ) from error


class _Table:
    """`[tool.cubuild]`, and the problems that have been found in it."""

    def __init__(self, document: dict[str, Any]) -> None:
        tools = document.get("tool", {})
        values = tools.get("cubuild", {}) if isinstance(tools, dict) else None
        if not isinstance(values, dict):
            raise BuildError("pyproject.toml: `tool.cubuild` must be a table")
        self.values: dict[str, object] = values
        self.problems: list[str] = []
        for key in self.values:
            if key not in KEYS:
                self.problem(key, f"is unknown; {suggestion(key, KEYS)}")

    def problem(self, key: str, text: str) -> None:
        self.problems.append(f"pyproject.toml: `tool.cubuild.{key}` {text}")

    def strings(self, key: str) -> list[str]:
        value = self.values.get(key, [])
        items = [value] if isinstance(value, str) else value
        if isinstance(items, list) and all(isinstance(item, str) and item for item in items):
            return items
        self.problem(key, f"is {value!r}; write a list of paths")
        return []

    def abi3(self) -> int | None:
        value = self.values.get("abi3")
        match = re.fullmatch(r"3\.([2-9]|[1-9][0-9])", value) if isinstance(value, str) else None
        if value is not None and not match:
            self.problem("abi3", f'is {value!r}; name the oldest Python, like `abi3 = "3.10"`')
        return int(match[1]) if match else None

    def modules(self) -> dict[str, str]:
        table = self.values.get("modules")
        if not isinstance(table, dict) or not table:
            example = '`"package._core" = "core"`'
            self.problem("modules", f"must give each import name its target, like {example}")
            return {}
        modules: dict[str, str] = {}
        for name, target in _flattened(table):
            if not all(_is_identifier(part) for part in name.split(".")):
                self.problem("modules", f"has `{name}`, which cannot be imported; rename it")
            elif not isinstance(target, str):
                self.problem("modules", f"gives `{name}` the value {target!r}; name a target")
            elif target in modules.values():
                self.problem("modules", f"names the target `{target}` twice; keep one of them")
            else:
                modules[name] = target
        return modules

    def packages(self, root: Path, name: str, modules: dict[str, str]) -> list[Path]:
        if "packages" not in self.values:
            return self._usual_packages(root, name, modules)
        packages: dict[str, Path] = {}
        for text in self.strings("packages"):
            path = root / text
            if not is_below(path, root):
                self.problem("packages", f"has `{text}`; name a path below the project's folder")
            elif not (path.is_dir() or (path.is_file() and path.suffix in (".py", ".pyi"))):
                self.problem("packages", f"has `{text}`, which is no folder and no `.py` file")
            elif packages.setdefault(path.name, path) != path:
                self.problem("packages", f"has two named `{path.name}`; keep one of them")
        return list(packages.values())

    def _usual_packages(self, root: Path, name: str, modules: dict[str, str]) -> list[Path]:
        """Find the packages that hold the modules, and the one that is named like the project."""
        parents = {module.partition(".")[0] for module in modules if "." in module}
        own = re.sub(r"[-_.]+", "_", name)
        packages = []
        for top in sorted((parents | {own, own.lower()}) - set(modules)):
            places = [root / top, root / "src" / top]
            found = [path for path in places if (path / "__init__.py").is_file()]
            # A folder of CUDA sources may have the package's name too, so Python files decide.
            found = found or [path for path in places if any(path.rglob("*.py"))]
            if top not in parents:
                files = [path.with_suffix(".py") for path in places]
                found = found or [path for path in files if path.is_file()]
            if len(found) > 1:
                self.problem("packages", f"must say whether `{top}` or `src/{top}` is the package")
            elif not found and top in parents:
                self.problem(
                    "packages",
                    f"must say where the package `{top}` is, since neither `{top}/` nor "
                    f"`src/{top}/` holds Python files",
                )
            packages += found
        return packages


def _flattened(table: dict[str, object], prefix: str = "") -> list[tuple[str, object]]:
    """Join the keys of nested tables, which is what TOML makes of a name without quotes."""
    pairs = []
    for key, value in table.items():
        if isinstance(value, dict) and value:
            pairs += _flattened(value, f"{prefix}{key}.")
        else:
            pairs.append((prefix + key, value))
    return pairs


def _is_identifier(text: str) -> bool:
    return text.isascii() and text.isidentifier() and not keyword.iskeyword(text)
