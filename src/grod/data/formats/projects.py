"""Exports that are several files: a bot's folder or ZIP, Rasa's data folder, seq.in with label."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, Any

from grod._util.terminal import printable
from grod.data.cells import counted, quoted
from grod.data.formats import rasa
from grod.data.formats.documents import export_table, parse_json
from grod.data.formats.encoding import read_text
from grod.data.formats.exports import BUNDLES, DIALOGFLOW, RASA_JSON, Platform
from grod.data.formats.folders import all_files
from grod.data.formats.shapes import Malformed, Records, need, resembling
from grod.data.inputs import is_image_name
from grod.data.limits import MAX_JSON_CHARS, MAX_YAML_CHARS
from grod.data.table import Request, Table

# ES has intents/NAME.json and intents/NAME_usersays_LANGUAGE.json. CX has intents/NAME/NAME.json
# and intents/NAME/trainingPhrases/LANGUAGE.json.
_AGENT_FILE = re.compile(
    r"(?:^|/)intents/([^/]+?)(?:/[^/]+|(_usersays_[\w-]+|/trainingPhrases/[\w-]+))?\.json$"
)
_RASA_MARK = re.compile(rb"^(?:\xef\xbb\xbf|\xff\xfe)?nlu *:|## *intent *:|\"rasa_nlu_data\"", re.M)


def folder_export(folder: Path, request: Request) -> tuple[str, Records] | None:
    """The format and records of a folder that is another tool's export."""
    top = folder.resolve().parent if folder.resolve().name == "intents" else folder
    patterns = ("agent.json", "intents/**/*.json", *BUNDLES)
    paths = sorted({path for each in patterns for path in top.glob(each) if path.name[0] != "."})
    files = [path.relative_to(top).as_posix() for path in paths]
    bot = _bot(files, lambda name: read_text(top / name, MAX_JSON_CHARS, request.encoding))
    # Rasa comes first, since people keep its JSON in a folder `intents` as Botpress does.
    for format, read in (("seq.in", _seq_in), ("Rasa NLU", _rasa)):
        if records := read(folder, request):
            return format, records
    return bot


def archive_table(stream: IO[bytes], source: str, request: Request) -> Table | None:
    """A bot as its console exports it. Other ZIP files are workbooks."""
    try:
        archive = zipfile.ZipFile(stream)
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return None

    def read(name: str) -> str:
        if size > MAX_JSON_CHARS:
            raise Malformed(f"it unpacks to more than the limit of {MAX_JSON_CHARS:,} bytes")
        try:
            return archive.read(name).decode("utf-8-sig")
        except (zipfile.BadZipFile, RuntimeError, ValueError) as error:
            raise Malformed(f"{quoted(name)} cannot be unpacked: {quoted(error, 200)}") from error

    size = sum(entry.file_size for entry in archive.infolist())
    bot = _bot([name for name in sorted(archive.namelist()) if "__MACOSX" not in name], read)
    return export_table(bot[1], source, {"format": bot[0]}, request) if bot else None


def _bot(files: list[str], read: Callable[[str], str]) -> tuple[str, Records] | None:
    def records(platform: Platform, names: list[str]) -> Records:
        yield from platform.read([_json(read(name), name) for name in names])

    if any(re.search(r"(^|/)agent\.json$|_usersays_|/trainingPhrases/", name) for name in files):
        return "Dialogflow", _agent(files, read)
    for pattern, platform in BUNDLES.items():
        if names := [name for name in files if Path(name).match(pattern)]:
            return platform.name, records(platform, names)
    return None


def _agent(files: Iterable[str], read: Callable[[str], str]) -> Records:
    intents: dict[str, Any] = {}
    phrases: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for name in files:
        if not (match := _AGENT_FILE.search(name)):
            continue
        document, where = _json(read(name), name), quoted(name, 200)
        if not match[2]:
            need(document, DIALOGFLOW.label, str, where)
            intents[match[1]] = document
        elif match[2].startswith("/"):
            found = need(document, "trainingPhrases", list, where) if document != {} else []
            phrases[match[1]]["trainingPhrases"] += found
        elif isinstance(document, list):
            phrases[match[1]]["userSays"] += document
        else:
            raise Malformed(f"{where} is not a list of phrases")
    if orphans := phrases.keys() - intents.keys():
        raise Malformed(f"the phrases of {quoted(min(orphans))} have no intent file beside them")
    if intents:
        yield from DIALOGFLOW.read(
            [{"userSays": [], **intent, **phrases[stem]} for stem, intent in intents.items()]
        )


def _rasa(folder: Path, request: Request) -> Records | None:
    """Every NLU file in a data folder, at any depth, or in a project's."""
    if (folder / "data").is_dir() and any(folder.glob("domain*")):
        folder = folder / "data"
    files = []
    for path in all_files(folder):
        if is_image_name(path):
            return None
        if path.suffix.lower() in (".yml", ".yaml", ".md", ".json") and path.is_file():
            files.append(path)
    files = [path for path in files if _has_nlu(path)]
    return (record for path in files for record in _nlu(path, request)) if files else None


def _has_nlu(path: Path) -> bool:
    with path.open("rb") as file:  # Without its zeros, UTF-16 shows the marks too.
        return bool(_RASA_MARK.search(file.read(MAX_YAML_CHARS).replace(b"\0", b"")))


def _nlu(path: Path, request: Request) -> Records:
    from grod.data.formats.yaml_text import parse_yaml

    source, suffix = printable(str(path)), path.suffix.lower()
    text = read_text(path, MAX_YAML_CHARS, request.encoding)
    with resembling(source, "Rasa NLU"):
        if suffix == ".md":
            yield from rasa.rasa_markdown(text)
        elif suffix == ".json":
            for example in RASA_JSON.read(_json(text, path.name)):
                yield {"examples": example["text"], "intent": example["intent"]}
        else:
            yield from rasa.rasa(parse_yaml(text, source))


def _seq_in(folder: Path, request: Request) -> Records | None:
    """Line n of `label` is the class of line n of `seq.in`."""

    def lines(name: str) -> list[str]:
        if not (folder / name).is_file():
            raise Malformed(f"it has no file {quoted(name)}")
        return read_text(folder / name, MAX_JSON_CHARS, request.encoding).rstrip().split("\n")

    def records() -> Records:
        texts = lines("seq.in")
        labels = lines("label") if request.labelled else [""] * len(texts)
        if len(texts) != len(labels):
            raise Malformed(
                f"'seq.in' has {counted(len(texts), 'line')} and 'label' has {len(labels):,}"
            )
        for text, label in zip(texts, labels, strict=True):
            yield {"text": text.strip()} | ({"label": label.strip()} if request.labelled else {})

    return records() if (folder / "seq.in").exists() or (folder / "seq.out").exists() else None


def _json(text: str, name: str) -> Any:
    try:
        return parse_json(text)
    except ValueError as error:
        raise Malformed(f"{quoted(name, 200)} is not readable JSON: {error}") from error
