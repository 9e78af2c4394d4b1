"""Rasa's NLU training data, as YAML and as Markdown."""

import re
from typing import Any

from grod.data.cells import quoted
from grod.data.formats.shapes import Malformed, Records, has, need

INTENT_HEADING = re.compile(r"^[ \t]*##[ \t]*intent[ \t]*:", re.MULTILINE)
# [text](entity), [text]{"entity": …} and [text][{"entity": …}, …]
ENTITY = re.compile(
    r"\[([^\[\]]+)\](?:\((?:[^()]|\([^()]*\))+\)|\{[^{}]+\}|\[\s*\{[^\[\]]+\}\s*\])"
)
_COMMENT = re.compile(r"<!--.*?(?:-->|\Z)", re.DOTALL)


def rasa(document: Any) -> Records:
    parts = [p for p in (document if isinstance(document, list) else [document]) if has(p, "nlu")]
    if not parts:
        raise Malformed("it has no 'nlu' section. Give the NLU file, or the whole data folder")
    for part in parts:
        for number, block in enumerate(need(part, "nlu", list) if part["nlu"] else (), 1):
            if not has(block, "synonym", "regex", "lookup") or has(block, "intent"):
                name = need(block, "intent", str, f"entry {number} of 'nlu'")
                for text in _examples(block.get("examples")):
                    yield {"examples": text, "intent": name}


def rasa_markdown(text: str) -> Records:
    intent = None
    uncommented = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), text)
    for number, line in enumerate(map(str.strip, uncommented.split("\n")), 1):
        if line.startswith("##"):
            intent = line.partition(":")[2].strip() if INTENT_HEADING.match(line) else None
            if intent == "":
                raise Malformed(f"the intent on line {number} has no name")
            if intent is None and not re.match(r"#+\s*(synonym|regex|lookup)\s*:", line):
                raise Malformed(f"line {number}, {quoted(line)}, is no heading of NLU data")
        elif intent and line.startswith(("-", "*", "+")):
            yield {"examples": ENTITY.sub(r"\1", line[1:]).strip(), "intent": intent}
        elif intent and line and not line.startswith("#"):
            raise Malformed(f"line {number}, {quoted(line)}, does not start with '-'")


def _examples(examples: Any) -> list[Any]:
    """An intent's texts. An intent without any gives one empty row, so that it is reported."""
    if isinstance(examples, str):
        lines = (line.strip() for line in examples.split("\n"))
        examples = [line.removeprefix("-") for line in lines if line and not line.startswith("#")]
    if not isinstance(examples, list) or not examples:
        return [None]
    texts = (item.get("text") if isinstance(item, dict) else item for item in examples)
    return [ENTITY.sub(r"\1", text).strip() if isinstance(text, str) else text for text in texts]
