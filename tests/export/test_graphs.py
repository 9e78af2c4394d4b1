"""Every architecture, head and score gives the same answers on ONNX Runtime."""

from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx import numpy_helper

import grod
from grod import scores
from grod.data import ImageRef, examples_from_lists
from grod.detector.calibration import Calibration
from grod.export import conversion
from grod.export.conversion import export_model
from grod.export.tracing import trace_encoder, trace_head
from grod.graph.engine import Engine
from grod.graph.quantise import quantise
from grod.methods.godin_head import GodinHead
from grod.methods.head_scorer import HeadScorer
from grod.storage.saved import open_model
from tests import tiny

TEXTS = [*tiny.texts(4, seed=5)[0], *tiny.off_topic(4), "card", "late parcel " * 60, "fee " * 999]
IMAGES = [ImageRef(each) for each in [*tiny.images(2, seed=5)[0], *tiny.odd_images(3)]]


def convert(model, int8=False):
    rows = tiny.images(2, seed=8)[0] if model.modality == "image" else tiny.texts(2, seed=8)[0]
    return export_model(model, int8, examples_from_lists(rows) if int8 else None)[0]


def features(model, inputs):
    return model.embedder.embed(inputs)["top"]


def assert_same_answers(export, model, inputs):
    assert export.embedder.embed(inputs).truncated == model.embedder.embed(inputs).truncated
    found, expected = export.run(inputs), model.run(inputs)
    np.testing.assert_allclose(features(export, inputs), features(model, inputs), 1e-3, 1e-4)
    for name in ("probabilities", "ood_scores"):
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), 1e-3, 1e-4)


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("kind", "keep_head"),
    [(kind, False) for kind in ("roberta", "mpnet", "gpt2", "distilbert", "t5", "dinov2", "swin")]
    + [(kind, True) for kind in ("bert", "roberta", "gpt2", "vit")],
)
def test_architectures(backbone, kind, keep_head, monkeypatch, tmp_path):
    is_image = kind in ("vit", "dinov2", "swin")
    data, inputs = (tiny.images(8), IMAGES) if is_image else (tiny.texts(8), TEXTS)
    source = backbone(kind, ("a", "b", "c") if keep_head else None)
    options = {"keep_head": True} if keep_head else {"epochs": 1, "method": "ce"}
    if keep_head and kind != "bert":  # The default score takes long to trace, so once will do.
        options["score"] = "msp"
    grod.Classifier(source, verbose=False, **options).fit(*data).save(tmp_path / "model")
    model = open_model(tmp_path / "model", "cpu")
    trace_once(monkeypatch)
    assert_same_answers(convert(model), model, inputs)

    quantised = convert(model, int8=True)
    assert 1e-4 < relative_error(features(quantised, inputs), features(model, inputs)) < 0.1
    assert b"MatMulIntegerToFloat" in quantised.embedder.engine.graph


@pytest.mark.parametrize("kind", ["vit", "dinov2"])
def test_positions_are_resized_once_for_another_image_size(backbone, kind, tmp_path):
    classifier = grod.Classifier(backbone(kind), method="frozen", image_size=24, verbose=False)
    classifier.fit(*tiny.images(8)).save(tmp_path / "model")
    model = open_model(tmp_path / "model", "cpu")
    export = convert(model)
    assert_same_answers(export, model, IMAGES)
    nodes = onnx.load_from_string(export.embedder.engine.graph).graph.node
    operators = {node.op_type for node in nodes}
    assert "MultiHeadAttention" in operators and "Resize" not in operators


def trace_once(monkeypatch):
    """For tests that export one encoder several times."""
    traced, heads = [], {}

    def remembered(*arguments):
        traced[:] = traced or [trace_encoder(*arguments).SerializeToString()]
        return onnx.load_from_string(traced[0])

    def head(scorer, example):
        heads[scorer] = heads.get(scorer) or trace_head(scorer, example)
        return heads[scorer]

    monkeypatch.setattr(conversion, "trace_encoder", remembered)
    monkeypatch.setattr(conversion, "trace_head", head)


def test_named_scores_and_both_heads(backbone, tmp_path, monkeypatch):
    """The tests of the scores export every one of them alone."""
    texts, labels = tiny.texts()
    classifier = grod.Classifier(backbone("bert"), score="energy", **tiny.QUICK)
    classifier.fit(texts, labels).save(tmp_path / "model")
    model = open_model(tmp_path / "model", "cpu")
    known, linear = features(model, texts), model.detector.scorer.head
    trace_once(monkeypatch)

    def check(name, head, **weights):
        scorer = HeadScorer(name, head, scores.create(name).fit(known, labels, **weights), 3, 1.0)
        detector = replace(model.detector, scorer=scorer, calibration_set=None)
        variant = replace(model, detector=detector)
        assert_same_answers(convert(variant), variant, TEXTS)

    for name in ("knn", "grod-vim"):
        check(name, linear, weight=linear.weight, bias=linear.bias, unknown_output=True)
    torch.manual_seed(0)
    check("energy", GodinHead(known.shape[1], 3).requires_grad_(False).eval())


