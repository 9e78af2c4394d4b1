"""The authors' later version: class statistics that outlast a batch, and soft labels."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from grod.synthesis.mahalanobis import RIDGE, SMALLEST_REFERENCE


class RecentRows(nn.Module):
    """The last rows of each class, which hold its centre and covariance at low rank."""

    rows: Tensor  # (K + 1, m, d); the last class collects what is not kept
    seen: Tensor  # (K + 1,)

    def __init__(self, num_classes: int, length: int, width: int) -> None:
        super().__init__()
        self.register_buffer("rows", torch.zeros(num_classes + 1, length, width))
        self.register_buffer("seen", torch.zeros(num_classes + 1, dtype=torch.long))

    @torch.no_grad()
    def add(self, features: Tensor, labels: Tensor) -> None:
        spare, length = len(self.rows) - 1, self.rows.shape[1]
        same = labels[:, None] == labels
        before, after = same.tril(-1).sum(dim=1), same.triu(1).sum(dim=1)
        places = (self.seen[labels] + before) % length
        self.rows[labels.where(after < length, spare), places] = features.to(self.rows.dtype)
        self.seen.index_add_(0, labels, torch.ones_like(labels))

    def centres(self, device: torch.device) -> tuple[Tensor, Tensor]:
        """Of each class (K, d) and of all rows (1, d), in double precision."""
        rows, sizes = self._held(device)
        sums = rows.sum(dim=1)
        overall = sums.sum(dim=0, keepdim=True) / sizes.sum().clamp_min(1)
        return sums / sizes.clamp_min(1)[:, None], overall

    def distances(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Dist (K, M) of float64 points, and the reference distances (K,): see `group_distances`.

        A class with fewer than two rows is infinitely far.
        """
        rows, sizes = self._held(points.device)
        centres = self.centres(points.device)[0][:, None]
        filled = torch.arange(rows.shape[1], device=points.device) < sizes[:, None]
        offsets, z = (rows - centres) * filled[:, :, None], points - centres
        ridge = RIDGE * (sizes - 1).clamp_min(1)
        identity = torch.eye(rows.shape[1], dtype=rows.dtype, device=rows.device)
        factor = torch.linalg.cholesky_ex(offsets @ offsets.mT + ridge[:, None, None] * identity).L
        whitening = torch.linalg.solve_triangular(factor, identity, upper=False)
        explained = (whitening @ (offsets @ z.mT)).square().sum(dim=1)
        distances = (z.square().sum(dim=2) - explained) / RIDGE
        trace = rows.shape[1] - ridge * whitening.square().sum(dim=(1, 2))
        references = ((sizes - 1) / sizes.clamp_min(1) * trace).clamp_min(SMALLEST_REFERENCE)
        return distances.where(sizes[:, None] > 1, torch.inf), references

    def soft_labels(self, points: Tensor) -> Tensor:
        """(M, K + 1): exp(r_j − 1) for class j and exp(1 − max r) for unknown, normalised.

        r_j is class j's reference distance over the point's distance to that class.
        """
        device = "cpu" if points.device.type == "mps" else points.device  # for double precision
        distances, references = self.distances(points.detach().to(device).double())
        ratios = (references[:, None] / distances.clamp_min(SMALLEST_REFERENCE)).T
        exponents = torch.cat([ratios - 1, 1 - ratios.amax(dim=1, keepdim=True)], dim=1)
        return exponents.softmax(dim=1).to(points.dtype).to(points.device)

    def _held(self, device: torch.device) -> tuple[Tensor, Tensor]:
        sizes = self.seen[:-1].clamp_max(self.rows.shape[1])
        return self.rows[:-1].to(device).double(), sizes.to(device).double()
