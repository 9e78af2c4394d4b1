"""What people call their columns. Earlier groups outrank later ones."""

import re
import unicodedata


def _groups(*groups: str) -> list[frozenset[str]]:
    return [frozenset(group.split()) for group in groups]


TEXT_NAMES = _groups(
    "text texts texto texte testo tekst текст 文本 テキスト",
    "sentence sentences utterance utterances message messages msg review reviews query question "
    "comment comments content body tweet input instruction prompt phrase document example examples "
    "patterns sms narrative feedback frase mensaje mensagem nachricht satz pregunta pergunta frage "
    "commentaire comentario kommentar сообщение 内容 句子",
    "description abstract descripcion descricao beschreibung",
    "headline title subject summary post request asunto assunto betreff objet",
)
_SUBJECT_NAMES, _BODY_NAMES, _MESSAGE_NAMES = _groups(
    "headline title subject summary asunto assunto betreff objet titulo titre titel "
    "shortdescription",
    "text body description details message content abstract",
    # A `ticket_title` heads the text, and a `job_title` does not.
    "ticket issue case email mail message post review article question request incident line",
)
IMAGE_NAMES = _groups("image img photo picture", "path filepath file filename images")
VECTOR_NAMES = _groups("vector vectors vec embedding embeddings emb features")
LABEL_NAMES = _groups(
    "label labels etiqueta etiquette rotulo метка 标签 ラベル",
    "intent intents class target y intencao intencion intention classe clase klasse класс 类别",
    "category sentiment topic emotion polarity categoria categorie kategorie категория 分类",
    "tag tags type assignmentgroup",
)
_SET_NAMES = _groups(
    "labels intents classes categories topics emotions genres tags keywords themes etiquetas"
)
(_FILLER_NAMES,) = _groups(
    "id idx index no nr row uuid guid key unnamed date time timestamp created updated url link "
    "split fold"
)
# These mark a header, without saying which column is which.
_OTHER_NAMES = _groups("note notes name email customer user author rating score answer response")
_ALL_NAMES = _FILLER_NAMES.union(
    *TEXT_NAMES, *IMAGE_NAMES, *LABEL_NAMES, *_OTHER_NAMES, ("vector", "embedding", "embeddings")
) - {"no", "y"}


def words(name: str) -> list[str]:
    """The words of `reviewText`, `review_text` or `Catégorie`, in lower case without accents."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    bare = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFD", spaced))
    return re.findall(r"[^\W\d_]+", unicodedata.normalize("NFC", bare).casefold())


def rank(name: str, groups: list[frozenset[str]]) -> int | None:
    """Lower is likelier. A whole name (`text`) outranks any part of one (`ticket_text`)."""
    parts = words(name)
    for position, group in enumerate(groups):
        if "".join(parts) in group:
            return position
    for position, group in enumerate(groups):
        if group.intersection(parts):
            return len(groups) + position
    return None


def is_set_name(name: str) -> bool:
    return rank(name, _SET_NAMES) is not None


def is_subject(name: str) -> bool:
    return "".join(word for word in words(name) if word not in _MESSAGE_NAMES) in _SUBJECT_NAMES


def is_body(name: str) -> bool:
    return not is_subject(name) and bool(_BODY_NAMES.intersection(words(name)[-1:]))


def is_filler_name(name: str) -> bool:
    parts = words(name)
    return name == "#" or bool(parts and {parts[0], parts[-1]} & _FILLER_NAMES)


def is_column_name(cell: str) -> bool:
    """Whether a cell is a usual column name, such as `text` or `ticket_id` but not `text me`."""
    cell = cell.strip()
    if len(cell) > 40 or re.search(r"[?!,;/\t|]|\.\w{3,4}$", cell):
        return False
    parts = words(cell)
    if " " in cell:
        return 0 < len(parts) <= 2 and parts[-1] in ("text", "label", "id", "unnamed")
    return bool(parts) and parts[-1] in _ALL_NAMES
