import json
from pathlib import Path

import pytest

from benchmarks.detection import tables as detection
from benchmarks.peers import runs as peers
from benchmarks.protocols import tables as protocols
from benchmarks.tuning import tables as tuning

ROOT = Path(__file__).resolve().parents[1]
TABLES = {
    "detection/test.json": detection.tables,
    "tuning/results.json": lambda results: "\n\n".join(tuning.tables(results)),
    "protocols/results.json": lambda results: "\n\n".join(protocols.tables(results)),
    "peers/results.json": peers.table,
}


@pytest.mark.parametrize("file", TABLES)
def test_the_page_shows_the_recorded_results(file):
    results = json.loads((ROOT / "benchmarks" / file).read_text())
    name = "fine-tuning" if file.startswith("tuning") else "results"
    page = (ROOT / f"docs/research/{name}.md").read_text(encoding="utf-8")
    for table in TABLES[file](results).split("\n\n"):
        assert f"{table.strip()}\n\n" in page
