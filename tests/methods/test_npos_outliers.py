from collections import deque

import pytest
import torch
from torch.nn import functional as F

from grod.methods import create
from grod.methods.npos_outliers import ClassQueues, choose_anchors, farthest_candidates
from tests.synthesis.batches import clustered

SIZES = torch.tensor([30, 11, 2])


@pytest.fixture
def queues():
    """Places past a queue's size hold rows too, which must be ignored."""
    torch.manual_seed(0)
    return 1 + torch.randn(3, 30, 8, dtype=torch.float64)


def kth_distance(points, members):
    k = max(2, int(0.3 * len(members)))
    return torch.cdist(F.normalize(points), F.normalize(members)).kthvalue(k).values


def test_queues_keep_each_classs_latest_rows():
    torch.manual_seed(0)
    queues = ClassQueues(3, 6, 1)
    queues.reset(torch.tensor([100, 4, 1]))
    expected = [deque(maxlen=length) for length in (6, 4, 2)]
    for size in (1, 3, 25, 2, 9):
        rows, labels = torch.randn(size, 1), torch.randint(3, (size,))
        queues.push(rows, labels)
        for row, label in zip(rows, labels, strict=True):
            expected[label].append(row.item())
        for stored, filled, latest in zip(queues.rows, queues.sizes(), expected, strict=True):
            assert sorted(stored[:filled, 0].tolist()) == sorted(latest)


def test_anchors_are_drawn_from_the_whole_boundary_and_nowhere_else(queues):
    draws = torch.stack([choose_anchors(queues, SIZES) for _ in range(40)], dim=1)
    for queue, size, anchors in zip(queues, SIZES, draws, strict=True):
        members = queue[:size]
        boundary = members[kth_distance(members, members).topk(max(2, int(size) // 5)).indices]
        assert torch.equal(anchors.flatten(end_dim=1).unique(dim=0), boundary.unique(dim=0))
        assert (anchors[:, 0] != anchors[:, 1]).all()


def test_each_anchor_keeps_its_own_farthest_candidates(queues):
    anchors, noise = queues[:, :2], 0.3 * torch.randn(50, 8, dtype=torch.float64)
    outliers = farthest_candidates(anchors, noise, queues, SIZES)
    for c, size in enumerate(SIZES):
        for a, anchor in enumerate(anchors[c]):
            candidates = anchor + anchor.square().mean().sqrt() * noise
            farthest = kth_distance(candidates, queues[c, :size]).topk(2).indices
            torch.testing.assert_close(outliers[c, a], candidates[farthest])


@pytest.mark.parametrize(("classes", "rows", "outliers"), [(2, 1000, 8), (150, 10, 64)])
def test_synthesis_starts_on_time_for_any_class_size(classes, rows, outliers):
    labels = torch.arange(classes * min(rows, 32)) % classes
    method = create("npos", 8, classes)
    method.start(clustered(labels, 8), labels, torch.full((classes,), rows))
    assert len(method.synthesize()) == 0
    method.advance(0.4)
    assert method.synthesize().shape == (outliers, 8)
