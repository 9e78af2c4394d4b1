import csv
import gzip
import io
import json
import pickle

import numpy as np
import pandas as pd
import pytest

from grod.data import examples_from_lists, read_examples, records_from_inputs, stream_records
from grod.data.arguments import given_examples
from grod.data.calibration_set import read_calibration_set
from grod.errors import InputError
from tests.data.samples import to_csv
from tests.data.test_columns import LABELS, TEXTS
from tests.data.test_writers import decided, written

X = np.random.default_rng(0).normal(size=(12, 384)).astype(np.float32)
LINES = "".join(f"{label}\n" for label in LABELS)


def assert_vectors(examples, labels=LABELS):
    assert (examples.modality, examples.labels) == ("vector", labels)
    assert {vector.dtype for vector in examples.inputs} == {np.dtype("float32")}
    np.testing.assert_allclose(np.stack(examples.inputs), X, rtol=1e-4, atol=1e-7)


def npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


def sparse(array):
    from scipy.sparse import csr_matrix

    return csr_matrix(array)


def tensor(array):
    import torch

    return torch.tensor(array, requires_grad=True)


@pytest.mark.parametrize(
    "form",
    [
        np.float64,
        np.ndarray.tolist,
        list,
        pd.DataFrame,
        lambda x: pd.Series(list(x)),
        sparse,
        tensor,
    ],
)
def test_python_objects(form):
    assert_vectors(given_examples(form(X), LABELS))
    assert_vectors(given_examples(form(X), labelled=False), [""] * 12)
    assert np.array_equal([record.input for record in records_from_inputs(form(X), "vector")], X)


def test_image_arrays_stay_images_and_one_vector_is_not_a_list():
    assert examples_from_lists(np.ones((2, 5, 5), np.uint8), ["a", "b"]).modality == "image"
    with pytest.raises(InputError, match="single vector"):
        records_from_inputs(X[0], "vector")


@pytest.mark.parametrize("name", ["embedding", "Zahlen"])
@pytest.mark.parametrize("cell", [np.ndarray.tolist, np.array, list])
def test_a_column_in_every_kind_of_table(tmp_path, name, cell):
    ids = [f"doc-{i}" for i in range(12)]
    frame = pd.DataFrame({"id": ids, name: list(map(cell, X)), "Farbe": LABELS})
    frame.to_csv(tmp_path / "d.csv", index=False)
    frame.to_csv(tmp_path / "d.tsv", sep="\t")
    frame.to_parquet(tmp_path / "d.parquet")
    frame.to_json(tmp_path / "d.jsonl", orient="records", lines=True)
    for source in [frame, *tmp_path.iterdir()]:
        assert_vectors(examples := read_examples(source))
        assert examples.text_column == name and name not in examples.other_columns
        inputs = [record.input for record in stream_records(source, "vector")]
        assert np.array_equal(inputs, examples.inputs), source


def test_a_dataset_and_lines_of_bare_lists(write):
    import datasets

    assert_vectors(read_examples(datasets.Dataset.from_dict({"emb": X, "label": LABELS})))
    for name in ("d.jsonl", "d.txt"):
        path = write("".join(f"{row}\n" for row in X.tolist()), name)
        assert_vectors(read_examples(path, labelled=False, modality="vector"), [""] * 12)


