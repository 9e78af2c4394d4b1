"""How long the command takes to answer when it has nothing to load."""

import subprocess
import sys
from collections.abc import Iterator

from benchmarks.harness import Setup, median_seconds


def help_time(setup: Setup) -> Iterator[str]:
    def run() -> None:
        subprocess.run([sys.executable, "-m", "grod", "--help"], check=True, capture_output=True)

    yield f"grod --help: {median_seconds(run, 10):.3f} s"
