"""Tell a model's own answers from labels, in what `predict` wrote and in a server's log."""

import re
from collections.abc import Sequence

from grod.errors import InputError

# The first line of `predict`'s table for the terminal.
TABLE_HEADER = re.compile(r" *row +decision +confidence +p-value +input\s*")
_ANSWERS = {"label", "unknown", "best_guess", "confidence", "ood_score", "p_value", "alternatives"}


class OnlyDecisions(InputError):
    """Labels were asked of a file that holds only a model's own decisions."""


def answer_columns(columns: Sequence[str]) -> set[str]:
    """The columns that a model filled in. People add a `label` to a log, so that is not one."""
    logged = "decision" in columns and "best_guess" in columns and "ood_score" not in columns
    if logged:
        return {"decision", "best_guess"}
    if "best_guess" not in columns and "ood_score" not in columns:
        return set()
    # `predict` carries an earlier model's answers along too, after any of the user's labels.
    earlier = len(carried(columns, "ood_score"))
    found = {*carried(columns, "label")[::-1][:earlier], *carried(columns, "best_guess")}
    if len(carried(columns, "best_guess")) > earlier:
        found.add("decision")
    return (_ANSWERS | found).intersection(columns)


def carried(columns: Sequence[str], name: str) -> list[str]:
    """The columns that had this name before `predict` needed it for one of its own."""
    return [each for each in columns if re.fullmatch(f"(input_)+{re.escape(name)}", each)]