def test_texts_outrank_vectors_unless_vectors_are_asked_for():
    frame = pd.DataFrame({"Anliegen": TEXTS, "small": list(X[:, :9]), "label": LABELS})
    assert read_examples(frame).inputs == TEXTS
    assert len(read_examples(frame, modality="vector").inputs[0]) == 9
    frame["large"] = list(X)
    assert_vectors(read_examples(frame, vector_column="large"))
    assert_vectors(read_examples(frame, modality="vector", prefer=("large", None)))
    for options, message in [
        ({"modality": "vector"}, "'small', 'large'.*vector_column"),
        ({"vector_column": "large", "modality": "text"}, "holds vectors, but the model needs text"),
        ({"vector_column": "large", "text_column": "Anliegen"}, "not both"),
        ({"vector_column": "Anliegen"}, "expected a vector"),
    ]:
        with pytest.raises(InputError, match=message):
            read_examples(frame, **options)
    with pytest.raises(InputError, match="holds text, but the model needs vectors"):
        read_examples(frame[["Anliegen", "label"]], modality="vector")


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ([1.0, float("nan"), 2.0], "NaN"),
        ("[1.0, Infinity, 2]", "infinite"),
        ([1.0, None, 2.0], "null"),
        ([0, 0, 0], "all zeros"),
        ([1e30, 1.0, 1.0], "too large"),
        ([1.0, 2.0], "2 values, where the others have 3"),
        ([[1.0, 2.0, 3.0]], "flat list"),
        (str(np.arange(2000.0)), r"shortened with '\.\.\.'"),
        ("[0,5 0,25 1,5]", "not a number"),
        ("[0.5, 0.25, 1.", "cut short"),
    ],
)
def test_a_faulty_vector_refuses_training_and_is_an_error_in_prediction(cell, message):
    frame = pd.DataFrame({"vector": [[1, 2, 3], cell, None, [3, 2, 1]], "label": list("abab")})
    with pytest.raises(InputError, match=f"row 2 of the data frame.*{message}"):
        read_examples(frame)
    first, faulty, blank, last = records_from_inputs(frame, "vector")
    assert faulty.input is None and faulty.error and blank.error
    assert not (first.error or last.error)


def test_an_npy_file_has_its_labels_beside_it(write, grod_cli):
    path = write(npy(X), "X.v2.npy")
    model = {"modality": "vector", "prefer": (None, None), "classes": ["red"]}
    assert_vectors(read_calibration_set(path, **model), [""] * 12)
    with pytest.raises(InputError, match=r"X\.v2\.labels\.txt"):
        read_examples(path)
    lines = write(LINES + "red\n", "X.v2.labels.txt")
    with pytest.raises(InputError, match=r"12 rows, but .*labels\.txt has 13 labels"):
        read_examples(path)
    assert len(list(stream_records(path, "vector"))) == 12
    lines.write_text(LINES + "\n")
    assert_vectors(read_calibration_set(path, **model))
    assert_vectors(read_examples(write(gzip.compress(npy(X)), "X.v2.npy.gz")))
    assert "vectors of 384 dimensions" in grod_cli("inspect", path).out
    lines.unlink()
    rows = [(text, label, "group") for text, label in zip(TEXTS, LABELS, strict=True)]
    write(to_csv([("text", "label", "origin"), *rows]), "X.v2.labels.csv")
    assert_vectors(examples := read_examples(path))
    assert examples.origins == ["group"] * 12


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (npy(np.array([[1.0], [1.0, 2.0]], dtype=object)), "pickle"),
        (pickle.dumps(X), "pickle"),
        (npy(X.reshape(12, 2, -1)), r"shape \(12, 2, 192\)"),
        (npy(np.array([["a", "b"]])), "array of numbers"),
        (npy(X)[:-9], "cut short"),
        (npy(X)[:20], "cut short"),
    ],
    ids=range(6),
)
def test_an_unusable_npy_file(write, content, message):
    with pytest.raises(InputError, match=f"X.npy.*{message}"):
        read_examples(write(content, "X.npy"), labelled=False)


def test_predictions_show_vectors_and_carry_them_whole(write, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(npy(X))))
    pairs = list(map(decided, stream_records("-", "vector")))
    assert f"[{X[0, 0]:.3g}, " in written(pairs, "table")
    assert "vector" not in json.loads(written(pairs, "jsonl").splitlines()[0])
    rows = csv.DictReader(io.StringIO(written(pairs, "csv")))
    assert np.array_equal([json.loads(row["vector"]) for row in rows], X)


def test_inspect_takes_a_vector_column(write, grod_cli):
    rows = [("text", "e", "label"), *zip(TEXTS, X[[0, *range(11)]].tolist(), LABELS, strict=True)]
    found = json.loads(
        grod_cli("inspect", write(to_csv(rows)), "--vector-column", "e", "--json").out
    )
    assert (found["modality"], found["duplicate_rows"]) == ("vector", [[1, 2]])
