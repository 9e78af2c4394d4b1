"""Fine-tuning and predicting as people do with Transformers' Trainer and pipeline.

`python -m benchmarks.peer MODEL [TEXT]` classifies the text, or else serves on loopback.
"""

import io
import json
import sys
from pathlib import Path
from typing import Any

from benchmarks.harness import Setup


def read(path: Path, names: list[str] | None = None) -> tuple[list[Any], list[int], list[str]]:
    """A Parquet file's texts or images, their class indices (-1 if not in `names`), and names."""
    from PIL import Image
    from pyarrow import parquet

    table = parquet.read_table(path).to_pydict()
    inputs = table.get("text") or [
        Image.open(io.BytesIO(cell["bytes"])).convert("RGB") for cell in table["image"]
    ]
    names = names or sorted(set(table["label"]))
    index = {name: i for i, name in enumerate(names)}
    return inputs, [index.get(name, -1) for name in table["label"]], names


def prepare(backbone: str, inputs: list[Any], labels: list[int]) -> tuple[list[dict], Any]:
    """Rows, tokenised or resized once, and the collator that pads each batch to its longest."""
    import transformers

    if isinstance(inputs[0], str):
        tokenizer = transformers.AutoTokenizer.from_pretrained(backbone)
        key, values = "input_ids", tokenizer(inputs, truncation=True)["input_ids"]
        collate = transformers.DataCollatorWithPadding(tokenizer)
    else:
        processor = transformers.AutoImageProcessor.from_pretrained(backbone, backend="pil")
        key, values = "pixel_values", processor(inputs, return_tensors="pt")["pixel_values"]
        collate = transformers.default_data_collator
    return [{key: v, "labels": y} for v, y in zip(values, labels, strict=True)], collate


def arguments(setup: Setup, batch: int, **settings: Any) -> Any:
    import transformers

    return transformers.TrainingArguments(
        str(setup.work / "trainer"),
        per_device_train_batch_size=batch,
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
        dataloader_pin_memory=False,
        remove_unused_columns=False,
        **settings,
    )


def pooled_classifier(backbone: str, classes: int) -> Any:
    """A linear head on the features that grod pools too: the mean of text, the CLS of an image."""
    import torch
    import transformers

    class Pooled(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.body = transformers.AutoModel.from_pretrained(backbone)
            self.head = torch.nn.Linear(self.body.config.hidden_size, classes)

        def features(self, **inputs: Any) -> Any:
            hidden = self.body(**inputs).last_hidden_state
            if "attention_mask" not in inputs:
                return hidden[:, 0]
            mask = inputs["attention_mask"][:, :, None]
            return (hidden * mask).sum(dim=1) / mask.sum(dim=1)

        def forward(self, labels: Any, num_items_in_batch: Any = None, **inputs: Any) -> Any:
            logits = self.head(self.features(**inputs))
            return {"loss": torch.nn.functional.cross_entropy(logits, labels), "logits": logits}

    return Pooled()


def pipeline(model: Path, modality: str) -> Any:
    """A classifier on our model's encoder. Its head is untrained, which changes no timing."""
    import transformers

    classes, backbone = (
        len(json.loads((model / "grod.json").read_text())["labels"]),
        model / "backbone",
    )
    return transformers.pipeline(
        f"{modality}-classification",
        str(backbone),
        device="cpu",
        model_kwargs={"num_labels": classes},
    )


def serve(classify: Any) -> None:
    import uvicorn
    from fastapi import FastAPI

    app = FastAPI()

    @app.post("/predict")
    async def predict(body: dict[str, list[str]]) -> dict[str, Any]:
        return {"predictions": classify(body["inputs"])}

    uvicorn.run(app, host="127.0.0.1", port=0, access_log=False, timeout_keep_alive=75)


if __name__ == "__main__":
    classifier = pipeline(Path(sys.argv[1]), "text")
    if sys.argv[2:]:
        print(classifier(sys.argv[2]))
    else:
        serve(classifier)
