"""Runs the `cubuild` program for a project, with the interpreter and the toolkit of this build."""

import os
import subprocess
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import distributions
from pathlib import Path

from cubuild import program

from .editable_loader import BUILDING
from .messages import BuildError, suggestion
from .metadata import stable_abi
from .plan import Plan
from .project import MANIFEST, Project
from .settings import Settings


class Builder:
    def __init__(self, project: Project, settings: Settings, *, editable: bool) -> None:
        if sys.platform != "linux":
            raise BuildError("cubuild builds wheels on Linux only")
        self.project = project
        self.settings = settings
        self._options = [f"--python={sys.executable}", "--compile-commands=none", *settings.options]
        # What a developer has configured, such as their own GPU, must not decide what a wheel is.
        self._options.append("--ignore-configured")
        # Each interpreter, and each kind of install, compiles with other flags.
        folder = sysconfig.get_config_var("SOABI") + ("-editable" if editable else "")
        if "build-dir" not in settings.given:
            self._options.append(f"--build-dir=build/{folder}")
        if not editable:
            self._options.append("--hide-paths")

    @contextmanager
    def built_modules(self) -> Iterator[Plan]:
        """Build the target of each module, and give the plan that says where they are.

        Until the block ends, a build with other settings waits, since it would replace the files.
        """
        import fcntl  # Windows lacks it, and can still make a source distribution.

        plan = Plan.parse(self._run("plan", []))
        self._check_targets(plan)
        state = plan.build_dir / ".cubuild"
        state.mkdir(parents=True, exist_ok=True)
        with (state / "wheel-lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self._run("build", list(self.project.modules.values()), show=True)
            yield plan

    def inputs(self) -> list[Path]:
        """Return the files that the modules were made from, and the folders that globs listed."""
        lines = self._run("inputs", list(self.project.modules.values()), show=True).splitlines()
        return [Path(line).resolve() for line in lines]

    def relink(self, plan: Plan, run_paths: dict[str, list[str]]) -> dict[str, Path]:
        """Link targets again with these run paths, and return the new file of each."""
        options = [f"--relink={target}={':'.join(dirs)}" for target, dirs in run_paths.items()]
        self._run("build", [*options, *run_paths])
        return {target: plan.build_dir / "relinked" / target for target in run_paths}

    def _check_targets(self, plan: Plan) -> None:
        modules = [target.name for target in plan.targets.values() if target.kind == "module"]
        problems = []
        for module, name in self.project.modules.items():
            start = f"pyproject.toml: `{module}` names the target `{name}`"
            if name not in plan.targets:
                problems.append(
                    f"{start}, but {MANIFEST} has no such module, or has disabled it; "
                    f"{suggestion(name, modules)}"
                )
            elif name not in modules:
                kind = plan.targets[name].kind
                problems.append(f'{start}, whose kind is `{kind}`; write `kind = "module"`')
        if problems:
            raise BuildError(*problems)

    def _run(self, command: str, arguments: list[str], *, show: bool = False) -> str:
        """Return the program's output. Without `show`, its messages are shown only if it fails."""
        result = subprocess.run(
            [program(), command, *self._options, *arguments],
            cwd=self.project.root,
            env=self._environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=None if show else subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        if result.returncode != 0:
            print(result.stderr or "", end="", file=sys.stderr)
            raise BuildError(f"`cubuild {command}` failed with status {result.returncode}")
        return result.stdout

    def _environment(self) -> dict[str, str]:
        variables = {**os.environ, BUILDING: "1"}
        # A toolkit that was installed for this build comes before the one that the machine has.
        first = [str(nvcc.parent) for nvcc in _installed_compilers()]
        variables["PATH"] = os.pathsep.join([*first, *os.get_exec_path()])
        if minor := stable_abi(self.project):
            for name in ("CPPFLAGS", "CUDAFLAGS"):
                variables[name] = f"{variables.get(name, '')} -DPy_LIMITED_API=0x03{minor:02X}0000"
        return variables


def _installed_compilers() -> list[Path]:
    """Return each nvcc that NVIDIA's wheels have put where this interpreter finds packages."""
    files = [file for wheel in distributions(name="nvidia-cuda-nvcc") for file in wheel.files or []]
    return [Path(file.locate()) for file in files if file.name == "nvcc"]


def site_dirs() -> list[Path]:
    """Return the folders that hold installed packages, the deepest first."""
    folders = {Path(entry).resolve() for entry in sys.path if entry}
    found = [folder for folder in folders if any(folder.glob("*.dist-info"))]
    return sorted(found, key=lambda folder: (-len(folder.parts), folder))
