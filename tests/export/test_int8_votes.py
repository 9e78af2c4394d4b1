"""What int8 does to the votes: smaller matrices, and no pretrained copy."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import TensorProto

import grod
from grod.detector.decisions import Decisions
from grod.detector.detector import Detector
from grod.graph import votes
from grod.graph.engine import Engine
from grod.graph.joining import SCORES
from grod.graph.quantise import BLOCK
from tests import tiny
from tests.detector.banks import FIVE_PERCENT, bank_of, clouds

CLASSES = np.arange(600) % 6


@pytest.mark.parametrize("sensitive", [False, True])
def test_a_matrix_is_quantised_only_if_the_votes_barely_move(monkeypatch, sensitive):
    detector = Detector.fit(bank_of(CLASSES), FIVE_PERCENT)
    scorer, fresh = detector.scorer, clouds(CLASSES[:200], seed=1)
    centres = scorer.tensors["centres"]
    if sensitive:  # Twins with large opposite coefficients, whose rounding errors differ.
        tensors = {k: np.array(v) for k, v in scorer.tensors.items()}
        tensors["centres"][1:100:2] = 1.001 * centres[:100:2] + 0.002
        tensors["centre_terms"][1:100:2] = tensors["centre_terms"][:100:2]
        tensors["coefficients"][:100, 0] = np.tile([20, -20], 50)
        scorer = replace(scorer, tensors=tensors)
    monkeypatch.setattr(votes, "SMALLEST_MATRIX", centres.size)
    graph = votes.quantise_votes(votes.votes_graph(scorer), scorer.temperature, detector.bank)
    small = [list(t.dims) for t in graph.graph.initializer if t.data_type == TensorProto.INT8]
    assert small == ([] if sensitive else [list(centres.T.shape)])
    [[scores]] = Engine(graph.SerializeToString()).run(["ood_score"], [dict(fresh)])
    assert np.std(scores - scorer.score(fresh).ood_scores) < votes.MOST_NOISE


def test_a_matrix_that_one_scale_would_blur_is_quantised_by_blocks(monkeypatch):
    detector = Detector.fit(bank_of(CLASSES), FIVE_PERCENT)
    scorer, fresh = detector.scorer, clouds(CLASSES[:200], seed=1)
    # One block of centres is put out of reach, where its huge coefficients spoil only the scale.
    tensors = {k: np.array(v) for k, v in scorer.tensors.items()}
    tensors["centre_terms"][:BLOCK], tensors["coefficients"][:BLOCK] = 1e3, 50
    scorer = replace(scorer, tensors=tensors)
    monkeypatch.setattr(votes, "SMALLEST_MATRIX", tensors["coefficients"].size)
    graph = votes.quantise_votes(votes.votes_graph(scorer), scorer.temperature, detector.bank)
    assert "MatMulNBits" in {node.op_type for node in graph.graph.node}
    fresh["top"][0] = np.nan
    feeds = [dict(fresh), dict(fresh.take([7]))]
    (odds, scores), (_, alone) = Engine(graph.SerializeToString()).run(SCORES, feeds)
    assert np.std((scores - scorer.score(fresh).ood_scores)[1:]) < votes.MOST_NOISE
    assert alone[0] == pytest.approx(scores[7], abs=1e-5)
    assert not Decisions.of(odds, scores).finite[0]


def test_the_pretrained_copy_stays_only_for_a_class_that_was_never_trained(backbone, tmp_path):
    def attention_nodes(**options):
        classifier.export(tmp_path / "out", overwrite=True, **options)
        accuracy = grod.load(tmp_path / "out").score(texts, labels)
        assert accuracy >= classifier.score(texts, labels) - 0.05
        nodes = onnx.load(tmp_path / "out/model.onnx").graph.node
        return sum(node.op_type.endswith("Attention") for node in nodes)

    options = {**tiny.QUICK, "method": "grod", "train_layers": 1}
    classifier = grod.Classifier(backbone("bert"), **options).fit(*tiny.texts(30))
    texts, labels = tiny.texts(10, seed=3)
    with_copy = attention_nodes()
    assert attention_nodes(int8=True) == with_copy - 1
    classifier.update(tiny.off_topic(20), ["hobby"] * 20)
    assert attention_nodes(int8=True) == with_copy
