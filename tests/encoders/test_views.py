"""The three views, against separate passes through Transformers' own models."""

import pytest
import torch

import grod
from grod.data import examples_from_lists
from grod.encoders import ENCODERS, Batch, Views
from grod.encoders.source import Source
from grod.storage.saved import open_model
from tests import tiny

IMAGE_KINDS = ("vit", "dinov2", "swin")


def load(folder, kind):
    modality = "image" if kind in IMAGE_KINDS else "text"
    inputs = examples_from_lists((tiny.images if modality == "image" else tiny.texts)(2)[0]).inputs
    return ENCODERS[modality].load(Source(folder), pooling=None, size=None), inputs


def hidden_states(encoder, row):
    given = {"input_ids": row[None]} if row.ndim == 1 else {"pixel_values": encoder.normalise(row)}
    return encoder.tower(**given, output_hidden_states=True).hidden_states


@pytest.mark.parametrize(
    "kind", ["bert", "roberta", "mpnet", "vit", "dinov2", "distilbert", "gpt2", "t5"]
)
@pytest.mark.parametrize("layers", [1, 2])
@torch.no_grad()
def test_one_pass_gives_what_separate_passes_give(backbone, kind, layers):
    (tuned, inputs), (pretrained, _) = load(backbone(kind), kind), load(backbone(kind), kind)
    layers = layers if tuned.architecture else 1
    views = Views.plan(tuned, layers, 1, inputs[0])
    assert views.pretrained == (tuned.architecture is not None)
    for weight in torch.nn.ModuleList(tuned.blocks[-layers:]).parameters():
        weight.add_(0.1 * torch.randn_like(weight))
    rows = tuned.prepare(inputs)[0]
    found = views(Batch.of(rows))
    encoders = {"top": tuned} | ({"pretrained": pretrained} if views.pretrained else {})
    for i, row in enumerate(rows):
        expected = {name: encoder.plain(Batch.of([row]))[0] for name, encoder in encoders.items()}
        expected["lower"] = hidden_states(pretrained, row)[2][0].mean(dim=0)
        own = {name: view[i] for name, view in found.items()}
        torch.testing.assert_close(own, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("tuned", "block"), [(3, 2), (0, 2), ("all", 2)])
def test_no_copy_is_kept_where_it_would_cost_too_much_or_add_nothing(backbone, tuned, block):
    encoder, inputs = load(backbone("bert"), "bert")
    views = Views.plan(encoder, tuned, 1, inputs[0])
    assert (views.lower_block, views.state_dict()) == (block, {})


@pytest.mark.parametrize("kind", ["bert", "dinov2"])
def test_the_pretrained_copy_is_saved_and_exported(backbone, kind, tmp_path, grod_cli):
    inputs, labels = tiny.images() if kind in IMAGE_KINDS else tiny.texts()
    model = grod.Classifier(backbone(kind), train_layers=1, **tiny.QUICK).fit(inputs, labels)
    model.save(tmp_path / "model")
    assert "pretrained" in open_model(tmp_path / "model").detector.bank.embeddings
    expected = model.decide(inputs[:9])
    assert grod.load(tmp_path / "model").decide(inputs[:9]) == expected
    assert grod_cli("export", tmp_path / "model", "-o", tmp_path / "onnx").status == 0
    found = grod.load(tmp_path / "onnx").decide(inputs[:9])
    scores = [[each.ood_score for each in side] for side in (found, expected)]
    assert scores[0] == pytest.approx(scores[1], abs=1e-2)


def test_withheld_outliers_weigh_the_unknown_output(backbone, tmp_path):
    def weight(**outliers):
        model = grod.Classifier(backbone("bert"), score="fused", **tiny.QUICK)
        model.fit(*tiny.texts(80), **outliers).save(tmp_path / "model", overwrite=True)
        return open_model(tmp_path / "model").detector.scorer.tensors["weights"][-1]

    assert weight() == 0 < weight(outliers=tiny.off_topic(30))
