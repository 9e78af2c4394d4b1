"""An export embeds as its backbone's makers intend, too."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import transformers

import grod
from grod.data import ImageRef
from grod.graph.feeds import FEEDERS
from tests import tiny
from tests.encoders.embedders import PROMPT, TEXTS, reference, save_embedder, save_full_embedder

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "run_onnx.py"


@pytest.fixture
def export(grod_cli, tmp_path):
    """Exporting checks that the graph, padded or not, agrees with PyTorch."""

    def exported(folder, data, **options):
        options = options or {"method": "ce", "train_layers": 0, "epochs": 1}
        grod.Classifier(str(folder), verbose=False, **options).fit(*data).save(tmp_path / "model")
        result = grod_cli("export", tmp_path / "model", "-o", tmp_path / "export")
        assert result.status == 0, result.err
        return tmp_path / "export"

    return exported


def assert_features(folder, modality, inputs, expected):
    session = onnxruntime.InferenceSession(folder / "model.onnx")
    for feed in FEEDERS[modality].load(folder).feeds(inputs)[0]:
        (found,) = session.run(["features"], feed.arrays)
        np.testing.assert_allclose(found, expected[feed.rows], atol=1e-4 * abs(expected).max())


@pytest.mark.parametrize("kind", ["bert", "t5"])
def test_a_prompt_and_the_layers_after_pooling(export, backbone, kind, tmp_path):
    folder = save_full_embedder(backbone(kind), tmp_path / "embedder")
    assert_features(export(folder, tiny.texts(8)), "text", TEXTS, reference(folder).numpy())


def test_every_pooling_and_the_example_script(export, backbone, tmp_path):
    poolings = ("cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken")
    folder = save_embedder(backbone("bert"), tmp_path / "embedder", poolings, **PROMPT)
    exported = export(folder, tiny.texts())
    assert_features(exported, "text", TEXTS, reference(folder).numpy())
    lines = subprocess.check_output([sys.executable, EXAMPLE, exported, *TEXTS]).splitlines()
    expected = [each.p_value for each in grod.load(tmp_path / "model").decide(TEXTS)]
    assert [json.loads(line)["p_value"] for line in lines] == pytest.approx(expected)


def test_a_fine_tuned_embedder_with_its_pretrained_view(export, backbone, tmp_path):
    folder = save_full_embedder(backbone("bert"), tmp_path / "embedder")
    exported = export(folder, tiny.texts(), method="grod", train_layers=1, epochs=1)
    found, expected = (grod.load(each).decide(TEXTS) for each in (exported, tmp_path / "model"))
    scores = [each.ood_score for each in expected]
    assert [each.ood_score for each in found] == pytest.approx(scores, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("kind", ["siglip", "beit", "efficientnet"])
def test_an_image_backbones_pooled_output(export, backbone, kind):
    folder, pictures = backbone(kind), tiny.images(1)[0]
    processor = transformers.AutoImageProcessor.from_pretrained(folder, backend="pil")
    model = transformers.AutoModel.from_pretrained(folder).requires_grad_(False)
    output = getattr(model, "vision_model", model)(**processor(pictures, return_tensors="pt"))
    inputs = [ImageRef(each) for each in pictures]
    assert_features(export(folder, tiny.images(8)), "image", inputs, output.pooler_output.numpy())


@pytest.mark.parametrize("kind", ["dinov3_vit", "xlnet"])
def test_backbones_with_their_own_preparation(export, backbone, kind, tmp_path):
    if kind == "xlnet":
        inputs = TEXTS
        exported = export(backbone(kind, ("a", "b")), tiny.texts(8), keep_head=True, score="energy")
    else:
        inputs, exported = tiny.images(1)[0], export(backbone(kind), tiny.images(8))
    found, expected = (grod.load(each).decide(inputs) for each in (exported, tmp_path / "model"))
    confidences = [each.confidence for each in expected]
    assert [each.confidence for each in found] == pytest.approx(confidences, abs=1e-3)
