"""Images to features."""

from __future__ import annotations

import inspect
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
import torch
import transformers
from PIL import Image
from torch import Tensor, nn

from grod.data import ImageRef
from grod.data.framing import flattened, framing_for
from grod.data.resizing import to_pixels
from grod.encoders.augment import random_view
from grod.encoders.base import Encoder, trial
from grod.encoders.batch import Batch
from grod.encoders.recipe import Recipe
from grod.encoders.source import Source
from grod.errors import InputError, option

TYPICAL_PATCH = 16


class ImageEncoder(Encoder):
    modality = "image"
    view_weights: ClassVar = {"top": 0.2, "lower": 0.05, "pretrained": 0.5}
    size_option = "image_size"
    tower_name = "vision_model"
    augments = True

    def __init__(self, backbone: Any, processor: Any, recipe: Recipe) -> None:
        super().__init__(backbone, processor, recipe)
        self.normalise = _Normalise(processor)
        self.height, self.width = to_pixels(processor, _blank(64, 48)).shape[1:]

    @classmethod
    def _pretrained(cls, source: Source, recipe: Recipe | None, size: int | None) -> Self:
        backbone = cls._backbone(source, recipe is not None and recipe.pooling == "head")
        processor = cls._processor(source)
        _fold_extra_scaling(processor)
        with trial(source, "images"):
            shapes = {to_pixels(processor, _blank(*sides)).shape for sides in [(64, 48), (48, 64)]}
        if len(shapes) > 1 or len(shapes.pop()) != 3:
            raise InputError(f"'{source.name}' gives images no fixed size, which is unsupported.")
        if size is not None:
            patch = getattr(backbone.config, "patch_size", 1)
            if isinstance(patch, int) and size < patch:
                raise InputError(
                    f"{option('image_size')} must be at least the backbone's patch, {patch}."
                )
            _resize_to(processor, size)
        # A kept head learnt from pictures as its own processor shows them.
        if recipe is None or recipe.pooling != "head":
            crop = min(to_pixels(processor, _blank(64, 64)).shape[1:])
            vars(processor).update(framing_for(processor.to_dict(), crop))
        encoder = cls(backbone, processor, recipe or Recipe("mean"))
        advice = f" It may not take {option('image_size', size)}: try its own size." if size else ""
        with trial(source, "images", advice):
            output = encoder._output(encoder._pixels(Image.radial_gradient("L").convert("RGB")))
        if recipe is None:
            return cls(backbone, processor, Recipe(_natural_pooling(encoder.tower, output)))
        if recipe.pooling in ("cls", "last") and output.last_hidden_state.ndim == 4:
            asked = option("pooling", recipe.pooling)
            raise InputError(f"{asked} needs tokens, and '{source.name}' is convolutional.")
        return encoder

    @classmethod
    def _backbone(cls, source: Source, classifier: bool) -> Any:
        backbone = source.load_model(
            transformers.AutoModelForImageClassification if classifier else transformers.AutoModel,
            complete=classifier,
        )
        if getattr(backbone, cls.tower_name, backbone).main_input_name != "pixel_values":
            raise InputError(f"The data is images, but the backbone '{source.name}' reads none.")
        if hasattr(backbone.config, "mask_ratio"):  # MAE would hide patches at random.
            backbone.config.mask_ratio = 0.0
        return backbone

    @classmethod
    def _processor(cls, source: Source) -> Any:
        # DINOv3's own processor needs torchvision. ViT's takes the same steps from the same file.
        if source.config.model_type.startswith("dinov3"):
            return source.load(transformers.ViTImageProcessorPil)
        return source.load(transformers.AutoImageProcessor, backend="pil")

    @property
    def size(self) -> None:
        """The saved image processor holds the size."""

    def prepare(self, inputs: Sequence[ImageRef]) -> tuple[list[Tensor], list[bool]]:
        return [self._pixels(self._load(image)) for image in inputs], [False] * len(inputs)

    def augment(self, inputs: Sequence[ImageRef], seeds: Sequence[Sequence[int]]) -> list[Tensor]:
        return [
            self._pixels(random_view(self._load(image), np.random.default_rng(seed)))
            for image, seed in zip(inputs, seeds, strict=True)
        ]

    def _load(self, image: ImageRef) -> Image.Image:
        return flattened(image, vars(self.processor))

    def _pixels(self, image: Image.Image) -> Tensor:
        return torch.tensor(to_pixels(self.processor, image))[None]

    def tokens_in(self, length: int) -> int:
        return length * max(1, self.height * self.width // TYPICAL_PATCH**2)

    def plain(self, batch: Batch) -> Tensor:
        return self.pixel_features(batch.values)

    def pixel_features(self, pixels: Tensor) -> Tensor:
        """Features (B, d) of resized RGB pixels (B, 3, H, W) from 0 to 255."""
        output = self._output(pixels)
        if self.pooling == "head":
            return output.logits
        if self.pooling == "pooler":
            return output.pooler_output.flatten(1)
        hidden = output.last_hidden_state
        if hidden.ndim == 4:  # A convolutional map (B, d, h, w)
            return hidden.mean(dim=(2, 3))
        return self.pool(hidden, torch.ones_like(hidden[:, :, 0], dtype=torch.long))

    def _output(self, pixels: Tensor) -> Any:
        return self.tower(pixel_values=self.normalise(pixels), **_at_any_size(self.tower))

    def embed(self, batch: Batch) -> Batch:
        hidden = self.embed_pixels(batch.values)
        return Batch(hidden.flatten(0, 1), torch.full((len(hidden),), hidden.shape[1]), 0)

    def embed_pixels(self, pixels: Tensor) -> Tensor:
        """The tokens (B, L, d) that enter the first block of a known architecture."""
        embeddings = self.backbone.embeddings
        return embeddings(self.normalise(pixels), **_at_any_size(embeddings))

    def continuous_input(self) -> tuple[nn.Module, Tensor]:
        # ODIN's step is stated for pixels from 0 to 1.
        return self.normalise, 255 * self.normalise.scale


class _Normalise(nn.Module):
    """The processor's rescaling and normalising, done late so that pixels are stored as bytes."""

    scale: Tensor
    shift: Tensor

    def __init__(self, processor: Any) -> None:
        super().__init__()
        factor = processor.rescale_factor if processor.do_rescale else 1.0
        mean, std = (
            (processor.image_mean, processor.image_std) if processor.do_normalize else (0, 1)
        )
        mean, std = (torch.tensor(v, dtype=torch.float32).reshape(-1, 1, 1) for v in (mean, std))
        self.register_buffer("scale", factor / std, persistent=False)
        self.register_buffer("shift", -mean / std, persistent=False)

    def forward(self, pixels: Tensor) -> Tensor:
        return pixels.float() * self.scale + self.shift


def _natural_pooling(tower: Any, output: Any) -> str:
    """The backbone's own pooled output, by its plain name where it is the CLS token or the mean."""
    hidden, pooled = output.last_hidden_state, getattr(output, "pooler_output", None)
    names = " ".join(name for name, _ in tower.named_parameters())
    if hidden.ndim == 4:
        name, plain = "mean", hidden.mean(dim=(2, 3))
    elif "cls_token" in names or "class_embedding" in names:
        name, plain = "cls", hidden[:, 0]
    else:
        name, plain = "mean", hidden.mean(dim=1)
    # ViT's pooler is a dense layer that its classifiers skip, and most checkpoints never trained.
    if pooled is None or "pooler.dense" in names:
        return name
    pooled = pooled.flatten(1)
    same = pooled.shape == plain.shape and (pooled - plain).norm() <= 1e-5 * plain.norm()
    return name if same else "pooler"


def _fold_extra_scaling(processor: Any) -> None:
    """Restate EfficientNet's offset and second division as the usual mean and deviation."""
    offset = getattr(processor, "rescale_offset", False) and processor.do_rescale
    divides_again = getattr(processor, "include_top", False)
    if not (offset or divides_again):
        return
    std = np.array(processor.image_std)
    mean, divisor = (np.array(processor.image_mean), std) if processor.do_normalize else (0, 1)
    processor.image_mean = ((mean + offset) * np.ones(3)).tolist()
    processor.image_std = (divisor * (std if divides_again else 1) * np.ones(3)).tolist()
    processor.do_normalize, processor.rescale_offset, processor.include_top = True, False, False


def _at_any_size(module: nn.Module) -> dict[str, bool]:
    option = "interpolate_pos_encoding"
    return {option: True} if option in inspect.signature(module.forward).parameters else {}


def _resize_to(processor: Any, side: int) -> None:
    """Make the output `side` pixels square, cropping the same share as before."""
    factor = side / to_pixels(processor, _blank(64, 64)).shape[1]
    for name in ("size", "crop_size"):
        if sizes := getattr(processor, name, None):
            scaled = {key: round(value * factor) for key, value in dict(sizes).items() if value}
            setattr(processor, name, type(sizes)(**scaled))


def _blank(width: int, height: int) -> Image.Image:
    return Image.new("RGB", (width, height))
