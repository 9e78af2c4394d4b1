"""Text to features."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar, Self

import torch
import transformers
from tokenizers import normalizers
from torch import Tensor, nn

from grod._util.clipping import clip
from grod.encoders.base import Encoder, trial
from grod.encoders.batch import Batch, Layout
from grod.encoders.recipe import Recipe
from grod.encoders.sentence import sentence_recipe
from grod.encoders.source import Source
from grod.errors import InputError, option

log = logging.getLogger(__name__)

DEFAULT_MAX_LENGTH = 256
# Tokenizers with no limit of their own report an enormous one.
NO_LIMIT = 1_000_000
# What is read of a text when the backbone's own limit is wanted, and it has none.
ASSUMED_LIMIT = 512
# These are often published without their decoders.
ENCODERS_ALONE = {
    "t5": "T5EncoderModel",
    "mt5": "MT5EncoderModel",
    "umt5": "UMT5EncoderModel",
    "longt5": "LongT5EncoderModel",
}
# These are trained on rows that are padded to full length, and pool the last position.
PADDED_TOWERS = ("siglip_text_model", "siglip2_text_model")


class TextEncoder(Encoder):
    modality = "text"
    view_weights: ClassVar = {"top": 0.35, "lower": 0.2, "lexical": 0.1, "pretrained": 0.35}
    size_option, pads = "max_length", True
    tower_name = "text_model"
    _prepared: dict[str, tuple[Tensor, bool]] | None = None

    def __init__(self, backbone: Any, tokenizer: Any, recipe: Recipe) -> None:
        super().__init__(backbone, tokenizer, recipe)
        self.max_length, self.prompt = recipe.size or DEFAULT_MAX_LENGTH, recipe.prompt
        # GPT-2 has no pad token. Any id will do, because padding is masked.
        known = [getattr(backbone.config, "pad_token_id", None), tokenizer.pad_token_id]
        self.pad_id = next(i for i in [*known, tokenizer.eos_token_id, 0] if i is not None)
        if self.pooling == "head":
            backbone.config.pad_token_id = self.pad_id
        if recipe.lowercase:
            backend = tokenizer.backend_tokenizer
            steps = [normalizers.Lowercase(), backend.normalizer]
            backend.normalizer = normalizers.Sequence([each for each in steps if each is not None])
        if recipe.prompt and not recipe.pool_prompt:
            (ids,) = self._token_ids([recipe.prompt], NO_LIMIT)
            self.unpooled = len(ids) - (ids[-1] in tokenizer.all_special_ids)

    @classmethod
    def _pretrained(cls, source: Source, recipe: Recipe | None, size: int | None) -> Self:
        classifier = recipe is not None and recipe.pooling == "head"
        backbone, tokenizer = cls._backbone(source, classifier), cls._processor(source)
        limit = _longest_input(backbone, tokenizer)
        recipe = recipe or sentence_recipe(source, tokenizer.model_max_length)
        if size is None:
            size = limit if classifier else (recipe and recipe.size) or DEFAULT_MAX_LENGTH
            size = size if min(size, limit) < NO_LIMIT else ASSUMED_LIMIT
        elif size > limit:
            asked = option("max_length", size)
            log.warning(f"{asked} is more than the backbone reads at once, which is {limit}.")
        with trial(source, "text"):
            chosen = replace(recipe or Recipe("mean"), size=min(size, limit))
            encoder = cls(backbone, tokenizer, chosen)
            if recipe is None:
                encoder.pooling = encoder._natural_pooling()
            encoder(Batch.of(encoder.prepare(["one two three"])[0]))
        return encoder

    @classmethod
    def _backbone(cls, source: Source, classifier: bool) -> Any:
        loader = ENCODERS_ALONE.get(source.config.model_type, "AutoModel")
        loader = "AutoModelForSequenceClassification" if classifier else loader
        backbone = source.load_model(getattr(transformers, loader), complete=classifier)
        if backbone.main_input_name != "input_ids":
            raise InputError(f"The data is text, but the backbone '{source.name}' reads no text.")
        return backbone

    @classmethod
    def _processor(cls, source: Source) -> Any:
        tokenizer = source.load(transformers.AutoTokenizer)
        if len(tokenizer) <= len(tokenizer.all_special_ids):
            raise InputError(f"The backbone '{source.name}' has no tokenizer files.")
        return tokenizer

    @property
    def size(self) -> int:
        return self.max_length

    @contextmanager
    def preparing_once(self) -> Iterator[None]:
        self._prepared = {}
        try:
            yield
        finally:
            self._prepared = None

    def prepare(self, inputs: Sequence[str]) -> tuple[list[Tensor], list[bool]]:
        if (known := self._prepared) is None:
            return self._tokenise(inputs)
        if new := [text for text in inputs if text not in known]:
            known.update(zip(new, zip(*self._tokenise(new), strict=True), strict=True))
        return [known[text][0] for text in inputs], [known[text][1] for text in inputs]

    def _tokenise(self, inputs: Sequence[str]) -> tuple[list[Tensor], list[bool]]:
        rows, truncated = self.first_windows(inputs)
        return [*map(torch.tensor, rows)], truncated

    def first_windows(self, inputs: Sequence[str]) -> tuple[list[list[int]], list[bool]]:
        """What `prepare` gives, as lists."""
        keep_end = self.processor.truncation_side == "left"
        texts = [
            clip(self.prompt + text, self.max_length, self._count, keep_end) for text in inputs
        ]
        # One token more than fits shows which texts are too long.
        rows = self._token_ids(texts, self.max_length + 1)
        truncated = [len(ids) > self.max_length for ids in rows]
        too_long = [i for i, cut in enumerate(truncated) if cut]
        if too_long:
            shortened = self._token_ids([texts[i] for i in too_long], self.max_length)
            for i, ids in zip(too_long, shortened, strict=True):
                rows[i] = ids
        return [ids or [self.pad_id] for ids in rows], truncated

    def token_ids(self, text: str, special: bool) -> list[int]:
        return self._token_ids([text], NO_LIMIT, special)[0]

    def _count(self, text: str) -> int:
        return len(self._token_ids([text], NO_LIMIT)[0])

    def _token_ids(
        self, texts: Sequence[str], max_length: int, special: bool = True
    ) -> list[list[int]]:
        return self.processor(
            list(texts),
            add_special_tokens=special,
            truncation=True,
            max_length=max_length,
            return_attention_mask=False,
            return_token_type_ids=False,
        )["input_ids"]

    def plain(self, batch: Batch) -> Tensor:
        layout = Layout(batch.lengths, self.device)
        ids = layout.pad(batch.values).masked_fill(~layout.mask, self.pad_id)
        return self.padded_features(ids, layout.mask.long())

    def padded_features(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """Features (B, d) of token ids (B, L) that are padded on the right."""
        config = self.backbone.config
        if self.pooling == "pooler":
            length = config.get_text_config().max_position_embeddings
            padding = torch.full_like(input_ids[:, :1], self.pad_id).expand(-1, length)
            return self.tower(torch.cat([input_ids, padding], dim=1)[:, :length]).pooler_output
        if self.pooling == "head" and config.model_type == "xlnet":  # It reads the last position.
            input_ids, attention_mask = _padded_on_the_left(input_ids, attention_mask)
        output = self.tower(input_ids=input_ids, attention_mask=attention_mask)
        if self.pooling == "head":
            return output.logits
        return self.pool(output.last_hidden_state, attention_mask)

    def embed(self, batch: Batch) -> Batch:
        layout = Layout(batch.lengths, self.device)
        embeddings, positions = self.backbone.embeddings, layout.positions
        # RoBERTa and MPNet count from after the pad id, and skip any pad token.
        if (pad := getattr(embeddings, "padding_idx", None)) is not None:
            counted = batch.values != pad
            positions = layout.unpad(layout.pad(counted).cumsum(dim=1)) * counted + pad
        ids = batch.values[None]
        hidden = embeddings(
            input_ids=ids, position_ids=positions[None], token_type_ids=torch.zeros_like(ids)
        )
        return Batch(hidden[0], batch.lengths, 0)

    def continuous_input(self) -> tuple[nn.Module, float]:
        tables = [module for module in self.tower.modules() if isinstance(module, nn.Embedding)]
        get_table = getattr(self.tower, "get_input_embeddings", None)
        return (get_table() if get_table else tables[0]), 1.0

    @contextmanager
    def training_only(self, rows: Iterator[Tensor]) -> Iterator[None]:
        """Train a table of just the tokens in use: the rest would never get a gradient."""
        table: Any = self.continuous_input()[0]
        if self.architecture is None or not table.weight.requires_grad:
            yield
            return
        in_use = torch.zeros(len(table.weight), dtype=torch.bool)
        in_use[self.pad_id] = True
        for ids in rows:
            in_use[ids] = True
        used = _UsedTokens(table, in_use.to(self.device))
        self.backbone.set_input_embeddings(used)
        try:
            yield
        finally:
            table.weight.data[used.in_use] = used.weight.data
            self.backbone.set_input_embeddings(table)

    def _natural_pooling(self) -> str:
        """The last token if the model reads left to right, else the CLS token if it has one."""
        if self.backbone.config.get_text_config().model_type in PADDED_TOWERS:
            return "pooler"
        ids = self.prepare(["one two three"])[0][0].repeat(2, 1)
        ids[1, -1] = ids[1, 0] if ids[1, 0] != ids[1, -1] else ids[1, 1]
        first = self.tower(input_ids=ids, attention_mask=torch.ones_like(ids))[0][:, 0]
        if torch.allclose(first[0], first[1], rtol=0, atol=1e-6 * float(first.abs().max())):
            return "last"
        return "cls" if int(ids[0, 0]) == self.processor.cls_token_id else "mean"


class _UsedTokens(nn.Embedding):
    def __init__(self, table: Any, in_use: Tensor) -> None:
        slots = in_use.cumsum(0) - 1
        weight = table.weight.detach()[in_use]
        padding = None if table.padding_idx is None else int(slots[table.padding_idx])
        super().__init__(len(weight), weight.shape[1], padding_idx=padding, _weight=weight)
        self.in_use, self.slots = in_use, slots

    def forward(self, input: Tensor) -> Tensor:
        return super().forward(self.slots[input])


def _longest_input(backbone: Any, tokenizer: Any) -> int:
    positions = getattr(backbone.config.get_text_config(), "max_position_embeddings", None)
    if not positions or positions < 0:
        return min(tokenizer.model_max_length, NO_LIMIT)
    # RoBERTa's positions start after its padding index.
    reserved = getattr(getattr(backbone.base_model, "embeddings", None), "padding_idx", None)
    return positions if reserved is None else positions - reserved - 1


def _padded_on_the_left(ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Rotate each row, so that its padding comes first."""
    columns = torch.ones_like(mask).cumsum(dim=1) - 1
    width = columns[:, -1:] + 1  # The exporter cannot take a remainder by a shape.
    sources = (columns + mask.sum(dim=1, keepdim=True)) % width
    return ids.gather(1, sources), mask.gather(1, sources)
