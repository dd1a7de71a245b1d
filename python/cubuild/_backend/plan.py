"""What `cubuild plan` prints, as far as the backend needs it."""

import json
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
class Plan:
    build_dir: Path
    toolkit: Path
    cuda_major: int
    host_compiler: Path
    targets: dict[str, Target]

    @classmethod
    def parse(cls, text: str) -> "Plan":
        plan = json.loads(text)
        return cls(
            build_dir=Path(plan["build_dir"]),
            toolkit=Path(plan["cuda"]["root"]),
            cuda_major=int(plan["cuda"]["version"].partition(".")[0]),
            host_compiler=Path(plan["host_compiler"]),
            targets={target["target"]: _target(target) for target in plan["targets"]},
        )


def _target(fields: dict[str, Any]) -> Target:
    path = Path(fields["path"]) if fields["path"] else None
    return Target(fields["target"], fields["kind"], path, [Path(file) for file in fields["files"]])
