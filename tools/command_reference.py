"""Write docs/reference/commands.md from the commands' own help. `make docs` runs it."""

import inspect
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import typer

from grod.cli import app
from grod.cli.json_keys import JSON_KEYS

PAGE = Path(__file__).resolve().parents[1] / "docs/reference/commands.md"
# An option that this many commands have is described once.
SHARED_BY = 5
GUIDES = {
    "train": "training",
    "update": "updating",
    "predict": "training",
    "label": "teacher",
    "evaluate": "traffic",
    "compare": "compare",
    "calibrate": "traffic",
    "audit": "updating",
    "discover": "updating",
    "diff": "updating",
    "export": "export",
    "serve": "serving",
    "review": "review",
}
# A span that is code already, a flag, a name with an underscore, or (unknown).
CODE = re.compile(r"`[^`]+`|(?<![\w-])(?:--\w[\w-]*|-o\b|[A-Za-z]\w*_\w+|\(unknown\))")


def page() -> str:
    grod: Any = typer.main.get_command(app)
    commands = grod.commands
    counts = Counter(row for command in commands.values() for row in _rows(command, "option"))
    shared = [row for row, count in counts.items() if count >= SHARED_BY]
    blocks = [
        "<!-- Generated from the commands' help by `make docs`. Edit the help, not this file. -->",
        "# Commands",
        "This page holds what `grod COMMAND --help` prints. `python -m grod` is the same command "
        "as `grod`. [Data](data.md) describes the files that the commands read, and "
        "[Predictions](predictions.md) the answers.",
        *_paragraphs(grod)[1:],
        _table(
            ("Command", "Does"),
            ((f"[`{name}`](#grod-{name})", _paragraphs(x)[0]) for name, x in commands.items()),
        ),
        *(block for command in commands.values() for block in _section(command, shared)),
        "## Shared options",
        _table(("Option", "Meaning"), shared),
    ]
    return "\n\n".join(blocks) + "\n"


def _section(command: Any, shared: list[tuple[str, str]]) -> Iterator[str]:
    arguments = [x.metavar for x in command.params if x.param_type_name == "argument"]
    needed = [_usage(x, x.opts[:1]) for x in command.params if x.required and x.opts[0][0] == "-"]
    yield f"## grod {command.name}"
    yield f"```text\ngrod {' '.join([command.name, *arguments, *needed])} [OPTIONS]\n```"
    yield from _paragraphs(command)
    if guide := GUIDES.get(command.name):
        title = (PAGE.parents[1] / f"guides/{guide}.md").read_text("utf-8").partition("\n")[0]
        yield f"The guide is [{title.removeprefix('# ')}](../guides/{guide}.md)."
    options = _rows(command, "option")
    own = [row for row in options if row not in shared]
    yield _table(("Argument or option", "Meaning"), _rows(command, "argument") + own)
    if flags := [f"`{row[0].strip('`').split()[0]}`" for row in options if row in shared]:
        yield f"It also takes these [shared options](#shared-options): {', '.join(flags)}."
    if keys := JSON_KEYS.get(command.name):
        named = ((re.sub(r"[\w.]+", r"`\g<0>`", names), _text(x)) for names, x in keys.items())
        yield _table(("Key of `--json`", "Holds"), named)


def _rows(command: Any, kind: str) -> list[tuple[str, str]]:
    return [
        (f"`{_usage(each, each.opts + each.secondary_opts)}`", _meaning(each))
        for each in command.params
        if each.param_type_name == kind
    ]


def _usage(parameter: Any, spellings: list[str]) -> str:
    if parameter.param_type_name == "argument":
        return parameter.metavar
    flags = ", ".join(spellings)
    if parameter.is_flag:
        return flags
    return f"{flags} {parameter.metavar or 'VALUE'}"


def _meaning(parameter: Any) -> str:
    text = re.sub(r"\[default: (.*)\]", r"Default: \1.", parameter.help)
    if parameter.default is not None and parameter.default is not False:
        text += f" Default: `{parameter.default}`."
    return _text(text)


def _paragraphs(command: Any) -> list[str]:
    return [_text(" ".join(x.split())) for x in inspect.cleandoc(command.help).split("\n\n")]


def _text(plain: str) -> str:
    return CODE.sub(lambda found: f"`{found[0].strip('`')}`", plain)


def _table(header: tuple[str, str], rows: Iterable[tuple[str, str]]) -> str:
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in [header, *rows]]
    return "\n".join([f"| {lines[0]} |", "|---|---|", *(f"| {line} |" for line in lines[1:])])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
