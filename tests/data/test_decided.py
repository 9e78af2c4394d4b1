"""What `predict` and the server wrote, given back as data."""

import json

import pytest
from PIL import Image

from grod.data import read_examples, stream_records
from grod.data.calibration_set import read_calibration_set
from grod.errors import InputError
from tests.data.test_columns import LABELS, OTHER_LABELS, TEXTS, table
from tests.data.test_tables import log_of
from tests.data.test_writers import decided, written

TRAINED = {"modality": "text", "prefer": ("text", "label")}


@pytest.fixture
def predict(write):
    """The output of a model that answers "refund" to everything."""

    def predict(source, format="csv", modality="text"):
        pairs = list(map(decided, stream_records(source, modality)))
        return write(written(pairs, format), f"decided.{'txt' if format == 'table' else format}")

    return predict


@pytest.mark.parametrize("passes", [1, 2])
@pytest.mark.parametrize("name", ["label", "Label", "colour", "decision", "confidence"])
def test_the_users_own_labels_are_used(write, predict, name, passes):
    path = table(write, text=TEXTS, category=OTHER_LABELS, **{name: LABELS})
    for _ in range(passes):
        path = predict(path)
    model = {"modality": "text", "prefer": ("text", name)}
    assert read_examples(path, **model).labels == LABELS
    assert read_calibration_set(path, **model, classes=["refund"]).labels == LABELS
    if name.lower() == "label":
        assert read_examples(path).labels == LABELS


@pytest.mark.parametrize("passes", [1, 2])
def test_answers_alone_are_no_labels_until_their_column_is_named(write, predict, notices, passes):
    texts = [f"-{text}" for text in TEXTS]
    path = table(write, text=texts, channel=OTHER_LABELS)
    for _ in range(passes):
        path = predict(path)
    with pytest.raises(InputError, match=r"model's own answer.*label_column='label'"):
        read_examples(path, **TRAINED)
    unlabelled = read_calibration_set(path, **TRAINED, classes=["refund"])
    assert unlabelled.inputs == texts and not any(unlabelled.labels)
    corrected = read_examples(path, label_column="label")
    assert (set(corrected.labels), set(corrected.origins)) == ({"refund"}, {""})
    assert "only if a person checked" in notices.text


def test_the_other_formats_are_refused_too(write, tmp_path, predict):
    for format in ("table", "jsonl"):
        with pytest.raises(InputError, match="model's decisions"):
            read_examples(predict(table(write, text=TEXTS, label=LABELS), format))
    Image.new("L", (4, 4)).save(tmp_path / "a.png")
    path = predict(tmp_path / "a.png", "jsonl", "image")
    with pytest.raises(InputError, match="model's own answer"):
        read_examples(path, prefer=("path", "label"))
    assert read_examples(path, labelled=False).modality == "image"


def test_a_logs_decision_is_no_label_but_a_label_added_to_it_is(write, predict):
    log = write(log_of("text", TEXTS), "log.jsonl")
    for path in (log, predict(log)):
        with pytest.raises(InputError, match="decisions, and no labels"):
            read_examples(path, prefer=("text", "decision"))
    lines = zip(map(json.loads, log.read_text().splitlines()), LABELS, strict=True)
    log.write_text("".join(json.dumps(line | {"label": k}) + "\n" for line, k in lines))
    assert read_examples(log).labels == read_examples(predict(log)).labels == LABELS


@pytest.mark.parametrize("tidy", [str.upper, lambda header: header.replace("_", " ").title()])
def test_a_header_that_was_tidied_in_a_spreadsheet_hides_nothing(write, predict, tidy):
    header, rows = predict(table(write, text=TEXTS, label=LABELS)).read_text().split("\n", 1)
    assert read_examples(write(f"{tidy(header)}\n{rows}"), **TRAINED).labels == LABELS
