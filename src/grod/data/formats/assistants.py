"""The exports that paths cannot describe."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from grod.data.cells import quoted
from grod.data.formats.shapes import Malformed, Records, need, search
from grod.data.names import words
from grod.data.table import Row, Table

EXAMPLE_KEYS = ("examples", "patterns", "utterances", "texts", "sentences", "trainingPhrases")
CHATBOT_KEYS = (*EXAMPLE_KEYS, "text")
_CX_ENTITY = re.compile(r"\(([^()]*)\)\[@[^\[\]]*\]")  # (text)[@entity, parameter]
_LU_ENTITY = re.compile(r"\{@?(?:[^{}=]*=\s*)?|\}")  # {@entity=text}, which may be nested


def autointent(document: Any) -> Records:
    """The training split. Labels are ids, and an example without one is out of scope."""
    names = {}
    for number, intent in enumerate(need(document, "intents", list), 1):
        index = need(intent, "id", int, f"intent {number}")
        names[index] = intent.get("name") or index
    splits = [key for key in document if re.fullmatch(r"train(_\d+)?|utterances", key)]
    for split in splits or ["train"]:
        for number, sample in enumerate(need(document, split, list), 1):
            where = f"example {number} of {quoted(split)}"
            text, label = need(sample, "utterance", str, where), sample.get("label")
            ids = label if isinstance(label, list) else [] if label is None else [label]
            if len(ids) == len(names) > 1 and all(mark in (0, 1) for mark in ids):
                ids = [index for index, mark in enumerate(ids) if mark]
            if not all(isinstance(i, int) and (i in names or not names) for i in ids):
                raise Malformed(f"{where} has the label {quoted(label)}, which is no intent's id")
            labels = None if label is None else [names.get(i, i) for i in ids]
            yield {"utterance": text, "label": labels}


def chatbot(document: Any) -> Records:
    """The `intents.json` of chatbot tutorials, whose keys vary from one to the next."""
    intents = document["intents"]
    key = next((k for k in CHATBOT_KEYS if search(f"[?{k}[0]]", intents)), None)
    if key is None:
        raise Malformed("no intent has a 'patterns' or 'text' list")
    for intent in intents:
        fields = intent.items() if isinstance(intent, dict) else ()
        rest = {name: value for name, value in fields if not isinstance(value, list | dict)}
        # An intent without examples gives one empty row, so that it is reported.
        for example in search(f"{key}[:]", intent) or [rest.get(key)]:
            yield {**rest, key: example.get("text") if isinstance(example, dict) else example}


def lu(lines: Iterable[str]) -> Records:
    """The Bot Framework's `.lu`. The lists under an entity or a question are not examples."""
    intent = None
    for line in map(str.strip, lines):
        if line.startswith(("#", "@", "$")):
            heading = re.fullmatch(r"#+\s*([^#?\s].*)", line)
            intent = heading and heading[1]
        elif intent and line.startswith(("-", "*", "+")):
            yield {"text": _LU_ENTITY.sub("", line[1:]).strip(), "intent": intent}


def mend_cx_table(table: Table) -> Table:
    """Dialogflow CX's CSV names an intent only beside its first phrase. Other tables pass."""

    def mended(rows: Iterator[Row], label: str, text: str, intent: str = "") -> Iterator[Row]:
        for row in rows:
            intent = row.cells[label].strip() or intent
            phrase = _CX_ENTITY.sub(r"\1", row.cells[text])
            yield row._replace(cells=row.cells | {label: intent, text: phrase})

    named = {"".join(words(name)): name for name in table.columns}
    if (label := named.get("intentdisplayname")) and (text := named.get("phrase")):
        table.rows, table.layout["format"] = mended(table.rows, label, text), "Dialogflow CX"
        table.whole_labels = True
    return table
