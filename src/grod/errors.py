"""The errors that users are meant to read."""

import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager

# What an export's requirements leave out of grod's own, by the name that is imported.
ADDED_ALONE = {"sklearn": "scikit-learn"} | {x: x for x in ("jmespath", "pyarrow", "scipy")}
ADDED_TOGETHER = ("torch", "transformers", "accelerate")

_as_flags = False


class GrodError(Exception):
    """A failure with a complete message. The command line prints it and exits with status 1."""


class InputError(GrodError, ValueError):
    """Bad data, options or model folder. The command line prints it and exits with status 2."""


class EmbedderError(InputError):
    """An embedding function or endpoint failed, or gave what the model cannot use."""


def option(name: str, value: object = None) -> str:
    """An option as the caller writes it: `method='oe'` in Python, `--method oe` in a command."""
    if not _as_flags:
        return name if value is None else f"{name}={value!r}"
    flag = "--" + name.replace("_options", "_option").replace("_", "-")
    return flag if value is None or value is True else f"{flag} {value}"


@contextmanager
def options_as_flags() -> Iterator[None]:
    """Make `option` spell names as the command line does."""
    global _as_flags
    before, _as_flags = _as_flags, True
    try:
        yield
    finally:
        _as_flags = before


@contextmanager
def naming_missing_packages() -> Iterator[None]:
    """Say what to install where grod has only an export's requirements."""
    try:
        yield
    except ModuleNotFoundError as error:
        module = (error.name or "").partition(".")[0]
        if module in ADDED_ALONE:
            advice = f"Install it: pip install {ADDED_ALONE[module]}"
        elif module in ADDED_TOGETHER:
            advice = "Install grod with its dependencies: pip install . in the checkout."
        else:
            raise
        raise InputError(f"This needs the package '{module}'. {advice}") from error


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Say what to install when an optional dependency is missing."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise InputError(
                f"{purpose} needs the package '{module}'. Install grod with its '{extra}' extra: "
                f'pip install ".[{extra}]" in the checkout.'
            )
