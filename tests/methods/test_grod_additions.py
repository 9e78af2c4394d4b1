"""What `grod` adds to the paper: midpoints, prototypes, and the authors' later version."""

import pytest
import torch
from torch.nn import functional as F

from grod.errors import InputError
from grod.methods import create
from grod.methods.prototypes import Prototypes
from grod.synthesis import grod_loss, soft_grod_loss, synthesize
from grod.synthesis.between import midpoints
from grod.synthesis.running import RecentRows
from tests.synthesis.batches import clustered

LABELS = torch.tensor([0, 1, 1, 2, 0, 1, 2, 1, 3] * 2)  # 3 marks real outliers
HEAD_ONLY = {"pull_weight": 0, "withheld_weight": 0, "logit_scale": None}
LATER = {"running_rows": 4, "warm_up": 0.1, "soft_labels": True, "always_lda": True}


@pytest.fixture
def features():
    torch.manual_seed(0)
    return clustered(LABELS, 12)


def test_a_midpoint_joins_known_rows_of_two_classes(features):
    points, kept = midpoints(features, LABELS, 3)
    partners = LABELS[torch.cdist(2 * points - features, features).argmin(dim=1)]
    assert kept.tolist() == (LABELS < 3).tolist()
    assert ((partners != LABELS) & (partners < 3))[kept].all()
    assert not midpoints(features, torch.zeros_like(LABELS), 3).kept.any()


def test_midpoints_train_the_unknown_output(features):
    rows, labels = features[:2], LABELS[:2]
    method = create("grod", 12, 3, synthetic_weight=0, **HEAD_ONLY).double()
    logits = method.head(torch.cat([rows, rows.mean(dim=0, keepdim=True)]))
    weights = torch.tensor([1, 1, 0.2], dtype=torch.float64)
    expected = grod_loss(logits, torch.tensor([0, 1, 3]), weights, 0.1)
    torch.testing.assert_close(method.loss(rows, labels), expected)


def test_prototypes_follow_their_class_and_pull_on_it(features):
    prototypes, unit, known = Prototypes(3, 12), F.normalize(features, dim=1), LABELS < 3
    means = torch.stack([unit[c == LABELS].mean(dim=0) for c in range(3)])
    prototypes.update(features, LABELS, share=1.0)
    expected = F.cross_entropy(10 * unit[known] @ F.normalize(means, dim=1).T, LABELS[known])
    assert prototypes.loss(features, LABELS).item() == pytest.approx(expected.item(), rel=1e-4)
    prototypes.update(features[1:2], LABELS[:1])
    means[0] = 0.9 * means[0] + 0.1 * unit[1]
    torch.testing.assert_close(prototypes.means, means.float())


def dense_distances(points, rows):
    inverse = torch.linalg.inv(rows.T.cov() + 1e-4 * torch.eye(rows.shape[1]).double())
    return ((points - rows.mean(dim=0)) @ inverse * (points - rows.mean(dim=0))).sum(dim=1)


@pytest.mark.parametrize("length", [3, 5, 20])
def test_running_statistics_are_those_of_each_classs_last_rows(features, length):
    recent = RecentRows(3, length, 12).double()
    for part in (slice(0, 5), slice(5, None)):
        recent.add(features[part], LABELS[part])
    points = features[:4] + 0.01
    last = [features[c == LABELS][-length:] for c in range(3)]
    distances = torch.stack([dense_distances(points, rows) for rows in last])
    references = torch.stack([dense_distances(rows, rows).mean() for rows in last])
    torch.testing.assert_close(recent.distances(points), (distances, references))
    ratios = (references[:, None] / distances).T
    printed = torch.cat([(ratios - 1).exp(), (1 - ratios.amax(1, keepdim=True)).exp()], dim=1)
    torch.testing.assert_close(recent.soft_labels(points), printed / printed.sum(1, keepdim=True))


def test_the_soft_loss_is_the_expected_hard_loss():
    torch.manual_seed(0)
    logits, targets, weights = torch.randn(1, 4), torch.rand(1, 4).softmax(dim=1), torch.ones(1)
    hard = torch.stack([grod_loss(logits, torch.tensor([c]), weights, 0.3) for c in range(4)])
    torch.testing.assert_close(soft_grod_loss(logits, targets, weights, 0.3), targets[0] @ hard)


def test_always_lda_chooses_a_class_among_very_many(features):
    settings = {"alpha": None, "num": 1, "filter_strength": None}
    sizes = [len(synthesize(features, LABELS, 150, **settings, always_lda=x).kept) for x in (0, 1)]
    assert sizes == [2, 4]


def test_the_warm_up_is_plain_cross_entropy(features):
    method = create("grod", 12, 3, **HEAD_ONLY, **LATER).double()
    plain = F.cross_entropy(method.head(features), LABELS)
    method.advance(0.05)
    torch.testing.assert_close(method.loss(features, LABELS), plain)
    method.advance(0.1)
    assert not torch.isclose(method.loss(features, LABELS), plain)


@pytest.mark.parametrize("labels", [[0], [0, 1], [0, 0, 0], [3, 3], [0, 0, 1, 1]])
@pytest.mark.parametrize("identical", [False, True])
def test_the_later_version_stays_finite(features, labels, identical):
    rows = (features[: len(labels)] * (not identical) + 1).float().requires_grad_()
    loss = create("grod", 12, 3, **LATER).loss(rows, torch.tensor(labels))
    assert loss.isfinite() and torch.autograd.grad(loss, rows)[0].isfinite().all()


@pytest.mark.parametrize("options", [{"soft_labels": True}, {"running_rows": 1}])
def test_soft_labels_need_rows_to_remember(options):
    with pytest.raises(InputError, match="running_rows"):
        create("grod", 12, 3, **options)


def test_without_the_filter_only_the_cap_drops_candidates(features):
    kept = synthesize(features, LABELS, 3, alpha=None, num=1, filter_strength=None).kept
    assert kept.sum() == min(len(kept), 16 // 3 + 2)
