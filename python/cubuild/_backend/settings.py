"""The config settings of pip, build and uv, as options of the `cubuild` program."""

from collections.abc import Mapping
from dataclasses import dataclass

from .messages import BuildError, suggestion

ConfigSettings = Mapping[str, str | list[str]]

# Each of these is the program's option of the same name.
WITH_VALUE = ("arch", "build-dir", "cuda", "cuda-compiler", "host-compiler", "jobs", "profile")
SWITCHES = (
    *("explain", "keep-going", "keep-warm", "lazy"),
    *("no-cache", "no-split", "verbose", "verify"),
)

TRUTH = {"": True, "1": True, "true": True, "0": False, "false": False}


@dataclass(frozen=True)
class Settings:
    given: ConfigSettings
    options: list[str]
    rebuild: bool
    """Whether an editable install looks for changed sources when a module is imported."""
    local_version: str | None
    """What follows the `+` in the version, such as `cu13torch2.11`."""

    @classmethod
    def read(cls, given: ConfigSettings | None) -> "Settings":
        options: list[str] = []
        rebuild, local_version = True, None
        for key, value in (given or {}).items():
            values = [value] if isinstance(value, str) else value
            if key == "set":
                options.extend(f"--set={pair}" for pair in values)
            elif key.startswith("set."):
                options.append(f"--set={key.removeprefix('set.')}={_only(key, values)}")
            elif key in WITH_VALUE:
                options.append(f"--{key}={_only(key, values)}")
            elif key in SWITCHES:
                options.extend([f"--{key}"] if _is_on(key, values) else [])
            elif key == "rebuild":
                rebuild = _is_on(key, values)
            elif key == "local-version":
                local_version = _only(key, values).removeprefix("+") or None
            else:
                others = ["local-version", "rebuild", "set.NAME"]
                fix = suggestion(key, [*WITH_VALUE, *SWITCHES, *others])
                raise BuildError(f"cubuild has no config setting `{key}`; {fix}")
        return cls(given or {}, options, rebuild, local_version)


def _only(key: str, values: list[str]) -> str:
    if len(set(values)) != 1:
        raise BuildError(f"the config setting `{key}` has the values {values}; give it one")
    return values[0]


def _is_on(key: str, values: list[str]) -> bool:
    text = _only(key, values)
    if text.lower() not in TRUTH:
        raise BuildError(f"the config setting `{key}` is `{text}`; write `true` or `false`")
    return TRUTH[text.lower()]
