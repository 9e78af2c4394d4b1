import csv
import io
import json

from grod.cli.writers import write_predictions
from grod.data import Record
from grod.model import Prediction

WORDS = [{"word": "money\x1b", "weight": 0.75}]
RELEASED = ["row", "text", "label", "unknown", "best_guess", "confidence", "ood_score", "p_value"]


def written(format, **extra):
    prediction = Prediction(1, "refund", False, "refund", 0.6, -0.4, 0.62, **extra)
    write_predictions([(Record(1, "money back"), prediction)], format, out := io.StringIO())
    return out.getvalue()


def test_the_table_shows_alternatives_truncation_and_words_only_when_there_are_some():
    assert len(written("table").splitlines()) == 2 and "truncated" not in written("table")
    text = written("table", alternatives=["billing", "login"], truncated=True, words=WORDS)
    for fact in ("money back (truncated)", "alternatives: billing, login", r"money\x1b 75%"):
        assert fact in text


def test_the_csv_has_them_after_the_released_columns():
    (row,) = csv.DictReader(io.StringIO(written("csv", alternatives=["billing"], truncated=True)))
    assert list(row) == [*RELEASED, "error", "alternatives", "truncated", "also"]
    assert (json.loads(row["alternatives"]), row["truncated"]) == (["billing"], "true")
    (row,) = csv.DictReader(io.StringIO(written("csv", top_classes=[], words=WORDS)))
    assert list(row)[:11] == [*RELEASED, "error", "top_classes", "nearest"]
    assert json.loads(row["words"]) == WORDS
