import contextlib
import logging
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file

import grod
from grod.data import examples_from_lists
from grod.encoders import TextEncoder
from grod.methods import METHODS
from grod.methods.head_scorer import logits_of
from grod.storage.saved import open_model
from grod.training import backbones, run, store
from grod.training.defaults import DEFAULTS
from grod.training.loop import Loop, learning_rate_factor
from grod.training.rows import Rows
from grod.training.split import split_examples
from tests import tiny
from tests.training.steady_steps import steady_steps


def fit(backbone, data=None, fit_options=None, **options):
    model = grod.Classifier(backbone, **{**tiny.QUICK, **options})
    return model.fit(*(data or tiny.texts()), **fit_options or {})


def weights(classifier):
    """The saved backbone's, and the head's if the score keeps one."""
    with tempfile.TemporaryDirectory() as root:
        classifier.save(folder := Path(root, "model"))
        files = [folder / "backbone/model.safetensors", *folder.glob("head.safetensors")]
        return {name: w.clone() for file in files for name, w in load_file(file).items()}


def backbone_weights(classifier):
    return {name: w for name, w in weights(classifier).items() if name not in ("weight", "bias")}


def reopened(classifier, folder):
    classifier.save(folder)
    return open_model(folder)


def ood_scores(classifier, inputs):
    return np.array([prediction.ood_score for prediction in classifier.decide(inputs)])


@pytest.mark.parametrize("kind", ["bert", "vit"])
@pytest.mark.parametrize("method", METHODS)
def test_every_method_trains_the_encoder_and_survives_saving(backbone, method, kind, tmp_path):
    data, odd = (tiny.texts, tiny.off_topic) if kind == "bert" else (tiny.images, tiny.odd_images)
    outliers = {"outliers": odd()} if method == "oe" else {}
    model = fit(backbone(kind), data(), outliers, method=method, epochs=4, lr=1e-3)
    inputs, labels = data(15, seed=1)
    assert model.score(inputs, labels) > 0.8
    model.save(tmp_path / "model")
    untrained, changed = (
        transformers.AutoModel.from_pretrained(folder).state_dict()
        for folder in (backbone(kind), tmp_path / "model/backbone")
    )
    assert sum(not torch.equal(w, changed[n]) for n, w in untrained.items()) > 10
    assert grod.load(tmp_path / "model").decide(inputs) == model.decide(inputs)


def test_the_seed_decides_the_model_and_leaves_the_callers_random_state(backbone):
    def trained(**options):
        return weights(fit(backbone("bert"), score="energy", **options))

    torch.manual_seed(5)
    before = torch.get_rng_state()
    first = trained(seed=1, dropout=True)
    assert torch.equal(torch.get_rng_state(), before)
    torch.manual_seed(6)
    torch.testing.assert_close(trained(seed=1, dropout=True), first, atol=0, rtol=0)
    assert not torch.equal(trained(seed=2, dropout=True)["weight"], first["weight"])
    assert not torch.equal(trained(seed=1)["weight"], first["weight"])


@pytest.mark.parametrize(("kind", "layers"), [("bert", 2), ("vit", 1), ("gpt2", 0)])
@steady_steps()
def test_caching_the_frozen_blocks_gives_the_same_model(backbone, monkeypatch, kind, layers):
    data = tiny.images() if kind == "vit" else tiny.texts()
    options = {"train_layers": layers, "method": "ce", "score": "energy"}
    cached = fit(backbone(kind), data, **options)
    monkeypatch.setattr(store, "MEMORY_BUDGET_BYTES", 5000)
    on_disk = fit(backbone(kind), data, **options)
    torch.testing.assert_close(weights(on_disk), weights(cached), atol=0, rtol=0)
    monkeypatch.setattr(
        run, "Rows", lambda views, inputs, _, *rest: Rows(views, inputs, None, *rest)
    )
    plain = fit(backbone(kind), data, **options)
    np.testing.assert_allclose(
        plain.predict_proba(data[0]), cached.predict_proba(data[0]), atol=5e-5
    )
    torch.testing.assert_close(backbone_weights(plain), backbone_weights(cached), atol=2e-6, rtol=0)


