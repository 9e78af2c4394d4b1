"""`discover` with no model."""

import json

import numpy as np
import pytest

import grod
from grod.errors import InputError
from grod.traffic import topics
from tests import tiny

TEXTS, LABELS = tiny.texts(40)


def blobs(classes, rows, width=32):
    rng, labels = np.random.default_rng(0), np.repeat(np.arange(classes), rows)
    return rng.normal(size=(classes, width))[labels] + rng.normal(
        0, 0.4, (len(labels), width)
    ), labels


def kinds(found, labels):
    """The true labels in each group."""
    return [{labels[row - 1] for row in group["rows"]} for group in found["groups"]]


def test_texts_form_named_groups_whose_table_trains_a_model(embed, tmp_path):
    found = grod.discover(TEXTS, backbone=embed, output=tmp_path / "groups.csv", verbose=False)
    assert all(len(each) == 1 for each in kinds(found, LABELS))
    assert set.union(*kinds(found, LABELS)) == set(LABELS)
    rows = [row for group in found["groups"] for row in group["rows"]] + found["ungrouped"]
    assert sorted(rows) == list(range(1, 121)) and len(found["ungrouped"]) < 20
    largest = found["groups"][0]
    assert set(largest["name"].split()) & set(tiny.TOPICS[LABELS[largest["rows"][0] - 1]].split())
    model = grod.Classifier(embed, verbose=False).fit(tmp_path / "groups.csv")
    assert model.predict([largest["examples"][0]["text"]]) == [largest["name"]]


@pytest.mark.parametrize(("classes", "rows"), [(3, 4), (2, 50), (12, 30)])
def test_separate_vectors_give_one_group_each(classes, rows, tmp_path):
    vectors, labels = blobs(classes, rows)
    found = grod.discover(vectors, output=tmp_path / "groups.csv", verbose=False)
    assert sorted(map(tuple, kinds(found, labels))) == [(k,) for k in range(classes)]
    assert found["ungrouped"] == []
    assert len(grod.Classifier(verbose=False).fit(tmp_path / "groups.csv").classes_) == classes


def test_rows_beyond_the_sample_join_its_groups(monkeypatch):
    monkeypatch.setattr(topics, "SAMPLE_ROWS", 200)
    vectors, labels = blobs(4, 200)
    found = grod.discover(vectors, verbose=False)
    assert sorted(map(tuple, kinds(found, labels))) == [(k,) for k in range(4)]
    assert len(found["ungrouped"]) < 100


@pytest.mark.parametrize(
    ("texts", "sizes"),
    [(["hello"] * 5, [5]), (["hello"] * 4 + ["zebra"], [4]), (["a", "b"] * 3, [3, 3])],
)
def test_a_repeated_message_is_a_group(embed, texts, sizes):
    found = grod.discover(texts, backbone=embed, verbose=False)
    assert [group["size"] for group in found["groups"]] == sizes


def test_two_inputs_are_too_few():
    with pytest.raises(InputError, match="at least 3 inputs"):
        grod.discover(["hello", "goodbye"])


def test_the_command_groups_photos_and_its_table_trains(grod_cli, backbone, tmp_path):
    pictures, labels = tiny.images(10)
    folder, table = tiny.write_folders(tmp_path, pictures, ["all"] * 30), tmp_path / "groups.csv"
    chosen = "--backbone", backbone("vit")
    result = grod_cli("discover", folder / "all", "-o", table, *chosen)
    assert "There are 30 inputs. 30 of them form 3 groups." in result.out
    assert "grod train" in result.err
    for group in json.loads(grod_cli("discover", folder / "all", "--json", *chosen).out)["groups"]:
        stems = (each["path"].rsplit("/")[-1].removesuffix(".png") for each in group["examples"])
        assert len({labels[int(stem)] for stem in stems}) == 1
    assert "3 classes" in grod_cli("train", table, "-o", tmp_path / "model", *chosen).out
    for arguments, message in [
        ([tmp_path / "model"], "is a model"),
        ([tmp_path / "model", table, *chosen], "its own backbone"),
        ([table] * 3, "3 names"),
    ]:
        result = grod_cli("discover", *arguments)
        assert result.status == 2 and message in result.err
