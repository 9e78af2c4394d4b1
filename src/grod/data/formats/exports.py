"""Other tools' JSON and YAML exports, a row each.

Paths are JMESPath, with the functions `has` and `entries` of `shapes.py`.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from grod.data.cells import quoted
from grod.data.formats import assistants, rasa
from grod.data.formats.shapes import Malformed, Records, has, need, search
from grod.data.labels import one_label
from grod.data.table import Request, peek


class Platform(NamedTuple):
    name: str
    # Keys that only this format has at its top. They also name a file that does not parse.
    keys: tuple[str, ...] = ()
    # A path that leads somewhere only in this format, where such keys do not give it away.
    known_by: str = ""
    groups: str = "intents"  # a list of things with one label each
    label: str = "intent"  # in a group
    examples: str = ""  # a list in a group, unless the group is itself one example
    text: str = "text"  # in an example
    renames: str = ""  # pairs of a label and the name that people know it by
    values: str = ""  # pairs of an entity and a text that can stand for it
    fallback: str = ""  # true in a group of unknown inputs
    markup: str = ""  # a regular expression for entities, whose last group to match is kept
    denied: str = ""  # in a labelling tool's record, a label that it is said not to have
    answered: str = ""  # true in such a record if it was labelled, even with no label
    without_groups: str = ""  # what to say then, if not just that they are missing
    reader: Callable[[Any], Records] | None = None  # where paths are not enough

    def read(self, document: Any) -> Records:
        return (self.reader or self._follow_paths)(document)

    def with_labels(self, records: Iterator[Any], request: Request) -> Iterator[Any]:
        """Where all records are about one class, those that deny it are the other class."""
        found = ((r, one_label(search(self.label, r)), search(self.denied, r)) for r in records)
        head, rows = peek(found, None if request.takes_labels else request.sample_rows)
        binary = len({str(label or denied) for _, label, denied in head if label or denied}) == 1
        for record, label, denied in rows:
            if isinstance(record, dict):
                label = f"not {denied}" if binary and denied and not label else label
                is_empty = label is None and request.multi_label and search(self.answered, record)
                record["label"] = [] if is_empty else label
                record |= {"text": text} if (text := search(self.text, record)) else {}
            yield record

    def _follow_paths(self, document: Any) -> Records:
        if self.without_groups and not search(self.groups, document):
            raise Malformed(self.without_groups)
        names = {str(old): new for old, new in search(self.renames, document) or ()}
        values = {str(name): str(value) for name, value in search(self.values, document) or ()}
        for number, group in enumerate(need(document, self.groups, list), 1):
            where = f"{'intent' if self.examples else 'example'} {number}"
            label, examples = need(group, self.label, str, where), [group]
            if self.examples:
                examples = need(group, self.examples, list, f"the intent {quoted(label)}")
                where = f"an example of {quoted(label)}"
            cells = {"intent": names.get(label) or label, "fallback": search(self.fallback, group)}
            for text in examples:
                if not isinstance(text, str):
                    text = need(text, self.text, str, where)
                if self.markup:
                    text = re.sub(
                        self.markup, lambda m: values.get(x := m[m.lastindex or 0], x), text
                    )
                yield {"text": text, **cells}


# Snips and Dialogflow cut a phrase into pieces at its entities. A piece may hold no text.
_PIECES = "join('', not_null(parts, data)[].text)"
_SLOT = r"\{([^{}|]+)(?:\|\w+)?\}"  # Amazon's {slot} and {text|slot}
_LEX = Platform(
    "Amazon Lex",
    known_by="metadata.importType == 'LEX' || has(resource.intents, 'sampleUtterances')",
    groups="resource.intents",
    label="name",
    examples="sampleUtterances || `[]`",
    text="utterance",
    markup=_SLOT,
)

DIALOGFLOW = Platform(
    "Dialogflow",
    keys=("userSays",),
    known_by="to_array(intents || @) | has(@, 'userSays', 'isTemplate', 'fallbackIntent')"
    " || has([].trainingPhrases[], 'parts')",
    groups="to_array(intents || @)"
    " | has(@, 'name', 'displayName') && has(@, 'userSays', 'trainingPhrases') && @",
    without_groups="it lacks the intent's name or phrases. Give the agent's folder or ZIP",
    label="displayName || name",
    examples="[userSays, trainingPhrases][]",
    text=_PIECES,
    fallback="fallbackIntent || isFallback",
    markup=r"(?<!\S)@(?:[\w.-]+:|sys\.)([\w-]+)",  # @entity:alias, in a template
)
RASA_JSON = Platform(
    "Rasa JSON",
    keys=("rasa_nlu_data",),
    groups="rasa_nlu_data.common_examples",
    label="not_null(intent, label, '')",
)
# The first that a document resembles reads it, or refuses it.
PLATFORMS = [
    Platform(
        "Watson Assistant",
        keys=("dialog_nodes", "counterexamples"),
        known_by="has(@, 'workspace') && (type == 'action' || type == 'dialog')"
        " || has(workspace, 'intents')"
        " || has(intents, 'intent') && has(intents[].examples[], 'text')",
        groups="(workspace || @).intents",
        examples="examples",
        renames="(workspace || @).actions[?action != 'fallback'].[condition.intent, title]",
    ),
    Platform(
        "Azure CLU",
        keys=("projectFileVersion",),
        known_by="has(assets, 'utterances', 'projectKind')",
        groups="assets.utterances",
    ),
    Platform(
        "LUIS",
        keys=("luis_schema_version",),
        known_by="has(@, 'intents') && has(utterances, 'intent')",
        groups="utterances",
    ),
    Platform(
        "AutoIntent",
        known_by="has(@, 'intents') && has(entries(@)[?key != 'intents'].value[0], 'utterance')",
        reader=assistants.autointent,
    ),
    DIALOGFLOW,
    Platform(
        "Snips",
        known_by="type(entities) == 'object' && has(@, 'language') && !(intents[0])"
        " || has(entries(intents)[].value.utterances[], 'data')",
        groups="entries(intents)",
        label="key",
        examples="value.utterances",
        text=_PIECES,
    ),
    Platform(
        "Snips",  # A benchmark file lists the utterances right under the intent's name.
        known_by="has(entries(@)[].value[0].data[], 'text')",
        groups="entries(@)",
        label="key",
        examples="value",
        text=_PIECES,
    ),
    Platform(
        "Snips YAML",
        known_by="has(to_array(@)[?type == 'intent'], 'utterances', 'slots')",
        groups="to_array(@)[?type != 'entity']",
        label="name",
        examples="utterances",
        values="[?type == 'entity' && values[0]].[name, to_array(values[0])[0]]",
        # [slot:entity](text). The text may be missing, and a built-in entity has no values.
        markup=r"\[([^\[\]:]+)(?::snips/\w+|:([^\[\]]+))?\](?:\(([^()]+)\)|\(\))?",
    ),
    Platform(
        "Rasa NLU",  # Stories, rules and domains count too, so that they are refused by name.
        known_by="has([].nlu[], 'intent') || not_null([?version], [@])[?has(@, 'nlu')"
        " || has([stories, rules][], 'steps')"
        " || has(@, 'responses') && intents[?type(@) == 'string']]",
        reader=rasa.rasa,
    ),
    RASA_JSON,
    _LEX,
    Platform(
        "Alexa",
        keys=("interactionModel", "languageModel"),
        groups="(interactionModel || @).languageModel.intents",
        label="name",
        examples="samples || `[]`",
        markup=_SLOT,
    ),
    Platform(
        "COCO",
        known_by="images && categories && has(annotations, 'image_id')",
        groups="",
        without_groups="that is not read. Give a table with each image's labels",
    ),
    Platform(
        "chatbot intents",
        known_by=f"intents[?{' || '.join(f'{key}[0]' for key in assistants.CHATBOT_KEYS)}]"
        " && intents[?type(text) != 'string']"
        " || has(intents, 'responses') && has(intents, 'tag') && !has(intents, 'text')",
        reader=assistants.chatbot,
    ),
]
# Labelling tools write a record for each input, which keeps its fields and gains a `label`.
RECORD_PLATFORMS = [
    Platform(
        "Label Studio",
        keys=("annotations",),
        known_by="data && type(annotations) == 'array'",
        label="annotations[?!was_cancelled].result[].value.choices[]",
        answered="annotations[?!was_cancelled]",
    ),
    Platform(
        "Prodigy",
        keys=("answer",),
        known_by="contains(['accept', 'reject', 'ignore'], answer) && has(@, 'label', 'accept')",
        label="answer == 'accept' && (accept || label) || `null`",
        denied="answer == 'reject' && label",
        answered="answer == 'accept'",
    ),
    Platform(
        "spaCy",
        keys=("cats",),
        known_by="entries(cats)",
        label="entries(cats)[?value > `0.5` || value == `true`].key",
        denied="length(cats) == `1` && keys(cats)[0]",
        answered="length(cats) > `1`",
    ),
    Platform(
        "OpenAI chat",
        keys=("messages",),
        known_by="messages[?role == 'user']",
        label="messages[-1:] | [?role == 'assistant'].content",
        text="messages[?role == 'user'] | [-1].not_null(content[0].text, content)",
    ),
]
# Folders and ZIP files, by the files that hold their examples. Paths start at a list of those.
BUNDLES = {
    "*/BotLocales/*/Intents/*/Intent.json": _LEX._replace(groups="@"),
    "utterances/utterances-*.json": Platform(
        "Wit.ai", groups="[].utterances[]", label="intent.name || intent || ''"
    ),
    "intents/*.json": Platform(
        "Botpress",
        groups="@",
        label="name",
        examples="entries(utterances)[].value[]",
        markup=rasa.ENTITY.pattern,
    ),
}


def recognise(document: Any) -> Platform | None:
    head = document[:100] if isinstance(document, list) else document
    for platform in PLATFORMS:
        if (isinstance(head, dict) and has(head, *platform.keys)) or search(
            platform.known_by, head
        ):
            return platform
    return None


def recognise_text(text: str) -> str | None:
    """The format of JSON that cannot be parsed."""
    return next((p.name for p in PLATFORMS if any(f'"{key}":' in text for key in p.keys)), None)
