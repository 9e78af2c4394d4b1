import json
from pathlib import Path

from benchmarks.detection.tables import tables

ROOT = Path(__file__).resolve().parents[1]


def test_the_page_shows_the_recorded_results():
    results = json.loads((ROOT / "benchmarks/detection/results.json").read_text())
    page = (ROOT / "docs/results.md").read_text(encoding="utf-8")
    for table in tables(results).split("\n\n"):
        assert table in page
