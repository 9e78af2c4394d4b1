"""Seeded batches that the tests of synthesis and of methods share."""

import torch


def clustered(labels, width, seed=0, dtype=torch.float64):
    """Rows scattered around one centre per label, all far from the origin."""
    generator = torch.Generator().manual_seed(seed)
    centres = 2 * torch.randn(int(labels.max()) + 1, width, generator=generator, dtype=dtype)
    return 3 + centres[labels] + torch.randn(len(labels), width, generator=generator, dtype=dtype)


def _batch(labels, num_classes, width=24):
    labels = torch.tensor(labels)
    return clustered(labels, width), labels, num_classes


def _identical(labels, num_classes):
    features, labels, num_classes = _batch(labels, num_classes)
    return features[:1].repeat(len(labels), 1), labels, num_classes


# Each is (features, labels, number of classes).
DEGENERATE = {
    "one class": _batch([2] * 8, 4),
    "one row": _batch([1], 3),
    "two rows": _batch([0, 1], 2),
    "more classes than rows": _batch([3, 3, 17, 40, 41, 99], 150),
    "no class twice": _batch([0, 1, 2, 3], 4),
    "more rows than columns": _batch([0, 1, 2] * 12, 3, width=4),
    "one column": _batch([0, 1] * 5, 2, width=1),
    "identical rows": _identical([0, 1, 2] * 3, 3),
    "identical rows of one class": _identical([0] * 5, 3),
    "zeros": (torch.zeros(6, 24, dtype=torch.float64), torch.tensor([0, 1] * 3), 2),
}
