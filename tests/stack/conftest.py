"""Each example runs as a user would run it: in a process of its own, on the real engine."""

import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

from benchmarks.cluster import loopback

# Before MLflow, LangChain and ONNX Runtime are imported here too.
os.environ.update(loopback.SETTINGS)

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.fixture(scope="session")
def export(tmp_path_factory, backbone):
    import grod
    from tests import tiny

    folder = tmp_path_factory.mktemp("export") / "int8"
    model = grod.Classifier(backbone("bert"), method="frozen", verbose=False)
    model.fit(*tiny.texts()).export(folder, int8=True)
    return folder


@pytest.fixture
def run(tmp_path):
    """Runs an example, and gives the process ids that `watch` noted, by event."""
    log = tmp_path / "watch.log"
    watching = {"PYTHONPATH": str(Path(__file__).with_name("watch")), "WATCH_LOG": str(log)}
    env = loopback.environment(tmp_path / "home") | watching

    def run(script, *arguments):
        log.write_text("")
        command = [sys.executable, EXAMPLES / script, *map(str, arguments)]
        subprocess.run(command, env=env, cwd=tmp_path, check=True, timeout=240)
        noted = defaultdict(list)
        for line in log.read_text().splitlines():
            kind, pid, detail = line.split(" ")
            assert kind != "outside", f"{script} tried to reach {detail}"
            noted[kind].append(int(pid))
        return noted

    return run
