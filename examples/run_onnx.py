"""Run a text export with only ONNX Runtime, NumPy and the tokenizer.

python examples/run_onnx.py EXPORT "Where is my parcel?" "Who won the match?"
"""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

folder, texts = Path(sys.argv[1]), sys.argv[2:]
labels = json.loads((folder / "grod.json").read_text(encoding="utf-8"))["labels"]
tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))  # It truncates and pads.
session = onnxruntime.InferenceSession(folder / "model.onnx", providers=["CPUExecutionProvider"])

encodings = tokenizer.encode_batch(texts)
inputs = {
    "input_ids": np.array([each.ids for each in encodings], dtype=np.int64),
    "attention_mask": np.array([each.attention_mask for each in encodings], dtype=np.int64),
}
outputs = session.run(["best_class", "unknown", "p_value"], inputs)
for text, best, unknown, p_value in zip(texts, *outputs, strict=True):
    label = None if unknown else labels[best]
    print(json.dumps({"text": text, "label": label, "p_value": p_value}))