@steady_steps()
def test_training_only_the_tokens_in_use_equals_training_the_whole_table(backbone, monkeypatch):
    fast = weights(fit(backbone("bert"), train_layers="all", method="ce"))
    monkeypatch.setattr(TextEncoder, "training_only", lambda *_: contextlib.nullcontext())
    plain = weights(fit(backbone("bert"), train_layers="all", method="ce"))
    table = "embeddings.word_embeddings.weight"
    torch.testing.assert_close(fast[table], plain[table], atol=1e-6, rtol=0)
    untrained = weights(fit(backbone("bert"), train_layers=0))
    assert not torch.allclose(fast[table], untrained[table], atol=1e-4)


@pytest.mark.parametrize("kind", ["bert", "gpt2"])
def test_lora_changes_the_top_blocks_matrices_by_its_rank(backbone, kind, tmp_path):
    model = fit(backbone(kind), lora=2, train_layers=1, gradient_checkpointing=True)
    before, after = weights(fit(backbone(kind), train_layers=0)), weights(model)
    assert before.keys() == after.keys()
    changes = {n: after[n] - w for n, w in before.items() if (after[n] != w).any()}
    assert changes and all(".2." in name for name in changes)
    assert {int(torch.linalg.matrix_rank(change, rtol=1e-3)) for change in changes.values()} == {2}
    model.save(tmp_path / "model")
    assert grod.load(tmp_path / "model").decide(["fee"]) == model.decide(["fee"])


def test_the_epoch_with_the_best_validation_accuracy_is_kept(backbone, monkeypatch):
    heads, accuracies, whole_run = [], iter([0.5, 0.9, 0.7]), Loop.run

    def scripted(loop, validate, checkpoints):
        def accuracy():
            heads.append(loop.method.head.weight.detach().clone())
            return next(accuracies)

        whole_run(loop, accuracy, checkpoints)

    monkeypatch.setattr(Loop, "run", scripted)
    kept = weights(fit(backbone("bert"), epochs=3, score="energy"))["weight"]
    assert [torch.equal(kept, head) for head in heads] == [False, True, False]


def test_the_learning_rate_warms_up_and_then_decays():
    factors = [learning_rate_factor(step, 20) for step in range(20)]
    assert factors == pytest.approx([0.5, 1, *(n / 18 for n in range(18, 0, -1))])


def test_calibration_rows_shape_nothing_but_the_threshold(backbone, tmp_path):
    inputs, labels = tiny.texts()
    options = {"method": "godin", "train_layers": "all"}  # whose score has a step to choose
    first = fit(backbone("bert"), (inputs, labels), **options)
    before = reopened(first, tmp_path / "first")
    used = {origin["row"] for origin in before.detector.bank.previews}
    split = split_examples(examples_from_lists(inputs, labels), None, 0.05, 0)
    assert used == set(split.train.rows)
    for row, replacement in zip(split.calibration.rows, tiny.off_topic(), strict=False):
        inputs[row - 1] = replacement
    second = fit(backbone("bert"), (inputs, labels), **options)
    torch.testing.assert_close(weights(second), weights(first), atol=0, rtol=0)
    probes = tiny.texts(5, seed=3)[0]
    assert np.array_equal(ood_scores(second, probes), ood_scores(first, probes))
    assert np.array_equal(second.predict_proba(probes), first.predict_proba(probes))
    assert (
        reopened(second, tmp_path / "second").calibration.threshold != before.calibration.threshold
    )


