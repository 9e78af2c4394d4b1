"""GROD's equations as printed, with d×d matrices and loops. The fast form must agree with it.

It shares no code with the library. It draws its random numbers in the same order and shapes,
so that with the same seed the two can be compared number for number.
"""

import torch
from torch.nn import functional as F

RIDGE = 1e-4


def covariance(rows):
    centred = rows - rows.mean(dim=0)
    return centred.T @ centred / max(len(rows) - 1, 1)


def with_ridge(matrix):
    return matrix + RIDGE * torch.eye(len(matrix), dtype=matrix.dtype, device=matrix.device)


def pca_directions(rows, count):
    return torch.linalg.eigh(covariance(rows)).eigenvectors.flip(1)[:, :count]


def lda_directions(rows, labels, count):
    """Solve S_between w = λ (S_within + εI) w."""
    within = rows.new_zeros(rows.shape[1], rows.shape[1])
    between = torch.zeros_like(within)
    for label in labels.unique():
        members = rows[labels == label]
        centred, shift = members - members.mean(dim=0), members.mean(dim=0) - rows.mean(dim=0)
        within += centred.T @ centred / len(rows)
        between += len(members) * torch.outer(shift, shift) / len(rows)
    whitening = torch.linalg.inv(torch.linalg.cholesky(with_ridge(within)))
    vectors = torch.linalg.eigh(whitening @ between @ whitening.T).eigenvectors
    return whitening.T @ vectors.flip(1)[:, :count]


def chosen_classes(labels, num_classes, num):
    """Equations 4 and 5."""
    sizes = torch.bincount(labels, minlength=num_classes).tolist()
    if len(labels.unique()) < 2:
        return []
    eligible = [label for label in range(num_classes) if sizes[label] > 1]
    n = min(len(eligible), 2 * len(labels) // (num_classes * num))
    return sorted(eligible, key=lambda label: -sizes[label])[:n]


def mahalanobis(points, group):
    """Dist of the points to the group, and the mean Dist of its own rows (equation 8)."""
    precision = torch.linalg.inv(with_ridge(covariance(group)))

    def dist(x):
        offsets = x - group.mean(dim=0)
        return ((offsets @ precision) * offsets).sum(dim=1)

    return dist(points), dist(group).mean()


def literal_outliers(features, labels, num_classes, *, alpha=None, num=1, filter_strength=0.1):
    """Equations 2 to 10: the outliers that are kept, (M, d)."""
    size, width = features.shape
    slots = min(num_classes, size // 2, 2 * size // (num_classes * num))
    slots = slots if num_classes > 1 and size > 2 else 0
    shape = (1 + slots, min(num, size, width), 2, num)
    noise = torch.randn(*shape, width, dtype=features.dtype, device=features.device)
    order = torch.rand(shape, device=features.device).flatten().argsort()
    places = order.argsort().view(shape)

    features, labels = features[labels < num_classes], labels[labels < num_classes]
    if len(features) == 0:
        return features
    rows = features.detach().double()
    chosen = chosen_classes(labels, num_classes, num)
    if alpha is None:
        alpha = 0.001 if chosen else 0.1

    groups = [(features, pca_directions(rows, min(num, max(len(rows) - 1, 1))))]
    if chosen:
        directions = lda_directions(rows, labels, min(num, len(labels.unique()) - 1))
        groups += [(features[labels == label], directions) for label in chosen]

    candidates, turns = [], []
    for g, (members, directions) in enumerate(groups):
        fixed = members.detach().double()
        centre = fixed.mean(dim=0).to(features.dtype)
        for j, values in enumerate((fixed @ directions).T):
            for side, index in enumerate(sorted([int(values.argmax()), int(values.argmin())])):
                v = members[index]
                length = (v - centre).norm()
                u = v + alpha * (v - centre) / (length + 1e-7) if length > 1e-7 else v
                for sample in range(num):
                    candidates.append(u + (alpha / 3) ** 0.5 * noise[g, j, side, sample])
                    turns.append(int(places[g, j, side, sample]))
    candidates = torch.stack(candidates)

    filter_groups = [rows[labels == label] for label in chosen] or [rows]
    measured = [mahalanobis(candidates.detach().double(), group) for group in filter_groups]
    distances, nearest = torch.stack([distance for distance, _ in measured]).min(dim=0)
    references = torch.stack([reference for _, reference in measured]).clamp_min(1e-6)
    ratios = distances / references[nearest]
    margin = filter_strength * 10 * (ratios - 1).mean()
    survivors = [i for i in range(len(candidates)) if ratios[i] >= 1 + margin]
    capped = sorted(survivors, key=lambda i: turns[i])[: len(rows) // num_classes + 2]
    return candidates[sorted(capped)]


def literal_loss(
    features,
    labels,
    weight,
    bias,
    *,
    gamma=0.1,
    logit_scale=None,
    synthetic_weight=1.0,
    **synthesis,
):
    """Equations 2 to 13, for a head with weight (K + 1, d) and bias (K + 1,)."""
    num_classes = len(weight) - 1
    outliers = literal_outliers(features, labels, num_classes, **synthesis)
    labels = torch.cat([labels, labels.new_full((len(outliers),), num_classes)])
    logits = torch.cat([features, outliers]) @ weight.T + bias
    if logit_scale is not None:
        logits = logit_scale * logits / (logits.norm(dim=1, keepdim=True) + 1e-7)
    probabilities = logits.softmax(dim=1)
    two_way = torch.stack([probabilities[:, :-1].sum(dim=1), probabilities[:, -1]], dim=1)
    class_loss = F.nll_loss(probabilities.log(), labels, reduction="none")
    binary_loss = F.nll_loss(two_way.log(), (labels == num_classes).long(), reduction="none")
    weights = logits.new_tensor([1.0] * len(features) + [synthetic_weight] * len(outliers))
    return ((1 - gamma) * class_loss + gamma * binary_loss) @ weights / weights.sum()
