"""A start for the head that does not amplify rounding, for comparing two paths through training.

L-BFGS stops near the optimum, at a point that a change of 1e-7 in the features can move by 1e-2.
The thread count alone makes such changes, and would hide what the comparison is after.
"""

from unittest import mock

from torch.nn import functional as F

from grod.methods import probe


def _scaled_class_sums(inputs, labels, num_classes):
    return 10 * F.one_hot(labels, num_classes).float().T @ inputs / len(inputs)


def steady_head():
    return mock.patch.object(probe, "_minimise_cross_entropy", _scaled_class_sums)
