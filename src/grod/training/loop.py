"""The training loop. It never asks which method it runs."""

from __future__ import annotations

import logging
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from grod._util.array_files import under, within
from grod._util.progress import progress
from grod.encoders.arithmetic import in_precision
from grod.encoders.batch import send
from grod.errors import GrodError, option
from grod.methods.base import Method
from grod.options import Options
from grod.training.batches import DROPOUT, METHOD, Batches, Step, seed_torch
from grod.training.checkpoints import Checkpoints

log = logging.getLogger(__name__)

HEAD_LR = 1e-3
WARM_UP_SHARE = 0.1
LARGEST_GRADIENT_NORM = 1.0
# Reading the loss makes the host wait for a GPU, so it is not done at every step.
STEPS_BETWEEN_CHECKS = 20


def learning_rate_factor(step: int, total: int) -> float:
    """Linear warm-up, then linear decay to zero."""
    warm_up = math.ceil(WARM_UP_SHARE * total)
    return min((step + 1) / warm_up, (total - step) / max(total - warm_up, 1))


class Loop:
    def __init__(
        self, batches: Batches, method: Method, trained_parts: list[nn.Module], options: Options
    ) -> None:
        assert options.epochs and options.lr
        self.batches, self.method, self.options = batches, method, options
        self.encoder, self.processes = batches.rows.encoder, batches.rows.processes
        self.dropout_parts = trained_parts if options.dropout else []
        self.total_steps = options.epochs * batches.per_epoch
        self.trained = {n: p for n, p in self.encoder.named_parameters() if p.requires_grad}
        groups = self._encoder_groups() + method.parameter_groups(options.lr, HEAD_LR)
        self.optimiser = torch.optim.AdamW(
            groups, lr=options.lr, weight_decay=options.weight_decay, fused=True
        )
        self.peak_rates = [group["lr"] for group in self.optimiser.param_groups]
        self.parameters = [p for group in self.optimiser.param_groups for p in group["params"]]
        self.steps_done = 0
        self.best_accuracy = -1.0
        self.best_weights: dict[str, Tensor] = {}

    def _encoder_groups(self) -> list[dict[str, Any]]:
        """Only the layers' matrices decay. A token that the data never uses keeps its meaning."""
        tables = {m.weight for m in self.encoder.modules() if isinstance(m, nn.Embedding)}
        decaying = [p for p in self.trained.values() if p.ndim == 2 and p not in tables]
        others = [p for p in self.trained.values() if p.ndim != 2 or p in tables]
        return [{"params": decaying}, {"params": others, "weight_decay": 0.0}]

    def run(self, validate: Callable[[], float | None], checkpoints: Checkpoints | None) -> None:
        """Train to the end, and leave the weights of the epoch with the best accuracy in place."""
        total_loss = torch.zeros((), device=self.processes.device)
        steps_in_total = 0
        with progress("Training", self.total_steps, self.steps_done) as advance:
            for step in self.batches.steps(range(self.steps_done, self.total_steps)):
                total_loss += self.step(step)
                steps_in_total += 1
                advance(1)
                epoch_ended = self.steps_done % self.batches.per_epoch == 0
                saving = checkpoints is not None and checkpoints.due(epoch_ended)
                checking = epoch_ended or saving or self.steps_done % STEPS_BETWEEN_CHECKS == 0
                if checking and not total_loss.isfinite():
                    self._stop_diverged(checkpoints)
                if epoch_ended:
                    self._end_epoch(float(total_loss) / steps_in_total, validate())
                    total_loss, steps_in_total = torch.zeros_like(total_loss), 0
                if saving and checkpoints is not None:
                    checkpoints.write(self.state())
        self._load_weights(self.best_weights)
        self.method.eval()

    def step(self, step: Step) -> Tensor:
        """One update. Returns the loss, or NaN if its gradient is not finite."""
        device, seed, number = self.processes.device, self.options.seed, self.steps_done
        factor = learning_rate_factor(number, self.total_steps)
        for group, peak in zip(self.optimiser.param_groups, self.peak_rates, strict=True):
            group["lr"] = peak * factor
        for part in (self.method, *self.dropout_parts):
            part.train()
        self.method.advance(number / self.total_steps)

        seed_torch(device, seed, DROPOUT, number, self.processes.rank)
        with in_precision(device, self.options.precision):
            own = self.encoder(step.batch).float()
        features = self.processes.whole_batch(own[:0] if step.idle else own, len(step.labels))
        # Every process computes the same loss on the whole batch, so they draw the same noise.
        seed_torch(device, seed, METHOD, number)
        loss = self.method.loss(features, send(step.labels, device))

        self.optimiser.zero_grad()
        if loss.requires_grad:  # A frozen encoder leaves a contrastive method's head to `finish`.
            loss.backward()
        self.processes.combine_gradients(list(self.trained.values()), self.method)
        norm = nn.utils.clip_grad_norm_(self.parameters, LARGEST_GRADIENT_NORM)
        self.optimiser.step()
        self.steps_done += 1
        return loss.detach() + 0 * norm

    def _end_epoch(self, loss: float, accuracy: float | None) -> None:
        epoch = self.steps_done // self.batches.per_epoch
        measured = "" if accuracy is None else f", validation {self.method.measure} {accuracy:.1%}"
        log.info(f"Epoch {epoch}/{self.options.epochs}: loss {loss:.4f}{measured}")
        if (accuracy or 0.0) >= self.best_accuracy:  # A tie goes to the later epoch.
            self.best_accuracy = accuracy or 0.0
            self.best_weights = {
                n: w.detach().to("cpu", copy=True) for n, w in self._weights().items()
            }

    def _stop_diverged(self, checkpoints: Checkpoints | None) -> None:
        if checkpoints is not None:  # Resuming would only diverge again.
            checkpoints.discard()
        raise GrodError(
            f"The loss became NaN or infinite by step {self.steps_done}, so no model was made. "
            f"Try a lower {option('lr')} than {self.options.lr:g}, or fewer "
            f"{option('train_layers')}."
        )

    def _weights(self) -> dict[str, Tensor]:
        return {**under("encoder", self.trained), **under("method", self.method.state_dict())}

    @torch.no_grad()
    def _load_weights(self, weights: dict[str, Tensor]) -> None:
        for name, value in within("encoder", weights).items():
            self.trained[name].copy_(value)
        self.method.load_state_dict(within("method", weights))

    def state(self) -> dict[str, Tensor]:
        state = {**under("now", self._weights()), **under("best", self.best_weights)}
        for index, moments in self.optimiser.state_dict()["state"].items():
            state.update(under(f"optimiser/{index}", moments))
        state["steps_done"] = torch.tensor(self.steps_done)
        state["best_accuracy"] = torch.tensor(self.best_accuracy, dtype=torch.float64)
        return state

    def restore(self, state: dict[str, Tensor]) -> None:
        self._load_weights(within("now", state))
        self.best_weights = within("best", state)
        moments: dict[int, dict[str, Tensor]] = {}
        for key, value in within("optimiser", state).items():
            index, name = key.split("/")
            moments.setdefault(int(index), {})[name] = value.clone()
        self.optimiser.load_state_dict({**self.optimiser.state_dict(), "state": moments})
        self.steps_done = int(state["steps_done"])
        self.best_accuracy = float(state["best_accuracy"])
        log.info(f"Resuming at step {self.steps_done} of {self.total_steps}.")
