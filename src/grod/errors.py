"""The errors that users are meant to read."""

import importlib.util


class GrodError(Exception):
    """A failure with a complete message. The command line prints it and exits with status 1."""


class InputError(GrodError, ValueError):
    """Bad data, options or model folder. The command line prints it and exits with status 2."""


def require_extra(extra: str, purpose: str, *modules: str) -> None:
    """Say what to install when an optional dependency is missing."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise InputError(
                f"{purpose} needs the package '{module}'. Install grod with its '{extra}' extra: "
                f'pip install ".[{extra}]" in the checkout.'
            )
