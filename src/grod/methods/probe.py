"""A linear classifier fitted on fixed features."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from grod.errors import InputError

# Scikit-learn's C, for features whose mean squared length is 1.
INVERSE_PENALTY = 30.0
LARGEST_GRADIENT = 1e-4  # of the summed loss, at the solution
# How far below the mean known logit an unknown output starts.
UNKNOWN_MARGIN = 2.0


def fit_linear_probe(features: Tensor, labels: Tensor, num_classes: int) -> tuple[Tensor, Tensor]:
    """Regularised multinomial logistic regression: weight (K, d) and bias (K,), on the CPU.

    It draws nothing at random, and shifting or rescaling the features leaves the logits as they
    are. Rows labelled `num_classes`, the real outliers, are left out.
    """
    labels = labels.cpu()
    known = labels < num_classes
    rows = features.detach().cpu()[known].double()
    if not rows.isfinite().all():
        raise InputError("The encoder gave features that are not finite numbers.")
    mean = rows.mean(dim=0)
    rows = rows - mean
    scales = _column_scales(rows)
    # A column of ones carries the bias.
    inputs = F.pad(rows / scales, (0, 1), value=1.0)
    solution = _minimise_cross_entropy(inputs, labels[known], num_classes)
    weight = solution[:, :-1] / scales
    return weight.float(), (solution[:, -1] - weight @ mean).float()


def fit_binary_probes(features: Tensor, marks: Tensor) -> tuple[Tensor, Tensor]:
    """A logistic regression for each column of marks (N, K), as weight (K, d) and bias (K,)."""
    probes = [fit_linear_probe(features, column.long(), 2) for column in marks.T]
    weight, bias = (torch.stack([x[1] - x[0] for x in part]) for part in zip(*probes, strict=True))
    # A label that every row has, or none, gets no fit.
    shares = marks.double().mean(dim=0)
    return weight, bias.where(shares % 1 > 0, shares.logit(1 / (len(marks) + 2)).float())


@torch.no_grad()
def fit_head(head: nn.Linear, features: Tensor, labels: Tensor, num_classes: int) -> None:
    """Set a head to the probe.

    An unknown output is fitted to the real outliers. With none, it starts below the known outputs
    for every input.
    """
    outputs = head.out_features if (labels == num_classes).any() else num_classes
    weight, bias = fit_linear_probe(features, labels, outputs)
    if head.out_features > outputs:
        weight = torch.cat([weight, weight.mean(dim=0, keepdim=True)])
        bias = torch.cat([bias, bias.mean(dim=0, keepdim=True) - UNKNOWN_MARGIN])
    head.weight.copy_(weight)
    head.bias.copy_(bias)


def _column_scales(centred: Tensor) -> Tensor:
    """Divisors (d,) that bring the rows' mean squared length to 1.

    They tame the few huge columns that some encoders have, without inflating the quiet ones.
    """
    variances = centred.square().mean(dim=0)
    if not variances.any():
        return torch.ones_like(variances)
    shrunk = variances + variances.median() + 1e-3 * variances.mean()
    return (shrunk * (variances / shrunk).sum()).sqrt()


def _minimise_cross_entropy(inputs: Tensor, labels: Tensor, num_classes: int) -> Tensor:
    """Solved to convergence, so that rounding in the features is not amplified."""
    from sklearn.linear_model import LogisticRegression

    weight, present = inputs.new_zeros(num_classes, inputs.shape[1]), labels.unique()
    if len(present) < 2:
        return weight
    # With two classes scikit-learn fits their difference, whose penalty is twice the pair's.
    binary = len(present) == 2
    solver = LogisticRegression(
        C=INVERSE_PENALTY * (1 + binary),
        fit_intercept=False,
        solver="newton-cg",
        tol=LARGEST_GRADIENT / len(inputs),
    )
    found = torch.from_numpy(solver.fit(inputs.numpy(), labels.numpy()).coef_)
    weight[present] = torch.cat([-found, found]) / 2 if binary else found
    return weight
