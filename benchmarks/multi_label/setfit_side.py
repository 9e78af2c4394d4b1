"""python setfit_side.py TASK.json ANSWERS.json, in an environment that has SetFit and no grod."""

import json
import os
import sys
import tempfile
from pathlib import Path

from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
ITERATIONS, BATCH_SIZE, MOST_STEPS = 20, 32, 200

if __name__ == "__main__":
    task = json.loads(Path(sys.argv[1]).read_text())
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)  # It leaves files behind.
        model = SetFitModel.from_pretrained(ENCODER, multi_target_strategy="one-vs-rest")
        arguments = TrainingArguments(
            batch_size=BATCH_SIZE,
            num_iterations=ITERATIONS,
            max_steps=min(MOST_STEPS, 2 * ITERATIONS * len(task["texts"]) // BATCH_SIZE),
            seed=0,
            save_strategy="no",
            report_to="none",
        )
        rows = Dataset.from_dict({"text": task["texts"], "label": task["marks"]})
        Trainer(model=model, args=arguments, train_dataset=rows).train()
        # Its head's own cut of one half gives few labels, so a better one is chosen for it.
        found = [model.predict_proba(task[k], as_numpy=True).tolist() for k in ("texts", "test")]
    Path(sys.argv[2]).write_text(json.dumps(found))
