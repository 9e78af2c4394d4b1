"""The model card that a saved folder carries as its README."""

from __future__ import annotations

import re

import yaml

from grod._util.terminal import printable
from grod.model import Model
from grod.model.claims import describe_threshold
from grod.options import FROZEN

PIPELINES = {"text": "text-classification", "image": "image-classification"}
# What `grod.load` needs beside the folder, by the field of `Access`.
ARGUMENTS = {"function": ", backbone=YOUR_FUNCTION", "embeddings_url": ', embeddings_url="URL"'}
CAVEAT = """ That holds while inputs resemble the calibration rows.
It does not bound the share of unknown inputs that is missed."""


def model_card(model: Model, kind: str) -> str:
    info, options, bank = model.info, model.info.options, model.detector.bank
    metadata = {
        "library_name": "grod",
        "tags": ["out-of-distribution-detection", *(["onnx"] if kind == "export" else [])],
    }
    if model.modality in PIPELINES:
        metadata["pipeline_tag"] = PIPELINES[model.modality]
    if options.backbone and options.revision:  # Only a hub model has one.
        metadata["base_model"] = options.backbone
    training = (
        f"{options.method}, {options.train_layers} layers, {options.epochs} epochs, "
        f"seed {options.seed}"
    )
    if options.keep_head:
        training = "none: the classifier's own head is kept"
    elif options.method == FROZEN:
        training = "none: the encoder is frozen"
    facts: dict[str, object] = {"Backbone": options.backbone or "the user's own"}
    if options.revision:
        facts["Revision"] = options.revision
    facts |= {"Training": training, "Score": model.detector.scorer.name}
    if info.validation_accuracy is not None:
        facts["Validation accuracy"] = (
            f"{info.validation_accuracy:.1%} on the {info.validation_rows} rows that chose the "
            "checkpoint"
        )
    facts["Training content"] = "stored" if options.keep_examples else "not stored"
    is_stored = len(bank) or bank.names
    sizes = bank.class_sizes.tolist() if is_stored else ["not stored"] * len(model.labels)
    counts: dict[str, object] = dict(zip(model.labels, sizes, strict=True))
    return f"""---
{yaml.safe_dump(metadata)}---

# A {model.modality} classifier that can say "unknown"

Made with grod {info.grod_version}.

```python
import grod

model = grod.load("THIS_FOLDER_OR_ITS_HUB_NAME"{ARGUMENTS.get(model.embedder.needs or "", "")})
model.predict(inputs)  # a label for each input, or None for unknown
```

{_table("Setting", "Value", facts)}

## The threshold

{describe_threshold(model.calibration)}{CAVEAT * (model.calibration.provisional is None)}

## Classes

{_table("Class", "Examples", counts)}
"""


def _table(left: str, right: str, rows: dict[str, object]) -> str:
    lines = [f"| {_literal(key)} | {_literal(value)} |" for key, value in rows.items()]
    return "\n".join([f"| {left} | {right} |", "|---|---|", *lines])


def _literal(value: object) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(r"[\\`*_\[\]<>|&~$!]", lambda mark: f"&#{ord(mark[0])};", printable(str(value)))
