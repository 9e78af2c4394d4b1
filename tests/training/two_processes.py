"""Run several grod commands under one `torchrun`, which saves starting it for each.

Each process writes down how many rows it encoded for each command.
"""

import json
import os
import sys
from pathlib import Path

from accelerate import PartialState

from grod.cli import main
from grod.encoders import Views
from tests.training.steady_steps import steady_steps

forward, encoded_rows = Views.forward, {}


def counting(views, batch):
    encoded_rows[name] += len(batch.lengths)
    return forward(views, batch)


Views.forward = counting
steady_steps().start()
for name, command in json.loads(sys.argv[1]).items():
    encoded_rows[name] = 0
    try:
        main(command)
    except SystemExit as stop:
        if stop.code:
            raise
    PartialState().wait_for_everyone()
Path(sys.argv[2], f"encoded-{os.environ['RANK']}.json").write_text(json.dumps(encoded_rows))
