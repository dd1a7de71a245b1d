"""Which files git ignores: those that a `.gitignore` matches, unless git tracks them."""

import os
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from pathspec import GitIgnoreSpec


@dataclass(frozen=True)
class Gitignore:
    """The patterns of one `.gitignore`, which are relative to its folder."""

    folder: Path
    patterns: GitIgnoreSpec

    @classmethod
    def read(cls, path: Path) -> "Gitignore":
        """Read the file as git does, which skips a byte order mark and every malformed pattern."""
        lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
        patterns = GitIgnoreSpec.from_lines(line for line in lines if _is_pattern(line))
        return cls(path.parent, patterns)

    def ignores(self, path: Path) -> bool | None:
        """Tell whether the patterns ignore a path, if any of them matches it."""
        slash = "/" if path.is_dir() else ""
        return self.patterns.check_file(path.relative_to(self.folder).as_posix() + slash).include


@dataclass
class Tracked:
    """What git tracks. Each repository, such as a submodule, is asked once it matters."""

    root: Path
    _by_repository: dict[Path, set[str]] = field(default_factory=dict)

    def is_known(self) -> bool:
        """Tell whether git knows the project. It does not in a copy that lacks `.git`."""
        return self.has(self.root / "pyproject.toml")

    def has(self, path: Path) -> bool:
        """Tell whether git tracks a file, or anything in a folder."""
        path = path.parent.resolve() / path.name
        top = next((folder for folder in path.parents if (folder / ".git").exists()), None)
        if top is None:
            return False
        if top not in self._by_repository:
            self._by_repository[top] = self._paths_in(top)
        return path.relative_to(top).as_posix() in self._by_repository[top]

    def _paths_in(self, top: Path) -> set[str]:
        command = ["git", "-c", "core.fsmonitor=", "ls-files", "-z"]
        # Git refuses another user's repository, as in a container. The build runs the code of the
        # project's owner anyway, so that user's repository is given by name, which git trusts.
        if (top / ".git").stat().st_uid == self.root.stat().st_uid:
            command.insert(1, "--git-dir=.git")
        # A hook's variables would lead to another index, and git needs no cache's credentials.
        foreign = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE", "CUBUILD_REMOTE_", "AWS_")
        variables = {key: value for key, value in os.environ.items() if not key.startswith(foreign)}
        try:
            result = subprocess.run(
                command, cwd=top, env=variables, capture_output=True, check=True
            )
        except (OSError, subprocess.CalledProcessError):
            return set()
        paths = set()
        for path in os.fsdecode(result.stdout).split("\0"):
            while path and path not in paths:
                paths.add(path)
                path = path.rpartition("/")[0]
        return paths


def _is_pattern(line: str) -> bool:
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True
