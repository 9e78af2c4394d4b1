import json
from pathlib import Path

from benchmarks.teaching.tables import tables

ROOT = Path(__file__).resolve().parents[2]


def test_the_page_shows_the_recorded_results():
    results = json.loads((ROOT / "benchmarks/teaching/results.json").read_text())
    page = (ROOT / "docs/research/teacher.md").read_text(encoding="utf-8")
    for table in tables(results).split("\n\n"):
        assert f"{table}\n" in page
