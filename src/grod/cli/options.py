"""Give a command a flag for each field of `Options`, so that the options are listed once."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable
from dataclasses import fields
from functools import wraps
from typing import Annotated, Any, get_type_hints

import typer

from grod.cli.common import share_option
from grod.errors import InputError
from grod.options import Options

# The fields whose flag has another name or type.
FLAGS = {"method_options": "--method-option", "score_options": "--score-option"}
TYPES = {"train_layers": str | None, **dict.fromkeys(FLAGS, list[str] | None)}
METAVARS = {
    "train_layers": "N|all",
    "lora": "RANK",
    "unknown_label": "LABEL",
    **dict.fromkeys(FLAGS, "NAME=VALUE"),
}


def with_options(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Replace the command's parameter `options` by the flags of these fields, or of all."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        flags = [_flag(each) for each in fields(Options) if each.name in names or not names]

        @wraps(command)
        def parsed(**arguments: Any) -> None:
            from grod.data import label_name

            chosen = {flag.name: arguments.pop(flag.name) for flag in flags}
            chosen |= {k: _named_values(FLAGS[k], chosen[k]) for k in FLAGS.keys() & chosen.keys()}
            chosen["unknown_label"] = label_name(chosen.get("unknown_label"))
            command(options=Options(**chosen), **arguments)

        own = inspect.signature(command, eval_str=True).parameters.values()
        listed = [new for old in own for new in (flags if old.name == "options" else [old])]
        listed = [each.replace(kind=each.KEYWORD_ONLY) for each in listed]
        vars(parsed)["__signature__"] = inspect.Signature(listed)
        parsed.__annotations__ = {each.name: each.annotation for each in listed}
        return parsed

    return decorate


def _flag(field: Any) -> inspect.Parameter:
    name, kind = field.name, TYPES.get(field.name) or _FIELD_TYPES[field.name]
    # Naming a switch spares it a --no- form.
    spelled = [FLAGS.get(name, "--" + name.replace("_", "-"))] if name != "dropout" else []
    option = typer.Option(*spelled, help=field.metadata["help"], metavar=METAVARS.get(name))
    if name == "reject_rate":
        option = share_option(field.metadata["help"])
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=field.default,
        annotation=Annotated[kind, option],
    )


_FIELD_TYPES = get_type_hints(Options)


def _named_values(flag: str, pairs: list[str] | None) -> dict[str, Any]:
    """Parse NAME=VALUE pairs. A value is JSON if it can be, and otherwise text."""
    values = {}
    for pair in pairs or []:
        name, separator, text = pair.partition("=")
        if not separator:
            raise InputError(f"{flag} takes NAME=VALUE, not '{pair}'.")
        try:
            values[name.replace("-", "_")] = json.loads(text)
        except ValueError:
            values[name.replace("-", "_")] = text
    return values
