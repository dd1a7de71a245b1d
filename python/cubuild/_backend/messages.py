"""Errors and warnings, in the form that the `cubuild` program gives its own."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class BuildError(Exception):
    """Problems that the user can fix. Each argument is the text of one."""


@contextmanager
def reporting_errors() -> Iterator[None]:
    """End the process with the text of an error, where a traceback would only hide it."""
    try:
        yield
    except BuildError as error:
        raise SystemExit("\n".join(f"error: {problem}" for problem in error.args)) from error
    except OSError as error:
        raise SystemExit(f"error: {error}") from error


def warn(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr, flush=True)


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return the known name that was probably meant, or else all of them."""
    names = sorted(known)
    close = get_close_matches(name, names, n=1)
    if close:
        return f"did you mean `{close[0]}`?"
    return f"there are {', '.join(names)}" if names else "there are none"
