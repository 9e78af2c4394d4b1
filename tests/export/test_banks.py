"""Exports of models that vote: their banks, their promises, and what can be left out."""

import json
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

import grod
from grod.data import examples_from_lists
from grod.data.joining import digests
from grod.storage.saved import open_model
from tests import tiny
from tests.export.graph import decided_by_the_graph

FORMAT_1_EXPORT = Path(__file__).parents[1] / "product/released/format-1/text-export"
EMOJI = {"billing": "💳", "delivery": "📦", "login": "🔑"}
TEXTS = [*tiny.texts(5, seed=7)[0], *tiny.off_topic(6), *EMOJI.values(), "🦓 zebra"]
IMAGES = [*tiny.images(3, seed=7)[0], *tiny.odd_images(3)]


def training_texts():
    texts, labels = tiny.texts(30)
    marked = [f"{text} {EMOJI[label]}" for text, label in zip(texts, labels, strict=True)]
    alone = [f"{each} {each}" for each in EMOJI.values()]
    return marked[:45] + texts[45:] + alone, [*labels, *EMOJI]


@pytest.fixture(scope="module")
def trained(tmp_path_factory, backbone):
    """trained(modality, method) is the folder of a model whose data is still in its files."""

    @cache
    def folder(modality, method):
        root = tmp_path_factory.mktemp(f"{modality}-{method}")
        if modality == "text":
            kind, data = "bert", tiny.write_csv(root / "private.csv", *training_texts())
        else:
            kind, data = "vit", tiny.write_folders(root / "private", *tiny.images(30))
        options = {"verbose": False} if method == "frozen" else {**tiny.QUICK, "train_layers": 1}
        classifier = grod.Classifier(backbone(kind), method=method, keep_examples=True, **options)
        classifier.fit(data).save(root / "model")
        return root / "model"

    return folder


def decisions(folder, inputs):
    return [(each.unknown, each.p_value) for each in grod.load(folder).decide(inputs)]


def assert_graph_decides_alike(folder, inputs):
    found = decided_by_the_graph(folder, examples_from_lists(inputs).inputs)
    assert found == decisions(folder, inputs)
    assert {unknown for unknown, _ in found} == {True, False}


@pytest.mark.parametrize("int8", [False, True])
@pytest.mark.parametrize("method", ["frozen", "grod"])
@pytest.mark.parametrize("modality", ["text", "image"])
def test_votes_are_exported(trained, grod_cli, tmp_path, modality, method, int8):
    folder, inputs = trained(modality, method), TEXTS if modality == "text" else IMAGES
    result = grod_cli("export", folder, "-o", tmp_path / "out", *["--int8"] * int8)
    assert result.status == 0, result.err
    assert_graph_decides_alike(tmp_path / "out", inputs)
    export, model = open_model(tmp_path / "out"), open_model(folder)
    found, expected = (each.run(examples_from_lists(inputs).inputs) for each in (export, model))
    tolerance = 0.05 if int8 else 1e-3
    np.testing.assert_allclose(found.ood_scores, expected.ood_scores, tolerance, tolerance)
    assert found.guesses[:9].tolist() == expected.guesses[:9].tolist()
    # Every calibration row is in the bank. One that voted for itself would score near -1.
    scores = export.calibration.scores, model.calibration.scores
    np.testing.assert_allclose(*scores, tolerance, tolerance)
    assert export.calibration.left_out and np.array_equal(*scores) != int8


def test_an_export_tells_emoji_apart(trained, tmp_path):
    grod.load(trained("text", "frozen")).export(tmp_path / "out")
    found = grod.load(tmp_path / "out").decide(list(EMOJI.values()))
    assert [each.best_guess for each in found] == list(EMOJI)


def test_int8_finds_the_rows_of_an_update_in_their_own_file(backbone, grod_cli, tmp_path):
    first = tiny.write_csv(tmp_path / "first.csv", *tiny.texts(20))
    second = tiny.write_csv(tmp_path / "second.csv", tiny.off_topic(20), ["hobby"] * 20)
    model, out = tmp_path / "model", tmp_path / "out"
    grod_cli("train", first, "-o", model, "--method", "frozen", "--backbone", backbone("bert"))
    assert grod_cli("update", model, second).status == 0
    assert "on 80 rows" in grod_cli("export", model, "-o", out, "--int8").out
    assert grod.load(out).decide(tiny.off_topic(1, seed=1))[0].best_guess == "hobby"
    second.unlink()
    result = grod_cli("export", model, "-o", out, "--int8", "--overwrite")
    assert result.status == 2 and f"{second}, which held" in result.err


