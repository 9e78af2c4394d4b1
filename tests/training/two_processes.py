"""Run several grod commands under one `torchrun`, which saves starting it for each."""

import json
import sys

from grod.cli import main
from tests.training.steady_head import steady_head

for command in json.loads(sys.argv[1]):
    try:
        with steady_head():
            main(command)
    except SystemExit as stop:
        if stop.code:
            raise
    from accelerate import PartialState

    PartialState().wait_for_everyone()
