"""Rasa NLU training data, and other examples in YAML."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from grod.data.cells import quoted
from grod.data.formats.documents import TOO_DEEP, document_table
from grod.data.formats.encoding import join_lines
from grod.data.limits import MAX_NESTING, MAX_YAML_ALIASES, MAX_YAML_CHARS
from grod.data.table import Request, Row, Table
from grod.errors import InputError

# The base loader builds only strings, lists and dicts: the intent `no` does not become False.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
# [text](entity), [text]{"entity": …} and [text][{"entity": …}, …]
_ENTITY = re.compile(r"\[([^\[\]]+)\](?:\([^()]+\)|\{[^{}]+\}|\[\{[^\[\]]+\}\])")


def yaml_table(
    lines: Iterator[str], source: str, layout: dict[str, Any], request: Request
) -> Table:
    text = join_lines(lines, MAX_YAML_CHARS, source)
    try:
        _check_expansion(text)
        documents = [document for document in yaml.load_all(text, _LOADER) if document]
    except (yaml.YAMLError, ValueError) as error:
        detail = quoted(" ".join(str(error).split()), 300)
        raise InputError(f"{source} is not readable YAML: {detail}.") from error
    sections = [d["nlu"] for d in documents if isinstance(d, dict) and "nlu" in d]
    if not sections:
        document = documents[0] if len(documents) == 1 else documents
        return document_table(document, source, layout | {"format": "YAML"}, request)
    blocks = [block for section in sections if isinstance(section, list) for block in section]
    cells = (
        {"examples": example, "intent": block["intent"]}
        for block in blocks
        if isinstance(block, dict) and "intent" in block  # not synonyms, regexes or lookups
        for example in _examples(block.get("examples"))
    )
    rows = (Row(number, row) for number, row in enumerate(cells, 1))
    return Table(source, ["examples", "intent"], rows, layout | {"format": "Rasa NLU"})


def _check_expansion(text: str) -> None:
    """Measure the document with its aliases expanded, without building it."""
    size = aliases = 0
    anchored: dict[str | None, tuple[int, int]] = {}  # size and depth
    opened: list[list[Any]] = []  # anchor, size at the start and deepest child
    for event in yaml.parse(text, _LOADER):
        depth = 0
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append([event.anchor, size, 0])
            size += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start, below = opened.pop()
            depth = below + 1
            anchored[anchor] = (size - start, depth)
        elif isinstance(event, yaml.ScalarEvent):
            anchored[event.anchor] = (len(event.value) + 1, 0)
            size += len(event.value) + 1
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor in (anchor for anchor, _, _ in opened):
                raise ValueError("an alias refers to its own parent")
            added, depth = anchored.get(event.anchor, (0, 0))
            size, aliases = size + added, aliases + 1
        if opened:
            opened[-1][2] = max(opened[-1][2], depth)
        if len(opened) + depth > MAX_NESTING:
            raise ValueError(TOO_DEEP)
        if aliases > MAX_YAML_ALIASES:
            raise ValueError(f"it has more than the limit of {MAX_YAML_ALIASES:,} aliases")
        if aliases and size > MAX_YAML_CHARS:
            raise ValueError(f"its aliases expand past the limit of {MAX_YAML_CHARS:,} characters")


def _examples(examples: Any) -> list[Any]:
    """An intent's texts. An intent without any gives one empty row, so that it is reported."""
    if isinstance(examples, str):
        lines = (line.strip() for line in examples.split("\n"))
        examples = [line.removeprefix("-") for line in lines if line and not line.startswith("#")]
    if not isinstance(examples, list) or not examples:
        return [None]
    texts = (item.get("text") if isinstance(item, dict) else item for item in examples)
    return [_ENTITY.sub(r"\1", text).strip() if isinstance(text, str) else text for text in texts]
