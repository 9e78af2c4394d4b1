"""fastText's lines, in which any word that starts with `__label__` is a label."""

import re
from collections.abc import Iterator

from grod.data.labels import one_label
from grod.data.table import Row

# A label runs to the next white space or label. Some scripts put "," or " , " after it.
_LABEL = re.compile(r"(?<![^\s,;])__label__(\S*?)(?: ,|[,;]|(?! ,\s))(?=\s|$|__label__)")


def is_fasttext(head: list[str], named_as_table: bool) -> bool:
    lines = [line for line in head if line.strip()]
    if named_as_table:
        return bool(lines and re.match(r"__label__[^\s,;]+ ", lines[0]))
    return 2 * sum(bool(_LABEL.search(line)) for line in lines) > len(lines)


def fasttext_rows(lines: Iterator[str], labelled: bool) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        label = one_label(_LABEL.findall(line))
        lacking = labelled and label is None and line.strip()
        error = "it has no __label__ word, as a fastText line needs" if lacking else None
        yield Row(number, {"text": _LABEL.sub("", line).strip(), "label": label}, error)
