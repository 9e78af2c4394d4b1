"""What text and image encoders share: pooling, the packed path and input gradients."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Literal, Self, get_args

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from grod.data import Modality
from grod.encoders.batch import Batch, Layout, groups_by_length
from grod.encoders.packed import Bias, PackedTokens, find_architecture
from grod.encoders.pooling import pool
from grod.encoders.recipe import OWN_POOLINGS, Recipe, saved_recipe
from grod.encoders.source import Source, first_line, quiet_transformers
from grod.errors import InputError, option

# What a caller may ask for in place of the backbone's own way. "head" keeps a classifier's head.
Pooling = Literal["mean", "cls", "last", "head"]

# On a CPU, small batches stay in cache; a GPU wants large ones.
CPU_TOKENS_AT_ONCE = 2048
ACCELERATOR_TOKENS_AT_ONCE = 16384


class Encoder(nn.Module, ABC):
    modality: ClassVar[Modality]
    # Each view's share of the squared distance between two inputs.
    view_weights: ClassVar[dict[str, float]]
    # The option that sets `size`, and whether rows differ in length and so need a mask.
    size_option: ClassVar[str]
    pads: ClassVar[bool] = False
    # Where a model with two towers, such as CLIP, keeps this modality's.
    tower_name: ClassVar[str]
    # Whether a second view of a row comes from `augment`. Otherwise it comes from dropout.
    augments: ClassVar[bool] = False

    def __init__(self, backbone: Any, processor: Any, recipe: Recipe) -> None:
        super().__init__()
        self.backbone, self.processor = backbone, processor
        self._recipe = recipe
        self.pooling, self.projection = recipe.pooling, recipe.projection
        # How many tokens at the start of a row are left out of pooling.
        self.unpooled = 0
        self.checkpointing = False
        # None means that only the backbone's own forward pass is used.
        self.architecture = None
        if self.blocks and self.pooling not in OWN_POOLINGS:
            self.architecture = find_architecture(backbone, self.blocks[0])
        if self.pooling == "head":
            self.own_head().register_forward_hook(_return_input)
        self.eval()

    @classmethod
    def load(cls, source: Source, *, pooling: Pooling | None, size: int | None) -> Self:
        """A pretrained backbone, which embeds as its makers intend unless `pooling` is given.

        `size` is the most tokens of a text, or the side of an image. None chooses.
        """
        if pooling not in (None, *get_args(Pooling)):
            raise InputError(f"{option('pooling')} must be mean, cls or last, not {pooling!r}.")
        with torch.no_grad():
            return cls._pretrained(
                source, Recipe(pooling) if pooling else saved_recipe(source), size
            )

    @classmethod
    def restore(cls, folder: Path, settings: dict[str, Any]) -> Self:
        """The encoder that was saved in `folder`, and had these `settings`."""
        source = Source(str(folder.absolute()))
        recipe = Recipe.restore(source, settings)
        return cls(cls._backbone(source, recipe.pooling == "head"), cls._processor(source), recipe)

    @classmethod
    @abstractmethod
    def _pretrained(cls, source: Source, recipe: Recipe | None, size: int | None) -> Self:
        """What `load` returns. With no recipe, the backbone's own is found."""

    @classmethod
    @abstractmethod
    def _backbone(cls, source: Source, classifier: bool) -> Any:
        """The network, with its classification head or without."""

    @classmethod
    @abstractmethod
    def _processor(cls, source: Source) -> Any:
        """The tokenizer or the image processor."""

    @property
    def recipe(self) -> Recipe:
        return replace(self._recipe, pooling=self.pooling, size=self.size)

    @property
    def settings(self) -> dict[str, Any]:
        """What `restore` needs beside the saved folder, as JSON."""
        return self.recipe.settings

    @property
    @abstractmethod
    def size(self) -> int | None:
        """The most tokens that are read of a text. None for images."""

    @abstractmethod
    def prepare(self, inputs: Sequence[Any]) -> tuple[list[Tensor], list[bool]]:
        """Each input's token ids (L,) or pixels (1, 3, H, W), and whether it was truncated."""

    @abstractmethod
    def plain(self, batch: Batch) -> Tensor:
        """Features (B, d) by the backbone's own forward pass."""

    @abstractmethod
    def embed(self, batch: Batch) -> Batch:
        """The packed hidden states that enter the first block of a known architecture."""

    @abstractmethod
    def continuous_input(self) -> tuple[nn.Module, Tensor | float]:
        """The layer whose output ODIN perturbs, and the size there of a unit step."""

    def augment(self, inputs: Sequence[Any], seeds: Sequence[Sequence[int]]) -> list[Tensor]:
        """Like `prepare`, after a random change to each input."""
        return self.prepare(inputs)[0]

    def preparing_once(self) -> AbstractContextManager[None]:
        """A context in which an input that comes again may reuse what `prepare` made of it."""
        return nullcontext()

    def training_only(self, rows: Iterator[Tensor]) -> AbstractContextManager[None]:
        """A context in which only these prepared rows are run, which may be cheaper to train."""
        return nullcontext()

    def tokens_in(self, length: int) -> int:
        """About how many tokens a prepared row of this length makes."""
        return length

    @property
    def device(self) -> torch.device:
        return self.backbone.device

    @property
    def tower(self) -> Any:
        """The part of the backbone that reads our modality."""
        if self.pooling == "head":
            return self.backbone
        if getattr(self.backbone.config, "is_encoder_decoder", False):
            return self.backbone.get_encoder()
        return getattr(self.backbone, self.tower_name, self.backbone)

    @property
    def blocks(self) -> Sequence[nn.Module]:
        """The stack of transformer blocks: the list of layers that holds the most weights."""
        if "_blocks" not in self.__dict__:
            lists = [module for module in self.tower.modules() if isinstance(module, nn.ModuleList)]
            lists.sort(key=lambda layers: sum(p.numel() for p in layers.parameters()))
            self._blocks = tuple(lists[-1]) if lists else ()
        return self._blocks

    @property
    def final_norm(self) -> nn.Module | None:
        """What follows the last block in a known architecture."""
        return getattr(self.backbone, "layernorm", None)

    @property
    def attention_bias(self) -> Bias | None:
        bias = self.architecture and self.architecture.bias
        return partial(bias, self.backbone) if bias else None

    def own_head(self) -> nn.Linear:
        """The last linear layer of a backbone that is already a classifier."""
        classes = self.backbone.config.num_labels
        body = set(self.backbone.base_model.modules())
        for layer in reversed(list(self.backbone.modules())):
            if isinstance(layer, nn.Linear) and layer.out_features == classes and layer not in body:
                return layer
        raise InputError(
            f"{option('keep_head')}: '{self.backbone.name_or_path}' has no linear head."
        )

    def forward(self, batch: Batch) -> Tensor:
        """Features (B, d) of a batch at any stage."""
        batch = batch.to(self.device)
        if batch.stage == "features":
            return batch.values
        if self.architecture is None:
            return self.plain(batch)
        if batch.stage == "input":
            batch = self.embed(batch)
        return self.upper(batch, self.blocks[int(batch.stage) :], self.final_norm)

    def upper(self, batch: Batch, blocks: Sequence[nn.Module], norm: nn.Module | None) -> Tensor:
        """Features (B, d) of packed hidden states, by way of these last layers."""
        first_only = self.pools_first_token
        hidden, layout = self._run_blocks(batch, blocks, first_only)
        if norm is not None:
            hidden = norm(hidden)
        return self.projection(hidden) if first_only else self.pool(layout.pad(hidden), layout.mask)

    def lower(self, batch: Batch, stop: int) -> Batch:
        """Run the blocks below `stop`; past the last block, go on to the features."""
        if stop == len(self.blocks):
            return Batch(self(batch), torch.ones_like(batch.lengths), "features")
        batch = batch.to(self.device)
        if batch.stage == "input":
            batch = self.embed(batch)
        return self.through(batch, self.blocks[int(batch.stage) : stop])

    def through(self, batch: Batch, blocks: Sequence[nn.Module]) -> Batch:
        """Packed hidden states after these next blocks."""
        hidden = self._run_blocks(batch, blocks, first_only=False)[0]
        return Batch(hidden, batch.lengths, int(batch.stage) + len(blocks))

    def _run_blocks(
        self, batch: Batch, blocks: Sequence[nn.Module], first_only: bool
    ) -> tuple[Tensor, Layout]:
        assert self.architecture is not None
        hidden, layout = batch.values, PackedTokens(batch.lengths, self.device, self.attention_bias)
        for block in blocks:
            arguments = (block, hidden, layout, first_only and block is blocks[-1])
            if self.checkpointing and torch.is_grad_enabled():
                hidden = checkpoint(self.architecture.run_block, *arguments, use_reentrant=False)
            else:
                hidden = self.architecture.run_block(*arguments)
        return hidden, layout

    @property
    def pools_first_token(self) -> bool:
        """Whether the last block need only compute each row's first token."""
        return self.pooling == "cls" and not self.unpooled

    def pool(self, hidden: Tensor, mask: Tensor) -> Tensor:
        """Hidden states (B, L, d), padded on the right where `mask` is 0, to final features."""
        return self.projection(pool(hidden, mask, self.pooling, self.unpooled))

    def perturbed(self, batch: Batch, objective: Callable[[Tensor], Tensor], step: float) -> Tensor:
        """Features after a signed-gradient step of the input that raises `objective`."""
        layer, unit = self.continuous_input()
        watched: list[Tensor] = []

        def watch(layer: nn.Module, inputs: Any, output: Tensor) -> Tensor:
            watched.append(output.detach().requires_grad_())
            return watched[-1].clone()

        with torch.enable_grad(), layer.register_forward_hook(watch):
            (gradient,) = torch.autograd.grad(objective(self(batch)).sum(), watched[0])
        moved = watched[0].detach() + step * unit * gradient.sign()
        with torch.no_grad(), layer.register_forward_hook(lambda *_: moved):
            return self(batch)

    def groups(self, lengths: Sequence[int], prepared: bool = True) -> Iterator[list[int]]:
        """Indices of rows to run together in inference."""
        budget = CPU_TOKENS_AT_ONCE if self.device.type == "cpu" else ACCELERATOR_TOKENS_AT_ONCE
        return groups_by_length([self.tokens_in(n) if prepared else n for n in lengths], budget)

    def save(self, folder: Path) -> None:
        with quiet_transformers():
            self.backbone.save_pretrained(folder)
            self.processor.save_pretrained(folder)
        self.recipe.save(folder)


@contextmanager
def trial(source: Source, inputs: str, advice: str = "") -> Iterator[None]:
    """Around a backbone's first pass, which can fail in as many ways as there are architectures."""
    try:
        with quiet_transformers():
            yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"The backbone '{source.name}' cannot read {inputs} ({first_line(error)}).{advice}"
        ) from error


def _return_input(layer: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
    return inputs[0]
