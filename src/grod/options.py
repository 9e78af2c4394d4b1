"""What a user may choose for a training run. `Classifier` and the commands both read this list."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, fields
from typing import Any

from grod._util.checks import check_count, check_non_negative, check_positive, check_reject_rate
from grod.errors import InputError, option

AUTO, FROZEN = "auto", "frozen"
FAST, BEST = "fast", "best"
MULTILINGUAL_BACKBONE = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
SMALLEST_WHOLE_NUMBER = {
    "epochs": 1,
    "batch_size": 2,
    "seed": 0,
    "max_length": 4,
    "image_size": 8,
    "lora": 1,
    "train_layers": 0,
}
CHOICES = {
    "quality": (FAST, BEST),
    "precision": ("bfloat16", "float32"),
    "pooling": ("mean", "cls", "last"),
}


def _option(default: Any, help: str, *, tunes: bool = False) -> Any:
    """`tunes` marks the options that mean something only in fine-tuning."""
    return field(default=default, metadata={"help": help, "tunes": tunes})


@dataclass(frozen=True, kw_only=True)
class Options:
    """None means "choose for me"."""

    backbone: str | None = _option(
        None,
        "A Hugging Face model, by name or folder, or the name of a model at "
        "--embeddings-url. [default: all-MiniLM-L6-v2 for English, a multilingual "
        "MiniLM for other text, DINOv2-small for images]",
    )
    quality: str = _option(
        FAST, "fast or best. The second takes a larger backbone, for fewer errors in more time."
    )
    method: str = _option(
        AUTO,
        "Whether and how to fine-tune: auto, frozen, grod, grod-paper, ce, godin, npos, "
        "cider, logitnorm or oe.",
    )
    score: str = _option(
        AUTO,
        "How to tell known from unknown: auto, votes, fused, msp, maxlogit, energy, "
        "gen, odin, godin, vim, grod-vim, ash, react, knn, mds, mds++, rmds or rmds++.",
    )
    reject_rate: float = _option(0.05, "The share of known inputs that may be rejected.")
    epochs: int | None = _option(
        None,
        "Passes over the data. [default: 2 to 8 for text and 3 to 5 for images, with "
        "more for small data]",
        tunes=True,
    )
    batch_size: int | None = _option(
        None,
        "Rows per step, over all processes. [default: 32, or 16 for classes that are not topics; "
        "twice that from 4,000 rows]",
        tunes=True,
    )
    lr: float | None = _option(
        None,
        "The encoder's peak learning rate. [default: 0.0001, 0.0002 from 4,000 rows, or "
        "0.0003 for classes that are not topics; times 384 / width for wider backbones, "
        "and times 5 with --lora]",
        tunes=True,
    )
    weight_decay: float = _option(
        0.01, "AdamW's weight decay. Embeddings, biases and norms do not decay.", tunes=True
    )
    dropout: bool | None = _option(
        None,
        "Use the backbone's dropout in the layers that train. [default: only if the "
        "method needs it]",
        tunes=True,
    )
    precision: str | None = _option(
        None,
        "bfloat16 or float32, in fine-tuning only. [default: bfloat16 on the GPUs and "
        "x86 processors that have it]",
        tunes=True,
    )
    seed: int = _option(0, "Decides the split and the training.")
    device: str | None = _option(None, "cpu, cuda or mps. [default: cuda, else mps, else cpu]")
    train_layers: int | str | None = _option(
        None,
        "How many top layers to train. 0 trains only the head, and all adds the "
        "embeddings. [default: 1 for images; for text a third and at least 2, or two thirds "
        "for classes that are not topics, such as sentiments]",
        tunes=True,
    )
    max_length: int | None = _option(
        None, "The tokens read of each text. A longer text is cut, with a warning. [default: 1024]"
    )
    image_size: int | None = _option(
        None, "The side that images are resized to. [default: the backbone's]"
    )
    pooling: str | None = _option(
        None,
        "mean, cls or last: how to pool the last hidden states. The backbone's own "
        "pooler, prompt, later layers and max_seq_length are then not used. [default: "
        "the backbone's own]",
    )
    revision: str | None = _option(
        None, "The backbone's branch, tag or commit. The model records the commit. [default: main]"
    )
    lora: int | None = _option(
        None,
        "Train LoRA adapters of this rank, and merge them at the end. Needs the lora extra.",
        tunes=True,
    )
    gradient_checkpointing: bool = _option(
        False, "Recompute activations, which saves memory and takes longer.", tunes=True
    )
    keep_head: bool = _option(
        False, 'The backbone is a fine-tuned classifier: only add "unknown" to it.'
    )
    keep_examples: bool = _option(
        False,
        "Store the training texts or thumbnails, for explanations, audits and update --fine-tune.",
    )
    raw_text: bool = _option(False, "Read texts as they are: no cleaning of mail, HTML or typos.")
    multi_label: bool = _option(False, "Give each input any number of labels, from none to all.")
    unknown_label: str | None = _option(
        None, "The label that marks unknown inputs in the data. It does not become a class."
    )
    method_options: dict[str, Any] | None = _option(  # noqa: RUF009
        None, "An option of the method, such as gamma=0.2. Repeat it for several.", tunes=True
    )
    score_options: dict[str, Any] | None = _option(  # noqa: RUF009
        None, "An option of the score, such as k=10. Repeat it for several."
    )

    def __post_init__(self) -> None:
        for name, value in self._checked().items():
            object.__setattr__(self, name, value)
        if self.keep_head and self.backbone is None:
            raise InputError(
                f"{option('keep_head')} needs {option('backbone')}: the fine-tuned classifier "
                "to keep."
            )
        if self.keep_head and self.pooling:
            raise InputError(f"{option('keep_head')} keeps the classifier's own pooling.")
        if self.multi_label:
            self._check_multi_label()
        if self.lora and self.train_layers == 0:
            raise InputError(
                f"{option('lora')} has nothing to adapt with {option('train_layers', 0)}."
            )
        if self.method == FROZEN and self.fine_tuning:
            raise InputError(
                f"{option('method', FROZEN)} trains nothing, so it takes no "
                f"{option(self.fine_tuning[0])}."
            )

    def _check_multi_label(self) -> None:
        given = [option("keep_head")] if self.keep_head else []
        given += [option("score", self.score)] * (self.score not in (AUTO, "votes"))
        given += [option("method", self.method)] * (self.method not in (AUTO, FROZEN, "grod", "ce"))
        if given:
            raise InputError(
                f"{given[0]} needs one label a row. {option('multi_label')} works with the methods "
                "frozen, grod and ce, and with the score votes."
            )

    def _checked(self) -> dict[str, Any]:
        """The values as plain JSON: a grid search passes NumPy numbers."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        if isinstance(layers := self.train_layers, str) and layers.isdecimal():
            given["train_layers"] = int(layers)
        found: dict[str, Any] = {}
        for name, least in SMALLEST_WHOLE_NUMBER.items():
            if name == "train_layers" and layers not in (None, "all"):
                found[name] = check_count(option(name), given[name], least, " or 'all'")
            elif name == "seed" or (name in given and name != "train_layers"):
                found[name] = check_count(option(name), given.get(name), least)
        for name, choices in CHOICES.items():
            if name in given and given[name] not in choices:
                raise InputError(
                    f"{option(name)} must be {' or '.join(choices)}, not {given[name]!r}."
                )
        return found | {
            **{
                name: str(given[name]) for name in given.keys() & {"backbone", "device", "revision"}
            },
            "lr": None if self.lr is None else check_positive(option("lr"), self.lr),
            "weight_decay": check_non_negative(option("weight_decay"), self.weight_decay),
            "reject_rate": check_reject_rate(self.reject_rate),
            "method_options": _plain("method_options", self.method_options),
            "score_options": _plain("score_options", self.score_options),
        }

    @property
    def fine_tuning(self) -> list[str]:
        """The fine-tuning options that were set."""
        return [
            each.name
            for each in fields(self)
            if each.metadata["tunes"] and getattr(self, each.name) not in (each.default, {})
        ]

    @property
    def needs_labels(self) -> bool:
        """A kept head has its own classes, so labels serve only to find the unknown rows."""
        return not self.keep_head or self.unknown_label is not None


def _plain(name: str, options: Any) -> dict[str, Any]:
    try:
        return json.loads(json.dumps(dict(options or {}), default=lambda value: value.item()))
    except (TypeError, ValueError, AttributeError):
        raise InputError(f"{name} must map names to numbers or text, not {options!r}.") from None
