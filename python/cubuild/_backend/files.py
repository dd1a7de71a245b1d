"""Which of the project's files go into a source distribution, and which into a wheel."""

import glob
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pathspec import GitIgnoreSpec

from .messages import BuildError
from .project import MANIFEST, Project, is_below

# A folder with one of these is a virtual environment, a conda environment or a build directory.
MARKS = ("pyvenv.cfg", "conda-meta", ".cubuild")
OUTPUT_FOLDERS = ("build", "dist", "wheelhouse")


@dataclass(frozen=True)
class _Ignored:
    """The patterns of one `.gitignore`, which are relative to its folder."""

    folder: Path
    patterns: GitIgnoreSpec


def source_files(project: Project, archive: Path) -> dict[str, Path]:
    """Return the files of the source distribution `archive`, by their paths in it."""
    readme = project.metadata.readme
    needed = [project.root / "pyproject.toml", project.root / MANIFEST, *project.license_files]
    needed += [readme.file] if readme and readme.file else []
    # Earlier archives may lie where this one goes.
    chosen = [
        path
        for path in _chosen(project, [project.root])
        if path.parent != archive.parent or not path.name.endswith((".whl", ".tar.gz"))
    ]
    return {_relative(path, project.root): path for path in [*chosen, *needed]}


def package_files(project: Project) -> dict[str, Path]:
    """Return the files of the project's packages, by their paths in the wheel."""
    excluded = _patterns(project.wheel_exclude, "`tool.cubuild.wheel-exclude`")
    chosen = _chosen(project, project.packages)
    files = {}
    for package in project.packages:
        own = [path for path in chosen if path.is_relative_to(package)]
        if not own:
            raise BuildError(
                f"every file of the package `{_relative(package, project.root)}` is ignored or "
                "excluded; name its files in `tool.cubuild.include`"
            )
        for path in own:
            if not excluded.match_file(_relative(path, project.root)):
                files[_relative(path, package.parent)] = path
    for module in project.modules:
        stem = module.replace(".", "/")
        if f"{stem}/__init__.py" in files:
            raise BuildError(f"`{module}` is both a package and a module; rename one of them")
        # Python could prefer what another tool once built in place to the new module.
        leftover = re.compile(re.escape(stem) + r"(\.[^./]+)?\.so")
        files = {name: path for name, path in files.items() if not leftover.fullmatch(name)}
    return files


def _chosen(project: Project, tops: list[Path]) -> list[Path]:
    """Return the files at or below `tops` that neither git ignores nor the project excludes."""
    excluded = _patterns(project.exclude, "`tool.cubuild.exclude`")
    walk = _Walk(project.root, tops, excluded)
    files = {*walk.below(project.root, [], ()), *_included(project)}
    return sorted(path for path in files if not excluded.match_file(_relative(path, project.root)))


def _included(project: Project) -> Iterator[Path]:
    for pattern in project.include:
        if not is_below(project.root / pattern, project.root):
            raise BuildError(f"`tool.cubuild.include` has `{pattern}`; stay within the project")
        # pathlib's own `**` matches no files before Python 3.13.
        names = [
            name
            for suffix in ("", "/**")
            for name in glob.glob(pattern + suffix, root_dir=project.root, recursive=True)  # noqa: PTH207
        ]
        paths = [project.root / name for name in names if "__pycache__" not in name]
        files = [path for path in paths if path.is_file()]
        if not files:
            raise BuildError(f"`tool.cubuild.include` has `{pattern}`, which names no file")
        yield from files


@dataclass(frozen=True)
class _Walk:
    """A search of the project that follows symbolic links, since an archive holds copies."""

    root: Path
    tops: list[Path]
    excluded: GitIgnoreSpec

    def below(
        self, folder: Path, ignored: list[_Ignored], above: tuple[Path, ...]
    ) -> Iterator[Path]:
        if folder.resolve() in above:
            raise BuildError(
                f"the link `{_relative(folder, self.root)}` leads to a folder that holds it; "
                "remove it, or add it to `tool.cubuild.exclude`"
            )
        own = folder / ".gitignore"
        if own.is_file():
            ignored = [*ignored, _Ignored(folder, _read_gitignore(own))]
        for path in folder.iterdir():
            if self._is_left_out(path, ignored):
                continue
            if path.is_dir():
                yield from self.below(path, ignored, (*above, folder.resolve()))
            elif path.is_file():
                yield path
            elif not path.exists():
                raise BuildError(
                    f"the link `{_relative(path, self.root)}` leads nowhere; "
                    "mend it, or add it to `tool.cubuild.exclude`"
                )

    def _is_left_out(self, path: Path, ignored: list[_Ignored]) -> bool:
        if not any(path.is_relative_to(top) or top.is_relative_to(path) for top in self.tops):
            return True
        if path.name.startswith(".") or path.name == "__pycache__" or path.suffix == ".pyc":
            return True
        slash = "/" if path.is_dir() else ""
        if slash and path.parent == self.root and path.name in OUTPUT_FOLDERS:
            return True
        if self.excluded.match_file(_relative(path, self.root) + slash):
            return True
        # The nearest file that says anything about the path decides.
        for file in reversed(ignored):
            verdict = file.patterns.check_file(_relative(path, file.folder) + slash).include
            if verdict is not None:
                return verdict
        return bool(slash) and any((path / mark).exists() for mark in MARKS)


def _read_gitignore(path: Path) -> GitIgnoreSpec:
    """Read the file as git does, which skips a byte order mark and every malformed pattern."""
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    return GitIgnoreSpec.from_lines(line for line in lines if _is_pattern(line))


def _is_pattern(line: str) -> bool:
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True


def _patterns(lines: list[str], origin: str) -> GitIgnoreSpec:
    try:
        return GitIgnoreSpec.from_lines(lines)
    except (ValueError, re.error) as error:
        raise BuildError(f"{origin} has a wrong pattern: {error}") from error


def _relative(path: Path, folder: Path) -> str:
    return path.relative_to(folder).as_posix()
