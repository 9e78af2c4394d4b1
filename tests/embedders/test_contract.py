"""What every kind of embedder must do. A new kind adds one case to `made`."""

import json

import numpy as np
import pytest

import grod
from grod.data import examples_from_lists
from grod.embedders import KINDS, embedder_class
from grod.storage.saved import open_model
from tests import tiny
from tests.embedders.servers import bag_of_words

TEXTS, LABELS = tiny.texts(20)
FRESH, FRESH_LABELS = tiny.texts(20, seed=1)
POEMS = tiny.off_topic(30)


@pytest.fixture(params=KINDS)
def made(request, backbone, endpoint, tmp_path):
    """A saved model of this kind, what opening it needs, and how texts become its inputs."""
    kind, folder = request.param, tmp_path / "model"
    again = {"function": {"backbone": bag_of_words}, "endpoint": {"embeddings_url": endpoint.url}}
    given, inputs = again.get(kind, {}), bag_of_words if kind == "vectors" else list
    options = {"backbone": "any" if kind == "endpoint" else None, **given}
    if kind in ("transformer", "exported"):
        options["backbone"] = backbone("bert")
    if kind == "static":
        options["backbone"] = request.getfixturevalue("static_backbone")
    model = grod.Classifier(**options, verbose=False).fit(inputs(TEXTS), LABELS)
    (model.export if kind == "exported" else model.save)(folder)
    assert json.loads((folder / "grod.json").read_text())["embedder"]["kind"] == kind
    return folder, given, inputs


def test_it_gives_the_views_that_it_names_whatever_the_batch(made):
    folder, given, inputs = made
    embedder = open_model(folder, **given).embedder
    rows = examples_from_lists(inputs(FRESH[:5])).inputs
    together, alone = embedder.embed(rows), embedder.embed(rows[3:4])
    assert together.keys() == embedder.view_weights.keys()
    for name, view in together.items():
        assert view.dtype == np.float32 and view.ndim == 2 and len(view) == 5
        np.testing.assert_allclose(view[3], alone[name][0], atol=1e-4)


def test_it_goes_through_the_whole_loop(made):
    folder, given, inputs = made
    model = grod.load(folder, **given)
    assert model.score(inputs(FRESH), FRESH_LABELS) > 0.9
    assert model.predict(inputs(POEMS)).count(None) >= 27
    assert model.decide(inputs(TEXTS[4:5]), explain=True)[0].nearest[0]["row"] == 5
    assert sum(g["size"] for g in model.discover(inputs(POEMS + FRESH))["groups"]) >= 15

    model.update(inputs([*POEMS[:20], TEXTS[0]]), [*["poem"] * 20, "login"])
    assert model.audit()["suspects"][0]["suggested"] == LABELS[0]
    model.calibrate(inputs(FRESH + POEMS[20:]), labels=FRESH_LABELS + ["poem"] * 10, max_error=0.1)
    before = model.decide(inputs(POEMS[20:] + FRESH))
    model.save(folder, overwrite=True)
    loaded = grod.load(folder, **given)
    after = loaded.decide(inputs(POEMS[20:] + FRESH))
    assert [p.label for p in after] == [p.label for p in before]
    assert [p.ood_score for p in after] == pytest.approx([p.ood_score for p in before], abs=1e-5)
    assert loaded.predict(inputs(POEMS[20:])).count("poem") >= 8
    assert loaded.evaluate(inputs(FRESH), FRESH_LABELS)["accuracy"] > 0.9
    assert loaded.diff(model, inputs(FRESH))["changed"] == []


def test_an_update_links_the_files_that_it_does_not_change(made, tmp_path):
    folder, given, inputs = made

    def files(root):
        return {p.relative_to(root): p for p in root.rglob("*") if p.is_file()}

    before = {name: path.read_bytes() for name, path in files(folder).items()}
    grod.load(folder, **given).update(inputs(FRESH[:3]), FRESH_LABELS[:3]).save(tmp_path / "new")
    assert {name: path.read_bytes() for name, path in files(folder).items()} == before
    copied = [
        name.name
        for name, path in files(tmp_path / "new").items()
        if before.get(name) == path.read_bytes() and not path.samefile(folder / name)
    ]
    assert set(copied) <= {"Dockerfile", "requirements.txt"}  # which the user may edit


def test_a_kind_that_this_release_lacks_is_named():
    with pytest.raises(grod.InputError, match="'audio', is from a later grod"):
        embedder_class("audio")
