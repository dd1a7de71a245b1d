"""What `cubuild plan` prints, as far as the backend needs it."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Target:
    name: str
    kind: str
    path: Path | None
    """Its program or library, if its kind has one."""
    files: list[Path]

    @property
    def is_linked(self) -> bool:
        return self.kind in ("executable", "shared", "module")

    @property
    def data(self) -> list[Path]:
        """The files that the manifest's `data` places beside it. It must have been built."""
        own = self.path and self.path.resolve()
        return [path for path in self.files if path.resolve() != own]


@dataclass(frozen=True)
class Action:
    inputs: list[Path]
    outputs: list[Path]
    dependency_file: Path | None

    def headers(self) -> list[Path]:
        """Return the headers that its last run read. `-MP` gives each a line that ends in `:`."""
        if self.dependency_file is None:
            return []
        lines = self.dependency_file.read_text(errors="surrogateescape").splitlines()
        names = [line.removesuffix(":").strip() for line in lines if line.endswith(":")]
        return [Path(re.sub(r"\\([ #])", r"\1", name).replace("$$", "$")) for name in names]


@dataclass(frozen=True)
class Plan:
    build_dir: Path
    toolkit: Path
    cuda_major: int
    host_compiler: Path
    targets: dict[str, Target]
    actions: list[Action]

    @classmethod
    def parse(cls, text: str) -> "Plan":
        plan = json.loads(text)
        return cls(
            build_dir=Path(plan["build_dir"]),
            toolkit=Path(plan["cuda"]["root"]),
            cuda_major=int(plan["cuda"]["version"].partition(".")[0]),
            host_compiler=Path(plan["host_compiler"]),
            targets={target["target"]: _target(target) for target in plan["targets"]},
            actions=[_action(action) for action in plan["actions"]],
        )

    def sources(self, targets: list[str]) -> set[Path]:
        """Return the files that went into these targets and are not built themselves."""
        makers = {output: action for action in self.actions for output in action.outputs}
        seen: set[Path] = set()
        waiting = [path for name in targets for path in self.targets[name].files]
        while waiting:
            path = waiting.pop()
            if path not in seen and path in makers:
                waiting += [*makers[path].inputs, *makers[path].headers()]
            seen.add(path)
        return seen - set(makers)


def _target(fields: dict[str, Any]) -> Target:
    path = Path(fields["path"]) if fields["path"] else None
    return Target(fields["target"], fields["kind"], path, [Path(file) for file in fields["files"]])


def _action(fields: dict[str, Any]) -> Action:
    inputs = [*fields["inputs"], *fields["optional_inputs"], *fields["order_only"]]
    file = (fields["dependencies"] or {}).get("file")
    return Action(
        inputs=[Path(path) for path in inputs],
        outputs=[Path(path) for path in fields["outputs"]],
        dependency_file=Path(file) if file else None,
    )
