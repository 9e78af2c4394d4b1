import datetime
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import grod
from grod.data.limits import MAX_CELL_CHARS
from tests import tiny
from tests.embedders.servers import bag_of_words

TEXTS, LABELS = tiny.texts(20)
VECTORS = bag_of_words(TEXTS)


@pytest.fixture(scope="module")
def model(text_model):
    return grod.load(text_model)


def fitted(inputs, labels=None, **options):
    return grod.Classifier(verbose=False, **options).fit(inputs, labels)


def test_a_table_gains_the_fields_that_decide_gives(model):
    texts = TEXTS[:6] + tiny.off_topic(6)
    rows = model.decide_table(pa.record_batch({"id": range(12), "text": texts})).to_pylist()
    assert {row["unknown"] for row in rows} == {True, False}
    for i, (row, expected) in enumerate(zip(rows, model.decide(texts), strict=True)):
        assert (row.pop("id"), row.pop("text")) == (i, texts[i])
        assert row == {name: getattr(expected, name) for name in row}
        assert row.keys() >= expected.to_dict().keys() - {"row"}


def test_a_bad_row_gets_an_error_and_spares_the_others(model):
    cells = [None, b" ", b"caf\xe9", b"a" * (MAX_CELL_CHARS + 1), TEXTS[0].encode()]
    found = model.decide_table(pa.table({"text": pa.array(cells).view(pa.string())}))
    *errors, good = found["error"].to_pylist()
    for error, word in zip(errors, ["empty", "empty", "UTF-8", "limit"], strict=True):
        assert word in error
    assert good is None
    assert found["label"].to_pylist() == [None] * 4 + model.predict(TEXTS[:1])


@pytest.mark.parametrize(
    "cells",
    [
        pa.array([], pa.string()),
        pa.nulls(2),
        pa.array([["a", "list"]]),
        pa.array([{"an": "object"}]),
        pa.array([b"\x89PNG\0"]),
        pa.array([datetime.timedelta(1)]),
        pa.array([2**31 - 1], pa.date32()),
    ],
    ids=lambda cells: str(cells.type),
)
def test_the_types_are_the_same_with_no_usable_row(model, cells):
    found = model.decide_table(pa.table({"text": cells}))
    usual = model.decide_table(pa.table({"text": TEXTS[:2]}))
    assert found.schema.remove(0) == usual.schema.remove(0)
    assert (len(found), found["error"].null_count) == (len(cells), 0)


def test_the_tables_own_columns_are_kept_under_free_names(model):
    frame = pd.DataFrame({"text": ["fee"], "Label": [1], "input_label": [2], "error": [3]})
    found = model.decide_table(pa.table(frame)).to_pandas()
    assert found.iloc[0, :4].to_dict() == {
        "text": "fee",
        "input_input_Label": 1,
        "input_label": 2,
        "input_error": 3,
    }


def test_the_columns_are_chosen_by_name_and_never_by_a_batchs_content(backbone):
    frame = pd.DataFrame({"subject": "help", "body": TEXTS, "label": LABELS})
    model = grod.Classifier(backbone("bert"), method="frozen", verbose=False)
    model.fit(frame, text_column=["subject", "body"])
    expected = [each.ood_score for each in model.decide(["help\nlate parcel", "fee"])]
    table = pa.table({"Body": ["late parcel", "fee"], "subject": ["help", None]})
    assert model.decide_table(table)["ood_score"].to_pylist() == expected
    other = table.rename_columns(["b", "a"])
    assert model.decide_table(other, column=["a", "b"])["ood_score"].to_pylist() == expected
    with pytest.raises(grod.InputError, match="no 'subject', 'body' among its columns, 'b', 'a'"):
        model.decide_table(other)
    with pytest.raises(grod.InputError, match="several columns named 'a'"):
        model.decide_table(table.rename_columns(["a", "a"]), column="a")
    with pytest.raises(grod.InputError, match="use decide"):
        model.decide_table(frame)


@pytest.mark.parametrize(
    ("classes", "kind"), [((7, 8, 9), pa.int64()), ((7, "eight", 9), pa.string())]
)
def test_vectors_of_another_length_are_errors_even_as_a_majority(classes, kind):
    model = fitted(VECTORS, classes * 20)
    table = pa.table({"id": range(4), "embedding": [[1.0, 2.0]] * 3 + [VECTORS[0].tolist()]})
    found = model.decide_table(table)
    assert found["label"].type == kind
    assert [str(label) for label in found["best_guess"].to_pylist()] == ["None"] * 3 + ["7"]
    assert "has 2 values" in found["error"][0].as_py()
    with pytest.raises(grod.InputError, match="no familiar name"):
        model.decide_table(table.rename_columns(["a", "b"]))


def test_a_multi_label_model_adds_its_labels():
    model = fitted(
        VECTORS, [[label, "all"][: 1 + i % 2] for i, label in enumerate(LABELS)], multi_label=True
    )
    found = model.decide_table(pa.table({"x": [*VECTORS[:5], None]}))
    assert found["labels"].to_pylist() == [*model.predict(VECTORS[:5]), []]


def test_a_corrupt_image_spares_the_others(image_model):
    model, picture, encoded = grod.load(image_model), tiny.images(1)[0][0], io.BytesIO()
    picture.save(encoded, "PNG")
    found = model.decide_table(pa.table({"id": np.arange(2), "image": [b"no", encoded.getvalue()]}))
    assert [error is None for error in found["error"].to_pylist()] == [False, True]
    assert found["best_guess"][1].as_py() == model.decide([picture])[0].best_guess
