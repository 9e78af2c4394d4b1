"""Withheld classes, against the literal kernel regression and loss."""

import pytest
import torch
from torch.nn import functional as F

from grod.errors import InputError
from grod.methods import create, withheld
from grod.methods.withheld import WithheldClasses
from grod.synthesis import grod_loss
from tests.synthesis.batches import clustered

LABELS = torch.tensor([0, 1, 1, 2, 0, 1, 2, 1, 3] * 2)  # 3 marks real outliers


def remembering(seed):
    torch.manual_seed(seed)
    features = clustered(LABELS, 12).float()
    term = WithheldClasses(3, 12)
    term.update(features, LABELS)
    return term, features


def literal_votes(points, features, voting):
    used = torch.isin(LABELS, torch.tensor(voting))
    rows, points = F.normalize(features[used].double()), F.normalize(points.double())
    distances, identity = torch.cdist(rows, rows) ** 2, torch.eye(len(rows))
    width = max(1.4 * (distances + 9 * identity).amin(dim=1).quantile(0.5), 0.3)
    inverse = torch.linalg.inv((-distances / width).exp() + 0.05 * identity)
    kernel = (-(torch.cdist(points, rows) ** 2) / width).exp()
    return (kernel @ inverse @ F.one_hot(LABELS[used], 3).double()).float()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("voting", [[0, 1, 2], [0, 2], [1]])
def test_the_votes_are_those_of_a_fit_without_the_withheld_classes(seed, voting):
    term, features = remembering(seed)
    points, classes = features + 0.3 * torch.randn_like(features), torch.arange(3)
    votes = term.votes(points, classes, torch.isin(classes, torch.tensor(voting)))
    torch.testing.assert_close(votes, literal_votes(points, features, voting), atol=1e-4, rtol=0)


def test_rows_of_a_withheld_class_are_outliers_for_grods_loss():
    term, features = remembering(0)
    expected = {}
    for voting in ([0, 1, 2], [0, 1], [0, 2], [1, 2], [0], [1], [2]):
        logits = F.pad(literal_votes(features, features, voting), (0, 1), value=0.5) / 0.1
        targets = LABELS.where(torch.isin(LABELS, torch.tensor(voting)), 3)
        expected[tuple(voting)] = grod_loss(logits, targets, torch.ones(len(LABELS)), 0.5).item()
    nobody = torch.tensor([[0.0, 0, 0, 5]])
    expected[()] = grod_loss(nobody, torch.tensor([3]), torch.ones(1), 0.5).item()
    met = set()
    for _ in range(60):
        loss = term.loss(features, LABELS).item()
        closest = min(expected, key=lambda voting, loss=loss: abs(expected[voting] - loss))
        assert loss == pytest.approx(expected[closest], abs=1e-3)
        met.add(closest)
    assert {(0, 1, 2), (0, 1), (0, 2), (1, 2)} <= met


def test_among_very_many_classes_those_of_the_batch_vote(monkeypatch):
    monkeypatch.setattr(withheld, "WITHHELD_SHARE", 0)
    features, labels = torch.eye(300), torch.arange(300)
    term = WithheldClasses(300, 300)
    term.update(features, labels)
    own, other = (term.loss(features[rows], labels[-8:]) for rows in (slice(-8, None), slice(8)))
    assert own < 0.1 and other > 1


@pytest.mark.parametrize("labels", [[0], [3, 3], [0, 0, 1, 1]])
def test_identical_rows_and_empty_classes_stay_finite(labels):
    rows, labels = torch.ones(len(labels), 12, requires_grad=True), torch.tensor(labels)
    term = WithheldClasses(3, 12)
    term.update(rows, labels)
    loss = term.loss(rows, labels)
    assert loss.isfinite() and torch.autograd.grad(loss, rows)[0].isfinite().all()


@pytest.mark.parametrize(
    ("name", "options", "rows", "outliers", "used"),
    [
        ("grod", {}, 1998, False, True),
        ("grod", {}, 1998, True, False),
        ("grod", {}, 2001, False, False),
        ("grod", {"withheld_weight": 1}, 2001, True, True),
        ("grod", {"withheld_weight": 0}, 30, False, False),
        ("grod-paper", {}, 30, False, False),
    ],
)
def test_grod_withholds_classes_on_small_data_or_when_told_to(name, options, rows, outliers, used):
    kept = (LABELS < 3) | outliers
    features, labels = remembering(0)[1][kept], LABELS[kept]
    off = {"withheld_weight": 0} if name == "grod" else {}
    losses = []
    for chosen in (options, off):
        torch.manual_seed(0)
        method = create(name, 12, 3, **chosen)
        method.start(features, labels, torch.full((3,), rows // 3))
        losses.append(method.loss(features, labels).item())
    assert (losses[0] > losses[1]) == used


def test_a_negative_weight_is_refused():
    with pytest.raises(InputError, match="withheld_weight"):
        create("grod", 12, 3, withheld_weight=-1)
