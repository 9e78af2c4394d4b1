import json
from pathlib import Path

import pytest

from benchmarks.detection import tables as detection
from benchmarks.peers import runs as peers
from benchmarks.protocols import tables as protocols

ROOT = Path(__file__).resolve().parents[1]
TABLES = {
    "detection/test.json": detection.tables,
    "detection/validation.json": detection.method_choice,
    "protocols/results.json": lambda results: "\n\n".join(protocols.tables(results)),
    "peers/results.json": peers.table,
}


@pytest.mark.parametrize("file", TABLES)
def test_the_page_shows_the_recorded_results(file):
    results = json.loads((ROOT / "benchmarks" / file).read_text())
    page = (ROOT / "docs/research/results.md").read_text(encoding="utf-8")
    for table in TABLES[file](results).split("\n\n"):
        assert f"{table.strip()}\n\n" in page
