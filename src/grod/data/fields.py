"""An input that comes as an object, such as {"subject": …, "body": …}, and not as a table's row."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from grod.data import names
from grod.data.cells import listing, quoted
from grod.data.examples import Modality
from grod.data.inputs import is_image_object
from grod.data.labels import fold
from grod.data.modalities.text import join_texts
from grod.errors import InputError


def has_fields(value: Any) -> bool:
    return isinstance(value, Mapping) and not is_image_object(value)


def text_fields(keys: Iterable[Any]) -> list[str]:
    """By their names alone: any subject, and then the likeliest text."""
    ranks = {k: names.rank(k, names.TEXT_NAMES) for k in keys if isinstance(k, str)}
    subjects = [k for k in ranks if names.is_subject(k)]
    texts = [(rank, k) for k, rank in ranks.items() if rank is not None and k not in subjects]
    return subjects[:1] + [k for _, k in sorted(texts)[:1]]


def input_of(value: Any, columns: Sequence[str], modality: Modality) -> Any:
    """What an object holds under the model's input columns. Any other value is left as it is."""
    if not has_fields(value) or not (columns or modality == "text"):
        return value
    columns = columns or text_fields(value) or ["text"]
    keys = {fold(key): key for key in value if isinstance(key, str)}
    found = {name: name if name in value else keys.get(fold(name)) for name in columns}
    missing = [name for name, key in found.items() if key is None]
    # Beside a key that is not read, a missing one may be misspelt rather than empty.
    if missing and (len(missing) == len(found) or len(value) > len(found) - len(missing)):
        raise InputError(
            f"the object has no {listing(map(quoted, missing))}, and the model reads "
            + " + ".join(map(quoted, columns))
        )
    cells = [value[key] for key in found.values() if key is not None]
    return join_texts(cells) if modality == "text" else cells[0]
