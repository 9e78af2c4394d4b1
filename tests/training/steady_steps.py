"""Steps that do not amplify rounding, for comparing two paths through training.

Adam makes a full step of a gradient that is only rounding noise, and the tiny models overshoot
at the tests' learning rate. Two right paths then drift apart, by an amount that depends on the
processor. A large epsilon keeps each step small and in proportion to its gradient.
"""

from functools import partial
from unittest import mock

import torch


def steady_steps():
    return mock.patch.object(torch.optim, "AdamW", partial(torch.optim.AdamW, eps=0.1))