@pytest.mark.parametrize(("score", "layers"), [("fused", 0), ("votes", 1)])
def test_known_inputs_are_rejected_at_the_promised_rate(backbone, score, layers):
    rejected, options = (
        [],
        {"reject_rate": 0.2, "train_layers": layers, "epochs": 1, "score": score},
    )
    for seed in range(25):
        data = tiny.texts(64, seed)
        model = fit(backbone("bert"), data, seed=seed, **options)
        rejected.append(model.predict(tiny.texts(60, 100 + seed)[0]).count(None) / 180)
    # 19 calibration rows give one model's rate a deviation of 0.09, and the mean of 25 one of 0.02.
    assert np.mean(rejected) == pytest.approx(0.2, abs=0.05)


def test_too_few_rows_give_a_model_and_the_rate_that_they_allow(backbone, caplog):
    model = fit(backbone("bert"), tiny.texts(12), score="fused")
    assert model.promised_rate_ == 0.1
    assert "they allow is 10.0%" in caplog.text
    assert None in model.predict(tiny.off_topic())


def test_one_row_a_class_still_gives_a_model(backbone, caplog):
    inputs, labels = tiny.texts(1)
    assert fit(backbone("bert"), (inputs, labels), lr=None, score="fused").predict(inputs) == labels
    assert "never says unknown" in caplog.text


@pytest.mark.parametrize("how", ["outliers", "unknown_label"])
def test_real_unknowns_train_the_extra_class(backbone, how, tmp_path):
    (inputs, labels), odd = tiny.texts(), tiny.off_topic()
    if how == "outliers":
        model = fit(backbone("bert"), None, {"outliers": odd}, epochs=8, score="fused")
    else:
        data = (inputs + odd, labels + ["Other"] * len(odd))
        model = fit(backbone("bert"), data, unknown_label="other", epochs=8, score="fused")
    assert list(model.classes_) == sorted(tiny.TOPICS)
    model = reopened(model, tmp_path / "model")
    features = model.embedder.embed(tiny.off_topic(seed=1))["top"]
    assert (logits_of(model.detector.scorer.head, features).argmax(axis=1) == 3).mean() > 0.7


@pytest.mark.parametrize("method", ["grod", "ce", "npos"])
def test_a_loss_that_turns_nan_stops_with_advice(backbone, method):
    with pytest.raises(grod.GrodError, match=r"NaN.*lower lr"):
        fit(backbone("bert"), lr=1e30, method=method)


def test_running_out_of_memory_says_what_to_change(backbone, monkeypatch):
    monkeypatch.setattr(Loop, "step", lambda *_: torch.empty(2**60, dtype=torch.uint8))
    with pytest.raises(grod.GrodError, match=r"batch of 16 does not fit.*batch_size"):
        fit(backbone("bert"))


def test_the_chosen_defaults_are_printed(backbone, caplog):
    with caplog.at_level(logging.INFO, "grod"):
        grod.Classifier(backbone("vit"), method="grod", device="cpu").fit(*tiny.images(10))
    assert "on cpu: 1 of 3 layers" in caplog.text
    assert "epochs, batch size" in caplog.text


@pytest.mark.parametrize(
    ("foreign_words", "multilingual"), [("café", False), ("olá onde está minha encomenda", True)]
)
def test_text_that_is_not_english_gets_a_multilingual_backbone(
    backbone, monkeypatch, tmp_path, foreign_words, multilingual
):
    """The two stand-ins are the same network, and a tie goes to the multilingual one."""
    other = str(shutil.copytree(backbone("bert"), tmp_path / "multilingual"))
    monkeypatch.setitem(DEFAULTS, "text", replace(DEFAULTS["text"], backbone=backbone("bert")))
    monkeypatch.setattr(backbones, "MULTILINGUAL_BACKBONE", other)
    texts, labels = tiny.texts(10)
    texts = [f"{text} {foreign_words}" for text in texts]
    model = reopened(grod.Classifier(verbose=False).fit(texts, labels), tmp_path / "model")
    assert model.info.options.backbone == (other if multilingual else backbone("bert"))
