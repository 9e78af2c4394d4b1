"""Tell a model's own answers from labels, in what `predict` wrote and in a server's log."""

import re
from collections.abc import Sequence

from grod.errors import InputError

# The first line of `predict`'s table for the terminal.
TABLE_HEADER = re.compile(r" *row +decision +confidence +p-value +input\s*")
_ANSWERS = ("label", "unknown", "best_guess", "confidence", "ood_score", "p_value", "error")
OTHER_FIELDS = {"row", "top_classes", "nearest", "alternatives", "truncated", "words"}
OTHER_FIELDS |= {"unreadable", "read_as", "margin", "also"}


class OnlyDecisions(InputError):
    """Labels were asked of a file that holds only a model's own decisions."""


def answer_columns(columns: Sequence[str]) -> dict[str, str]:
    """The columns that a model filled in, by the names that grod gave them."""
    # The user's own `Label` is no clash for `predict`, so the exact name comes last and wins.
    here = {_as_written(name): name for name in columns} | {n: n for n in columns if n in _ANSWERS}
    if "best_guess" not in here and "ood_score" not in here:
        return {}
    if "decision" in here and "ood_score" not in here:  # A log, to which people add a `label`.
        return {name: here[name] for name in ("decision", "best_guess", "also") if name in here}
    # `predict` carries an earlier model's answers along too, after any of the user's labels.
    names = list(here)
    earlier, guesses = len(carried(names, "ood_score")), carried(names, "best_guess")
    found = [*_ANSWERS, "also", *carried(names, "label")[::-1][:earlier], *guesses]
    if len(guesses) > earlier:
        found.append("decision")
    answers = {name: here[name] for name in found if name in here}
    # Beside a single-label model's answers, `labels` is the user's own, and so comes before them.
    start = min(map(columns.index, answers.values())) - ("label" not in answers)
    later = {_as_written(name): name for name in columns[max(start, 0) :]}
    return answers | {x: later[x] for x in ("labels", *carried([*later], "labels")) if x in later}


def carried(columns: Sequence[str], name: str) -> list[str]:
    """The columns that had this name before `predict` needed it for one of its own."""
    pattern = f"(input_)+{re.escape(_as_written(name))}"
    return [each for each in columns if re.fullmatch(pattern, _as_written(each))]


def _as_written(name: str) -> str:
    """People tidy a header in a spreadsheet, to `Best guess` or `P-value`."""
    return re.sub(r"[ -]", "_", name.lower())