@pytest.mark.parametrize("int8", [False, True])
@pytest.mark.parametrize(("modality", "method"), [("text", "grod"), ("image", "frozen")])
def test_no_examples_leaves_no_trace_of_a_row(trained, grod_cli, tmp_path, modality, method, int8):
    model, whole, bare = trained(modality, method), tmp_path / "whole", tmp_path / "bare"
    assert grod_cli("export", model, "-o", whole, *["--int8"] * int8).status == 0
    assert grod_cli("export", model, "-o", bare, *["--int8"] * int8, "--no-examples").status == 0

    bank = open_model(model).detector.bank
    content = bank.previews[0]["text" if modality == "text" else "thumbnail"]
    traces = [b"private", json.dumps(content).encode(), bank.digests[:1].tobytes()]
    traces.append(open_model(whole).detector.bank.embeddings["top"][0].tobytes())
    for folder in (whole, bare):
        everything = b"".join(path.read_bytes() for path in folder.rglob("*.*"))
        assert [trace in everything for trace in traces] == [folder == whole] * len(traces)
    assert not any(array.size for array in load_file(bare / "bank.safetensors").values())

    inputs = TEXTS if modality == "text" else IMAGES
    assert grod.load(bare).decide(inputs) == grod.load(whole).decide(inputs)
    assert grod.load(bare).decide(inputs, explain=True)[0].nearest == []
    before = decisions(bare, inputs)
    assert grod_cli("calibrate", bare, "--reject-rate", 0.7).status == 0
    assert decisions(bare, inputs) != before
    assert_graph_decides_alike(bare, inputs)
    fresh = (tiny.texts if modality == "text" else tiny.images)(10, seed=4)[0]
    grod.load(bare).calibrate(fresh, reject_rate=0.2).save(bare, overwrite=True)
    assert open_model(bare).calibration.rows == len(fresh)


@pytest.mark.parametrize("route", ["before export", "before int8", "after export", "format 1"])
def test_a_max_error_threshold_is_inside_the_graph(trained, tmp_path, route):
    (known, labels), odd = tiny.texts(30, seed=3), tiny.off_topic(30, seed=3)
    folder, classifier = tmp_path / "out", grod.load(trained("text", "frozen"))
    if route == "format 1":
        classifier = grod.load(shutil.copytree(FORMAT_1_EXPORT, folder))
    elif route == "after export":
        classifier.export(folder)
        classifier = grod.load(folder)
    before = classifier.predict(known + odd)
    classifier.calibrate(known + odd, labels=labels + [None] * len(odd), max_error=0.15)
    if route.startswith("before"):
        classifier.export(folder, int8=route == "before int8")
    else:
        classifier.save(folder, overwrite=True)
    assert open_model(folder).calibration.max_error == 0.15
    assert grod.load(folder).predict(known + odd) != before
    assert_graph_decides_alike(folder, known + odd)


def test_python_exports_int8_from_inputs_that_are_in_no_file(backbone, tmp_path):
    texts, labels = tiny.texts(20)
    numbers = [sorted(tiny.TOPICS).index(label) for label in labels]
    classifier = grod.Classifier(backbone("bert"), verbose=False).fit(texts, numbers)
    classifier.export(tmp_path / "out", int8=True)
    export = open_model(tmp_path / "out")
    assert export.embedder.int8
    assert len(export.detector.calibration_rows().classes) == len(set(digests(texts)))
    assert grod.load(tmp_path / "out").predict(texts[:3]) == numbers[:3]

    fresh = tiny.texts(10, seed=2)[0]
    with pytest.raises(grod.InputError, match="overwrite"):
        classifier.export(tmp_path / "out")
    with pytest.raises(grod.InputError, match="data is only for int8"):
        classifier.export(tmp_path / "other", data=fresh)
    classifier.export(tmp_path / "out", int8=True, data=fresh, examples=False, overwrite=True)
    export = open_model(tmp_path / "out")
    assert (export.calibration.rows, len(export.detector.bank)) == (len(fresh), 0)
