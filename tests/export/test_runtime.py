"""A model folder that has moved to ONNX Runtime answers as it did on PyTorch."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import numpy as np
import pytest

import grod
from grod.compiling import encoder, runtime
from grod.graph.engine import Engine
from grod.storage.saved import open_model
from tests import tiny

TEXTS = [*tiny.texts(30, seed=5)[0], *tiny.off_topic(4), "card", "late parcel " * 60]


@pytest.fixture(autouse=True)
def runs(monkeypatch):
    """Of any graph. Tiny backbones are made to qualify."""
    monkeypatch.setattr(runtime, "FEWEST_WEIGHTS", 0)
    seen, run = [], Engine.run
    monkeypatch.setattr(Engine, "run", lambda *x, **y: seen.append(x[1]) or run(*x, **y))
    return seen


def warmed(model):
    for _ in range(runtime.SINGLE_CALLS_BEFORE):
        model.decide(["card"])
    return model


def assert_alike(found, expected):
    for key in ("ood_score", "confidence"):
        ours, theirs = ([getattr(each, key) for each in side] for side in (found, expected))
        np.testing.assert_allclose(ours, theirs, 1e-3, 1e-3)
    for key in ("best_guess", "labels", "truncated"):
        assert [getattr(each, key) for each in found] == [getattr(each, key) for each in expected]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("mpnet", {"method": "frozen"}),
        ("bert", {"method": "grod", "train_layers": 1}),  # with a pretrained copy
        ("roberta", {"method": "ce", "score": "energy"}),
        ("bert", {"method": "frozen", "multi_label": True}),
    ],
)
def test_it_starts_only_after_many_calls_and_changes_no_answer(backbone, kind, options, runs):
    texts, labels = tiny.texts(12)
    long = [" ".join([text] * 12) for text in texts]  # so that the model reads several windows
    labels = [[label] for label in labels] if "multi_label" in options else labels
    options = options | ({} if options["method"] == "frozen" else tiny.QUICK)
    model = grod.Classifier(backbone(kind), **options).fit(texts + long, labels * 2)
    before = model.decide(TEXTS)
    assert not runs
    assert_alike(warmed(model).decide(TEXTS), before)
    assert any("top" in names for names in runs)


def test_one_command_does_not_wait_for_it_but_a_server_does(text_model, grod_cli, tmp_path, runs):
    data = tiny.write_csv(tmp_path / "many.csv", tiny.texts(700)[0])
    assert grod_cli("predict", text_model, data).status == 0 and not runs
    open_model(text_model, "cpu", to_serve=True)
    assert runs


def test_a_large_encoder_moves_only_its_small_calls(text_model, monkeypatch, runs):
    monkeypatch.setattr(runtime, "LARGE_FROM", 0)
    model = warmed(grod.load(text_model, device="cpu"))
    runs.clear()
    many = model.decide(TEXTS)
    assert not runs
    assert_alike(model.decide(TEXTS[-3:]), many[-3:])
    assert runs


def test_it_follows_an_update_and_leaves_a_copy_alone(text_model, tmp_path):
    model = warmed(grod.load(text_model, device="cpu"))
    copy, before = deepcopy(model), model.decide(TEXTS)
    for hobbies in (tiny.off_topic(20), [f"{text} 🎻" for text in tiny.off_topic(20, seed=1)]):
        model.update(hobbies, ["hobby"] * 20).save(tmp_path / "model", overwrite=True)
        expected = grod.load(tmp_path / "model", device="cpu").decide(TEXTS + hobbies)
        assert_alike(warmed(model).decide(TEXTS + hobbies), expected)
        assert expected[-1].best_guess == "hobby"
    assert_alike(warmed(copy).decide(TEXTS), before)


def test_it_needs_no_file(text_model, tmp_path, runs):
    model = grod.load(shutil.copytree(text_model, tmp_path / "model"), device="cpu")
    before = model.decide(TEXTS)
    shutil.rmtree(tmp_path / "model")
    assert_alike(warmed(model).decide(TEXTS), before)
    assert runs and not list(tmp_path.iterdir())


def test_threads_may_ask_while_it_starts(text_model, runs):
    model, texts = grod.load(text_model, device="cpu"), TEXTS[:90]
    before = model.decide(texts)
    with ThreadPoolExecutor(4) as pool:
        assert_alike([*pool.map(lambda text: model.decide([text])[0], texts)], before)
    assert runs


@pytest.mark.parametrize("fault", ["onnx", "onnxruntime", "a wrong graph"])
def test_pytorch_goes_on_if_it_cannot_start(text_model, fault, monkeypatch, runs):
    model = grod.load(text_model, device="cpu")
    before = model.decide(TEXTS)
    if fault == "a wrong graph":
        monkeypatch.setattr(encoder, "pool", lambda hidden, *_: hidden[:, 1])
    else:
        monkeypatch.setitem(sys.modules, fault, None)
        monkeypatch.delitem(sys.modules, "grod.compiling.encoder")
    warmed(model)
    runs.clear()
    assert model.decide(TEXTS) == before and not runs
