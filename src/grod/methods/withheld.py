"""Real near outliers from the known classes: each step withholds some from the detector's votes."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from grod.synthesis import grod_loss
from grod.synthesis.running import RecentRows

WITHHELD_SHARE = 0.25
# The votes come from the last few rows of each class, and from at most this many rows in all.
FEWEST_ROWS, MOST_ROWS, BANK_ROWS = 4, 16, 512
# As in the detector, but never so narrow that a batch's rows have no neighbours.
RIDGE, BANDWIDTH, NARROWEST_BANDWIDTH = 0.05, 1.4, 0.3
# The unknown class has this constant vote, and all votes are divided by the temperature.
UNKNOWN_VOTE, TEMPERATURE = 0.5, 0.1
BINARY_SHARE = 0.5


class WithheldClasses(nn.Module):
    """Shapes never depend on the labels, so that a GPU is not waited for. Masks do the choosing."""

    def __init__(self, num_classes: int, width: int) -> None:
        super().__init__()
        self.num_classes = num_classes
        self.length = min(max(BANK_ROWS // num_classes, FEWEST_ROWS), MOST_ROWS)
        self.recent = RecentRows(num_classes, self.length, width)

    def update(self, features: Tensor, labels: Tensor) -> None:
        self.recent.add(F.normalize(features.float(), dim=1), labels)

    def loss(self, features: Tensor, labels: Tensor) -> Tensor:
        """GROD's loss on the votes. A row whose class has no say in them is an outlier."""
        count, device = self.num_classes, features.device
        # With more classes than fit, those of the batch come first.
        ranks = torch.rand(count + 1, device=device).index_fill(0, labels, 2)[:count]
        classes = ranks.topk(min(count, BANK_ROWS // self.length)).indices
        voting = torch.rand(len(classes), device=device) >= WITHHELD_SHARE
        votes = self.votes(features, classes, voting)
        logits = F.pad(votes, (0, 1), value=UNKNOWN_VOTE) / TEMPERATURE
        own = F.pad((labels[:, None] == classes) & voting, (0, 1), value=True)
        return grod_loss(logits, own.byte().argmax(dim=1), votes.new_ones(len(votes)), BINARY_SHARE)

    def votes(self, features: Tensor, classes: Tensor, voting: Tensor) -> Tensor:
        """(B, C), by kernel ridge regression on the recent rows of the `voting` classes (C,)."""
        filled = torch.arange(self.length, device=classes.device) < self.recent.seen[classes, None]
        used = (filled & voting[:, None]).flatten()
        rows = self.recent.rows[classes].flatten(0, 1).to(features)
        identity = torch.eye(len(rows), dtype=rows.dtype, device=rows.device)
        distances = (2 - 2 * rows @ rows.T).where(used & used[:, None], torch.inf)
        nearest = distances.where(identity == 0, torch.inf).amin(dim=1)
        typical = nearest.where(nearest.isfinite(), torch.nan).nanquantile(0.5).nan_to_num(0)
        width = (BANDWIDTH * typical).clamp_min(NARROWEST_BANDWIDTH)
        columns = torch.arange(len(rows), device=rows.device) // self.length
        targets = (F.one_hot(columns, len(classes)) * used[:, None]).to(rows)
        factor = torch.linalg.cholesky_ex((-distances / width).exp() + RIDGE * identity).L
        kernel = ((2 * F.normalize(features, dim=1) @ rows.T - 2) / width).exp()
        return kernel @ torch.cholesky_solve(targets, factor)
