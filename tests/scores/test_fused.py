"""The fused score's own parts. The suite over the registry covers what all scores share."""

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge

from grod.errors import InputError
from grod.metrics import ood_metrics
from grod.scores import create, kernel, restore
from grod.scores.fused import Fused, ViewRows
from grod.scores.weighing import EVIDENCE, class_detectability, weights_for_unknowns
from tests.scores.cases import make_case

WIDTH = 16


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def votes(rows, classes, queries):
    fitted = {k: torch.from_numpy(v) for k, v in kernel.fit_kernel(rows, classes).items()}
    return kernel.votes(torch.from_numpy(queries), **fitted).numpy()


@pytest.mark.parametrize("single_precision", [False, True])
def test_votes_are_scikit_learns_kernel_ridge(single_precision, monkeypatch):
    monkeypatch.setattr(kernel, "DOUBLE_PRECISION_ROWS", 0 if single_precision else 1000)
    rng = np.random.default_rng(0)
    rows, queries = unit(rng.normal(size=(90, WIDTH))), unit(rng.normal(size=(20, WIDTH)))
    classes = np.arange(90) % 3
    bandwidth = np.median(np.sort(cdist(rows, rows, "sqeuclidean"))[:, 1])
    reference = KernelRidge(alpha=0.1, kernel="rbf", gamma=1 / bandwidth)
    expected = reference.fit(rows, np.eye(3)[classes]).predict(queries)
    tolerance = 1e-4 if single_precision else 1e-10
    np.testing.assert_allclose(votes(rows, classes, queries), expected, atol=tolerance)


@pytest.mark.parametrize("jitter", [0, 0.01])
def test_copies_of_rows_leave_new_rows_their_votes(jitter):
    rng = np.random.default_rng(0)
    classes = np.arange(60) % 3
    rows, fresh = (3 * np.eye(WIDTH)[classes] + rng.normal(0, 0.3, (60, WIDTH)) for _ in range(2))
    copied = np.tile(rows, (3, 1)) + rng.normal(0, jitter, (180, WIDTH))
    assert np.median(votes(unit(copied), np.tile(classes, 3), unit(fresh)).max(axis=1)) > 0.3


def test_detectability_tells_clusters_from_mixed_classes():
    rng = np.random.default_rng(0)
    classes = np.arange(400) % 8
    rows = unit(3 * np.eye(WIDTH)[classes] + rng.normal(0, 0.3, (400, WIDTH)))
    assert class_detectability(rows[:200], classes[:200], rows[200:], classes[200:]) == 1
    mixed = rng.permutation(classes)
    assert class_detectability(rows[:200], mixed[:200], rows[200:], mixed[200:]) < 0.15


class World:
    """Tuned features show the class. Pretrained ones show the topic, and lower ones the style."""

    def __init__(self, classes_are_topics):
        self.rng, self.classes_are_topics = np.random.default_rng(0), classes_are_topics

    def rows(self, count, topic=None, style=0, flagged=False):
        classes = np.arange(count) % 4
        topics = classes if self.classes_are_topics else self.rng.integers(4, size=count)
        topics = topics if topic is None else np.full(count, topic)
        shown = topics if self.classes_are_topics else classes
        centres = (np.eye(WIDTH)[i] for i in (shown, topics, np.full(count, style)))
        views = 3 * np.hstack(list(centres)) + self.rng.normal(0, 0.4, (count, 3 * WIDTH))
        extra = self.rng.normal(4 * flagged, 0.3, (count, 1))
        return ViewRows(views, classes, np.hstack([views[:, :4], extra]))

    def fit(self, validation=60, unknown=None):
        parts = self.rows(200), self.rows(validation), unknown or self.rows(0)
        return Fused().fit_views(*parts, WIDTH, True, True)

    def auroc(self, score, unknown):
        found = (score.score(rows.views, rows.logits) for rows in (self.rows(100), unknown))
        return ood_metrics(*found)["auroc"]


@pytest.mark.parametrize("validation", [60, 0])
@pytest.mark.parametrize("classes_are_topics", [True, False])
def test_a_shift_that_only_the_lower_layer_sees_is_caught(classes_are_topics, validation):
    world = World(classes_are_topics)
    assert world.auroc(world.fit(validation), world.rows(100, style=1)) > 0.9


def test_the_weights_follow_how_separate_the_classes_are():
    topics, moods = (dict(zip(EVIDENCE, World(x).fit().weights, strict=True)) for x in (1, 0))
    assert topics["kernel"] > 0.9 and topics["lower distance"] == 0
    assert moods["kernel"] == 0 and moods["lower distance"] == moods["pretrained distance"] == 1


def test_a_sibling_class_is_caught():
    world = World(classes_are_topics=True)
    assert world.auroc(world.fit(), world.rows(100, topic=5)) > 0.99


def test_real_unknowns_give_weight_to_the_evidence_that_finds_them():
    world = World(classes_are_topics=True)
    unknown = world.rows(100, flagged=True)
    assert world.auroc(world.fit(), unknown) < 0.65
    assert world.auroc(world.fit(unknown=world.rows(30, flagged=True)), unknown) > 0.99


def test_unknowns_that_look_more_known_never_reverse_a_weight():
    rng = np.random.default_rng(0)
    known, unknown = rng.normal(size=(100, 2)), rng.normal((-3, 2), size=(100, 2))
    first, second = weights_for_unknowns(np.ones(2), known, unknown)
    assert first == 0 < second


@pytest.mark.parametrize("unknown_output", [False, True])
def test_features_alone_are_enough_to_fit_and_to_score(unknown_output):
    case = make_case()
    score = create("fused").fit(case.features, case.labels, unknown_output=unknown_output)
    expected = case.fit("fused").score(case.queries).tolist()
    assert score.score(case.queries).tolist() == expected
    assert restore("fused", {}, score.tensors()).score(case.queries).tolist() == expected


def test_logits_that_have_weight_cannot_be_left_out():
    world = World(classes_are_topics=True)
    with pytest.raises(InputError, match="needs logits"):
        world.fit().score(world.rows(5).views)


def test_views_survive_saving():
    world = World(classes_are_topics=False)
    score, rows = world.fit(), world.rows(10, style=1)
    loaded = restore("fused", score.options, score.tensors())
    assert loaded.score(rows.views, rows.logits).tolist() == (
        score.score(rows.views, rows.logits).tolist()
    )
