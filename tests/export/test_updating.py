"""An export learns as its model does, and its graph goes on deciding by itself."""

import shutil

import numpy as np
import onnxruntime
import pytest

import grod
from grod.graph import votes
from tests import tiny
from tests.export.graph import decided_by_the_graph
from tests.product.test_released import RELEASED

RELEASED_OUTPUTS = ["features", "probabilities", "ood_score", "best_class", "p_value", "unknown"]


@pytest.mark.parametrize("int8", [False, True])
@pytest.mark.parametrize("kind", ["text-frozen", "text-tuned", "image"])
def test_an_updated_export_decides_as_an_export_of_the_updated_model(
    backbone, text_model, tmp_path, monkeypatch, kind, int8
):
    monkeypatch.setattr(votes, "SMALLEST_MATRIX", 1000)
    known, odd = (tiny.images, tiny.odd_images) if kind == "image" else (tiny.texts, tiny.off_topic)
    options = {"method": "grod", **tiny.QUICK} if kind == "text-tuned" else {"verbose": False}
    model = grod.Classifier(backbone("vit" if kind == "image" else "bert"), **options)
    model.fit(*known(30)).export(tmp_path / "first", int8=int8)
    lesson = {"X": odd(20), "y": ["odd"] * 20, "rename_classes": {model.classes_[0]: "other"}}
    grod.load(tmp_path / "first").update(**lesson).save(tmp_path / "first", overwrite=True)
    model.update(**lesson).export(tmp_path / "second", int8=int8)

    probes = [*known(20, seed=5)[0], *odd(20, seed=5)]
    found, expected = (grod.load(tmp_path / name).decide(probes) for name in ("first", "second"))
    same = np.mean([a.label == b.label for a, b in zip(found, expected, strict=True)])
    assert same >= (0.95 if int8 else 1)
    assert [each.best_guess for each in found[-20:]] == ["odd"] * 20
    if kind != "image":
        answers = [(each.unknown, each.p_value) for each in found]
        assert decided_by_the_graph(tmp_path / "first", probes) == answers
    session = onnxruntime.InferenceSession(tmp_path / "first/model.onnx")
    assert [each.name for each in session.get_outputs()][:6] == RELEASED_OUTPUTS


def test_updates_leave_no_old_votes_in_the_graph(exports, tmp_path, grod_cli):
    folder = shutil.copytree(exports / "text", tmp_path / "export")
    sizes = []
    for pair in ("login=access", "access=login", "login=access"):
        assert grod_cli("update", folder, "--rename-class", pair).status == 0
        sizes.append((folder / "model.onnx").stat().st_size)
    assert sizes[0] == sizes[2]


def test_an_export_without_examples_says_why_it_cannot_learn(text_model, tmp_path, grod_cli):
    grod.load(text_model).export(tmp_path / "bare", examples=False)
    for folder, reason in [
        (tmp_path / "bare", "made without its examples"),
        (RELEASED / "format-2/text-int8-export", "from an earlier version of grod"),
    ]:
        done = grod_cli("update", folder, "--remove-class", "login", "-o", tmp_path / "new")
        assert done.status == 2 and reason in done.err