@pytest.mark.parametrize("pooling", ["cls", "mean", "last"])
def test_fused_attention_with_each_pooling(text_model, pooling):
    model = open_model(text_model, "cpu")
    model.embedder.encoder.pooling = pooling
    export = convert(model)
    assert b"MultiHeadAttention" in export.embedder.engine.graph
    assert_same_answers(export, model, TEXTS)


def test_the_runtime_does_not_fuse_a_sum_with_its_norm(exports, tmp_path):
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "as_run.onnx")
    onnxruntime.InferenceSession(exports / "text" / "model.onnx", options)
    operators = {node.op_type for node in onnx.load(tmp_path / "as_run.onnx").graph.node}
    assert "LayerNormalization" in operators and "SkipLayerNormalization" not in operators


def test_merging_nodes_changes_no_answer(text_model, monkeypatch):
    model = open_model(text_model, "cpu")
    with torch.random.fork_rng([]):  # A tiny model's biases are all near zero.
        torch.manual_seed(0)
        for name, parameter in model.embedder.encoder.named_parameters():
            if name.endswith("bias"):
                parameter.normal_(std=0.3)
    trace_once(monkeypatch)
    merged = convert(model, int8=True)
    monkeypatch.setattr("grod.graph.quantise.merge_products", lambda graph: None)
    apart = convert(model, int8=True)
    assert (
        b"QAttention" in merged.embedder.engine.graph
        and b"QAttention" not in apart.embedder.engine.graph
    )
    # A rounding difference may move the odd value to its next level.
    gaps = np.abs(features(merged, TEXTS) - features(apart, TEXTS)).max(axis=1)
    assert np.median(gaps) < 1e-5 and gaps.max() < 0.05


def test_the_graph_decides_as_the_calibration_does(exports):
    export = open_model(exports / "text")
    feeds = [feed.arrays for feed in export.embedder.feeder.feeds(TEXTS)[0]]
    own = export.run(TEXTS).ood_scores
    # Its own scores make ties with the threshold and the reference scores.
    for reference, rate in [
        (own, 0.3),
        (np.repeat(own, 2), 0.5),
        (own[:2], 0.05),
        (own, 0),
        ([], 0.05),
    ]:
        rule = Calibration(reference, rate)
        engine = Engine(export.embedder.graph_with(replace(export.detector, calibration=rule)))
        for found, p_values, unknown in engine.run(["ood_score", "p_value", "unknown"], feeds):
            literal = [(1 + sum(s >= x for s in reference)) / (len(reference) + 1) for x in found]
            assert p_values.tolist() == literal
            assert unknown.tolist() == (found > rule.threshold).tolist()


def test_a_broken_row_is_unknown_in_the_graph(exports):
    model = onnx.load(exports / "text" / "model.onnx")
    table = next(t for t in model.graph.initializer if len(t.dims) == 2)  # of the tokens
    values = numpy_helper.to_array(table).copy()
    values[9] = np.nan
    table.CopyFrom(numpy_helper.from_array(values, table.name))
    ids = np.array([[0, 9, 2], [0, 8, 2]])
    feed = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
    [(p_values, unknown)] = Engine(model.SerializeToString()).run(["p_value", "unknown"], [feed])
    assert unknown[0] and p_values[0] == 0 and p_values[1] > 0


@pytest.mark.parametrize("threads", ["1", "2"])
def test_int8_scores_an_input_the_same_alone_as_in_a_batch(exports, monkeypatch, threads):
    monkeypatch.setenv("OMP_NUM_THREADS", threads)
    export = open_model(exports / "int8")
    texts = [*tiny.texts(40, seed=6)[0], *TEXTS]
    alone = [export.run([text]).ood_scores[0] for text in texts]
    np.testing.assert_allclose(export.run(texts).ood_scores, alone, atol=1e-5)


def test_int8_products_do_not_saturate():
    model = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["" : 20]> g (float[N, 64] x) => (float[N, 16] y)'
        "{ y = MatMul(x, w) }"
    )
    model.graph.initializer.append(numpy_helper.from_array(np.ones((64, 16), np.float32), "w"))
    quantise(model, [])
    x = np.outer([1e-3, 1, -1, 1e3, 0], np.ones(64)).astype(np.float32)
    [[y]] = Engine(model.SerializeToString()).run(["y"], [{"x": x}])
    np.testing.assert_allclose(y, x @ np.ones((64, 16)), rtol=1e-5)
