"""TRACER on the files in the current folder, as its command line runs it: with no tree models."""

import json
from pathlib import Path

import numpy as np
import tracer

trees = ("dt", "et", "gbt", "rf")
config = tracer.FitConfig(target_teacher_agreement=0.95, skip_candidates=trees, verbose=False)
tracer.fit("traces.jsonl", "fitted", np.load("given.npy"), config)
labels = tracer.load_router("fitted").predict_batch(np.load("later.npy"))["labels"]
Path("labels.json").write_text(json.dumps(labels))
