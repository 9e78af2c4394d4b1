"""What a file holds besides inputs and labels, and data whose labels are optional."""

import io

import pandas as pd
import pytest
from PIL import Image

from grod.data import Examples, origins, read_examples
from grod.data.calibration_set import read_calibration_set, read_with_any_labels
from grod.data.joining import join_examples
from grod.errors import InputError
from tests.data import exports
from tests.data.samples import PLAIN, to_csv
from tests.data.test_columns import LABELS, OTHER_LABELS, TEXTS, table

MODEL = {"modality": "text", "prefer": ("text", "colour"), "classes": ["Red", "green"]}


def test_other_columns_follow_their_rows(write):
    first = read_examples(write("id,text,label\n7,a b,x\n8,,x\n9,c d,y\n"))
    assert first.other_columns == {"id": ["7", "9"]}
    second = read_examples(write("text,label,origin\ne f,x,audit\n", "more.csv"))
    joined = join_examples([first, second]).subset([2, 1])
    assert joined.other_columns == {"id": [None, "9"], "origin": ["audit", None]}
    assert joined.origins == ["audit", ""]


def test_embedded_images_are_not_kept_as_other_columns():
    frame = pd.DataFrame({"text": TEXTS, "scan": [Image.new("L", (2, 2))] * 12, "label": LABELS})
    assert read_examples(frame, text_column="text").other_columns == {}


def test_origins_are_read_in_any_letter_case(write):
    given = ["Group", " SAMPLE", "", "Spain", "model", "Teacher"] * 2
    examples = read_examples(table(write, text=TEXTS, Bereich=LABELS, Origin=given))
    assert examples.origins == ["group", "sample", "", "", "model", "teacher"] * 2
    assert examples.labels == LABELS
    assert Examples("made", "text", ["a"], ["x"], [1]).origins == [""]


def test_origins_are_no_labels_but_a_column_of_the_users_own_may_be(write):
    path = table(write, text=TEXTS, origin=["group", "audit"] * 6)
    with pytest.raises(InputError, match="no label column"):
        read_examples(path, prefer=("text", "origin"))
    examples = read_examples(table(write, text=TEXTS, origin=["web", "app", "search"] * 4))
    assert examples.labels[2] == "search" and not any(examples.origins)


def test_what_each_origin_may_do():
    names = ["", "sample", "group", "audit", "search", "feedback", "check", "teacher", "model"]
    assert list(filter(origins.is_random, names)) == names[:2]
    assert list(filter(origins.by_person, names)) == names[:6]
    assert list(filter(origins.teaches, names)) == names[:8]


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"label": LABELS, "origin": [""] * 12}, LABELS),
        ({"colour": OTHER_LABELS}, OTHER_LABELS),
        ({"label": OTHER_LABELS}, [""] * 12),
        ({"colour": [""] * 12}, [""] * 12),
        ({"a": LABELS, "b": OTHER_LABELS}, [""] * 12),
        ({}, [""] * 12),
    ],
)
def test_optional_labels_are_in_the_training_column_or_name_a_class(write, columns, expected):
    assert read_calibration_set(table(write, text=TEXTS, **columns), **MODEL).labels == expected


def test_optional_labels_come_from_a_pipe_marks_or_folders(write, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(exports.one_hot(PLAIN).encode())))
    assert read_calibration_set("-", **MODEL).labels == LABELS
    for name in ("set/red", "set/blue", "days/monday", "days/tuesday"):
        write("a text", f"{name}/1.txt")
    assert read_calibration_set(tmp_path / "set", **MODEL).labels == ["blue", "red"]
    assert read_calibration_set(tmp_path / "days", **MODEL).labels == ["", ""]


def test_labels_that_are_needed_are_taken_whatever_they_name(write):
    path = table(write, text=TEXTS, label=OTHER_LABELS)
    assert read_calibration_set(path, **MODEL, needs_labels=True).labels == OTHER_LABELS
    assert read_calibration_set(path, **MODEL, label_column="label").labels == OTHER_LABELS


def test_only_calibration_warns_of_decisions_without_labels(write, notices):
    path = write(to_csv([("text", "decision", "best_guess"), *((t, k, k) for t, k in PLAIN)]))
    assert not any(read_with_any_labels(path, **MODEL).labels) and "no true" not in notices.text
    assert not any(read_calibration_set(path, **MODEL).labels) and "no true" in notices.text
