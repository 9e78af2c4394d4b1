"""Run a text export with only ONNX Runtime, NumPy and the tokenizer.

python examples/run_onnx.py EXPORT "Where is my parcel?" "Who won the match?"

It takes the texts as they are. docs/reference/onnx.md says what grod does to them first.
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
if hasattr(tokenizer, "compile"):  # From tokenizers 1.0 on, only a compiled one encodes.
    tokenizer = tokenizer.compile()
prompt_file = folder / "prompt.txt"  # Some backbones expect words before every text.
prompt = prompt_file.read_bytes().decode() if prompt_file.exists() else ""
session = onnxruntime.InferenceSession(folder / "model.onnx", providers=["CPUExecutionProvider"])

encodings = tokenizer.encode_batch([prompt + text for text in texts])
inputs = {
    "input_ids": np.array([each.ids for each in encodings], dtype=np.int64),
    "attention_mask": np.array([each.attention_mask for each in encodings], dtype=np.int64),
}
outputs = session.run(["best_class", "unknown", "p_value"], inputs)
for text, best, unknown, p_value in zip(texts, *outputs, strict=True):
    label = None if unknown else labels[best]
    print(json.dumps({"text": text, "label": label, "p_value": p_value}))
