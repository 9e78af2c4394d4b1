"""Single equations against outside references and values worked out by hand."""

import math

import numpy as np
import pytest
import torch
from scipy.linalg import eigh
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

from grod.synthesis import grod_loss, synthesize
from grod.synthesis.boundary import project_pca_and_lda
from grod.synthesis.groups import choose_classes, class_slots
from grod.synthesis.mahalanobis import group_distances
from grod.synthesis.outliers import cap_at_random, extend_outward, filter_id_like, sample_around
from tests.synthesis.batches import clustered

PAPER = {"alpha": None, "num": 1, "filter_strength": 0.1}


def masks(labels, num_classes):
    return labels == torch.arange(num_classes)[:, None]


@pytest.mark.parametrize("width", [5, 50])
def test_projections_match_scikit_learn_and_scipy(width):
    labels = torch.arange(22) % 4
    rows = clustered(labels, width)
    rows -= rows.mean(dim=0)
    pca, lda = project_pca_and_lda(rows @ rows.T, masks(labels, 4), 2)

    means = torch.stack([rows[labels == label].mean(dim=0) for label in labels]).numpy()
    offsets = rows.numpy() - means
    _, fisher = eigh(means.T @ means / 22, offsets.T @ offsets / 22 + 1e-4 * np.eye(width))
    references = [PCA(2, svd_solver="full").fit_transform(rows), offsets @ fisher[:, [-1, -2]]]
    for ours, theirs in zip([pca, lda], references, strict=True):
        assert abs(1 - cdist(ours.T, theirs.T, "cosine").diagonal()) == pytest.approx(1, abs=1e-8)


@pytest.mark.parametrize("width", [3, 50])
def test_distances_match_scipy(width):
    labels = torch.arange(20) % 3
    rows, points = clustered(labels, width), clustered(labels[:5], width, seed=1)
    groups = masks(labels, 2)
    distances, references = group_distances(points, rows, rows @ rows.T, groups)
    for group, distance, reference in zip(groups, distances, references, strict=True):
        members = rows[group].numpy()
        precision = np.linalg.inv(np.cov(members.T) + 1e-4 * np.eye(width))
        both = np.concatenate([points, members])
        expected = cdist(both, members.mean(0)[None], "mahalanobis", VI=precision)[:, 0] ** 2
        assert distance.numpy() == pytest.approx(expected[:5], rel=1e-6)
        assert float(reference) == pytest.approx(expected[5:].mean(), rel=1e-6)


@pytest.mark.parametrize(
    ("sizes", "num", "expected"),
    [
        ([2, 1, 5, 2], 1, [2, 0, 3]),
        ([2, 1, 5, 2], 2, [2, 0]),
        ([0, 9, 0], 1, []),
        ([2, 2] + [0] * 7, 1, []),
    ],
)
def test_chosen_classes(sizes, num, expected):
    labels = torch.repeat_interleave(torch.tensor(sizes))
    slots = class_slots(len(labels), len(sizes), num)
    chosen = choose_classes(masks(labels, len(sizes)), num, slots)
    assert [int(labels[mask][0]) for mask in chosen if mask.any()] == expected


def test_extension_is_a_step_of_alpha_away_from_the_centre():
    rows = torch.tensor([[4.0, 5.0], [1.0, 1.0]], requires_grad=True)
    extended = extend_outward(rows, torch.ones(2), 0.5)
    torch.testing.assert_close(extended, torch.tensor([[4.3, 5.4], [1.0, 1.0]]))
    extended.sum().backward()
    assert rows.grad[1].tolist() == [1, 1]


def test_a_third_of_alpha_is_the_variance():
    torch.manual_seed(0)
    samples = sample_around(torch.full((1, 100), 7.0), 0.3, 400)
    assert float(samples.mean()) == pytest.approx(7, abs=0.01)
    assert float(samples.var()) == pytest.approx(0.1, rel=0.03)


@pytest.mark.parametrize(
    ("strength", "expected"), [(0, [0, 1, 1, 1, 0]), (0.1, [0, 0, 1, 1, 0]), (0.2, [0, 0, 0, 1, 0])]
)
def test_filter(strength, expected):
    ratios = torch.tensor([0.5, 1.5, 4.0, 6.0, 1000.0])
    assert filter_id_like(ratios, ratios < 1000, strength).tolist() == expected


def test_the_cap_favours_no_candidate():
    torch.manual_seed(0)
    survivors = torch.tensor([True, False, True, True, False, True])
    draws = torch.stack([cap_at_random(survivors, torch.tensor(2)) for _ in range(600)])
    assert (draws.sum(dim=1) == 2).all()
    assert draws.float().mean(dim=0).tolist() == pytest.approx([0.5, 0, 0.5, 0.5, 0, 0.5], abs=0.07)


def test_loss_of_a_worked_example():
    logits = torch.tensor([[0.5, 0.3, 0.2], [0.1, 0.3, 0.6], [0.9, 0.05, 0.05]]).log()
    loss = grod_loss(logits, torch.tensor([0, 2, 2]), torch.tensor([True, True, False]), 0.25)
    expected = -(0.75 * math.log(0.5) + 0.25 * math.log(0.8) + math.log(0.6)) / 2
    assert float(loss) == pytest.approx(expected)


def test_loss_of_huge_logits():
    logits = torch.tensor([[-1000.0, -1000.0, 1000.0], [1000.0, 0.0, -1000.0]], requires_grad=True)
    loss = grod_loss(logits, torch.tensor([0, 2]), torch.tensor([True, True]), 0.1)
    loss.backward()
    assert loss.item() == pytest.approx(2000, abs=0.1)
    assert logits.grad.isfinite().all()


def test_real_outliers_take_no_part():
    labels = torch.tensor([0, 3, 1, 2] * 6)
    features = clustered(labels, 24)
    results = []
    for rows in (features, features + 50 * (labels == 3)[:, None]):
        torch.manual_seed(0)
        points, kept = synthesize(rows, labels, 3, **PAPER)
        results.append(points[kept])
    assert len(results[0]) > 0
    torch.testing.assert_close(*results)


@pytest.mark.parametrize(("num_classes", "candidates"), [(10, 22), (150, 2)])
def test_no_shape_or_branch_depends_on_the_values(num_classes, candidates):
    """Meta tensors have no values, so anything that reads one on the host fails."""
    features = torch.empty(64, 32, device="meta")
    labels = torch.empty(64, dtype=torch.long, device="meta")
    points, kept = synthesize(features, labels, num_classes, **PAPER)
    assert (points.shape, kept.shape) == ((candidates, 32), (candidates,))
