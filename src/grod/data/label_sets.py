"""Several labels of one row as one string, so that a row has one label wherever it is kept."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from grod.data.cells import quoted
from grod.data.labels import label_key, merge_labels
from grod.errors import InputError

SEPARATOR = "|"
# A known row to which no label applies. An unknown row is another thing.
NO_LABELS = "(none)"


def label_set(names: Iterable[str]) -> str:
    """Equal for equal sets. No name may hold the separator."""
    return SEPARATOR.join(sorted(set(names))) or NO_LABELS


def names_in(label: str) -> list[str]:
    """The reverse of `label_set`. Only for multi-label data: another class's name may hold `|`."""
    return [] if label in (NO_LABELS, "") else label.split(SEPARATOR)


def merge_label_sets(labels: Sequence[str]) -> tuple[list[str], dict[str, list[str]]]:
    """As `merge_labels`, by the names inside the sets. A row that was not labelled stays ""."""
    spellings = [name for label in labels for name in names_in(label)]
    names, merged = merge_labels(spellings)
    spelt = dict(zip(spellings, names, strict=True))
    sets = {x: x and label_set(spelt[name] for name in names_in(x)) for x in set(labels)}
    return [sets[label] for label in labels], merged


def renamed_set(label: str, new_name: Callable[[str], str], unknown: str) -> str:
    """A name that becomes `unknown` drops out, unless it leaves nothing else."""
    names = {*map(new_name, names_in(label))}
    return label_set(names - {unknown} or names) if label else label


def check_label_names(names: Iterable[str]) -> None:
    for name in names:
        if SEPARATOR in name or label_key(name) == NO_LABELS:
            raise InputError(
                f"A multi-label model cannot have a label called {quoted(name)}: grod writes "
                f"'{SEPARATOR}' between labels, and {NO_LABELS} for a row that has none."
            )


def match_label_sets(labels: Sequence[str], known: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Whether each row (N,) is known, and its marks (N, K) for the `known` labels.

    A row is unknown if it has labels and none of them is known.
    """
    columns = {label_key(name): k for k, name in enumerate(known)}
    sets = {label: i for i, label in enumerate(dict.fromkeys(labels))}
    marks = np.zeros((len(sets), len(known)), bool)
    for label, i in sets.items():
        marks[i, [columns[key] for key in map(label_key, names_in(label)) if key in columns]] = True
    is_known = marks.any(axis=1) | np.array([label == NO_LABELS for label in sets], bool)
    rows = np.array([sets[label] for label in labels], int)
    return is_known[rows], marks[rows]
