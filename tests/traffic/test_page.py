import json
from pathlib import Path

from benchmarks.traffic.tables import tables

ROOT = Path(__file__).resolve().parents[2]


def test_the_page_holds_the_recorded_figures():
    results = json.loads((ROOT / "benchmarks/traffic/results.json").read_text())
    page, recorded = (ROOT / "docs/research/traffic.md").read_text("utf-8"), list(tables(results))
    assert recorded and [table for table in recorded if table not in page] == []
