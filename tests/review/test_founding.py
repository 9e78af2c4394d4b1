"""A review that starts with no model."""

import sys

import numpy as np
import pytest

import grod
from grod._util.arrays import unit_length
from grod.review.choosing import Chooser
from grod.storage.saved import open_model
from tests import tiny
from tests.review.reviews import Tab, contents, founding, learnt, rows_of, running, truth

TEXTS = tiny.texts(40, seed=1)[0]


@pytest.fixture
def traffic(tmp_path):
    return tiny.write_csv(tmp_path / "traffic.csv", TEXTS)


def teach(tab, count):
    tab.go("teach")
    for _ in range(count):
        asked = tab.content["question"]["input"]
        tab.act("label", label=truth(asked["text"]), seen=[asked["id"]])


def test_a_model_is_made_from_nothing(backbone, traffic, output, tmp_path):
    with founding(model := tmp_path / "new", traffic, output, backbone("bert")) as tab:
        assert (tab.state["has_model"], tab.go("messages")["total"]) == (False, 120)
        teach(tab, 1)
        assert "at least two classes" in tab.send("apply").json()["detail"]
        teach(tab, 44)
        *_, last = history = tab.content["history"]
        assert [each["labels"] for each in history] == [8, 16, 24, 32]
        assert last["low"] < last["accuracy"] <= last["high"] and last["rows"] == 9
        assert tab.act("preview")["classes"] == 3 and not model.exists()
        tab.act("apply")
        assert np.mean(np.equal(grod.load(model).predict(TEXTS), [*map(truth, TEXTS)])) > 0.8
    origins = [row["origin"] for row in rows_of(output)]
    assert origins == ["search", "search", "search", "search", "sample"] * 9

    with founding(model, traffic, output, backbone("bert")) as tab:
        tab.act("class", kind="merge", name="login", value="billing")
        tab.act("apply")
        tab.act("undo")
        teach(tab, 1)
        assert tab.act("apply", max_error=0.2)["waiting"] == 0
    assert (len(learnt(model)), open_model(model).labels) == (
        tab.state["labels"],
        list(tiny.TOPICS),
    )
    assert open_model(model).calibration.traffic.rows == 9  # Chosen rows back no bound.


def test_a_skipped_row_is_not_asked_again_and_an_undone_one_is(backbone, traffic, output, tmp_path):
    with founding(tmp_path / "new", traffic, output, backbone("bert")) as tab:
        teach(tab, 10)
        asked = tab.content["question"]
        assert tab.act("skip", id=asked["input"]["id"])["question"] != asked
        teach(tab, 1)
        tab.act("undo")
        assert tab.act("undo")["question"] == asked


def test_photos_are_grouped_named_and_saved(backbone, output, tmp_path):
    pictures, colours = tiny.images(12)
    data = tiny.write_folders(tmp_path / "photos", pictures, ["all"] * 36) / "all"
    with founding(model := tmp_path / "new", data, output, backbone("vit")) as tab:
        while group := tab.content["group"]:
            tab.act("label", label=colours[int(group["members"][0]["name"].split(".")[0])])
        assert tab.go("teach")["history"] == []
        tab.act("apply")
    assert [each.best_guess for each in grod.load(model).decide(pictures)] == colours


def test_the_chooser_takes_one_of_each_cluster_the_largest_first():
    rng = np.random.default_rng(0)
    cluster = np.repeat(np.arange(4), [40, 20, 10, 5])
    points = unit_length(np.eye(16)[cluster] + 0.05 * rng.normal(size=(75, 16)))
    chooser, chosen = Chooser(points, np.ones(75)), []
    for _ in range(4):
        chosen.append(chooser.ranked(points[chosen], 1.0)[0])
    assert cluster[chosen].tolist() == [0, 1, 2, 3]
    assert cluster[chooser.ranked(points[:0], np.where(cluster == 3, 1, 0.01))[0]] == 3


def test_the_command_needs_only_data_and_a_folder(tmp_path):
    vectors = np.repeat(np.eye(8)[:2], 10, axis=0) + np.random.default_rng(0).normal(
        0, 0.05, (20, 8)
    )
    np.save(data := tmp_path / "vectors.npy", vectors)
    command = ["review", data, "--model-out", model := tmp_path / "new", "--port", "0"]
    with running([sys.executable, "-m", "grod", *command]) as client:
        rows = (tab := Tab(client)).go("messages")["rows"]
        for label, part in (("second", rows[:10]), ("first", rows[10:])):
            tab.act("give", ids=[row["id"] for row in part], label=label)
        tab.act("apply")
    assert grod.load(model).predict(vectors[[0, -1]]) == ["first", "second"]
    assert len(rows_of(tmp_path / "new-labels.csv")) == 20


def test_a_wrong_start_is_refused_and_changes_nothing(grod_cli, model, traffic, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "notes.txt").touch()
    before = contents(tmp_path)
    for arguments, words in [
        ([traffic], "--model-out"),
        ([model], "Give the DATA"),
        ([model, traffic, "--model-out", tmp_path / "new"], "leave out MODEL"),
        ([traffic, "--model-out", model], "is left as it is"),
        ([traffic, "--model-out", tmp_path / "mine"], "holds other files"),
    ]:
        result = grod_cli("review", *arguments, "--port", 0)
        assert (result.status, words in result.err) == (2, True), result.err
    assert contents(tmp_path) == before
